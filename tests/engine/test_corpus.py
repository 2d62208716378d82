"""Other projects' states, and recorded replies of the real API. They are read from DRIFTD_CORPUS."""

import pytest

from driftd.catalog.registry import KINDS, TERRAFORM_TYPES
from driftd.gcp.decoding import decode_page, decode_resource
from driftd.sim import Simulator
from tests.estate import found, read_json, reasons, scan

REFUSED = {
    "terraform/v1-simple.tfstate": "version 1",
    "terraform/v1-empty-path.tfstate": "version 1",
    "terraform-inventory/v1-example.tfstate": "version 1",
    "opentofu/empty.tfstate": "zero bytes",
    "opentofu/encrypted.tfstate": "encrypted",
    "driftctl/edge/invalid.tfstate": "not valid JSON",
    "not-a-state/carbonifer-plan.json": "Pass it as --plan",
}


def test_recorded_pairs_show_only_the_recorded_edits(corpus):
    worlds = sorted(corpus.glob("pairs/*/world*.json"))
    assert len(worlds) >= 21
    for world in worlds:
        with Simulator(read_json(world)) as sim:
            report = scan(sim.url, [world.with_name("terraform.tfstate")])
        got = [(f.check, [change.field for change in f.changes]) for f in report.findings]
        expected = []
        if world.name == "world-after.json" and world.parent.name.endswith("-labels"):
            expected = [("label-drift", ["labels.env"])]
        elif world.name == "world-after.json" and "metadata" in world.parent.name:
            expected = [("attribute-drift", ["metadata.c7n-test-key"])]
            [change] = report.findings[0].changes
            assert {change.expected, change.actual} - {None} == {"(sensitive)"}
        assert got == expected, world
        assert (report.gaps, sum(report.coverage.compared.values())) == ((), 1), world


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_unreadable_states_name_the_cause(corpus, estate, name, cause):
    report = estate.scan(corpus / "states" / name)
    assert reasons(report) == ["state-unreadable"]
    assert cause in report.gaps[0].message


def test_every_other_state_reads_and_its_covered_resources_are_missing_from_an_empty_cloud(corpus, estate):
    paths = [p for p in corpus.glob("states/**/*.*") if str(p.relative_to(corpus / "states")) not in REFUSED]
    assert len(paths) > 30
    for path in paths:
        report = estate.scan(path)
        covered = [r for r in read_json(path).get("resources") or () if r["type"] in TERRAFORM_TYPES]
        names = [i["attributes"]["name"] for r in covered if r["mode"] == "managed" for i in r["instances"]]
        assert (report.gaps, found(report)) == ((), sorted(("resource-missing", name) for name in names)), path


def test_a_plan_that_only_creates_misses_nothing(corpus, estate):
    report = scan(estate.sim.url, [], plans=[corpus / "states/not-a-state/carbonifer-plan.json"])
    assert ([f.check for f in report.findings], sum(report.coverage.not_compared.values())) == (
        ["code-not-applied"] * 13,
        13,
    )


def test_version_3_counts_as_its_upgrade_does(corpus, estate):
    upgrades = list(corpus.glob("states/terraform/v3-*.upgraded-v4.tfstate"))
    assert upgrades
    for upgrade in upgrades:
        assert estate.scan(str(upgrade).replace(".upgraded-v4", "")).coverage == estate.scan(upgrade).coverage


def test_recorded_replies_decode(corpus):
    decoded = 0
    for path in corpus.glob("api/**/*.json"):
        body = read_json(path)
        name = body.get("kind", "").removeprefix("compute#").removesuffix("List").removesuffix("Aggregated")
        if not (kind := KINDS.get(f"{name.replace('regionI', 'i')}s")):
            continue
        items = body.get("items", [])
        if not body["kind"].endswith("List"):
            page, items = decode_resource(kind, path.read_bytes()), [body]
        else:
            page = decode_page(kind, path.read_bytes(), aggregated=isinstance(items, dict))
            if isinstance(items, dict):
                items = [item for scoped in items.values() for item in scoped.get(kind.collection, [])]
        assert [r.ref for r in page.resources] == [item["selfLink"].split("/v1/")[1] for item in items], path
        assert page.warnings == (), path
        decoded += 1
    assert decoded >= 28
