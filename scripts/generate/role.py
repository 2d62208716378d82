"""The permissions of the Terraform module's roles, from the catalog."""

import json
from collections.abc import Iterable
from pathlib import Path

from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.index import Scope
from driftd.catalog.registry import KINDS
from driftd.model.actions import ActionName
from scripts.generate import ROOT

READ_PERMISSIONS = ROOT / "deploy" / "terraform" / "read-permissions.json"
WRITE_PERMISSIONS = READ_PERMISSIONS.with_name("write-permissions.json")

_OPERATIONS = {"global": "globalOperations", "regions": "regionOperations", "zones": "zoneOperations"}
# IAM has no such permission, though the method exists, and it refuses a whole role for one name that it does not know.
_UNKNOWN_TO_IAM = "compute.regionSecurityPolicies.setLabels"


def files() -> dict[Path, str]:
    contents = {
        READ_PERMISSIONS: _in_full(_reads()),
        WRITE_PERMISSIONS: {action: _in_full(names) for action, names in _writes().items()},
    }
    return {path: json.dumps(content, indent=2) + "\n" for path, content in contents.items()}


def _in_full(names: Iterable[str]) -> list[str]:
    return sorted(f"compute.{name.removeprefix('compute.')}" for name in names)


def _reads() -> set[str]:
    # The aggregated list of operations needs the global permission alone. A long one is read by zone and region.
    names = {"compute.images.getFromFamily", *(f"compute.{each}.list" for each in _OPERATIONS.values())}
    for kind in KINDS.values():
        if kind.parent and kind.part and kind.part.request:
            scopes = (scope for scope in kind.parent.scopes if scope.type in {each.type for each in kind.scopes})
            names.update(kind.parent.permission(kind.part.request.permission, scope) for scope in scopes)
        elif not kind.parent:
            names.update([kind.permission("list")] if kind.is_listed else ())
            # Only what a state can hold is ever fetched singly.
            names.update(kind.permission("get", scope) for scope in kind.scopes if scope.terraform_types)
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
        for scope in (scope for scope in kind.scopes if kind.has_labels and scope.sets_labels):
            names |= {kind.permission("setLabels", scope), *_polls([scope])} - {_UNKNOWN_TO_IAM}
    return names


def _polls(scopes: Iterable[Scope]) -> set[str]:
    return {f"{_OPERATIONS[scope.type]}.get" for scope in scopes}
