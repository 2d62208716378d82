"""What the Terraform module's read role lets driftd do beside Compute, and what a role for Compute alone gets."""

import json
import os
from pathlib import Path

import pytest

from driftd import demo
from driftd.catalog.records import service_records
from driftd.catalog.rest.loading import service
from driftd.sim import Fault, Simulator
from scripts.generate.role import READ_PERMISSIONS, SERVICES
from tests.estate import read_json, scan
from tests.services.worlds import state_of

NEEDS = read_json(SERVICES)
DEMO = Path(demo.__file__).parent
BESIDE_COMPUTE = [
    ("google_project_iam_member.a", {"project": "acme-shop", "role": "roles/owner", "member": "user:a@example.com"}),
    ("google_folder_iam_member.a", {"folder": "folders/1", "role": "roles/owner", "member": "user:a@example.com"}),
    ("google_pubsub_topic.a", {"id": "projects/acme-data/topics/a"}),
    ("google_sql_database_instance.a", {"id": "a", "name": "a", "project": "acme-shop"}),
    ("google_container_cluster.a", {"id": "projects/acme-shop/locations/us-central1/clusters/a"}),
]


@pytest.mark.parametrize("name", service_records())
def test_the_roles_hold_the_permission_of_every_call_and_read_no_data(name):
    records = [kind.record for kind in service(name).kinds.values()]
    calls = [
        call for r in records for call in (r.get, r.listing, r.permission_test, r.grants and r.grants.read) if call
    ]
    granted = {*NEEDS[name]["project"], *NEEDS[name]["organization"]}

    assert {call.permission for call in calls} <= granted
    assert {each.rpartition(".")[2] for each in granted} <= {"list", "get", "getIamPolicy", "getIpFilter"}
    assert {each.split(".")[-2] for each in granted}.isdisjoint({"objects", "logEntries", "timeSeries", "files"})
    assert [each for each in NEEDS[name]["project"] if ".folders." in each or ".organizations." in each] == []


def test_the_roles_hold_what_a_scan_of_the_recordings_asks_for(needed):
    if not os.environ.get("DRIFTD_CORPUS"):
        pytest.skip("DRIFTD_CORPUS does not name the folder of public recordings")
    folders = sorted(Path(os.environ["DRIFTD_CORPUS"], "services").glob("*/expected.json"))
    by_type = {name: path.parent for path in folders for name in read_json(path)["types"]}
    world = {key: body for folder in by_type.values() for key, body in read_json(folder / "world.json").items()}
    with Simulator(world) as sim:
        scan(sim.url, [folder / "terraform.tfstate" for folder in set(by_type.values())], checks={"enable": ["*"]})

    granted = {each for needs in NEEDS.values() for each in (*needs["project"], *needs["organization"])}
    assert {"storage.buckets.getIamPolicy", "container.clusters.list"} <= needed
    assert needed - granted - set(read_json(READ_PERMISSIONS)) == set()


@pytest.mark.parametrize(
    ("checks", "code"), [({}, 1), ({"disable": ["firewall-*", "target-*", "*-drift", "template-*"]}, 0)]
)
def test_a_role_for_compute_alone_keeps_its_exit_code_and_gets_one_note(tmp_path, checks, code):
    state = read_json(DEMO / "shop.tfstate")
    compute = [each for each in state["resources"] if each["type"].startswith("google_compute_")]
    (before := tmp_path / "before.tfstate").write_text(json.dumps(state | {"resources": compute}))
    state["resources"] += json.loads(state_of(BESIDE_COMPUTE))["resources"]
    (mixed := tmp_path / "mixed.tfstate").write_text(json.dumps(state))

    with Simulator(read_json(DEMO / "world.json")) as sim:
        sim.faults += [Fault("api-disabled", "//sqladmin.*"), Fault("permission-denied", "//*")]
        sim.faults.append(Fault("permission-denied", "projects/acme-data*"))
        alone = scan(sim.url, [before], checks=checks)
        # The second scan has a ledger that has seen the refusals.
        reports = [scan(sim.url, [mixed], checks=checks, ledger=tmp_path / "ledger.db") for _ in range(2)]

    assert (alone.exit_code(), alone.notes) == (code, ())
    for report in reports:
        [note] = report.notes
        assert (report.exit_code(), report.gaps) == (code, ())
        assert [each.id for each in report.findings] == [each.id for each in alone.findings]
        assert set(report.coverage.not_compared) == {"google_storage_bucket", *(a[:-2] for a, _ in BESIDE_COMPUTE)}
        assert "Cloud SQL, Cloud Storage, Kubernetes Engine, Pub/Sub and Resource Manager were not compared" in note
