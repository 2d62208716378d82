"""Apply the table of ``setters``: compare a resource, and leave out what someone else may set."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from driftd.catalog.compute.groups import GROUPS, instance_group_of
from driftd.catalog.entry import Kind
from driftd.catalog.registry import KINDS, is_kind, kind_of, value_of
from driftd.catalog.repeated import Members
from driftd.catalog.sets import between, members_of, tail
from driftd.catalog.tree import UNKNOWN, Block, Node
from driftd.compare import grants, meanings
from driftd.compare.comparisons import compare
from driftd.compare.estate import Estate
from driftd.compare.evidence import Evidence
from driftd.compare.setters import SETTERS, Setters, setters_of
from driftd.model.changes import Change
from driftd.model.reads import ListMembers, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource


def suspects(evidence: Evidence, kind: Kind) -> Iterable[tuple[Claim, Resource]]:
    """Return the pairs for which ``reads`` or ``unexcused`` can give anything. Most pairs agree, and are skipped."""
    if not kind.is_compute:
        return meanings.suspects(evidence, kind)
    if any(row.is_listed_apart or row.owned_by for row in setters_of(kind.name).values()):
        return evidence.pairs(kind)
    if not (shared := evidence.estate.shared_fields):
        return evidence.differing(kind)
    differing = {claim.ref for claim, _ in evidence.differing(kind)}
    return [(claim, live) for claim, live in evidence.pairs(kind) if claim.ref in differing or claim.ref in shared]


def reads(evidence: Evidence, claim: Claim, live: Resource) -> Iterator[Read]:
    """Yield the further reads that ``unexcused`` needs for one resource."""
    if grants.is_authoritative(kind_of(claim.ref)):
        gained = (grant for change in evidence.differences(claim, live) for grant in grants.gained(claim.ref, change))
        yield from (read for grant in gained for read in grants.number_reads(claim.ref.whole, grant))
    if not claim.ref.is_compute:
        yield from meanings.reads(evidence, claim, live)
        return
    if any(row.is_listed_apart for row in _rows(claim).values()):
        yield ListMembers(claim.ref)
    for change in evidence.differences(claim, live):
        if (row := _row(claim, change)) and row.reads:
            yield from row.reads(evidence, claim, live, change)


def unexcused(evidence: Evidence, claim: Claim, live: Resource) -> list[Change]:
    """Return the changes that are drift."""
    changes = (_of_compute if claim.ref.is_compute else meanings.unexcused)(evidence, claim, live)
    return grants.unexcused(evidence, claim, changes) if grants.is_authoritative(kind_of(claim.ref)) else changes


def _of_compute(evidence: Evidence, claim: Claim, live: Resource) -> list[Change]:
    """Drop the members that parts own, count in those they add, then excuse."""
    expected, actual = own_sides(evidence.estate, claim, live)
    own = (
        evidence.differences(claim, live) if actual is live else compare(expected, actual, evidence.estate.project_ids)
    )
    changes = {change.field: change for change in own}
    shared = evidence.estate.shared_fields.get(claim.ref, {})
    for field, row in _rows(claim).items():
        if row.added_by and (field in changes or field in shared or row.is_listed_apart):
            changes[field] = _with_added_members(evidence, claim, live, row, changes.get(field))
        if row.member_fields and field in shared:
            changes |= _member_field_changes(evidence.estate, claim, live, row)
    left = (_excused(evidence, claim, live, change) for change in changes.values())
    return [change for change in left if change and (change.digests or change.expected != change.actual)]


def own_sides(estate: Estate, claim: Claim, live: Resource) -> tuple[Resource, Resource]:
    """Return the declared and the live resource without the members that a part, Google or GKE owns.

    Such members are dropped before the comparison, since a masked change cannot be filtered after it.
    """
    declared, tree = claim.resource, kind_of(claim.ref).attributes
    rows = {field: row for field, row in _rows(claim).items() if row.owned_by}
    if not rows or declared.attributes == live.attributes:
        return declared, live
    expected, actual = list(declared.attributes), list(live.attributes)
    for at, node in enumerate(tree.children):
        if node.name in rows and expected[at] is not UNKNOWN:
            expected[at], actual[at] = _own_members(estate, claim, live, rows[node.name], at)
    return structs.replace(declared, attributes=tuple(expected)), structs.replace(live, attributes=tuple(actual))


def may_hold_copies(kind: Kind, field: str) -> bool:
    """Return whether a refresh copies parts into this field, without the sensitive marks of their own entries."""
    return bool((row := setters_of(kind.name).get(field)) and row.owned_by)


def destroyed_parts(evidence: Evidence) -> Iterator[tuple[Claim, Ref]]:
    """Yield each part that Terraform has destroyed and that its parent's entry still lists, after that parent.

    The ledger must remember them until a refresh, or the copy would look like a member that someone removed.
    """
    estate = evidence.estate
    with_parts = [(row, field) for row in SETTERS if row.owned_by or row.added_by for field in row.fields]
    for row, field in with_parts:
        kind = KINDS[row.kind]
        for claim in estate.claims(kind):
            place = kind.attributes.places[field]
            if not (members := claim.resource.attributes[place]) or members is UNKNOWN:
                continue
            if row.owned_by:
                parts = _as_parts(claim.ref, kind.attributes.children[place], members, row)
                gone = (part for part in parts if part not in estate.owners and not evidence.live(part))
                yield from ((claim, part) for part in gone if estate.was_managed(part))
            elif not (live := evidence.live(claim.ref)) or row.is_listed_apart or members != live.attributes[place]:
                actual = (live and _live_members(evidence, live, row)) or ()
                yield from ((claim, part) for part in _destroyed_members(estate, claim, row, actual).values())


def _rows(claim: Claim) -> Mapping[str, Setters]:
    return setters_of(kind_of(claim.ref).name)


def _row(claim: Claim, change: Change) -> Setters | None:
    return _rows(claim).get(re.sub(r"\.\d+", "", change.field))


def _excused(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    row = _row(claim, change)
    return row.excuse(evidence, claim, live, change) if row and row.excuse else change


def _own_members(estate: Estate, claim: Claim, live: Resource, row: Setters, place: int) -> list[Any]:
    """Return one field's declared and live members, less those that are someone else's."""
    node = kind_of(claim.ref).attributes.children[place]
    sides: list[Any] = [claim.resource.attributes[place], live.attributes[place]]
    parts = [_as_parts(claim.ref, node, side, row) for side in sides]
    in_state, in_cloud = map(set, parts)

    def is_own(part: Ref) -> bool:
        if part in estate.owners:
            return False
        if part in in_state and part in in_cloud:
            return True
        is_added = part in in_cloud
        if row.excuse_member and row.excuse_member(estate, claim, live, part.name, is_added):
            return False
        return not (estate.is_uncertain(claim.ref.project) if is_added else estate.was_managed(part))

    def kept(side: Any, as_parts: list[Ref]) -> Any:
        members = [member for member, part in zip(side, as_parts, strict=True) if is_own(part)]
        return {key: side[key] for key in members} if isinstance(side, Mapping) else tuple(members)

    return list(map(kept, sides, parts))


def _as_parts(parent: Ref, node: Node, members: Any, row: Setters) -> list[Ref]:
    """Return the path that each member would have as a part, in order."""
    part = KINDS[row.owned_by].part
    assert part is not None

    def key_of(member: Any) -> str:
        if not isinstance(node, Block):
            return str(member)
        # What an old state does not record is empty, as in a part's own entry.
        return part.key({name: None if value is UNKNOWN else value for name, value in node.named(member).items()})

    return [parent.whole.part(part.collection, key_of(member)) for member in members]


def _with_added_members(evidence: Evidence, claim: Claim, live: Resource, row: Setters, found: Change | None) -> Change:
    """Compare a set with the members that parts add counted in.

    ``found`` is the change that the resource's own entry gives. Its edits are reused, since they hold whole members.
    """
    estate, field = evidence.estate, row.fields[0]
    own, actual = value_of(claim.resource, field), _live_members(evidence, live, row)
    if own is None or actual is None:
        return Change(field, (), ())
    kept = {*members_of(own)}.difference(_destroyed_members(estate, claim, row, actual))
    change = between(field, (*kept, *filter(None, estate.shared_fields.get(claim.ref, {}).get(field, ()))), actual)
    # A state that was not read may have added what is there.
    change = replace(change, actual=()) if estate.is_uncertain(claim.ref.project) else change
    whole = {edit.listed_as: edit for edit in (found.edits if found else ())}
    return replace(change, detail=tuple(whole.get(edit.listed_as, edit) for edit in change.edits))


def _live_members(evidence: Evidence, live: Resource, row: Setters) -> tuple[str, ...] | None:
    """Return the members that the cloud has, or ``None`` if their list was not read."""
    if not row.is_listed_apart:
        return members_of(value_of(live, row.fields[0]))
    answer = evidence.members(live.ref)
    return tuple(answer.resources) if answer.complete else None


def _destroyed_members(estate: Estate, claim: Claim, row: Setters, actual: tuple[str, ...]) -> dict[str, Ref]:
    """Return the members that are gone because Terraform destroyed the part that added them, each with that part."""
    parts = {
        member: _adding_part(claim.resource, row, member)
        for member in {*members_of(value_of(claim.resource, row.fields[0]))}.difference(actual)
    }
    return {m: part for m, part in parts.items() if part not in estate.shown_on_parents and estate.was_managed(part)}


def _adding_part(resource: Resource, row: Setters, member: str) -> Ref:
    ref, key, tree = resource.ref, tail(member), kind_of(resource.ref).attributes
    if row.part_key and isinstance(node := tree.children[place := tree.places[row.fields[0]]], Members):
        key = row.part_key.format_map(node.member(resource.attributes[place], member))
    # A MIG's named ports are parts of its instance group.
    parent = instance_group_of(ref) if is_kind(ref, GROUPS) else ref
    return parent.part(KINDS[row.added_by].collection, key)


def _member_field_changes(estate: Estate, claim: Claim, live: Resource, row: Setters) -> dict[str, Change]:
    """Compare ``member_fields`` with the values of the parts that set them. The resource's entry only has copies."""
    tree, field = kind_of(claim.ref).attributes, row.fields[0]
    node = tree.children[place := tree.places[field]]
    assert isinstance(node, Members)
    assert node.key is not None
    expected, actual = (
        {entry[node.places[node.key]]: entry for entry in entries} if isinstance(entries, tuple) else {}
        for entries in (claim.resource.attributes[place], live.attributes[place])
    )
    for key in actual.keys() & filter(None, estate.shared_fields[claim.ref][field]):
        if part := estate.shown_on_parents.get(_adding_part(claim.resource, row, key)):
            given = {node.places[name]: value_of(part.resource, name) for name in row.member_fields}
            expected[key] = tuple(given.get(at) or value for at, value in enumerate(expected.get(key, actual[key])))
    changes = {f"{field}.{name}": Change(f"{field}.{name}", (), ()) for name in row.member_fields}
    found = node.compare(tuple(expected.values()), tuple(actual.values()), field)
    return changes | {change.field: change.below(field) for change in found if change.field in changes}
