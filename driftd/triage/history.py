"""What became of earlier findings: still there, out of sight, absorbed into state, or resolved."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from driftd.checks import CHECKS
from driftd.checks.check import Words
from driftd.model.findings import Basis, Finding, Status
from driftd.model.memory import Difference, Memory, Record, Reversal
from driftd.model.refs import Ref
from driftd.triage.differences import Identity, has_actual_value, identity, narrowed, opposite, split
from driftd.triage.sight import Sight, View

_ABSORBED = "State was changed to match the cloud, so Terraform's state no longer shows this."


@dataclass(frozen=True)
class History:
    """Merges one scan with the memory of earlier ones. Call ``without_reversals``, then ``merge``."""

    memory: Memory
    sight: Sight
    found: Sequence[Finding]
    """As the checks gave them."""
    apply_rules: Callable[[Finding], Finding]
    now: datetime
    absorbed_ttl: timedelta
    retention: timedelta

    @property
    def open_ids(self) -> frozenset[str]:
        return frozenset(r.finding.id for r in self.memory.records if r.finding.status is Status.OPEN)

    @cached_property
    def reversals(self) -> tuple[Reversal, ...]:
        """Those that still stand: each lasts until state lets go of the value that it absorbed."""
        evidence = self.sight.evidence
        fresh = (
            Reversal(ref, difference, self.now, not has_actual_value(live, difference), record.finding.check)
            for record in (*self.memory.records, *self._relapses)
            if (ref := record.finding.resource) in evidence.estate.managed and (live := evidence.live(ref))
            for difference in record.differences
        )
        standing = {}
        for reversal in (*self.memory.reversals, *fresh):
            claim = evidence.estate.managed.get(reversal.resource)
            if claim and claim.basis is Basis.STATE:
                if not has_actual_value(claim.resource, reversal.difference):
                    continue
                reversal = replace(reversal, last_seen=self.now)
            if self.now - reversal.last_seen <= self.retention:
                standing[reversal.resource, identity(reversal.difference)] = reversal
        return tuple(standing.values())

    @cached_property
    def _relapses(self) -> list[Record]:
        """What was put right and has drifted back to the value that state still holds, as if it had been on record."""
        evidence, records = self.sight.evidence, []
        for reversal in self.memory.reversals:
            claim, live = evidence.estate.managed.get(reversal.resource), evidence.live(reversal.resource)
            difference, check = replace(reversal.difference, absorbed_at=None), CHECKS.get(reversal.check or "")
            if not (reversal.corrected and check and claim and live and claim.basis is Basis.STATE):
                continue
            if has_actual_value(live, difference) and has_actual_value(claim.resource, difference):
                finding = check.finding(claim, Words(check.meaning, check.cure), [difference.change])
                finding = replace(finding, first_seen=self.now, status=Status.ABSORBED)
                records.append(Record(finding, self.sight.keys[claim.source], self.now, (difference,)))
        return records

    def without_reversals(self) -> list[Finding]:
        stale: dict[Ref, set[Identity]] = defaultdict(set)
        for reversal in self.reversals:
            if reversal.corrected:
                stale[reversal.resource].add(opposite(reversal.difference))
        kept = []
        for finding in self.found:
            parts = list(split(finding)) if finding.resource in stale and finding.basis is Basis.STATE else []
            left = [part for part in parts if identity(part) not in stale[finding.resource]]
            if left == parts:
                kept.append(finding)
            elif left:
                kept.append(narrowed(finding, left))
        return kept

    def merge(self, findings: Iterable[Finding]) -> Memory:
        """``findings`` have been through the user's rules and the busy states."""
        current = {finding.id: finding for finding in findings}
        earlier = {record.finding.id: record for record in self.memory.records}
        for relapse in self._relapses:
            known = earlier.get(relapse.finding.id, replace(relapse, differences=()))
            earlier[relapse.finding.id] = replace(known, differences=(*known.differences, *relapse.differences))
        reported = {(f.resource, identity(d)) for f in self.found if CHECKS[f.check].absorbs for d in split(f)}
        merged = (self._next(earlier.get(key), current.get(key), reported) for key in {**earlier, **current})
        return Memory(tuple(record for record in merged if record), self.reversals)

    def _next(self, old: Record | None, new: Finding | None, reported: set[tuple[Ref, Identity]]) -> Record | None:
        view = self.sight.view(old) if old else View.CLEAR
        differences = old.differences if old else ()
        if old and view is View.CLEAR:
            differences = self._surviving(old, new, reported)
        if new is None or new.status is not Status.OPEN:
            if old and view is View.CLEAR and (absorbed := self._absorbed(old, differences)):
                new = absorbed
            elif old and view is not View.CLEAR and (new is None or old.finding.status is Status.ABSORBED):
                return self._unseen(old, view)
        if new is None:
            return None

        origin = self.sight.keys.get(new.source or "")
        is_settled = new.status is Status.OPEN and new.basis is Basis.STATE and origin not in self.sight.blocked_sources
        if is_settled and CHECKS[new.check].absorbs:
            differences = (*(d for d in differences if d.absorbed_at), *split(new))
        is_same = old and (old.finding.changes, old.finding.status, old.dormant) == (new.changes, new.status, False)
        return Record(
            finding=replace(new, first_seen=old.finding.first_seen if old else self.now, last_seen=self.now),
            origin=origin,
            unchanged_since=old.unchanged_since if old and is_same else self.now,
            differences=differences,
        )

    def _surviving(
        self, old: Record, new: Finding | None, reported: set[tuple[Ref, Identity]]
    ) -> tuple[Difference, ...]:
        """Those that the cloud still shows. One that state no longer disputes is absorbed, unless a plan agrees."""
        ref = old.finding.resource
        claim, live = self.sight.evidence.estate.managed.get(ref), self.sight.evidence.live(ref)
        if claim is None or live is None:
            return ()
        disputed = {key[:2] for key in map(identity, split(new))} if new else set()
        surviving = []
        for difference in old.differences:
            key = identity(difference)
            if not has_actual_value(live, difference):
                continue
            if (ref, key) in reported:
                surviving.append(difference if claim.basis is Basis.PLAN else replace(difference, absorbed_at=None))
            elif (
                claim.basis is Basis.STATE and key[:2] not in disputed and has_actual_value(claim.resource, difference)
            ):
                # Behind an open finding it is not shown, so its time does not run.
                since = self.now if new and new.status is Status.OPEN else difference.absorbed_at or self.now
                if self.now - since < self.absorbed_ttl:
                    surviving.append(replace(difference, absorbed_at=since))
        return tuple(surviving)

    def _absorbed(self, old: Record, differences: Iterable[Difference]) -> Finding | None:
        claim = self.sight.evidence.estate.managed.get(old.finding.resource)
        if not claim or not (absorbed := [difference for difference in differences if difference.absorbed_at]):
            return None
        earlier = replace(old.finding, status=Status.OPEN, address=claim.address, source=claim.source)
        finding = self.apply_rules(narrowed(earlier, absorbed))
        return replace(
            finding,
            status=Status.ABSORBED if finding.status is Status.OPEN else finding.status,
            basis=Basis.HISTORY,
            message=f"{finding.message.removesuffix(f' {_ABSORBED}')} {_ABSORBED}",
            advice=(
                "If a refresh hid it, `terraform plan` shows what to put back. If the change was meant, acknowledge it."
            ),
            commands=(("driftd", "ack", finding.id),),
        )

    def _unseen(self, old: Record, view: View) -> Record | None:
        """Kept as it was, so that an alert neither ends nor starts again."""
        last_seen = old.finding.last_seen or self.now
        if old.finding.status is Status.PROVISIONAL or self.now - last_seen > self.retention:
            return None
        if view is View.ELSEWHERE:
            return replace(old, dormant=True)
        return replace(old, finding=self.apply_rules(old.finding), dormant=False)


def shown(memory: Memory) -> Mapping[str, Finding]:
    return {record.finding.id: record.finding for record in memory.records if not record.dormant}
