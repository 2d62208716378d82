"""`code-not-applied` on spellings that the provider plans no change for, and scans that see only part of an estate."""

import pytest

from driftd.sim import Simulator
from tests.estate import scan
from tests.services.cases import scan_objects
from tests.services.worlds import state_of

AUTH = "https://www.googleapis.com/auth"
CLUSTERS = "projects/shop/locations/us-east1/clusters"


def record(type_name, held, written):
    state = {"type": type_name, "rrdatas": [held], "name": "NAME.", "managed_zone": "z", "project": "shop"}
    path, body = f"projects/shop/managedZones/z/rrsets/NAME./{type_name}", {"name": "NAME.", "type": type_name}
    return "dns_record_set", "dns", path, state, body | {"rrdatas": [held]}, written


def run(written):
    containers = {"containers": [{"resources": [{"limits": {"cpu": "1", "memory": "1Gi"}}]}]}
    hcl = f"template {{\n containers {{\n resources {{\n limits = {written}\n }}\n }}\n }}"
    body = {"template": {"containers": [{"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}]}}
    path = "projects/shop/locations/us-east1/services/NAME"
    return "cloud_run_v2_service", "run", path, {"template": [containers]}, body, hcl


def provisioned(added):
    scopes = [f"{AUTH}/compute", f"{AUTH}/{added}"]
    state = {"cluster_autoscaling": [{"auto_provisioning_defaults": [{"oauth_scopes": scopes}]}]}
    body = {"name": "NAME", "location": "us-east1"}
    body["autoscaling"] = {"autoprovisioningNodePoolDefaults": {"oauthScopes": scopes}}
    hcl = f'cluster_autoscaling {{\n auto_provisioning_defaults {{\n oauth_scopes = ["{AUTH}/compute"]\n }}\n }}'
    return "container_cluster", "container", f"{CLUSTERS}/NAME", state, body, hcl


def labelled(added):
    labels = {"team": "a", added: "gvisor"}
    state, body = {"node_config": [{"labels": labels}]}, {"name": "NAME", "config": {"labels": labels}}
    hcl = 'node_config {\n labels = { team = "a" }\n }'
    return "container_node_pool", "container", f"{CLUSTERS}/c/nodePools/NAME", state, body, hcl


APPLIED = {
    "text-unquoted": record("TXT", '"token"', 'type = "TXT"\n rrdatas = ["token"]'),
    "host-in-capitals": record("CNAME", "a.example.", 'type = "CNAME"\n rrdatas = ["A.example."]'),
    "type-unknown": record("TXT", '"token"', 'type = data.external.e.result.type\n rrdatas = ["token"]'),
    "cpu-left-out": run('{ memory = "1024Mi" }'),
    "scope-from-gke": provisioned("monitoring.write"),
    "label-from-gke": labelled("sandbox.gke.io/runtime"),
}
EDITED = {
    "text-edited": record("TXT", '"token"', 'type = "TXT"\n rrdatas = ["Token"]'),
    "cpu-edited": run('{ cpu = "2", memory = "1Gi" }'),
    "scope-removed": provisioned("bigquery"),
    "label-removed": labelled("runtime"),
}


def test_only_an_edit_is_reported_as_not_applied(tmp_path):
    objects, bodies, blocks = [], {}, ['terraform {\n backend "local" {}\n}']
    for name, (type_name, api, path, state, body, hcl) in (APPLIED | EDITED).items():
        own = path.replace("NAME", name)
        state, body = ({**each, "name": each.get("name", own).replace("NAME", name)} for each in (state, body))
        objects.append((f"google_{type_name}.{name}", {"id": own, **state}))
        bodies[f"//{api}.googleapis.com/{own}"] = body
        blocks.append(f'resource "google_{type_name}" "{name}" {{\n {hcl}\n}}')
    (tmp_path / "main.tf").write_text("\n".join(blocks) + "\n")
    report = scan_objects(tmp_path, objects, bodies, repos=[str(tmp_path)])
    found = {each.address.partition(".")[2]: each.check for each in report.findings}
    assert found == dict.fromkeys(EDITED, "code-not-applied")


@pytest.mark.parametrize("projects", [[], ["shop"]])
def test_naming_a_project_says_that_a_grant_with_none_is_left_out(tmp_path, projects):
    grant = {"id": "b/logs/roles/viewer/allUsers", "bucket": "b/logs", "role": "roles/viewer", "member": "allUsers"}
    bodies = {"//storage.googleapis.com/b/logs": {"name": "logs"}}
    objects = [
        ("google_storage_bucket_iam_member.a", grant),
        ("google_pubsub_topic.t", {"id": "projects/shop/topics/t"}),
    ]
    report = scan_objects(tmp_path, objects, bodies, projects=projects)
    assert any("a bucket that no state holds" in note for note in report.notes) is bool(projects)


def test_a_world_of_compute_alone_has_the_other_apis_disabled(tmp_path):
    state = tmp_path / "terraform.tfstate"
    state.write_text(state_of([("google_pubsub_topic.t", {"id": "projects/shop/topics/t"})]))
    with Simulator() as sim:
        report = scan(sim.url, [state])
    assert (report.findings, report.coverage.not_compared) == ((), {"google_pubsub_topic": 1})
