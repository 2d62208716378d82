"""The permissions of the Terraform module's roles, from the catalog."""

import json
from collections.abc import Iterable
from pathlib import Path

from driftd.catalog import KINDS
from driftd.catalog.entry import Scope
from driftd.catalog.groups import GROUPS, POOLS
from driftd.catalog.instances import TEMPLATES
from driftd.model.actions import ActionName
from scripts.generate import ROOT

READ_PERMISSIONS = ROOT / "deploy" / "terraform" / "read-permissions.json"
WRITE_PERMISSIONS = READ_PERMISSIONS.with_name("write-permissions.json")

_OPERATIONS = {"global": "globalOperations", "regions": "regionOperations", "zones": "zoneOperations"}
# Those with a setLabels permission in roles/compute.admin. Some others have the method but no permission of that name,
# and IAM refuses a whole role for one name that it does not know.
_HAVE_SET_LABELS = {
    "addresses",
    "disks",
    "externalVpnGateways",
    "forwardingRules",
    "globalAddresses",
    "globalForwardingRules",
    "images",
    "instances",
    "instantSnapshots",
    "interconnectAttachments",
    "interconnects",
    "machineImages",
    "securityPolicies",
    "snapshots",
    "targetVpnGateways",
    "vpnGateways",
    "vpnTunnels",
}


def files() -> dict[Path, str]:
    contents = {
        READ_PERMISSIONS: _in_full(_reads()),
        WRITE_PERMISSIONS: {action: _in_full(names) for action, names in _writes().items()},
    }
    return {path: json.dumps(content, indent=2) + "\n" for path, content in contents.items()}


def _in_full(names: Iterable[str]) -> list[str]:
    return sorted(f"compute.{name}" for name in names)


def _reads() -> set[str]:
    names = {"images.getFromFamily"}
    for kind in KINDS.values():
        names.add(f"{kind.name}.list")
        # Only what a state can hold is ever fetched singly.
        names.update(f"{s.permission or kind.name}.get" for s in kind.scopes if s.terraform_types)
    return names


def _writes() -> dict[ActionName, set[str]]:
    """What each action and its undo need beyond the read role. A `use` is for what a request's body names."""
    members = {"targetPools.removeInstance", "targetPools.addInstance", "instances.use", *_polls(POOLS.scopes)}
    return {
        ActionName.DETACH_POOL: {"instanceGroupManagers.update", "targetPools.use", *_polls(GROUPS.scopes), *members},
        ActionName.REMOVE_POOL_MEMBER: members,
        ActionName.RESTORE_LABELS: _label_writes(),
        ActionName.DELETE_TEMPLATE: {"instanceTemplates.delete", "instanceTemplates.create", *_polls(TEMPLATES.scopes)},
    }


def _label_writes() -> set[str]:
    # A rule for Private Service Connect needs these as well.
    names = {"forwardingRules.pscSetLabels", "globalForwardingRules.pscSetLabels"}
    for kind in KINDS.values():
        for scope in kind.scopes:
            name = scope.permission or kind.name
            if scope.terraform_types and "labels" in kind.state_keys and name in _HAVE_SET_LABELS:
                names |= {f"{name}.setLabels", *_polls([scope])}
    return names


def _polls(scopes: Iterable[Scope]) -> set[str]:
    return {f"{_OPERATIONS[scope.type]}.get" for scope in scopes}
