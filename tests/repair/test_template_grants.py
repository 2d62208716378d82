"""A template's IAM policy is not in its backup, so one that has grants is not deleted."""

import pytest

from driftd.sim import Fault
from tests.repair.repair_driver import results

POLICY = {"bindings": [{"role": "roles/compute.viewer", "members": ["user:a@example.com"]}]}


@pytest.mark.parametrize("when", ["before the scan", "after the scan"])
def test_a_template_with_a_grant_stays(shop, when):
    template = shop.drift("delete-template")

    def grant():
        shop.world[f"{template}/iamPolicy"] = POLICY

    if when == "before the scan":
        grant()
    [action] = shop.fix(meanwhile=grant).actions
    assert (action.guard, "has 1 grant" in action.message, shop.writes) == ("template", True, [])


def test_a_template_whose_policy_cannot_be_read_stays(shop):
    shop.drift("delete-template")
    shop.sim.faults.append(Fault("permission-denied", "*/getIamPolicy"))
    assert (results(shop.fix()), shop.writes) == ([("refused", "template")], [])
