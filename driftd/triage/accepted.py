"""Apply the baseline and ``driftd ignore``. Each accepts a finding's changes only at the values that they had then."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from driftd.checks import CHECKS, attributes, grants, unmanaged
from driftd.checks.compute import access, pools
from driftd.model.accepted import Accepted, Baseline, TimedIgnore
from driftd.model.changes import SENSITIVE, Change, Edit
from driftd.model.findings import AcceptedBy, Basis, Finding, Reopened, Status

_MILDER = {
    **dict.fromkeys(attributes.WIDENINGS, attributes.DRIFT.name),
    access.FIREWALL_UNMANAGED.name: unmanaged.UNMANAGED.name,
    grants.GRANT_UNMANAGED.name: unmanaged.UNMANAGED.name,
}
"""Maps a check to the milder one that it replaces when the same drift gets worse."""
_DIVISIBLE = {name for name, each in CHECKS.items() if each.describe or each.absorbs} | {pools.STALE_MEMBER.name}
"""The checks whose changes can be undone one by one. The changes of any other describe one thing together."""

Key = tuple[str, str, str]


def pin(finding: Finding, baseline: Baseline | None = None) -> Accepted:
    """Record the finding at its present values. For a ``baseline``, a plan is named without this checkout's path."""
    plan = None if finding.resource else finding.source
    return Accepted(
        check=finding.check,
        resource=finding.resource,
        address=finding.address,
        severity=finding.severity,
        changes=finding.all_changes,
        basis=finding.basis,
        plan=baseline.plan_name(plan) if plan and baseline else plan,
    )


def key(accepted: Accepted) -> Key:
    """Return a key that stays the same when a finding changes, even into one of another check."""
    return _MILDER.get(accepted.check, accepted.check), *accepted.subject


def as_finding(accepted: Accepted) -> Finding:
    return Finding(
        check=accepted.check,
        severity=accepted.severity,
        resource=accepted.resource,
        address=accepted.address,
        changes=accepted.changes,
        summary="",
    )


class _Pins:
    """The edits that some changes record. A change that was stored without its edits has only what it shows."""

    def __init__(self, changes: Iterable[Change], resource: str) -> None:
        self._resource = resource
        self._edits: set[str] = set()
        self._shown: set[Hashable] = set()
        for change in changes:
            for edit in change.edits:
                self._edits.add(self._identity(edit))
                self._shown.update(() if change.detail else _shown(change, edit))

    def has(self, change: Change, edit: Edit) -> bool:
        if self._identity(edit) in self._edits:
            return True
        is_whole = edit.is_shown_whole and (change.actual != SENSITIVE or (change.field, change.digests) in self._shown)
        return is_whole and self.looks_like(change, edit)

    def rest_of(self, change: Change) -> Change | None:
        return change.only(lambda edit: not self.has(change, edit))

    def looks_like(self, change: Change, edit: Edit) -> bool:
        """Whether a change that was stored without its edits shows the same as this one."""
        return self._shown.issuperset(_shown(change, edit)) or self._shown.issuperset(_shown(_bare(change), edit))

    def _identity(self, edit: Edit) -> str:
        return edit.publishable(self._resource).identity


def _shown(change: Change, edit: Edit) -> list[Hashable]:
    if change.is_set:
        return [(change.field, side, member) for side, member in enumerate(edit.listed_as) if member]
    return [(change.field, change.digests or (change.expected, change.actual))]


def _bare(change: Change) -> Change:
    return Change(change.field, change.expected, change.actual)


def not_accepted(changes: Iterable[Change], entries: Sequence[Accepted]) -> tuple[Change, ...]:
    """Return the changes that none of the entries accepts. All the entries are for one resource."""
    pins = _Pins((change for entry in entries for change in entry.changes), entries[0].resource)
    return tuple(filter(None, map(pins.rest_of, changes)))


def covers(entries: Sequence[Accepted], now: Accepted) -> bool:
    """Whether a finding is as these entries accepted it, or has only lost differences or severity."""
    entries = [then for then in entries if now.check in (then.check, _MILDER.get(then.check))]
    if not any(now.severity.rank >= then.severity.rank for then in entries) or not_accepted(now.changes, entries):
        return False
    return now.basis is Basis.HISTORY or not all(_is_worse_for_a_loss(then, now) for then in entries)


def _is_worse_for_a_loss(then: Accepted, now: Accepted) -> bool:
    """Whether putting back some of what was accepted may have made the rest worse."""
    ended = _ended(then, now)
    # A rule's fields limit each other, so it can let more through once a narrowed one is put back.
    if now.check in _MILDER:
        return bool(ended)

    def fields(edits: Iterable[tuple[Change, Edit]], *, added: bool) -> set[str]:
        return {change.field for change, e in edits if e.member and (e.before if added else e.after) is None}

    # A set has lost a member that stood in for one which is still missing.
    current = [(change, edit) for change in now.changes for edit in change.edits]
    return bool(fields(ended, added=True) & fields(current, added=False) - fields(ended, added=False))


def _ended(then: Accepted, now: Accepted) -> list[tuple[Change, Edit]]:
    """Return the accepted edits that the finding no longer has."""
    pins = _Pins((*now.changes, *map(_bare, now.changes)), now.resource)
    return [
        (change, edit)
        for change in then.changes
        for edit in change.edits
        if not (pins.has(change, edit) or (not change.detail and pins.looks_like(change, edit)))
    ]


def _pinned_too_little(entries: Sequence[Accepted], now: Accepted) -> bool:
    """Whether a finding looks as it did, so that only what the entries failed to record can have changed."""
    pins = _Pins((change for entry in entries for change in entry.changes), now.resource)
    rest = not_accepted(now.changes, entries)
    return bool(rest) and all(pins.looks_like(change, edit) for change in rest for edit in change.edits)


def is_accepted(finding: Finding) -> bool:
    return finding.status is Status.IGNORED and finding.accepted_by is not None


def unaccepted(finding: Finding) -> Finding:
    """Return the finding as it was before ``Acceptances`` was applied to it."""
    if is_accepted(finding):
        status = Status.ABSORBED if finding.basis is Basis.HISTORY else Status.OPEN
        return replace(finding, status=status, ignored_by=None, accepted_by=None)
    if finding.reopened:
        return replace(finding, summary=finding.reopened.summary, changes=finding.reopened.changes, reopened=None)
    return finding


def entry_of(ignore: TimedIgnore, now: Accepted) -> Accepted:
    """Return what a timed ignore accepts. For an absorbed finding, that includes its absorbed drift."""
    behind = (each.change for each in ignore.absorbed) if now.basis is Basis.HISTORY else ()
    return replace(ignore.accepted, changes=(*ignore.accepted.changes, *behind))


class Acceptances:
    def __init__(self, baseline: Baseline | None, ignores: Iterable[TimedIgnore], now: datetime) -> None:
        self._baseline = baseline
        self._entries: dict[Key, list[Accepted]] = defaultdict(list)
        self._ignores: dict[Key, list[TimedIgnore]] = defaultdict(list)
        for entry in baseline.entries if baseline else ():
            self._entries[key(entry)].append(entry)
        for ignore in ignores:
            if now < ignore.until:
                self._ignores[key(ignore.accepted)].append(ignore)

    def applied(self, given: Finding) -> Finding:
        """Mark the finding as ignored, or drop its accepted changes. One that a rule ignores is left alone."""
        finding = unaccepted(given)
        if finding.status is Status.IGNORED or finding.check not in CHECKS or not (self._entries or self._ignores):
            return finding
        now = pin(finding)
        accepted: list[tuple[TimedIgnore | None, Accepted]] = [
            *((None, entry) for entry in self._entries.get(key(pin(finding, self._baseline)), ())),
            *((each, entry_of(each, now)) for each in self._ignores.get(key(now), ())),
        ]
        if not (entries := [entry for _, entry in accepted]):
            return finding
        if covers(entries, now):
            ignore = next((ignore for ignore, entry in accepted if covers([entry], now)), accepted[-1][0])
            by, words = (AcceptedBy.COMMAND, _described(ignore)) if ignore else (AcceptedBy.BASELINE, "the baseline")
            return replace(finding, status=Status.IGNORED, accepted_by=by, ignored_by=words)
        changes = (finding.check in _DIVISIBLE and not_accepted(now.changes, entries)) or now.changes
        if given.reopened and given.values == replace(finding, changes=changes).values:
            return given
        rest = finding if changes == now.changes else CHECKS[finding.check].with_changes(finding, changes)
        return replace(rest, reopened=Reopened(finding.summary, now.changes, _pinned_too_little(entries, now)))


def _described(ignore: TimedIgnore) -> str:
    words = f"driftd ignore, until {ignore.until.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return f"{words}: {ignore.note}" if ignore.note else words
