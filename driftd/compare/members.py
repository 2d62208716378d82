"""Members that a resource's own entry lists, but that are a part's, Google's or GKE's to set.

They are taken out of both sides before the comparison, since a masked change cannot be filtered after it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from driftd.catalog import KINDS, kind_of
from driftd.catalog.compute.marks import CLUSTER_HASH
from driftd.catalog.compute.policies import DEFAULT_RULE
from driftd.catalog.entry import Kind
from driftd.catalog.tree import UNKNOWN, Block, Node
from driftd.compare.estate import Estate
from driftd.compare.evidence import Evidence
from driftd.compare.policy_rules import as_rule
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource
from driftd.model.text import without_indices

_GENERATED_GKE_KEY = re.compile(rf"gke-.+-{CLUSTER_HASH}-(secondary-ranges|cidr)")

_Excuse = Callable[[Estate, Claim, Resource, str, bool, bool], bool]
"""Says whether to pass over a member. The last three are its key, and whether state and the cloud have it."""


def holds_only_copies(estate: Estate, policy: Claim) -> bool:
    """Whether the code shows that a policy's block writes no rule, so that its entry only copies what a refresh saw."""
    return (policy.source, without_indices(policy.address)) in estate.without_rules


def _never(estate: Estate, claim: Claim, live: Resource, key: str, is_declared: bool, is_live: bool) -> bool:
    return False


def _armor_rule(estate: Estate, claim: Claim, live: Resource, key: str, is_declared: bool, is_live: bool) -> bool:
    """Google adds a default rule that allows. A copy of a rule outlives the part that Terraform destroyed."""
    if is_declared:
        return not is_live and holds_only_copies(estate, claim)
    rules = as_rule(live)["rule rules"] if key == str(DEFAULT_RULE) else ()
    return any(rule["priority"] == DEFAULT_RULE and rule["action"] == "allow" for rule in rules)


def _gke_key(estate: Estate, claim: Claim, live: Resource, key: str, is_declared: bool, is_live: bool) -> bool:
    """An added key must hold only GKE's record of ranges. A refresh may have caught one that is now gone."""
    if is_declared:
        return not is_live and _GENERATED_GKE_KEY.fullmatch(key) is not None
    return key in (live.cluster_ranges or ())


_LISTS: dict[str, dict[str, tuple[str, _Excuse]]] = {
    "firewallPolicies": {"rule": ("firewallPolicyRules", _never)},
    "networkFirewallPolicies": {"rule": ("networkFirewallPolicyRules", _never)},
    "securityPolicies": dict.fromkeys(("rule", "rules"), ("securityPolicyRules", _armor_rule)),
    "projects": {"metadata": ("projectMetadataItems", _gke_key)},
    "networkEndpointSets": {"network_endpoints": ("networkEndpoints", _never)},
}
"""By kind and field: the kind of part that can own a member, and what else excuses one."""


def has_members(kind: Kind) -> bool:
    """Whether ``own_sides`` can change a resource of this kind."""
    return kind.name in _LISTS


def may_hold_copies(kind: Kind, field: str) -> bool:
    """Whether a refresh copies parts into this field, without the marks that their own entries have."""
    return field in _LISTS.get(kind.name, ())


def own_sides(estate: Estate, claim: Claim, live: Resource) -> tuple[Resource, Resource]:
    """Both sides with only the members that the resource itself answers for. Most kinds come back as they are."""
    declared, kind = claim.resource, kind_of(claim.ref)
    if kind.name not in _LISTS or declared.attributes == live.attributes:
        return declared, live
    lists, expected, actual = _LISTS[kind.name], list(declared.attributes), list(live.attributes)
    for at, node in enumerate(kind.attributes.children):
        if node.name in lists and expected[at] is not UNKNOWN:
            part_kind, excuse = lists[node.name]
            is_excused = partial(excuse, estate, claim, live)
            expected[at], actual[at] = _own(estate, claim.ref, node, expected[at], actual[at], part_kind, is_excused)
    return replace(declared, attributes=tuple(expected)), replace(live, attributes=tuple(actual))


def destroyed_parts(evidence: Evidence) -> Iterator[tuple[Claim, Ref]]:
    """The parts that Terraform has destroyed and that their parent's entry still lists, each with that parent.

    The ledger must remember them until a refresh, or the copy would look like a member that someone removed.
    """
    estate = evidence.estate
    for claim in (claim for name in _LISTS for claim in estate.claims(KINDS[name])):
        kind = kind_of(claim.ref)
        for node, members in zip(kind.attributes.children, claim.resource.attributes, strict=True):
            if node.name in _LISTS[kind.name] and members is not UNKNOWN:
                parts = _parts(claim.ref, node, members, _LISTS[kind.name][node.name][0])
                gone = (part for part in parts if part not in estate.owners and not evidence.live(part))
                yield from ((claim, part) for part in gone if estate.was_managed(part))


def _parts(parent: Ref, node: Node, members: Any, part_kind: str) -> list[Ref]:
    """For each member in order, the path that it has as a part."""
    part = KINDS[part_kind].part
    assert part is not None

    def key_of(member: Any) -> str:
        if not isinstance(node, Block):
            return str(member)
        # What an old state does not record is empty, as in a part's own entry.
        return part.key({name: None if value is UNKNOWN else value for name, value in node.named(member).items()})

    return [parent.whole.part(part.collection, key_of(member)) for member in members]


def _own(
    estate: Estate,
    ref: Ref,
    node: Node,
    expected: Any,
    actual: Any,
    part_kind: str,
    is_excused: Callable[[str, bool, bool], bool],
) -> tuple[Any, Any]:
    in_state, in_cloud = (_parts(ref, node, side, part_kind) for side in (expected, actual))
    declared, live = set(in_state), set(in_cloud)
    passed = {
        part
        for part in declared | live
        if part in estate.owners
        or is_excused(part.name, part in declared, part in live)
        or (part not in declared and estate.is_uncertain(ref.project))
        or (part not in live and estate.was_managed(part))
    }

    def kept(side: Any, parts: list[Ref]) -> Any:
        members = [member for member, part in zip(side, parts, strict=True) if part not in passed]
        return {key: side[key] for key in members} if isinstance(side, Mapping) else tuple(members)

    return kept(expected, in_state), kept(actual, in_cloud)
