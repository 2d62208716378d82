"""Real gcloud runs the command that is advised for a Cloud Armor rule in no state."""

import json

import pytest

from tests.checks.policies import ORGANIZATION, armor_rule
from tests.checks.test_stray_rules import ARMOR, with_deny
from tests.e2e.gcloud import Gcloud
from tests.estate import REGION


@pytest.mark.parametrize("scope", ["global", REGION, ORGANIZATION])
def test_gcloud_puts_a_stray_rule_in_preview(estate, scope, tmp_path):
    with_deny(estate, ARMOR, scope, armor_rule("allow", priority=9, ranges=["*"]))
    # gcloud takes an ID of fewer than nine digits for a name.
    world, estate.resources = json.loads(json.dumps([estate.world, estate.resources]).replace('123"', '123456789"'))
    estate.world.clear()
    estate.world.update(world)
    [finding] = estate.scan().findings
    [(_, *arguments)] = finding.commands

    Gcloud(estate.sim, tmp_path)(*arguments)

    assert estate.scan().findings == ()
