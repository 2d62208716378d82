"""Differences that are no drift, because another resource, a controller or Google sets that field."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from driftd.catalog import is_kind, value_of
from driftd.catalog.groups import INSTANCE_GROUPS, POOLS
from driftd.catalog.instances import INSTANCES, TEMPLATES
from driftd.catalog.network import ADDRESSES
from driftd.catalog.services import is_controllers_member
from driftd.catalog.tree import between
from driftd.checks.evidence import Evidence
from driftd.checks.rollouts import id_lists
from driftd.checks.templates import spellings
from driftd.model.findings import Change, Value
from driftd.model.reads import ListAll, ListMembers, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource

_Rule = Callable[[Evidence, Claim, Resource, Change], Change | None]

_SHARED_SETS = ("attached_disk", "named_port", "instances")
"""Sets to which another Terraform resource, in any state, may add members."""
_SHARED_DETAILS = ("attached_disk.device_name", "attached_disk.mode")
"""Fields of such members, which the resource that adds one also sets."""
_GKE_RANGE = re.compile(r"gke-.+-[0-9a-f]{8}")


def reads(evidence: Evidence, claim: Claim, live: Resource) -> Iterator[Read]:
    if is_kind(claim.ref, INSTANCE_GROUPS):
        yield ListMembers(claim.ref)
    for change in evidence.differences(claim, live):
        if change.field.endswith("nat_ip") and is_kind(claim.ref, INSTANCES):
            yield ListAll(claim.ref.project, ADDRESSES.name)
        elif change.field == "instances" and is_kind(claim.ref, POOLS):
            yield ListAll(claim.ref.project, INSTANCES.name)
        elif change.field == "version":
            yield from id_lists([claim.resource, live])


def unexcused(evidence: Evidence, claim: Claim, live: Resource) -> list[Change]:
    changes = {change.field: change for change in evidence.differences(claim, live)}
    declared = evidence.estate.shared_fields.get(claim.ref, {})
    is_group = is_kind(claim.ref, INSTANCE_GROUPS)
    for field in _SHARED_SETS:
        if field in changes or field in declared or (is_group and field == "instances"):
            changes[field] = _shared_set(evidence, claim, live, field)
    for field in declared.keys() & _SHARED_DETAILS:
        changes[field] = _shared_detail(changes.get(field, Change(field, (), ())), declared[field], live)
    judged = (_RULES.get(re.sub(r"\.\d+", "", field), _keep)(evidence, claim, live, c) for field, c in changes.items())
    return [change for change in judged if change and (change.digests or change.expected != change.actual)]


def _members(value: Value) -> tuple[str, ...]:
    return value if isinstance(value, tuple) else ()


def _shared_set(evidence: Evidence, claim: Claim, live: Resource, field: str) -> Change:
    shares = tuple(filter(None, evidence.estate.shared_fields.get(claim.ref, {}).get(field, ())))
    own, actual = value_of(claim.resource, field), _members(value_of(live, field))
    if field == "instances" and is_kind(claim.ref, INSTANCE_GROUPS):
        answer = evidence.members(claim.ref)
        own, actual = own if answer.complete else None, tuple(answer.resources)
    if own is None:
        return Change(field, (), ())
    change = between(field, (*_members(own), *shares), actual)
    # A state that was not read may have added what is there.
    is_unclear = claim.ref.project in evidence.estate.uncertain and not is_kind(claim.ref, POOLS)
    return replace(change, actual=()) if is_unclear else change


def _shared_detail(own: Change, shares: Iterable[str | None], live: Resource) -> Change:
    """ListMembers read ``key: value``. Where a share names a key, the subject's own state holds only a copy."""

    def by_key(members: Iterable[str]) -> dict[str, str]:
        return {member.partition(": ")[0]: member for member in members}

    expected = by_key(_members(own.expected)) | by_key(filter(None, shares))
    actual = by_key(_members(value_of(live, own.field)))
    keys = expected.keys() & actual.keys()
    return between(own.field, tuple(expected[key] for key in keys), tuple(actual[key] for key in keys))


def _keep(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    return change


def _without_controllers(was_a_controllers: Callable[[str], object]) -> _Rule:
    """GKE attaches disks, adds backends and takes secondary ranges.

    A refresh may have caught one that GKE has since taken away. ``was_a_controllers`` says which of the members that
    are gone are sure to be such, and not ones that the configuration names.
    """

    def rule(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
        removed = tuple(member for member in _members(change.expected) if not was_a_controllers(member))
        added = tuple(member for member in _members(change.actual) if not is_controllers_member(member))
        return Change(change.field, removed, added)

    return rule


def _pool_members(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """A MIG's VMs are the MIG's to add and remove, and one that no longer exists may have been a MIG's."""
    if not is_kind(claim.ref, POOLS):
        return change

    def standalone(vms: Value) -> tuple[str, ...]:
        refs = (Ref(vm) for vm in _members(vms))
        return tuple(ref for ref in refs if is_kind(ref, INSTANCES) and (vm := evidence.live(ref)) and not vm.group)

    return Change(change.field, standalone(change.expected), standalone(change.actual))


def _size(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    has_owner = live.autoscaled or "target_size" in evidence.estate.shared_fields.get(claim.ref, {})
    return None if has_owner or claim.ref.project in evidence.estate.uncertain else change


def _boot_size(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    has_owner = value_of(live, "boot_disk.source") in evidence.estate.owners
    return None if has_owner or claim.ref.project in evidence.estate.uncertain else change


def _external_address(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """An ephemeral address changes at each start, and looks in state just like a reserved one."""
    if not is_kind(claim.ref, INSTANCES):
        return change
    listed = evidence.listing(claim.ref.project, ADDRESSES).resources.values()
    declared = (each.resource for each in evidence.estate.claims(ADDRESSES))
    return change if any(value_of(address, "address") == change.expected for address in (*listed, *declared)) else None


def _versions(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    lists = [evidence.listing(read.project, TEMPLATES) for read in id_lists([claim.resource, live])]
    if not all(answer.complete for answer in lists):
        return None
    names: dict[str, str] = {s: t.ref for answer in lists for t in answer.resources.values() for s in spellings(t)}
    expected, actual = (tuple(names.get(m, m) for m in _members(side)) for side in (change.expected, change.actual))
    return between(change.field, expected, actual)


_RULES: dict[str, _Rule] = {
    "attached_disk": _without_controllers(is_controllers_member),
    # Configurations commonly name GKE's groups as backends, and the loss of one is an outage.
    "backend": _without_controllers(lambda _: False),
    "secondary_ip_range": _without_controllers(_GKE_RANGE.fullmatch),
    "instances": _pool_members,
    "target_size": _size,
    "boot_disk.initialize_params.size": _boot_size,
    "network_interface.access_config.nat_ip": _external_address,
    "version": _versions,
}
