"""What Cloud Run's module adds to its generated records."""

import pytest

from driftd.sim import Simulator
from tests.estate import scan
from tests.services.cases import DRIFT, WIDENED, Case, found, scan_cases
from tests.services.worlds import project, state_of

PATH = "projects/shop/locations/us-central1"
RUN = f"//run.googleapis.com/{PATH}"
OLD, NEW = "hunter2-old", "hunter2-new"
ALL, INTERNAL = "INGRESS_TRAFFIC_ALL", "INGRESS_TRAFFIC_INTERNAL_ONLY"
NONCE = "client.knative.dev/nonce"


def container(state, body, *fields):
    fields = [f"template.containers.{each}" for each in fields]
    return Case({"template": [{"containers": [state]}]}, {"template": {"containers": [body]}}, fields)


def deployed(generation, image, *fields):
    template = {"revision": "", "labels": {}, "containers": [{"image": "app:1"}]}
    live = {"revision": "app-2", "labels": {NONCE: "abc"}, "containers": [{"image": image}]}
    body = {"generation": generation, "client": "gcloud", "template": live}
    return Case({"generation": "1", "client": "", "template": [template]}, body, list(fields))


def limits(cpu, memory, *fields):
    state = {"resources": [{"limits": {"cpu": "1", "memory": "1Gi"}}]}
    return container(state, {"resources": {"limits": {"cpu": cpu, "memory": memory}}}, *fields)


def env(**variables):
    return {"env": [{"name": name, "value": value} for name, value in variables.items()]}


CASES = {
    "redeployed": deployed("2", "app:1"),
    "new-image": deployed("2", "app:2", "template.containers.image"),
    "no-deploy": deployed("1", "app:1", "client", f"template.labels.{NONCE}", "template.revision"),
    "rolled-back": Case(
        {"generation": "1", "traffic": [{"revision": ""}]},
        {"generation": "2", "traffic": [{"revision": "app-1"}]},
        ["traffic.revision"],
    ),
    "respelled": limits("1000m", "1024Mi"),
    "resized": limits("1000m", "1G", "resources.limits.memory"),
    "env-reordered": container(env(A=OLD, B=NEW), env(B=NEW, A=OLD)),
    "env-changed": container(env(A=OLD), env(A=NEW), "env.value"),
    "env-added": container(env(), env(A=NEW), "env"),
    "args": container({"args": [OLD], "command": [OLD]}, {"args": [NEW], "command": [NEW]}, "args", "command"),
    "args-reordered": container({"args": [OLD, NEW]}, {"args": [NEW, OLD]}, "args"),
    "sidecar": Case(
        {"template": [{"containers": [{"image": "a"}]}]},
        {"template": {"containers": [{"image": "a"}, {"image": "b", "args": [NEW], **env(A=NEW)}]}},
        ["template.containers.1"],
    ),
    "annotation-not-configured": Case(
        {"annotations": {}, "effective_annotations": {"a": "1"}}, {"annotations": {"a": "1"}}
    ),
    "annotation-changed": Case({"annotations": {"a": "1"}}, {"annotations": {"a": "2"}}, ["annotations.a"]),
    "opened": Case({"ingress": INTERNAL}, {"ingress": ALL}, ["ingress"], WIDENED),
    "closed": Case({"ingress": ALL}, {"ingress": INTERNAL}, ["ingress"], DRIFT),
    "unchecked": Case({"invoker_iam_disabled": False}, {"invokerIamDisabled": True}, ["invoker_iam_disabled"], WIDENED),
    "checked": Case({"invoker_iam_disabled": True}, {}, ["invoker_iam_disabled"], DRIFT),
    "no-iap": Case({"iap_enabled": True}, {}, ["iap_enabled"], WIDENED),
    "remade": Case({"uid": "a"}, {"uid": "b"}, ["uid"], "resource-replaced"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("run")


@pytest.fixture(scope="module")
def report(folder):
    ledger = folder / "ledger" / "ledger.db"
    return scan_cases(folder, "google_cloud_run_v2_service", f"{RUN}/services", CASES, ledger=ledger)


@pytest.mark.parametrize("name", CASES)
def test_only_a_change_of_meaning_is_drift(report, name):
    assert found(report, name) == CASES[name].expected


def test_variables_arguments_and_commands_are_in_no_report_or_ledger(report, folder):
    stored = b"".join(path.read_bytes() for path in (folder / "ledger").iterdir())

    assert b"env-changed" in stored
    assert b"hunter2" not in stored
    assert "hunter2" not in repr(report)


def test_a_jobs_variables_are_masked(tmp_path):
    state = {"template": [{"template": [{"containers": [env(A=OLD)]}]}]}
    cases = {"job": Case(state, {"template": {"template": {"containers": [env(A=NEW)]}}})}

    report = scan_cases(tmp_path, "google_cloud_run_v2_job", f"{RUN}/jobs", cases)

    assert found(report, "job") == [(DRIFT, ["template.template.containers.env.value"])]
    assert "hunter2" not in repr(report)


def test_ignoring_the_image_is_enough_for_a_deploy(tmp_path):
    case, path = CASES["new-image"], f"{PATH}/services/app"
    (tmp_path / "terraform.tfstate").write_text(
        state_of([("google_cloud_run_v2_service.app", {"id": path, **case.state})])
    )
    (tmp_path / "main.tf").write_text(
        'resource "google_cloud_run_v2_service" "app" {\n template {\n containers {\n image = "app:1"\n }\n }\n'
        " lifecycle {\n ignore_changes = [template[0].containers[0].image]\n }\n}\n"
    )
    with Simulator(project("shop") | {f"{RUN}/services/app": {"name": path, **case.body}}) as sim:
        findings = scan(sim.url, [], repos=[{"path": tmp_path}]).findings

    assert [(each.check, each.status) for each in findings] == [(DRIFT, "ignored")]
