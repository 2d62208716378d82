"""The Terraform module, with the real provider. It is planned, never applied: the simulator has no IAM."""

import json
import shutil

import pytest

from scripts.generate.role import READ_PERMISSIONS, SERVICES, WRITE_PERMISSIONS

COMPUTE, NEEDS = set(json.loads(READ_PERMISSIONS.read_text())), json.loads(SERVICES.read_text())
CALLER = """
terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

module "driftd" {
  source            = "./module"
  project           = "acme-tools"
  scanned_projects  = ["acme-shop"]
  image_projects    = ["acme-images", "acme-shop"]
  state_buckets     = ["acme-tfstate"]
  workload_identity = { cluster_project = "acme-gke" }
}

module "repairing" {
  source           = "./module"
  project          = "acme-tools"
  scanned_projects = ["acme-shop", "acme-staging"]
  image_projects   = ["acme-images"]
  repair_actions   = ["remove-pool-member", "delete-template"]
}

module "logs" {
  source           = "./module"
  project          = "acme-tools"
  scanned_projects = ["acme-shop"]
  image_projects   = ["acme-images"]
  read_audit_logs  = true
}

module "compute" {
  source           = "./module"
  project          = "acme-tools"
  scanned_projects = ["acme-shop"]
  services         = ["compute"]
  organization     = { id = "1", folders = ["2", "folders/3"] }
}

module "choosing" {
  source           = "./module"
  project          = "acme-tools"
  scanned_projects = ["acme-shop"]
  services         = ["iam", "storage"]
  enable_apis      = false
  organization     = { id = "1" }
}

module "trying" {
  source           = "./module"
  project          = "acme-tools"
  scanned_projects = ["acme-shop", "acme-staging"]
  repair_projects  = ["acme-staging"]
  repair_actions   = ["restore-labels", "revert"]
}
"""


def needs_of(services, key):
    return {name for service in services for name in NEEDS[service][key]}


def planned_in(module, changes):
    prefix = f"module.{module}.google_"
    return {c["address"].removeprefix(prefix): c["change"]["after"] for c in changes if c["address"].startswith(prefix)}


def writes_granted(planned):
    """The permissions by project."""
    roles, members = (
        [each for address, each in planned.items() if address.startswith(f"project_iam_{kind}.write")]
        for kind in ("custom_role", "member")
    )
    assert [each["project"] for each in roles] == [each["project"] for each in members]
    return {each["project"]: set(each["permissions"]) for each in roles}


@pytest.mark.parametrize("provider", ["4.84.0", "7.33.0"])
def test_the_module_is_valid_and_grants_only_what_was_asked(terraform, provider):
    shutil.copytree(READ_PERMISSIONS.parent, terraform.folder / "module")
    terraform.write(CALLER)
    terraform.init(provider)
    terraform.run("fmt", "-check", "-diff", "module")
    terraform.run("validate")

    changes = json.loads(terraform.plan_json().read_text())["resource_changes"]
    planned = planned_in("driftd", changes)
    scanned = planned.pop('project_iam_custom_role.read["acme-shop"]')
    assert set(scanned["permissions"]) == COMPUTE | needs_of(NEEDS, "project")
    for api in needs_of(NEEDS, "apis"):
        enabled = planned.pop(f'project_service.read["{api}"]')
        assert (enabled["project"], enabled["disable_on_destroy"]) == ("acme-tools", False)
    images = planned.pop('project_iam_custom_role.read["acme-images"]')
    assert sorted(images["permissions"]) == ["compute.images.get", "compute.images.getFromFamily"]
    assert planned.pop('storage_bucket_iam_member.state["acme-tfstate"]')["role"] == "roles/storage.objectViewer"
    identity = planned.pop('service_account_iam_member.workload_identity["gke"]')
    assert identity["member"] == "serviceAccount:acme-gke.svc.id.goog[driftd/driftd]"
    assert set(planned) == {
        "service_account.this",
        'project_iam_member.read["acme-shop"]',
        'project_iam_member.read["acme-images"]',
    }

    with_logs = planned_in("logs", changes)
    for project, without, added in (("acme-shop", scanned, ["logging.logEntries.list"]), ("acme-images", images, [])):
        role = with_logs[f'project_iam_custom_role.read["{project}"]']
        assert set(role["permissions"]) == {*without["permissions"], *added}

    policies = {f"compute.{kind}Policies.{verb}" for kind in ("firewall", "security") for verb in ("get", "list")}
    for module, services, grants in (
        ("compute", [], {'folder_iam_member.read["2"]', 'folder_iam_member.read["folders/3"]'}),
        ("choosing", ["iam", "projects", "storage"], {'organization_iam_member.read["this"]'}),
    ):
        chosen = planned_in(module, changes)
        in_project = chosen.pop('project_iam_custom_role.read["acme-shop"]')
        assert set(in_project["permissions"]) == COMPUTE | needs_of(services, "project")
        above = chosen.pop('organization_iam_custom_role.read["this"]')
        assert set(above["permissions"]) == policies | needs_of(services, "organization")
        assert set(chosen) == {"service_account.this", 'project_iam_member.read["acme-shop"]', *grants}

    needs = json.loads(WRITE_PERMISSIONS.read_text())
    both = {*needs["remove-pool-member"], *needs["delete-template"]}
    assert writes_granted(planned_in("repairing", changes)) == {"acme-shop": both, "acme-staging": both}
    assert writes_granted(planned_in("trying", changes)) == {
        "acme-staging": {*needs["restore-labels"], *needs["revert"]}
    }

    terraform.edit('["acme-staging"]', '["acme-unscanned"]')
    terraform.edit('"storage"]', '"buckets"]')
    refused = terraform.run("plan", expect=1).stderr
    assert "Each of repair_projects must be" in refused
    assert "Each of services must be" in refused
    terraform.edit('"delete-template"', '"delete-templates"')
    assert "Each of repair_actions must be" in terraform.run("plan", expect=1).stderr
