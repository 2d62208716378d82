"""Split findings into the differences that they consist of, and tell whether each still stands."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from driftd.catalog.registry import value_of
from driftd.catalog.sets import members_of
from driftd.checks import CHECKS
from driftd.compare.boot_disks import changed_resource, related_disk
from driftd.model.changes import Change, Edit, digest, listed, tag
from driftd.model.findings import Finding
from driftd.model.memory import Difference
from driftd.model.refs import Ref
from driftd.model.resources import Resource

Identity = tuple[str, str | None, str | None, str | None]
"""A difference's field, its member, and the digests of its expected and actual values."""


def split(finding: Finding) -> Iterator[Difference]:
    """Yield one difference for each field, or for each member of a set. A masked member is known by its digest."""
    for change in finding.changes:
        by_member: dict[str, list[Edit]] = defaultdict(list)
        for edit in change.edits:
            for member in {*filter(None, edit.listed_as)}:
                by_member[member].append(edit)
        if not (by_member or change.is_set):
            yield Difference(change)
            continue
        # Each difference is stored, so it holds only its own part of a change that may have thousands of members.
        members = sorted(CHECKS[finding.check].members(*listed(change.edits)))
        yield from map(Difference, change.divided(by_member[member] for member in members), members)


def split_all(finding: Finding) -> Iterator[Difference]:
    """Split a finding with its accepted changes too, since they count again when the acceptance ends."""
    return split(replace(finding, changes=finding.all_changes))


def identity(difference: Difference) -> Identity:
    change, member = difference.change, difference.member
    if member is None:
        return change.field, None, *(change.digests or (digest(change.expected), digest(change.actual)))
    member = tag(member)
    expected, actual = (member if member in side else None for side in listed(change.edits))
    return change.field, member, expected, actual


def opposite(difference: Difference) -> Identity:
    field, member, expected, actual = identity(difference)
    return field, member, actual, expected


def has_actual_value(resource: Resource, difference: Difference) -> bool:
    """Return whether a live or declared resource has the value that the cloud had in this difference."""
    field, member, expected, actual = identity(difference)
    if member is None:
        return expected != actual == digest(value_of(resource, field))
    members = _members(_Same(resource), field, is_masked=bool(difference.change.digests))
    return expected != actual and (member in members) == (actual is not None)


@dataclass(frozen=True, eq=False)
class _Same:
    """A resource as a cache's key, which is equal only for the same object."""

    resource: Resource

    def __hash__(self) -> int:
        return id(self.resource)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.resource is self.resource


@lru_cache(maxsize=8)
def _members(key: _Same, field: str, *, is_masked: bool) -> Collection[str | None]:
    """Return a set's members. They are cached, since a large set is asked about once for each difference."""
    members = map(tag, members_of(value_of(key.resource, field)))
    return set(map(digest, members)) if is_masked else set(members)


def narrowed(finding: Finding, differences: Collection[Difference]) -> Finding:
    by_field: dict[str, list[Difference]] = defaultdict(list)
    for difference in differences:
        by_field[difference.change.field].append(difference)
    changes = tuple(_joined(by_field[field]) for field in sorted(by_field))
    if finding.reopened:
        finding = replace(finding, summary=finding.reopened.summary, reopened=None)
    if changes == finding.changes:
        return replace(finding, changes=changes)
    members = {difference.member for difference in differences}
    related = tuple(ref for ref in finding.related if ref in members or ref == related_disk(finding))
    return CHECKS[finding.check].with_changes(replace(finding, related=related), changes)


def _joined(differences: list[Difference]) -> Change:
    """Join one field's differences into a change. Of two values, the later counts."""
    latest = differences[-1]
    if latest.member is None:
        return latest.change
    alike = [each for each in differences if each.change.is_set == latest.change.is_set]
    edits = {e.identity: e for each in alike for e in each.change.edits if tag(each.member or "") in e.listed_as}
    if not latest.change.is_set:
        return latest.change.divided([edits.values()])[0]
    common = {*members_of(latest.change.expected)} & {*members_of(latest.change.actual)}
    texts = {tag(m): m for each in alike for m in (*members_of(each.change.expected), *members_of(each.change.actual))}
    expected, actual = (tuple(sorted(common.union(texts[each] for each in side))) for side in listed(edits.values()))
    return Change(latest.change.field, expected, actual, detail=tuple(edits.values()))


def written(finding: Finding) -> tuple[Ref, ...]:
    """Return a finding's whole resource, and any other resource on which the API keeps its changed fields.

    Beside Compute, a policy's writes are told apart from its resource's, so a grant stands for itself.
    """
    if not finding.resource.is_compute:
        return (finding.resource,)
    changed = filter(None, (changed_resource(finding, change) for change in finding.changes))
    return tuple(dict.fromkeys(ref.whole for ref in (finding.resource, *changed)))
