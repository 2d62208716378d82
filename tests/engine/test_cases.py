"""States and plans that real Terraform wrote."""

from importlib.resources import files

import jsonschema
import pytest

from driftd.report import Format
from driftd.sim import Simulator
from driftd.sim.bodies import merge_patch
from tests.estate import CASES, read_json

SCHEMA = read_json(files("driftd.report") / "report.schema.json")
RUNS = [
    pytest.param(path.parent, run, id=f"{path.parent.name} {' '.join(run['args'])}")
    for path in sorted(CASES.glob("*/expected.json"))
    for run in read_json(path)
]


@pytest.mark.parametrize(("folder", "run"), RUNS)
def test_each_case_gives_exactly_its_findings_and_writes_nothing(folder, run, driftd, monkeypatch):
    monkeypatch.chdir(folder)
    with Simulator(read_json(folder / "world.json")) as sim:
        result = driftd(*run["args"], "--endpoint", sim.url, "--format", "json")
    jsonschema.validate(result.report, SCHEMA)
    key = "resource" if run["needs"] in ("scan", "defaults") else "address"
    got = sorted((f["check"], f[key]) for f in result.report["findings"])
    assert got == sorted((f["check"], f[key]) for f in run["findings"])
    assert (result.code, result.report["gaps"], result.err) == (run["exit"], [], "")
    assert not [request for request in sim.requests if request.is_write]


@pytest.mark.parametrize("form", list(Format))
@pytest.mark.parametrize("given", ["--state=terraform.tfstate", "--plan=plan.json"])
def test_the_planted_secret_reaches_no_output(form, given, driftd, monkeypatch):
    monkeypatch.chdir(CASES / "broad")
    world = read_json(CASES / "broad/world.json")
    world["projects/acme-shop/zones/us-central1-a/instances/db-0"]["labels"] = {}
    del world["projects/acme-shop/zones/us-central1-a/instances/db-1"]
    with Simulator(world) as sim:
        result = driftd("scan", given, "--endpoint", sim.url, "--format", form, "--log-level=debug")
    assert result.code == 1
    assert '"level": "debug"' in result.err
    assert "made-up-secret" not in result.out + result.err


def test_a_clean_estate_costs_lists_and_one_look_up_per_image(driftd, monkeypatch):
    monkeypatch.chdir(CASES / "broad")
    with Simulator(read_json(CASES / "broad/world.json")) as sim:
        coverage = driftd("scan", "--endpoint", sim.url, "--format=json").report["coverage"]
    kinds = (
        "addresses autoscalers backendServices disks forwardingRules healthChecks instanceGroupManagers "
        "instanceTemplates instances routers subnetworks targetPools"
    )
    assert sorted(request.path for request in sim.requests) == [
        *(f"projects/acme-shop/aggregated/{kind}" for kind in kinds.split()),
        *(f"projects/acme-shop/global/{kind}" for kind in ("firewalls", "networks", "routes")),
        "projects/debian-cloud/global/images/family/debian-12",
    ]
    assert (sum(coverage["compared"].values()), coverage["not_compared"]) == (23, {})


@pytest.mark.parametrize("mutation", read_json(CASES / "broad/mutations.json"), ids=lambda mutation: mutation["name"])
@pytest.mark.parametrize("given", ["--state=terraform.tfstate", "--plan=plan.json"])
def test_each_outside_change_is_judged_on_its_resource_and_no_other(mutation, given, driftd, monkeypatch):
    monkeypatch.chdir(CASES / "broad")
    world, path = read_json(CASES / "broad/world.json"), mutation["path"]
    body = world.pop(path)
    if mutation["patch"] is not None:
        world[path] = merge_patch(body, mutation["patch"])
    with Simulator(world) as sim:
        result = driftd("scan", given, "--endpoint", sim.url, "--format=json")
    findings = result.report["findings"]
    assert ([f["resource"] for f in findings], result.code) == (([path], 1) if mutation["drift"] else ([], 0))
    if mutation["terraform"] not in ([], ["(create)"]):
        assert {change["field"].partition(".")[0] for change in findings[0]["changes"]} <= set(mutation["terraform"])
    assert "made-up-secret" not in result.out
