"""driftd predicts a real apply's outcome, and following its advice makes the apply work."""

import re

import pytest

from driftd.sim.compute.paths import relative
from tests.e2e.terraform import TERRAFORM, TERRAFORM_0_12, Terraform, tool
from tests.e2e.test_terraform_drift import POOL, by_hand

GROUPS = "projects/acme-search/zones/us-central1-a/instanceGroupManagers"
CREATE_FIRST = "lifecycle {\n  create_before_destroy = true\n}"
SIZE = 'machine_type = "e2-medium"'


@pytest.fixture
def check(sim, driftd):
    def check(terraform):
        result = driftd("check-plan", terraform.plan_json(), "--endpoint", sim.url, "--format=json")
        assert result.code == int(any(finding["severity"] != "info" for finding in result.report["findings"]))
        return result.report["findings"]

    return check


def only(findings, check):
    assert [(finding["check"], finding["severity"]) for finding in findings] == [(check, "critical")]
    return findings[0]


def hcl(finding):
    """The advice's HCL, without its sentences and commands."""
    return re.sub(r"(?m)^(Warning:|Fix:|Undo:|Keep:|driftd|terraform|gcloud) .*\n?", "", finding["advice"])


def passes(check, terraform):
    assert check(terraform) == []
    terraform.apply()


def start(check, terraform, case, provider="7.33.0", *edits):
    terraform.copy_case(case)
    for old, new in edits:
        terraform.edit(old, new)
    terraform.init(provider)
    passes(check, terraform)


def test_a_template_in_use_inside_and_outside_the_plan(sim, terraform, check):
    start(check, terraform, "template-replace-blocked", "7.33.0", ('name_prefix  = "es-master-"', 'name = "es"'))
    terraform.edit(SIZE, 'machine_type = "e2-small"')
    finding = only(check(terraform), "plan-deletes-in-use")
    assert "resourceInUseByAnotherResource" in terraform.failing_apply()

    terraform.edit('name = "es"', f'name = "es"\n{CREATE_FIRST}')
    collision = only(check(terraform), "plan-name-collision")
    assert "alreadyExists" in terraform.failing_apply()
    assert hcl(collision) in hcl(finding)
    terraform.edit(f'name = "es"\n{CREATE_FIRST}', hcl(finding))
    passes(check, terraform)

    template = relative(sim.world[f"{GROUPS}/es-master"]["instanceTemplate"])
    by_hand(sim, "POST", GROUPS, {"name": "canary", "instanceTemplate": template, "targetSize": 0})
    terraform.edit("e2-small", "e2-micro")
    assert only(check(terraform), "plan-deletes-in-use")["related"] == [f"{GROUPS}/canary"]
    assert "resourceInUseByAnotherResource" in terraform.failing_apply()
    current = sim.world[f"{GROUPS}/es-master"]["instanceTemplate"]
    by_hand(sim, "POST", f"{GROUPS}/canary/setInstanceTemplate", {"instanceTemplate": current})
    passes(check, terraform)


def test_a_flag_that_spread_to_a_subnetwork(terraform, check):
    proactive = 'update_policy {\ntype = "PROACTIVE"\nminimal_action = "REPLACE"\nmax_surge_fixed = 1\n}\nversion {'
    start(check, terraform, "plan-inherited-collision", "7.33.0", ("version {", proactive))
    terraform.edit("10.30.0.0/20", "10.40.0.0/20")
    finding = only(check(terraform), "plan-name-collision")
    assert finding["address"] == "google_compute_subnetwork.workers"
    assert "google_compute_instance_template.worker" in finding["message"]
    assert "alreadyExists" in terraform.failing_apply()
    terraform.edit('name          = "workers"', hcl(finding))
    passes(check, terraform)


def test_the_upgrade_to_provider_5_3(terraform, check):
    start(check, terraform, "template-replace-blocked", "4.84.0", (SIZE, f'{SIZE}\nlabels = {{ env = "prod" }}'))
    terraform.init("5.3.0")
    assert ">= 5.6" in hcl(only(check(terraform), "plan-immutable-update"))
    assert "doesn't support update" in terraform.failing_apply()
    terraform.init("7.33.0")
    assert all(actions == ["update"] for actions in terraform.pending_changes().values())
    passes(check, terraform)


def test_the_last_pool_under_provider_3(sim, tmp_path, check):
    sim.world["projects/acme-pools/global/networks/default"] = {
        "name": "default",
        "selfLink": f"{sim.url}/compute/v1/projects/acme-pools/global/networks/default",
    }
    terraform = Terraform(sim, tmp_path, program=TERRAFORM_0_12)
    start(check, terraform, "pool-still-attached", "3.0.0", ("# removed: target_pools", "target_pools"))
    terraform.edit("target_pools", "# target_pools")
    assert ">= 3.25" in hcl(only(check(terraform), "plan-ineffective-detach"))
    terraform.apply()
    assert len(sim.world[POOL]["instances"]) == 2

    # The next provider on hand needs a newer Terraform, and so its address in state.
    terraform.program = tool(TERRAFORM)
    terraform.run("state", "replace-provider", "-auto-approve", "registry.terraform.io/-/google", "hashicorp/google")
    terraform.init("4.84.0")
    # State says that the pool is detached, so to the refresh it was attached outside Terraform.
    [revert] = check(terraform)
    assert (revert["check"], revert["changes"][0]["field"]) == ("plan-reverts-drift", "target_pools")
    terraform.apply()
    assert "instances" not in sim.world[POOL]


SECOND = """
resource "google_compute_instance_template" "next" {
  machine_type = "e2-small"
  disk {
    source_image = "debian-cloud/debian-12"
  }
  network_interface {
    network = "default"
  }
}
"""


def move_to_a_second_template(terraform):
    text = (terraform.folder / "main.tf").read_text()
    text = re.sub(r'resource "google_compute_instance_template" "es" \{.*?\n\}\n', SECOND, text, flags=re.S)
    terraform.write(text.replace("template.es.", "template.next."))


def test_safe_plans_pass(sim, terraform, check):
    start(check, terraform, "template-deposed-in-use")
    terraform.edit("e2-standard-2", "e2-standard-4")
    passes(check, terraform)
    move_to_a_second_template(terraform)
    passes(check, terraform)
    terraform.write((terraform.folder / "main.tf").read_text().partition("\nresource ")[0])
    passes(check, terraform)
    assert not [path for path in sim.world if "/instanceTemplates/" in path]


def test_dropping_a_template_that_lacked_the_flag_fails_though_its_plan_looks_the_same(terraform, check):
    """The limit that docs/check-plan.md states."""
    start(check, terraform, "template-replace-blocked")
    move_to_a_second_template(terraform)
    assert check(terraform) == []
    assert "resourceInUseByAnotherResource" in terraform.failing_apply()
