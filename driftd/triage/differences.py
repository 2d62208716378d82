"""Split findings into the differences that they consist of, and tell whether each still stands."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from driftd.catalog import value_of
from driftd.checks import CHECKS
from driftd.checks.boot_disks import named_disk
from driftd.model.findings import Change, Finding, Value, digest
from driftd.model.memory import Difference
from driftd.model.resources import Resource

Identity = tuple[str, str | None, str | None, str | None]
"""Field, member, and digests of the expected and actual values."""


def split(finding: Finding) -> Iterator[Difference]:
    for change in finding.changes:
        if isinstance(change.expected, tuple) and isinstance(change.actual, tuple):
            members = CHECKS[finding.check].members(set(change.expected), set(change.actual))
            yield from (Difference(change, member) for member in sorted(members))
        else:
            yield Difference(change)


def identity(difference: Difference) -> Identity:
    change, member = difference.change, difference.member
    expected, actual = change.digests or (_token(change.expected, member), _token(change.actual, member))
    return change.field, member, expected, actual


def opposite(difference: Difference) -> Identity:
    field, member, expected, actual = identity(difference)
    return field, member, actual, expected


def has_actual_value(resource: Resource, difference: Difference) -> bool:
    """Whether a resource, live or declared, has the value that the cloud had when this was found."""
    field, member, expected, actual = identity(difference)
    return expected != actual == _token(value_of(resource, field), member)


def _token(value: Value, member: str | None) -> str | None:
    if member is None:
        return digest(value)
    return member if isinstance(value, tuple) and member in value else None


def narrowed(finding: Finding, differences: Collection[Difference]) -> Finding:
    """The finding, reduced to these differences."""
    latest = {difference.change.field: difference.change for difference in differences}
    changes = tuple(
        _with_members(change, [d for d in differences if d.change.field == field])
        for field, change in sorted(latest.items())
    )
    if changes == finding.changes:
        return finding
    members = {difference.member for difference in differences}
    related = tuple(ref for ref in finding.related if ref in members or ref == named_disk(finding))
    return CHECKS[finding.check].with_changes(replace(finding, related=related), changes)


def _with_members(change: Change, differences: Iterable[Difference]) -> Change:
    if not (isinstance(change.expected, tuple) and isinstance(change.actual, tuple)):
        return change
    sides = [identity(difference)[2:] for difference in differences]
    common = set(change.expected) & set(change.actual)
    expected, actual = (tuple(sorted(common.union(filter(None, side)))) for side in zip(*sides, strict=True))
    return Change(change.field, expected, actual)
