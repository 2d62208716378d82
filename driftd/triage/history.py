"""Merge one scan into the current findings.

A finding's next status depends on its ``View``, and on its status after the user's rules and ``provisional``. The
first row that fits decides. A finding with no earlier record counts as CLEAR.

    View          This scan found it      Earlier record                     Next
    ------------  ----------------------  ---------------------------------  ------------------------------------------
    any           open                    any                                open, with its ``first_seen``
    CLEAR         accepted                absorbed drift, accepted too       as found
    CLEAR         no, or not open         has absorbed drift                 absorbed, or ignored if a rule covers that
    CLEAR         no                      a refresh only hid it              absorbed, or ignored if a rule covers that
    CLEAR         ignored or provisional  any                                as found
    CLEAR         no                      any                                ends
    not CLEAR     ignored or provisional  its status is not absorbed         as found
    not CLEAR     no, or not open         unseen for ``retention``           ends, unless the scan is a partial one
    OUT_OF_SCOPE  no, or not open         any                                untouched, and not in this scan's report
    BLOCKED       no                      provisional                        ends
    BLOCKED       no, or not open         any other                          kept, under this scan's ignore rules

"Accepted" is ignored by the baseline or by ``driftd ignore``. ``absorbed`` says when drift counts as absorbed.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from driftd.checks import CHECKS
from driftd.checks.attributes import WIDENINGS
from driftd.checks.existence import MISSING
from driftd.model.findings import Basis, Finding, Status
from driftd.model.memory import Difference, FindingChanges, Memory, Record
from driftd.triage.absorbed import Absorption
from driftd.triage.accepted import is_accepted
from driftd.triage.differences import identity, split_all
from driftd.triage.visibility import View, Visibility
from driftd.triage.widenings import declared_values


@dataclass(frozen=True)
class Merged:
    memory: Memory
    """All current findings, those outside the scan's scope included."""
    findings: tuple[Finding, ...]
    """The current findings inside its scope."""
    changes: FindingChanges


@dataclass(frozen=True)
class History:
    memory: Memory
    visibility: Visibility
    absorption: Absorption
    apply_rules: Callable[[Finding], Finding]
    now: datetime
    stamp: datetime
    """When a grace period that starts now is counted from. It is later than ``now`` if the local clock is behind."""
    retention: timedelta

    def merge(self, findings: Iterable[Finding]) -> Merged:
        """Decide each record's next status. ``findings`` have been through the user's rules and ``provisional``."""
        found = {finding.id: finding for finding in findings}
        earlier = self.absorption.earlier_records(found)
        inside: dict[str, Record] = {}
        outside: dict[str, Record] = {}
        for key in {**earlier, **found}:
            old = earlier.get(key)
            view = self.visibility.view(old) if old else View.CLEAR
            if record := self._next(old, found.get(key), view):
                (outside if view is View.OUT_OF_SCOPE and record is old else inside)[key] = record
        before = {r.finding.id: r.finding for r in self.memory.records if r.finding.id not in outside}
        after = {key: record.finding for key, record in inside.items()}
        memory = Memory((*inside.values(), *outside.values()), self.absorption.absorbed_values)
        return Merged(memory, tuple(after.values()), compare(before, after))

    def _next(self, old: Record | None, new: Finding | None, view: View) -> Record | None:
        """Apply the table at the top of this module. ``None`` means that the finding ends."""
        differences = old.differences if old else ()
        if old and view is View.CLEAR:
            differences = self.absorption.surviving(old, new)
        if new is None or new.status is not Status.OPEN:
            if old and view is View.CLEAR and (absorbed := self.absorption.absorbed_finding(old, differences)):
                # If both are accepted, keep the new finding, so that it is the one to open when the acceptance ends.
                new = new if new and is_accepted(new) and is_accepted(absorbed) else absorbed
            elif old and view is View.CLEAR and new is None:
                new = self.absorption.hidden_finding(old)
            elif old and view is not View.CLEAR and (new is None or old.finding.status is Status.ABSORBED):
                return self._unseen(old, view)
        return None if new is None else self._record(old, new, differences)

    def _record(self, old: Record | None, new: Finding, differences: tuple[Difference, ...]) -> Record:
        """Make a finding's record, with the differences that a later refresh could absorb."""
        origin = self.visibility.keys.get(new.source or "")
        if new.check == MISSING.name and new.basis is Basis.PLAN and new.resource:
            # It stays with the state that it was seen in, so that a later scan without the plan still judges it.
            origin = self.visibility.holder(new.resource) or (old.origin if old else origin)
        is_old_copy = new.source in self.visibility.old_copies
        if new.check == MISSING.name and is_old_copy and old and not old.is_from_old_copy:
            origin = old.origin
        is_settled = (
            new.status is Status.OPEN and new.basis is Basis.STATE and origin not in self.visibility.blocked_sources
        )
        declared = old.declared if old else ()
        if is_settled and CHECKS[new.check].absorbs:
            fresh = tuple(replace(each, is_from_old_copy=is_old_copy) for each in split_all(new))
            if new.check in WIDENINGS and not (is_old_copy or any(each.absorbed_at for each in differences)):
                declared = declared_values(new.resource, self.visibility.evidence)
            if is_old_copy:
                differences = tuple({identity(d): d for d in (*fresh, *differences)}.values())
            else:
                hides = self.visibility.evidence.hides
                unseen = (d for d in differences if d.absorbed_at or hides(new.resource, d.change.field))
                differences = (*unseen, *fresh)
        is_same = old and (old.finding.values, old.finding.status) == (new.values, new.status)
        return Record(
            finding=replace(new, first_seen=old.finding.first_seen if old else self.now, last_seen=self.now),
            origin=origin,
            unchanged_since=old.unchanged_since if old and is_same else self.stamp,
            differences=differences,
            declared=declared,
            is_from_old_copy=is_old_copy and new.basis is not Basis.HISTORY and (not old or old.is_from_old_copy),
        )

    def _unseen(self, old: Record, view: View) -> Record | None:
        """Keep a finding that this scan could not judge, so that its alert neither ends nor starts again."""
        if self.now - (old.finding.last_seen or self.now) > self.retention and not self.visibility.touched:
            return None
        if view is View.OUT_OF_SCOPE:
            return old
        if old.finding.status is Status.PROVISIONAL:
            return None
        return restated(old, self.apply_rules(old.finding), self.stamp)


def restated(record: Record, finding: Finding, stamp: datetime) -> Record:
    """Put a finding that was not seen again into its record. A change of status restarts its grace period."""
    since = record.unchanged_since if finding.status is record.finding.status else stamp
    return replace(record, finding=finding, unchanged_since=since)


def compare(before: Mapping[str, Finding], after: Mapping[str, Finding]) -> FindingChanges:
    was, now = (
        {k: f for k, f in side.items() if f.status in (Status.OPEN, Status.ABSORBED)} for side in (before, after)
    )
    return FindingChanges(
        opened=tuple(finding for key, finding in now.items() if key not in was),
        changed=tuple(
            (old, new)
            for key, new in now.items()
            if (old := was.get(key))
            and (old.status, old.severity, old.values) != (new.status, new.severity, new.values)
        ),
        ended=tuple(after.get(key, finding) for key, finding in was.items() if key not in now),
    )
