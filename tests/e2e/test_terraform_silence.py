"""What Terraform has just applied is never a finding."""

import json

import pytest

from driftd.sim.compute.paths import ROOT
from tests.e2e.oracle import CheckedTerraform
from tests.e2e.refactored import assert_refactoring_is_followed
from tests.e2e.terraform import OPENTOFU, TERRAFORM, scan

SECRET = "made-up-secret-do-not-print"


def assert_silent(sim, flag, path):
    result = scan(sim, flag, path)
    assert result.outcome == (0, [])
    assert result.report["coverage"]["compared"]["google_compute_instance"] == 2
    assert SECRET not in json.dumps(result.report)


@pytest.mark.parametrize("program", [TERRAFORM, OPENTOFU], ids=["terraform", "opentofu"])
def test_a_broad_estate_is_silent_as_state_as_json_and_as_a_plan(sim, tmp_path, program):
    terraform = CheckedTerraform(sim, tmp_path, program=program)
    terraform.copy_case("broad")
    terraform.init("7.33.0")
    terraform.apply()

    assert_silent(sim, "--state", terraform.state)
    assert_silent(sim, "--state", terraform.show_json())
    assert_silent(sim, "--plan", terraform.plan_json())

    # OpenTofu spells a `removed` block differently.
    if program == TERRAFORM:
        assert_refactoring_is_followed(terraform)


def test_a_broad_estate_converges_and_stays_silent_through_updates_until_it_is_destroyed(sim, terraform):
    before = set(sim.world)
    terraform.copy_case("broad")
    terraform.init("7.33.0")
    terraform.apply()

    for old, new in [
        ('owner = "platform"', 'owner = "shop"'),
        ('["ssh", "db"]', '["db"]'),
        ('"TRUE"', '"FALSE"'),
        ('"8000-8080"', '"8443"'),
        ("size   = 50", "size   = 60"),
        ('"/healthz"', '"/readyz"'),
        (
            "target_size        = 3",
            'target_size = 4\n  update_policy {\n type = "PROACTIVE"\n'
            ' minimal_action = "REPLACE"\n max_surge_fixed = 3\n max_unavailable_fixed = 0\n }',
        ),
        ('"e2-small"', '"e2-medium"'),
        ('name          = "api"', 'name = "api"\n  timeout_sec = 10'),
    ]:
        terraform.edit(old, new)
    terraform.edit("max_replicas = 5", "max_replicas = 6", "modules/service/main.tf")
    terraform.edit("port = 80", "port = 8080", "modules/service/main.tf")
    terraform.apply()

    assert terraform.pending_changes() == {}
    assert_silent(sim, "--state", terraform.state)
    terraform.refresh()
    assert_silent(sim, "--state", terraform.state)

    terraform.destroy()
    assert set(sim.world) == before


def test_every_spelling_of_an_image_is_silent_until_the_image_is_deleted(sim, terraform):
    image = "projects/acme-images/global/images/instance01"
    sim.world[image] = {"name": "instance01", "selfLink": ROOT + image, "family": "base", "diskSizeGb": "10"}
    terraform.copy_case("images-deleted")
    terraform.init("7.33.0")
    terraform.apply()
    assert_silent(sim, "--state", terraform.state)

    del sim.world[image]

    spellings = ["bare", "global", "global-family", "own-family", "relative", "url"]
    templates = [f"projects/acme-images/global/instanceTemplates/tpl-{spelling}" for spelling in spellings]
    assert scan(sim, "--state", terraform.state).outcome == (1, [("template-image-missing", t) for t in templates])
