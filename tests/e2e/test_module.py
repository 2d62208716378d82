"""The Terraform module, with the real provider. It is planned, never applied: the simulator has no IAM."""

import json
import shutil

import pytest

from scripts.generate.role import READ_PERMISSIONS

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
"""


@pytest.mark.parametrize("provider", ["4.84.0", "7.33.0"])
def test_the_module_is_valid_and_grants_only_reads(terraform, provider):
    shutil.copytree(READ_PERMISSIONS.parent, terraform.folder / "module")
    terraform.write(CALLER)
    terraform.init(provider)
    terraform.run("fmt", "-check", "-diff", "module")
    terraform.run("validate")

    changes = json.loads(terraform.plan_json().read_text())["resource_changes"]
    planned = {each["address"].removeprefix("module.driftd.google_"): each["change"]["after"] for each in changes}
    scanned = planned.pop('project_iam_custom_role.read["acme-shop"]')
    assert sorted(scanned["permissions"]) == json.loads(READ_PERMISSIONS.read_text())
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
