"""The module's write role holds what repairs ask for: no less, and no more."""

import json
import re

import pytest

from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.model.actions import ActionName
from driftd.sim import Fault
from scripts.generate.role import READ_PERMISSIONS, WRITE_PERMISSIONS
from tests.estate import REGION, ZONE
from tests.repair.repair_driver import ACTIONS, RepairDriver

READS, WRITES = (json.loads(path.read_text()) for path in (READ_PERMISSIONS, WRITE_PERMISSIONS))
# Methods for which IAM has no permission of the same name. docs/permissions.md says so for each.
UNKNOWN_TO_IAM = {"compute.regionSecurityPolicies.setLabels"}


def drift_everywhere(shop, action):
    """Plant what the action repairs, in each kind and scope where it can."""
    estate = shop.estate
    if action == "restore-labels":
        for number, (type_name, (kind, scope)) in enumerate(TERRAFORM_TYPES.items()):
            if kind.has_labels and scope.sets_labels:
                shop.world[estate.of_type(type_name, f"thing-{number}", env="prod")]["labels"] = {}
        return
    shop.drift(action)
    if action == "detach-pool":
        zonal = estate.group("zonal", estate.template("z"), pools=[estate.pool("other")], size=1, scope=ZONE)
        estate.attributes(zonal)["target_pools"] = []
    elif action == "delete-template":
        estate.template("regional", scope=REGION, managed=False)


def also_checked(write):
    """What Google checks besides the method's own permission."""
    if write.path.endswith("/addInstance"):
        yield "compute.instances.use"
    if write.path.endswith("/setTargetPools") and json.loads(write.body)["targetPools"]:
        yield "compute.targetPools.use"
    if "/forwardingRules/" in write.path:
        yield f"compute.{'globalForwardingRules' if '/global/' in write.path else 'forwardingRules'}.pscSetLabels"


@pytest.mark.parametrize("action", ACTIONS)
def test_the_write_role_is_exactly_what_an_action_and_its_undo_add_to_the_reads(estate, timeline, needed, action):
    shop = RepairDriver(estate, timeline)
    drift_everywhere(shop, action)
    # An operation that is done at once is never polled.
    shop.sim.faults.append(Fault("slow-operation", seconds=5))

    made = shop.fix(policy={"max_actions": len(TERRAFORM_TYPES)}).actions
    assert {(each.action, each.result) for each in made} == {(action, "done")}
    assert {shop.undo(each.id).result for each in made} == {"done"}

    needed.update(name for write in shop.writes for name in also_checked(write))
    assert needed - set(READS) - UNKNOWN_TO_IAM == set(WRITES[action])


def test_the_module_takes_every_action_and_no_other():
    [allowed] = re.findall(r"contains\((\[.*\]), action\)", READ_PERMISSIONS.with_name("variables.tf").read_text())
    assert set(json.loads(allowed)) == set(WRITES) == {*ActionName, "revert-ordinary", "revert-metadata"}


def test_only_the_grant_for_metadata_can_write_it_or_act_as_an_account():
    assert [grant for grant, names in WRITES.items() if re.search("actAs|Metadata", str(names))] == ["revert-metadata"]
    assert "iam.serviceAccounts.actAs" in WRITES["revert-metadata"]


def test_the_closing_class_cannot_create_or_delete_anything():
    methods = {name.rpartition(".")[2] for name in WRITES["revert"]}

    assert methods == {"get", "setDeletionProtection", "setSecurityPolicy", "update", "updatePolicy", "use"}
    assert set(WRITES["revert"]) < set(WRITES["revert-ordinary"])
