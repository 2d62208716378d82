"""Sets to which another Terraform resource, in any state, may add a member whose drift shows on the set."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from driftd.catalog import is_kind, kind_of, value_of
from driftd.catalog.compute.groups import GROUPS, INSTANCE_GROUPS, instance_group_of
from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.repeated import Members
from driftd.catalog.sets import between, members_of, tail
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource

_SETS = {
    INSTANCES: {"attached_disk": "disks", "resource_policies": "resourcePolicies"},
    GROUPS: {"named_port": "namedPorts"},
    INSTANCE_GROUPS: {"named_port": "namedPorts", "instances": "instances"},
}
"""By kind and field, the collection of the parts that add to it."""
_DETAILS = ("device_name", "mode")
"""The fields of an attached disk that the resource which attaches it also sets."""


def shared_changes(evidence: Evidence, claim: Claim, live: Resource, own: Mapping[str, Change]) -> dict[str, Change]:
    """By field, the changes to these sets with other resources' members counted in. They replace those in ``own``."""
    declared = evidence.estate.shared_fields.get(claim.ref, {})
    changes = {
        field: _shared_set(evidence, claim, live, field, own.get(field))
        for field in _SETS.get(kind_of(claim.ref), ())
        if field in own or field in declared or _is_listed_apart(claim, field)
    }
    if "attached_disk" in declared:
        changes |= _disk_details(evidence, claim, live, filter(None, declared["attached_disk"]))
    return changes


def destroyed_members(evidence: Evidence) -> Iterator[tuple[Claim, Ref]]:
    """The parts that Terraform has destroyed and whose member their parent's entry still lists, with that parent."""
    for kind, fields in _SETS.items():
        for claim in evidence.estate.claims(kind):
            for field in fields:
                place = kind.attributes.places[field]
                if not (declared := claim.resource.attributes[place]):
                    continue
                live = evidence.live(claim.ref)
                if live and kind is not INSTANCE_GROUPS and declared == live.attributes[place]:
                    continue
                actual = (live and _actual(evidence, claim, live, field)) or ()
                yield from ((claim, part) for part in _destroyed(evidence, claim, field, actual).values())


def _is_listed_apart(claim: Claim, field: str) -> bool:
    return field == "instances" and is_kind(claim.ref, INSTANCE_GROUPS)


def _actual(evidence: Evidence, claim: Claim, live: Resource, field: str) -> tuple[str, ...] | None:
    if not _is_listed_apart(claim, field):
        return members_of(value_of(live, field))
    answer = evidence.members(claim.ref)
    return tuple(answer.resources) if answer.complete else None


def _destroyed(evidence: Evidence, claim: Claim, field: str, actual: tuple[str, ...]) -> dict[str, Ref]:
    """The members that are gone because Terraform destroyed the part that added them, each with that part."""
    estate, parent = evidence.estate, claim.ref
    if is_kind(parent, GROUPS):
        parent = instance_group_of(parent)
    parts = {
        member: parent.part(_SETS[kind_of(claim.ref)][field], re.sub(r"^name=(.*) port=", r"\1:", tail(member)))
        for member in {*members_of(value_of(claim.resource, field))}.difference(actual)
    }
    return {m: part for m, part in parts.items() if part not in estate.shown_on_parents and estate.was_managed(part)}


def _shared_set(evidence: Evidence, claim: Claim, live: Resource, field: str, found: Change | None) -> Change:
    """``found`` is the change that the resource's own entry gives, whose edits hold whole members."""
    shares = filter(None, evidence.estate.shared_fields.get(claim.ref, {}).get(field, ()))
    own, actual = value_of(claim.resource, field), _actual(evidence, claim, live, field)
    if own is None or actual is None:
        return Change(field, (), ())
    kept = {*members_of(own)}.difference(_destroyed(evidence, claim, field, actual))
    change = between(field, (*kept, *shares), actual)
    # A state that was not read may have added what is there.
    change = replace(change, actual=()) if evidence.estate.is_uncertain(claim.ref.project) else change
    whole = {edit.listed_as: edit for edit in (found.edits if found else ())}
    return replace(change, detail=tuple(whole.get(edit.listed_as, edit) for edit in change.edits))


def _disk_details(evidence: Evidence, claim: Claim, live: Resource, disks: Iterable[str]) -> dict[str, Change]:
    """Where another resource attaches a disk, the VM's own entry holds only a copy of that resource's values."""
    place = INSTANCES.attributes.places["attached_disk"]
    node = INSTANCES.attributes.children[place]
    assert isinstance(node, Members)
    expected, actual = (
        {entry[node.places["source"]]: entry for entry in entries} if isinstance(entries, tuple) else {}
        for entries in (claim.resource.attributes[place], live.attributes[place])
    )
    for disk in actual.keys() & disks:
        if part := evidence.estate.shown_on_parents.get(claim.ref.part("disks", tail(disk))):
            given = {node.places[name]: value_of(part.resource, name) for name in _DETAILS}
            expected[disk] = tuple(given.get(at) or value for at, value in enumerate(expected.get(disk, actual[disk])))
    changes = {f"{node.name}.{name}": Change(f"{node.name}.{name}", (), ()) for name in _DETAILS}
    found = node.compare(tuple(expected.values()), tuple(actual.values()), node.name)
    return changes | {change.field: change.below(node.name) for change in found if change.field in changes}
