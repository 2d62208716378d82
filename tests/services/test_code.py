"""`code-not-applied` on spellings that the provider plans no change for, and scans that see only part of an estate."""

import json

import pytest

from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.model.code import UNKNOWN
from driftd.sim import Simulator
from tests.estate import scan
from tests.services.cases import found, scan_objects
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
        own = path.replace("NAME", name, 1)
        state, body = ({**each, "name": each.get("name", own).replace("NAME", name)} for each in (state, body))
        objects.append((f"google_{type_name}.{name}", {"id": own, **state}))
        bodies[f"//{api}.googleapis.com/{own}"] = body
        blocks.append(f'resource "google_{type_name}" "{name}" {{\n {hcl}\n}}')
    (tmp_path / "main.tf").write_text("\n".join(blocks) + "\n")
    report = scan_objects(tmp_path, objects, bodies, repos=[str(tmp_path)])
    checks = {each.address.partition(".")[2]: each.check for each in report.findings}
    assert checks == dict.fromkeys(EDITED, "code-not-applied")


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


ADA, ACCOUNT = "user:ada@example.com", "robot@shop.iam.gserviceaccount.com"
NIGHTS = {"title": "nights", "expression": "a && b"}
GRANT = {"role": "roles/viewer", "member": ADA, "topic": "NAME", "project": "shop"}
# Each case has the condition in state, the block's edits, and the fields that should be reported.
GRANT_EDITS = {
    "same": (None, {}, []),
    "respelled": (None, {"member": "user:Ada@Example.com", "topic": "projects/shop/topics/NAME"}, []),
    "by-number": (None, {"project": "123"}, []),
    "unknown": (NIGHTS, dict.fromkeys(GRANT, ...) | {"condition": NIGHTS | {"expression": ...}}, []),
    "same-condition": (NIGHTS, {"condition": NIGHTS | {"expression": "a  && b "}}, []),
    "member": (None, {"member": "allUsers", "topic": ...}, ["member"]),
    "role": (None, {"role": "roles/owner", "member": ...}, ["role"]),
    "custom-role": (None, {"role": "projects/shop/roles/viewer"}, ["role"]),
    "parent": (None, {"topic": "other", "project": "lab"}, ["project", "topic"]),
    "condition-added": (None, {"condition": NIGHTS}, ["condition"]),
    "condition-removed": (NIGHTS, {}, ["condition"]),
    "condition-edited": (NIGHTS, {"condition": NIGHTS | {"expression": "a"}}, ["condition.0.expression"]),
    "ignored": (None, {"role": "roles/owner", "lifecycle": {"ignore_changes": ["role"]}}, []),
}


def hcl_of(values):
    """Write a block's body. An ellipsis stands for a value that is unknown."""
    return "\n".join(
        f"{key} {{\n{hcl_of(value)}\n}}"
        if isinstance(value, dict)
        else f"{key} = {'data.external.e.result.x' if value is ... else json.dumps(value)}"
        for key, value in values.items()
    )


def scan_blocks(folder, objects, bodies, blocks):
    texts = ['resource "{}" "{}" {{\n{}\n}}\n'.format(*address.split("."), body) for address, body in blocks.items()]
    (folder / "main.tf").write_text('terraform {\n backend "local" {}\n}\n' + "".join(texts))
    return scan_objects(folder, objects, bodies, repos=[str(folder)])


def test_an_edit_to_what_identifies_a_grant_is_reported(tmp_path):
    objects, bodies, blocks = [], {}, {}
    for name, (condition, edits, _) in GRANT_EDITS.items():
        path, address = f"projects/shop/topics/{name}", f"google_pubsub_topic_iam_member.{name}"
        objects.append((address, GRANT | {"id": f"{path}/roles/viewer", "condition": [condition] if condition else []}))
        binding = {"role": "roles/viewer", "members": [ADA]} | ({"condition": condition} if condition else {})
        bodies[f"//pubsub.googleapis.com/{path}"] = {"name": path}
        bodies[f"//pubsub.googleapis.com/{path}/iamPolicy"] = {"version": 3, "bindings": [binding]}
        blocks[address] = hcl_of(GRANT | edits).replace("NAME", name)
    report = scan_blocks(tmp_path, objects, bodies, blocks)
    expected = {name: [("code-not-applied", case[2])] if case[2] else [] for name, case in GRANT_EDITS.items()}
    assert {name: found(report, name) for name in GRANT_EDITS} == expected


# Each case has a resource's path, a block in other spellings, and edits that each make it another resource.
NAMED = {
    "storage_bucket": ("b/logs", {"name": "logs"}, {"name": "logs.example.com"}),
    "service_account": (f"projects/shop/serviceAccounts/{ACCOUNT}", {"account_id": "robot"}, {"account_id": "bot"}),
    "project_service": (
        "projects/shop/services/bigquery.googleapis.com",
        {"service": "bigquery-json.googleapis.com", "project": "projects/shop"},
        {"service": "dns.googleapis.com"},
    ),
    "dns_record_set": (
        "projects/shop/managedZones/z/rrsets/a.example./A",
        {"name": "A.example", "type": "A", "managed_zone": "z"},
        {"name": "b.example.", "type": "AAAA", "managed_zone": "y"},
    ),
    "kms_crypto_key": (
        "projects/shop/locations/us/keyRings/r/cryptoKeys/k",
        {"name": "k", "key_ring": "shop/us/r"},
        {"key_ring": "shop/us/s"},
    ),
    "bigquery_table": (
        "projects/shop/datasets/d/tables/t",
        {"dataset_id": "d", "table_id": "t"},
        {"dataset_id": "t", "table_id": "d"},
    ),
    "sql_user": ("projects/shop/instances/i/users/ada@%", {"name": "ada", "host": "%"}, {"name": "bob"}),
    "redis_instance": ("projects/shop/locations/us-east1/instances/r", {"region": "US-EAST1"}, {"region": "us-west1"}),
    "folder_iam_member": ("folders/1", {"folder": "folders/1"}, {"folder": "2"}),
}


@pytest.mark.parametrize("short", NAMED)
def test_another_name_or_place_makes_another_resource(short):
    (path, same, edits), (kind, _) = NAMED[short], TERRAFORM_TYPES[f"google_{short}"]
    ref = kind.ref_at(path, "shop")

    def moved(written):
        return {change.field for change in kind.moves(ref, written)}

    assert moved(same) == moved(dict.fromkeys(same, UNKNOWN)) == set()
    assert moved(same | edits) == set(edits)


@pytest.mark.parametrize(("written", "expected"), [({}, []), ({"access": ...}, [("attribute-drift", ["access"])])])
def test_a_dataset_whose_block_sets_no_access_may_lose_a_recorded_entry(tmp_path, written, expected):
    own = {"id": "projects/shop/datasets/sales", "project": "shop", "dataset_id": "sales"}
    objects = [("google_bigquery_dataset.sales", own | {"access": [{"role": "READER", "user_by_email": "a@b.c"}]})]
    bodies = {f"//bigquery.googleapis.com/{own['id']}": {"id": "shop:sales", "etag": "1", "access": []}}
    report = scan_blocks(tmp_path, objects, bodies, {"google_bigquery_dataset.sales": hcl_of(written)})
    assert found(report, "sales") == expected


def test_a_grant_on_one_of_computes_resources_is_judged_in_the_same_way(tmp_path):
    path, address = "projects/shop/global/images/base", "google_compute_image_iam_member.a"
    grant = {"project": "shop", "image": path, "role": "roles/viewer", "member": ADA}
    policy = {"bindings": [{"role": "roles/viewer", "members": [ADA]}]}
    key = f"//compute.googleapis.com/{path}"
    objects, bodies = [(address, grant | {"id": f"{path}/roles/viewer/{ADA}"})], {key: {"name": "base"}}
    blocks = {address: hcl_of(grant | {"role": "roles/owner", "image": "next"})}
    report = scan_blocks(tmp_path, objects, bodies | {f"{key}/iamPolicy": policy}, blocks)
    assert found(report, "a") == [("code-not-applied", ["image", "role"])]
    assert "destroy" in report.findings[0].advice_parts.warnings[0]
