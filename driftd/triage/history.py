"""Merge one scan into the current findings.

A finding's next status depends on its ``View`` and on what the checks found. The first row that fits decides.

    View          This scan found it         Earlier record             Next
    ------------  -------------------------  -------------------------  --------------------------------------------
    any           open                       any                        open, with its ``first_seen``
    CLEAR         no, or it is not open      a difference is absorbed   absorbed, or ignored if that is covered too
    CLEAR         no                         a refresh hid it           the same; see ``hidden``
    CLEAR         ignored or provisional     any                        as found
    CLEAR         no                         any                        ends
    not CLEAR     ignored or provisional     not absorbed               as found
    not CLEAR     otherwise                  unseen for ``retention``   ends
    OUT_OF_SCOPE  otherwise                  any                        untouched, and left out of this scan's report
    BLOCKED       otherwise                  provisional                ends
    BLOCKED       otherwise                  any other                  kept, under this scan's ignore rules

A difference is absorbed when the cloud still has the drifted value, state now has it too, no plan says otherwise, and
it is critical or ``absorbed_ttl`` has not run out. A finding with no earlier record counts as CLEAR. An old copy of a
state does not overrule what was learnt from a newer one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from driftd.advice.absorbed import worded_as_absorbed
from driftd.catalog.applies import may_be_left
from driftd.checks import CHECKS
from driftd.checks.attributes import DRIFT, WIDENED
from driftd.checks.check import Wording
from driftd.checks.existence import MISSING
from driftd.model.findings import Basis, Finding, Severity, Status
from driftd.model.memory import AbsorbedValue, Difference, FindingChanges, Memory, Record
from driftd.model.refs import Ref
from driftd.triage.accepted import is_accepted
from driftd.triage.differences import Identity, has_actual_value, identity, narrowed, opposite, split
from driftd.triage.hidden import Hidden
from driftd.triage.visibility import View, Visibility
from driftd.triage.widenings import Widening, declared_values, judged_again


@dataclass(frozen=True)
class Merged:
    memory: Memory
    """All current findings, those outside the scan's scope included."""
    findings: tuple[Finding, ...]
    """The current findings inside its scope."""
    changes: FindingChanges


@dataclass(frozen=True)
class History:
    """Merges one scan with the memory of earlier ones. Call ``without_stale_state``, then ``merge``."""

    memory: Memory
    visibility: Visibility
    found: Sequence[Finding]
    """As the checks gave them."""
    apply_rules: Callable[[Finding], Finding]
    now: datetime
    stamp: datetime
    """When a grace that starts now is counted from. Later than ``now`` if this machine's clock is behind."""
    absorbed_ttl: timedelta
    retention: timedelta
    may_declare: Callable[[str, str], bool] = lambda *_: True
    """Takes a state's name and an address, and is False only if that state's code is known to lack the address."""

    @property
    def open_ids(self) -> frozenset[str]:
        return frozenset(r.finding.id for r in self.memory.records if r.finding.status is Status.OPEN)

    @cached_property
    def absorbed_values(self) -> tuple[AbsorbedValue, ...]:
        """The drifted values that state has absorbed and still holds."""
        evidence = self.visibility.evidence
        fresh = (
            AbsorbedValue(ref, difference, self.now, not has_actual_value(live, difference), record.finding.check)
            for record in (*self.memory.records, *self._relapses)
            if (ref := record.finding.resource) in evidence.estate.managed and (live := evidence.live(ref))
            for difference in record.differences
            if not (evidence.hides(ref, difference.change.field) or self._is_overruled(ref, difference))
        )
        standing = {}
        for value in (*self.memory.absorbed_values, *fresh):
            claim = evidence.estate.managed.get(value.resource)
            if claim and claim.basis is Basis.STATE:
                if has_actual_value(claim.resource, value.difference):
                    value = replace(value, last_seen=self.now)
                elif value.corrected and self.visibility.touched:
                    # A refresh that read it may yet be saved, and the finding that would tell is ended by this poll.
                    pass
                elif claim.source not in self.visibility.old_copies:
                    # Only the newest copy can show that state does not hold it.
                    continue
            if self.now - value.last_seen <= self.retention:
                standing[value.resource, identity(value.difference)] = value
        return tuple(standing.values())

    @cached_property
    def _relapses(self) -> list[Record]:
        """Records for drift that was corrected, and has come back to the absorbed value that state still holds."""
        evidence, records = self.visibility.evidence, []
        for value in self.memory.absorbed_values:
            claim, live = evidence.estate.managed.get(value.resource), evidence.live(value.resource)
            difference, check = replace(value.difference, absorbed_at=None), CHECKS.get(value.check or "")
            if not (value.corrected and check and claim and live and claim.basis is Basis.STATE):
                continue
            if evidence.hides(value.resource, difference.change.field):
                continue
            if has_actual_value(live, difference) and has_actual_value(claim.resource, difference):
                finding = check.finding(claim, Wording(check.meaning, check.cure), [difference.change])
                finding = replace(finding, first_seen=self.now, status=Status.ABSORBED)
                records.append(Record(finding, self.visibility.keys[claim.source], self.now, (difference,)))
        return records

    @cached_property
    def _widenings(self) -> dict[str, Widening]:
        records = (record for record in self.memory.records if record.finding.check == WIDENED.name)
        # An old copy of a state differs from the remembered values without any refresh.
        clear = (
            replace(record, declared=()) if self._is_in_old_copy(record.finding.resource) else record
            for record in records
            if self.visibility.view(record) is View.CLEAR
        )
        return judged_again(clear, self.visibility.evidence)

    def _is_in_old_copy(self, ref: Ref) -> bool:
        claim = self.visibility.evidence.estate.managed.get(ref)
        return claim is not None and claim.source in self.visibility.old_copies

    def without_stale_state(self) -> list[Finding]:
        """The findings, less differences that exist only because the cloud was corrected and state was not."""
        stale: dict[Ref, set[Identity]] = defaultdict(set)
        for value in self.absorbed_values:
            if value.corrected:
                stale[value.resource].add(opposite(value.difference))
        kept = []
        for finding in self.found:
            parts = list(split(finding)) if finding.resource in stale and finding.basis is Basis.STATE else []
            left = [part for part in parts if identity(part) not in stale[finding.resource]]
            if left == parts:
                kept.append(finding)
            elif left:
                kept.append(narrowed(finding, left))
        return kept

    def merge(self, findings: Iterable[Finding]) -> Merged:
        """``findings`` have been through the user's rules and the busy states."""
        found = {finding.id: finding for finding in findings}
        stored = {record.finding.id: record for record in self.memory.records}
        earlier = dict(stored)
        for relapse in self._relapses:
            _add(earlier, relapse)
        for key, widening in self._widenings.items():
            if widening.finding is None and key not in found and DRIFT.name in self.visibility.evidence.checks:
                _add(earlier, _as_plain_drift(earlier.pop(key)))
        reported = {(f.resource, identity(d)) for f in self.found if CHECKS[f.check].absorbs for d in split(f)}

        inside: dict[str, Record] = {}
        outside: dict[str, Record] = {}
        for key in {**earlier, **found}:
            old = earlier.get(key)
            view = self.visibility.view(old) if old else View.CLEAR
            if record := self._next(old, found.get(key), view, reported):
                (outside if view is View.OUT_OF_SCOPE and record is old else inside)[key] = record
        before = {key: record.finding for key, record in stored.items() if key not in outside}
        after = {key: record.finding for key, record in inside.items()}
        memory = Memory((*inside.values(), *outside.values()), self.absorbed_values)
        return Merged(memory, tuple(after.values()), compare(before, after))

    def _next(
        self, old: Record | None, new: Finding | None, view: View, reported: set[tuple[Ref, Identity]]
    ) -> Record | None:
        """The table at the top of this module."""
        differences = old.differences if old else ()
        if old and view is View.CLEAR:
            differences = self._surviving(old, new, reported)
        if new is None or new.status is not Status.OPEN:
            if old and view is View.CLEAR and (absorbed := self._absorbed(old, differences)):
                # With both ignored, the one that would be open is kept, so that it is the one to open again.
                new = new if new and is_accepted(new) and is_accepted(absorbed) else absorbed
            elif old and view is View.CLEAR and new is None:
                new = self._hidden_by_refresh(old)
            elif old and view is not View.CLEAR and (new is None or old.finding.status is Status.ABSORBED):
                return self._unseen(old, view)
        if new is None:
            return None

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
            fresh = tuple(replace(each, is_from_old_copy=is_old_copy) for each in _all_differences(new))
            if new.check == WIDENED.name and not (is_old_copy or any(each.absorbed_at for each in differences)):
                declared = declared_values(new.resource, self.visibility.evidence)
            if is_old_copy:
                differences = tuple({identity(d): d for d in (*fresh, *differences)}.values())
            else:
                hides = self.visibility.evidence.hides
                differences = (
                    *(d for d in differences if d.absorbed_at or hides(new.resource, d.change.field)),
                    *fresh,
                )
        is_same = old and (old.finding.values, old.finding.status) == (new.values, new.status)
        return Record(
            finding=replace(new, first_seen=old.finding.first_seen if old else self.now, last_seen=self.now),
            origin=origin,
            unchanged_since=old.unchanged_since if old and is_same else self.stamp,
            differences=differences,
            declared=declared,
            is_from_old_copy=is_old_copy and new.basis is not Basis.HISTORY and (not old or old.is_from_old_copy),
        )

    def _surviving(
        self, old: Record, new: Finding | None, reported: set[tuple[Ref, Identity]]
    ) -> tuple[Difference, ...]:
        """The old differences that the cloud still shows. One that state took up is absorbed, unless a plan agrees."""
        ref = old.finding.resource
        claim, live = self.visibility.evidence.estate.managed.get(ref), self.visibility.evidence.live(ref)
        if claim is None or live is None:
            return ()
        found_again = set(map(identity, _all_differences(new))) if new else set()
        disputed = {key[:2] for key in found_again}
        surviving = []
        for difference in old.differences:
            key = identity(difference)
            if not has_actual_value(live, difference) or self._is_overruled(ref, difference):
                continue
            if (ref, key) in reported:
                surviving.append(difference if claim.basis is Basis.PLAN else replace(difference, absorbed_at=None))
            elif key[:2] in disputed and claim.source in self.visibility.old_copies:
                surviving.append(difference)
            elif (
                key[:2] not in disputed
                and has_actual_value(claim.resource, difference)
                # A plan agrees with whatever state holds in a field that it does not enforce.
                and (claim.basis is Basis.STATE or may_be_left(claim.type, difference.change.field, claim.configured))
            ):
                # Behind an open finding it is not shown, so its time does not run.
                since = self.now if new and new.status is Status.OPEN else difference.absorbed_at or self.now
                if not self._has_expired(old.finding, since):
                    surviving.append(replace(difference, absorbed_at=since, is_from_old_copy=False))
        if (widening := self._widenings.get(old.finding.id)) and widening.finding:
            wider = (*widening.in_state, *split(widening.finding))
            still = (replace(each, absorbed_at=self.now) for each in wider if identity(each) not in found_again)
            return tuple({identity(each): each for each in (*surviving, *still)}.values())
        return tuple(surviving)

    def _is_overruled(self, ref: Ref, difference: Difference) -> bool:
        """Whether only an old copy of the state showed it, and this scan read the newest."""
        source = self.visibility.evidence.estate.managed[ref].source
        return difference.is_from_old_copy and source not in self.visibility.old_copies

    def _has_expired(self, finding: Finding, absorbed_at: datetime) -> bool:
        is_old = self.now - absorbed_at >= self.absorbed_ttl
        return is_old and self.apply_rules(finding).severity is not Severity.CRITICAL

    def _absorbed(self, old: Record, differences: Iterable[Difference]) -> Finding | None:
        ref, evidence = old.finding.resource, self.visibility.evidence
        claim, live = evidence.estate.managed.get(ref), evidence.live(ref)
        absorbed = [each for each in differences if each.absorbed_at and live and has_actual_value(live, each)]
        if not (claim and absorbed):
            return None
        earlier = replace(old.finding, address=claim.address, source=claim.source)
        return self._as_absorbed(narrowed(earlier, absorbed))

    @cached_property
    def _hidden(self) -> Hidden:
        return Hidden(self.visibility, self.may_declare)

    def _hidden_by_refresh(self, old: Record) -> Finding | None:
        if old.finding.basis is Basis.HISTORY and self._has_expired(old.finding, old.unchanged_since):
            return None
        finding = self._hidden.remainder(old)
        return finding and self._as_absorbed(finding)

    def _as_absorbed(self, earlier: Finding) -> Finding:
        finding = self.apply_rules(
            replace(earlier, status=Status.OPEN, ignored_by=None, reopened=None, basis=Basis.HISTORY)
        )
        status = Status.ABSORBED if finding.status is Status.OPEN else finding.status
        return worded_as_absorbed(replace(finding, status=status))

    def _unseen(self, old: Record, view: View) -> Record | None:
        """Keep a finding that this scan could not judge, so that its alert neither ends nor starts again."""
        if self.now - (old.finding.last_seen or self.now) > self.retention and not self.visibility.touched:
            return None
        if view is View.OUT_OF_SCOPE:
            return old
        if old.finding.status is Status.PROVISIONAL:
            return None
        return restated(old, self.apply_rules(old.finding), self.stamp)


def _add(records: dict[str, Record], record: Record) -> None:
    """Add a record, or only its differences if its finding has one."""
    known = records.get(record.finding.id, replace(record, differences=()))
    records[record.finding.id] = replace(known, differences=(*known.differences, *record.differences))


def _as_plain_drift(record: Record) -> Record:
    """What is left of a widening that lets nothing more through is a finding of the milder check."""
    milder = replace(record.finding, check=DRIFT.name, severity=DRIFT.severities[0], reopened=None)
    return replace(record, finding=DRIFT.with_changes(milder, milder.all_changes))


def _all_differences(finding: Finding) -> Iterator[Difference]:
    """The accepted ones are included, since they count again when the acceptance ends."""
    return split(replace(finding, changes=finding.all_changes))


def restated(record: Record, finding: Finding, stamp: datetime) -> Record:
    """The record of a finding that was not seen anew. One that opens again gets its grace anew."""
    since = record.unchanged_since if finding.status is record.finding.status else stamp
    return replace(record, finding=finding, unchanged_since=since)


def compare(before: Mapping[str, Finding], after: Mapping[str, Finding]) -> FindingChanges:
    """What opened, changed and ended between two sets of findings, each by ID."""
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
