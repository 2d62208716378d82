"""What the modules for IAM, projects and enabled services add to their generated records."""

import pytest

from driftd.sim import Simulator
from tests.estate import scan
from tests.services.worlds import project, state_of

ACCOUNTS = "projects/shop/serviceAccounts"
POOLS = "projects/shop/locations/global/workloadIdentityPools"
EMAIL = "app@shop.iam.gserviceaccount.com"
ROLE = {"permissions": ["a.b.get", "a.b.list"], "stage": "ALPHA"}
PERMISSIONS = {"includedPermissions": ["a.b.list", "a.b.get"]}
MISSING = ("resource-missing",)


def iam(type_name, path, attributes, body, expected=()):
    return type_name, {"id": path, **attributes}, f"//iam.googleapis.com/{path}", {"name": path, **body}, expected


def role(name, body, expected=()):
    return iam("google_project_iam_custom_role", f"projects/shop/roles/{name}", ROLE, PERMISSIONS | body, expected)


def account(name, body, expected=()):
    path, attributes = f"{ACCOUNTS}/{name}@shop.iam.gserviceaccount.com", {"unique_id": "11", "disabled": False}
    return iam("google_service_account", path, attributes, {"uniqueId": "11", **body}, expected)


def provider(name, body, expected=()):
    attributes = {"attribute_condition": "", "oidc": [{"jwks_json": '{ "b": 1,\n "a": 2 }'}]}
    body = {"oidc": {"jwksJson": '{"a":2,"b":1}'}, **body}
    return iam("google_iam_workload_identity_pool_provider", f"{POOLS}/ci/providers/{name}", attributes, body, expected)


def in_folder(name, body, expected=()):
    [(key, usual)] = project(name, "5").items()
    attributes = {"id": f"projects/{name}", "project_id": name, "folder_id": "folders/7", "org_id": ""}
    return "google_project", attributes, key, {**usual, "parent": {"type": "folder", "id": "7"}, **body}, expected


def enabled(name, listed_as, state, expected=()):
    path, attributes = f"projects/shop/services/{listed_as}.googleapis.com", {"service": f"{name}.googleapis.com"}
    key = f"//serviceusage.googleapis.com/{path}"
    return "google_project_service", {"project": "shop", **attributes}, key, {"name": path, "state": state}, expected


# Each case has a type, its attributes in state, its key and body in the cloud, and its check and fields.
CASES = {
    "role_same": role("same", {}),
    "role_gains": role("gains", {"includedPermissions": ["a.b.get", "a.b.delete"]}, ("access-widened", "permissions")),
    "role_loses": role("loses", {"includedPermissions": ["a.b.get"]}, ("attribute-drift", "permissions")),
    "role_disabled": role("off", {"stage": "DISABLED"}, ("attribute-drift", "stage")),
    "role_deleted": role("deleted", {"deleted": True}, MISSING),
    "account_same": account("app", {}),
    "account_disabled": account("off", {"disabled": True}, ("attribute-drift", "disabled")),
    "account_made_again": account("new", {"uniqueId": "12"}, ("resource-replaced", "unique_id")),
    "key_same": iam("google_service_account_key", f"{ACCOUNTS}/{EMAIL}/keys/1", {}, {"keyType": "USER_MANAGED"}),
    "key_deleted": ("google_service_account_key", {"id": f"{ACCOUNTS}/{EMAIL}/keys/2"}, None, None, MISSING),
    "grant_in_any_project": (
        "google_service_account_iam_member",
        {
            "id": f"projects/-/serviceAccounts/{EMAIL}/roles/viewer/allUsers",
            "role": "roles/viewer",
            "member": "allUsers",
        },
        f"//iam.googleapis.com/{ACCOUNTS}/{EMAIL}/iamPolicy",
        {"bindings": [{"role": "roles/viewer", "members": ["allUsers"]}]},
        (),
    ),
    "pool_same": iam("google_iam_workload_identity_pool", f"{POOLS}/ci", {"mode": ""}, {"mode": "FEDERATION_ONLY"}),
    "pool_deleted": iam("google_iam_workload_identity_pool", f"{POOLS}/old", {}, {"state": "DELETED"}, MISSING),
    "provider_same": provider("same", {}),
    "provider_rekeyed": provider("rekeyed", {"oidc": {"jwksJson": "{}"}}, ("attribute-drift", "oidc.jwks_json")),
    "provider_deleted": provider("old", {"state": "DELETED"}, MISSING),
    "project_same": in_folder("same", {}),
    "project_moved": in_folder(
        "moved", {"parent": {"type": "organization", "id": "7"}}, ("attribute-drift", "folder_id", "org_id")
    ),
    "project_shut_down": in_folder("old", {"lifecycleState": "DELETE_REQUESTED"}, MISSING),
    "service_renamed": enabled("bigquery-json", "bigquery", "ENABLED"),
    "service_disabled": enabled("dns", "dns", "DISABLED", MISSING),
}


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    state = tmp_path_factory.mktemp("iam") / "terraform.tfstate"
    state.write_text(state_of((f"{case[0]}.{name}", case[1]) for name, case in CASES.items()))
    with Simulator(project("shop") | {key: body for _, _, key, body, _ in CASES.values() if key}) as sim:
        return scan(sim.url, [state]), [request.path for request in sim.requests]


@pytest.mark.parametrize("name", CASES)
def test_only_a_change_of_meaning_is_drift(scanned, name):
    findings = [finding for finding in scanned[0].findings if finding.address.endswith(f".{name}")]

    assert tuple(word for f in findings for word in (f.check, *(c.field for c in f.changes))) == CASES[name][4]


def test_everything_is_compared_and_no_key_is_asked_for(scanned):
    report, paths = scanned

    assert (report.gaps, report.notes, report.coverage.not_compared) == ((), (), {})
    assert [path for path in paths if "/keys/" in path] == []
