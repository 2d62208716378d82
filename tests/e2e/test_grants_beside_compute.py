"""Every type of grant beside Compute, as real Terraform imports it from the simulator."""

import json
from dataclasses import dataclass

import pytest

from driftd.catalog.records import kind_records
from driftd.sim import Simulator
from scripts.generate.catalog.probe import NEWEST, start_terraform
from tests.estate import scan
from tests.services.slices import SERVICE_OF, SERVICES, gaps_of, selected, service_of
from tests.services.worlds import NUMBER, state_of, with_parents

pytestmark = pytest.mark.xdist_group("beside-compute")

GRANTED = [name for name in SERVICES if any(kind.grants for kind in kind_records(name).values())]
each_service = pytest.mark.parametrize("service", GRANTED)
ROLE, MEMBER, AUDITED = "roles/browser", "user:ada@example.com", "allServices"
POLICY = {
    "version": 1,
    "etag": "BwAAAAAAAAE=",
    "bindings": [{"role": ROLE, "members": [MEMBER]}],
}
AUDIT_CONFIGS = {"auditConfigs": [{"service": AUDITED, "auditLogConfigs": [{"logType": "ADMIN_READ"}]}]}
ENDINGS = {"member": f" {ROLE} {MEMBER}", "binding": f" {ROLE}", "policy": "", "audit_config": f" {AUDITED}"}
PLACE = {"project": "probe", "location": "us-central1", "key_ring": "ring", "dataset": "data", "bucket": "logs"}


def resources_of(service):
    """Yield a resource for each type of grant, as the type, the ID to import, and the world that holds it."""
    for kind in kind_records(service).values():
        for number, (form, type_name) in enumerate(kind.grants.terraform_types.items() if kind.grants else ()):
            name = f"10{number}" if kind.path.startswith(("folders", "organizations")) else f"thing{number}"
            if "/serviceAccounts/" in kind.path:
                name = f"account{number}@probe.iam.gserviceaccount.com"
            is_project = kind.path == "projects/{project}"
            path = kind.path.format_map(
                PLACE | {"name": name} | ({"project": f"granted{number}"} if is_project else {})
            )
            key, bare = f"//{SERVICES[service].host}/{path}", path.rpartition("/")[2]
            body = {"name": bare if service in ("dns", "storage") else path}
            world = {key: body, f"{key}/iamPolicy": POLICY | (AUDIT_CONFIGS if form == "audit_config" else {})}
            if service == "storage":
                body["projectNumber"] = NUMBER
            elif is_project:
                body |= {"projectId": bare, "projectNumber": f"80000000000{number}", "lifecycleState": "ACTIVE"}
            elif kind.grants.read is None:
                reference = {"projectId": "probe", "datasetId": name}
                access = [{"role": ROLE, "userByEmail": MEMBER[5:]}]
                world = {key: {"id": f"probe:{name}", "etag": "AA==", "datasetReference": reference, "access": access}}
            yield type_name, (bare if is_project or path.startswith("organizations") else path) + ENDINGS[form], world


def imported(terraform, ids):
    """Return the attributes that the provider gives each type on importing its ID."""
    blocks = (f'import {{\n  to = {name}.it\n  id = "{id_}"\n}}\n' for name, id_ in ids.items())
    (terraform.folder / "imports.tf").write_text("".join(blocks))
    terraform.run("plan", "-generate-config-out=generated.tf", "-out=plan.bin")
    changes = json.loads(terraform.show("plan.json", "plan.bin").read_text())["resource_changes"]
    return {each["address"]: each["change"]["before"] for each in changes}


def refused(sim):
    """The provider also tries to learn who it is. The simulator, as its proxy and metadata server, refuses that."""
    own = (each for each in sim.requests if not each.path.startswith(("openidconnect.", "/computeMetadata/")))
    return [(each.path, each.status) for each in own if each.status != 200]


@dataclass
class Imported:
    types: list
    same: object
    revoked: object


@pytest.fixture(scope="module")
def grants(request, tmp_path_factory):
    rows = [row for service in selected(request) for row in resources_of(service)]
    with Simulator(with_parents({key: body for _, _, world in rows for key, body in world.items()})) as sim:
        terraform = start_terraform(sim, tmp_path_factory.mktemp("grants"), NEWEST)
        terraform.state.write_text(state_of(imported(terraform, {name: id_ for name, id_, _ in rows}).items()))
        assert refused(sim) == []
        same = scan(sim.url, [terraform.state])
        for body in sim.world.values():
            for key in ("bindings", "auditConfigs", "access"):
                body.pop(key, None)
        return Imported([name for name, _, _ in rows], same, scan(sim.url, [terraform.state]))


@each_service
def test_a_grant_that_the_provider_recorded_gives_no_finding(grants, service):
    types = [name for name in grants.types if SERVICE_OF[name] == service]

    assert gaps_of(grants.same, service) == []
    assert [(f.address, f.check, f.changes) for f in grants.same.findings if service_of(f) == service] == []
    assert [name for name in types if grants.same.coverage.compared.get(name) != 1] == []


@each_service
def test_a_grant_that_is_revoked_is_found(grants, service):
    found = {finding.address for finding in grants.revoked.findings if service_of(finding) == service}

    assert found == {f"{name}.it" for name in grants.types if SERVICE_OF[name] == service}


def test_terraform_refreshes_grants_accounts_and_buckets_against_the_simulator(tmp_path):
    email = "deploy@probe.iam.gserviceaccount.com"
    account, bucket = f"projects/probe/serviceAccounts/{email}", "//storage.googleapis.com/b/assets"
    world = {
        f"//iam.googleapis.com/{account}": {"name": account, "email": email, "projectId": "probe", "uniqueId": "11"},
        bucket: {
            "name": "assets",
            "id": "assets",
            "projectNumber": NUMBER,
            "location": "US",
            "storageClass": "STANDARD",
        },
        "//cloudresourcemanager.googleapis.com/projects/probe/iamPolicy": POLICY,
    }
    ids = {
        "google_service_account": account,
        "google_storage_bucket": "probe/assets",
        "google_project_iam_member": f"probe {ROLE} {MEMBER}",
    }
    with Simulator(with_parents(world)) as sim:
        terraform = start_terraform(sim, tmp_path, NEWEST)
        imported(terraform, ids)
        terraform.apply()
        sim.edit(f"//iam.googleapis.com/{account}", {"displayName": "Deploys"})
        sim.edit(bucket, {"versioning": {"enabled": True}})
        sim.edit("//cloudresourcemanager.googleapis.com/projects/probe/iamPolicy", {"bindings": []})
        terraform.run("plan", "-refresh-only", "-out=plan.bin")

    drift = json.loads(terraform.show("plan.json", "plan.bin").read_text())["resource_drift"]
    assert {each["type"] for each in drift} == ids.keys()
    assert refused(sim) == []
