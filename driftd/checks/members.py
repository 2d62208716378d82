"""Members that a resource's own entry lists, but that are a part's, Google's or GKE's to set.

They are taken out of both sides before the comparison, since a masked change cannot be filtered after it.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from driftd.catalog import KINDS, kind_of
from driftd.catalog.overrides.policies import DEFAULT_RULE
from driftd.catalog.tree import UNKNOWN, Block, Node
from driftd.checks.estate import Estate
from driftd.model.refs import Ref
from driftd.model.resources import Resource

_GKE_KEY = re.compile(r"gke-.+-(secondary-ranges|cidr)")
_GENERATED_GKE_KEY = re.compile(r"gke-.+-[0-9a-f]{8}-(secondary-ranges|cidr)")

_Excuse = Callable[[str, bool, bool], bool]
"""Whether to pass over a member, given its key, whether state lists it, and whether the cloud has it."""


def _never(key: str, is_declared: bool, is_live: bool) -> bool:
    return False


def _default_rule(key: str, is_declared: bool, is_live: bool) -> bool:
    return key == str(DEFAULT_RULE) and not is_declared


def _gke_key(key: str, is_declared: bool, is_live: bool) -> bool:
    """A refresh may have caught one. Only a name with a cluster's hash in it excuses a loss."""
    return bool(not is_live and _GENERATED_GKE_KEY.fullmatch(key) if is_declared else _GKE_KEY.fullmatch(key))


_LISTS: dict[str, dict[str, tuple[str, _Excuse]]] = {
    "firewallPolicies": {"rule": ("firewallPolicyRules", _never)},
    "networkFirewallPolicies": {"rule": ("networkFirewallPolicyRules", _never)},
    "securityPolicies": dict.fromkeys(("rule", "rules"), ("securityPolicyRules", _default_rule)),
    "projects": {"metadata": ("projectMetadataItems", _gke_key)},
    "networkEndpointSets": {"network_endpoints": ("networkEndpoints", _never)},
}
"""By kind and field: the kind of part that can own a member, and what else excuses one."""


def own_sides(estate: Estate, declared: Resource, live: Resource) -> tuple[Resource, Resource]:
    """Both sides with only the members that the resource itself answers for. Most kinds come back as they are."""
    kind = kind_of(declared.ref)
    if kind.name not in _LISTS or declared.attributes == live.attributes:
        return declared, live
    lists, expected, actual = _LISTS[kind.name], list(declared.attributes), list(live.attributes)
    for at, node in enumerate(kind.attributes.children):
        if node.name in lists and expected[at] is not UNKNOWN:
            expected[at], actual[at] = _own(estate, declared.ref, node, expected[at], actual[at], *lists[node.name])
    return replace(declared, attributes=tuple(expected)), replace(live, attributes=tuple(actual))


def _own(
    estate: Estate, ref: Ref, node: Node, expected: Any, actual: Any, part_kind: str, is_excused: _Excuse
) -> tuple[Any, Any]:
    part = KINDS[part_kind].part
    assert part is not None

    def key_of(member: Any) -> str:
        if not isinstance(node, Block):
            return str(member)
        # What an old state does not record is empty, as in a part's own entry.
        return part.key({name: None if value is UNKNOWN else value for name, value in node.named(member).items()})

    declared, live = ({key_of(member) for member in side} for side in (expected, actual))
    passed = {
        key
        for key in declared | live
        if ref.whole.part(part.collection, key) in estate.owners
        or is_excused(key, key in declared, key in live)
        or (key not in declared and estate.is_uncertain(ref.project))
    }

    def kept(side: Any) -> Any:
        if isinstance(side, Mapping):
            return {key: value for key, value in side.items() if key not in passed}
        return tuple(member for member in side if key_of(member) not in passed)

    return kept(expected), kept(actual)
