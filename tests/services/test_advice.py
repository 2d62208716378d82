"""Advice where an apply would fail, or would destroy data."""

import json

import pytest

from tests.services.cases import scan_objects

SHOP = "projects/shop"
EMAIL = "app@shop.iam.gserviceaccount.com"
ID, DAY = {"name": "id", "type": "INTEGER"}, {"name": "day", "type": "DATE"}


def sql(state, body):
    return "sql_database_instance", "sqladmin", f"{SHOP}/instances/NAME", state, body and {"name": "NAME", **body}


def disk(before, after):
    state = {"settings": [{"disk_size": before, "disk_autoresize": False}]}
    return sql(state, {"settings": {"dataDiskSizeGb": str(after)}})


def redis(before, after):
    path = f"{SHOP}/locations/us-east1/instances/NAME"
    return "redis_instance", "redis", path, {"redis_version": before}, {"redisVersion": after}


def bucket(body):
    state = {"id": "NAME", "name": "NAME", "project": "shop", "retention_policy": []}
    return (
        "storage_bucket",
        "storage",
        "b/NAME",
        state,
        body and {"name": "NAME", "projectNumber": "700000000001", **body},
    )


def table(declared, live):
    state, body = {"schema": json.dumps(declared)}, {"schema": {"fields": live}}
    return "bigquery_table", "bigquery", f"{SHOP}/datasets/d/tables/NAME", state, body


def cluster(before, after):
    state = {"enable_fqdn_network_policy": before}
    body = {"name": "NAME", "location": "us-east1", "networkConfig": {"enableFqdnNetworkPolicy": after}}
    return "container_cluster", "container", f"{SHOP}/locations/us-east1/clusters/NAME", state, body


def key(before, after):
    state, body = {"primary": [{"name": "1", "state": before}]}, {"primary": {"name": "2", "state": after}}
    return "kms_crypto_key", "cloudkms", f"{SHOP}/locations/us/keyRings/r/cryptoKeys/NAME", state, body


PRIVATE = {"settings": {"ipConfiguration": {"privateNetwork": f"{SHOP}/global/networks/n"}}}
# Each case has a resource, and words from its advice. There, the advice must offer no apply and no HCL for one.
CAUTIONS = {
    "disk-grown": (disk(10, 20), "lose its data"),
    "private": (sql({"settings": [{"ip_configuration": [{"private_network": ""}]}]}, PRIVATE), "lose its data"),
    "upgraded": (sql({"database_version": "POSTGRES_9_6"}, {"databaseVersion": "POSTGRES_15"}), "restore a backup"),
    "redis-upgraded": (redis("REDIS_6_X", "REDIS_7_0"), "lose its data"),
    "locked": (bucket({"retentionPolicy": {"isLocked": True, "retentionPeriod": "60"}}), "cannot be unlocked"),
    "column-added": (table([ID], [ID, DAY]), "lose their data"),
    "column-relaxed": (table([ID | {"mode": "REQUIRED"}], [ID]), "lose their data"),
    "policy-on": (cluster(False, True), "replace this cluster"),
    "version-destroyed": (key("ENABLED", "DESTROY_SCHEDULED"), "make another one primary"),
    "key-disabled": (
        ("service_account_key", "iam", f"{SHOP}/serviceAccounts/{EMAIL}/keys/NAME", {}, {"disabled": True}),
        "keys enable",
    ),
    "sql-deleted": (sql({}, None), "Restore a backup"),
    "bucket-deleted": (bucket(None), "gcloud storage restore"),
}
HARMLESS = {
    "disk-shrunk": disk(20, 10),
    "redis-older": redis("REDIS_7_0", "REDIS_6_X"),
    "column-dropped": table([ID, DAY], [ID]),
    "column-described": table([ID], [ID | {"description": "key"}]),
    "policy-off": cluster(True, False),
}
SILENT = {"rotated": key("ENABLED", "ENABLED"), "restored": key("DISABLED", "ENABLED")}
ADA, EVE = "user:ada@example.com", "user:eve@example.com"
MEMBERS = {"viewer": [f"deleted:{ADA}?uid=1"], "editor": [f"deleted:{ADA}?uid=1", EVE]}


@pytest.fixture(scope="module")
def advice(tmp_path_factory):
    objects, bodies = [], {}
    for name, case in ({name: each[0] for name, each in CAUTIONS.items()} | HARMLESS | SILENT).items():
        type_name, api, path, state, body = json.loads(json.dumps(case).replace("NAME", name))
        objects.append((f"google_{type_name}.{name}", {"id": path, **state}))
        bodies |= {f"//{api}.googleapis.com/{path}": {"name": path, **body}} if body else {}
    for name in MEMBERS:
        binding = {"id": f"shop/roles/{name}", "project": "shop", "role": f"roles/{name}", "members": [ADA]}
        objects.append((f"google_project_iam_binding.{name}", binding))
    policy = {"bindings": [{"role": f"roles/{name}", "members": members} for name, members in MEMBERS.items()]}
    bodies[f"//cloudresourcemanager.googleapis.com/{SHOP}/iamPolicy"] = policy
    report = scan_objects(tmp_path_factory.mktemp("advice"), objects, bodies)
    return {each.address.partition(".")[2]: each.advice_parts for each in report.findings}


@pytest.mark.parametrize("name", CAUTIONS)
def test_no_apply_is_advised_where_it_would_fail_or_lose_data(advice, name):
    own = advice[name]
    assert CAUTIONS[name][1] in " ".join((*own.warnings, own.undo.sentence, own.keep.sentence))
    assert (own.undo.commands, own.undo.hcl) == ((), None)


@pytest.mark.parametrize("name", HARMLESS)
def test_the_same_field_changed_the_other_way_gets_no_such_warning(advice, name):
    assert not any("replace" in warning for warning in advice[name].warnings)


def test_a_key_whose_primary_version_works_has_not_drifted(advice):
    assert advice.keys().isdisjoint(SILENT)


def test_what_no_configuration_can_set_gets_no_hcl(advice):
    assert [advice[name].keep.hcl for name in ("version-destroyed", "key-disabled")] == [None, None]


def test_a_deleted_principal_is_neither_added_nor_removed(advice):
    assert all("principal was deleted" in advice[name].undo.sentence for name in MEMBERS)
    assert advice["viewer"].undo.commands == ()
    [command] = advice["editor"].undo.commands
    assert f"--member={EVE}" in command
