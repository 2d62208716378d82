"""Give findings their ``changed_by``, from the change feed and from what the ledger has kept of it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

from driftd.compare.evidence import Evidence
from driftd.engine.clock import Clock
from driftd.engine.feed import OVERLAP, ChangeFeed, FeedRead
from driftd.ledger import last_writes
from driftd.ledger.database import Database
from driftd.ledger.last_writes import Known
from driftd.model.feed import OWN_TOOL, Event, is_deletion
from driftd.model.findings import Finding, LastWrite, Status
from driftd.model.memory import Memory
from driftd.model.refs import POLICY, PROJECTS, Ref
from driftd.runtime.deadline import Deadline
from driftd.triage.differences import written
from driftd.triage.provisional import LONGEST_WAIT

HISTORY = timedelta(days=30)
"""How far back audit logs are searched for a new finding."""
_MOST_WRITES = 5


@dataclass
class Attribution:
    """Finds out who last wrote to resources, for one scan or plan. It asks the feed about each resource once."""

    feed: ChangeFeed
    ledger: Database | None
    retention: timedelta
    evidence: Evidence
    clock: Clock
    deadline: Deadline
    read: FeedRead = field(default_factory=FeedRead)
    _asked: set[Ref] = field(default_factory=set)
    _known: dict[Ref, Known] = field(default_factory=dict)
    _fresh: dict[Ref, Known] = field(default_factory=dict)

    def newest_writes(self, resources: Iterable[Ref]) -> dict[Ref, LastWrite]:
        """Return each resource's newest write, finished or not. A resource whose feed failed is left out."""
        self._ask(resources, None, at_least=LONGEST_WAIT)
        newest = {}
        for ref, known in self._fresh.items():
            events = (*known.events, *self._events_on(ref, self.read, under_way=True))
            if writes := [event.write for event in events if event.is_write]:
                newest[ref] = max(writes, key=lambda write: write.time)
        return newest

    def _ask(self, resources: Iterable[Ref], polled: FeedRead | None, at_least: timedelta = timedelta()) -> None:
        """Read the feed back to each resource's last read, and ``at_least`` that far. It may not cover them all."""
        wanted = set(filter(self.feed.covers, resources)) - self._asked
        if not (self.feed.is_on and wanted):
            return
        feed, now, known, own = self.feed, self.clock.stamp, {}, set()
        if self.ledger:
            with self.ledger.transaction() as connection:
                known, own = last_writes.load(connection, wanted), last_writes.load_own(connection)
        read_at = feed.given_up | {ref: known[ref].read_at for ref in known.keys() & feed.searched}
        since = {
            ref: min(read_at[ref], now - at_least) - OVERLAP if ref in read_at else now - HISTORY for ref in wanted
        }
        read = feed.of_resources(since, self.deadline.remaining, polled)
        fresh = {ref: self._updated(ref, known.get(ref), read, own) for ref in wanted - read.unread}
        # Only the recent part of a long feed is read, so finding no write there does not show that there is none.
        unfound = {ref for ref in fresh if ref in feed.given_up and not fresh[ref].events}
        unfound |= {ref for ref in read.unread - feed.searched if read.answers[ref.project].is_too_long}
        fresh = {ref: each for ref, each in fresh.items() if ref not in unfound}
        feed.given_up = {r: time for r, time in feed.given_up.items() if r not in fresh} | dict.fromkeys(unfound, now)
        feed.searched.update(fresh)
        self.read = self.read.joined(read)
        self._asked |= wanted
        self._known |= known
        self._fresh |= fresh

    def apply(self, findings: Sequence[Finding], memory: Memory, polled: FeedRead | None) -> Sequence[Finding]:
        """Give findings their last writes. The feed is read only where there are findings."""
        self._ask((ref for finding in findings if finding.resource for ref in written(finding)), polled or self.read)
        if not self._asked:
            return findings
        known, fresh = self._known, self._fresh
        if self.ledger:
            with self.ledger.transaction() as connection:
                last_writes.save(connection, fresh)
                current = {ref for record in memory.records for ref in written(record.finding)}
                last_writes.forget_before(connection, self.clock.now - self.retention, keep=current)
        changed_at = {
            r.finding.id: r.unchanged_since for r in memory.records if r.finding.status is not Status.ABSORBED
        }

        def with_writes(finding: Finding) -> Finding:
            writes: list[LastWrite] = []
            for ref in written(finding):
                kept = fresh.get(ref) or known.get(ref)
                # What was read before the finding took its present form would name the wrong writer as the last.
                if kept is None or (ref not in fresh and kept.read_at < changed_at.get(finding.id, kept.read_at)):
                    return finding
                writes += (event.write for event in kept.events if event.is_write)
            return replace(finding, changed_by=tuple(sorted(writes, key=lambda w: w.time, reverse=True)[:_MOST_WRITES]))

        return [with_writes(finding) for finding in findings]

    def _events_on(self, ref: Ref, read: FeedRead, *, under_way: bool = False) -> Iterator[Event]:
        if ref.is_compute:
            yield from read.events_on(ref, self._numeric_id(ref), under_way=under_way)
            return
        for target in {ref, ref if ref.whole is ref else ref.whole.part(POLICY, "")}:
            yield from read.events_on(target, None, under_way=under_way)

    def _numeric_id(self, ref: Ref) -> str | None:
        live, claim = self.evidence.live(ref), self.evidence.estate.managed.get(ref)
        return (
            (live and live.numeric_id) or self._ids_in_plan.get(ref) or (claim.resource.numeric_id if claim else None)
        )

    @cached_property
    def _ids_in_plan(self) -> dict[Ref, str | None]:
        """The numeric IDs of what ``check-plan``'s plan found changed. Its state no longer has a deleted resource."""
        edits = self.evidence.plan_changes.outside_edits if self.evidence.plan_changes else ()
        return {edit.claim.ref: (edit.found or edit.stored).numeric_id for edit in edits}

    def _updated(self, ref: Ref, known: Known | None, read: FeedRead, own: Collection[str]) -> Known:
        """Add what was just read to a resource's known writes. ``own`` has the IDs of driftd's own operations."""
        if not ref.is_compute:
            events = (*self._events_on(ref, read), *(known.events if known else ()))
            return Known(self.clock.stamp, _last_service_events(ref, events))
        live = self.evidence.live(ref)
        fresh = (
            replace(event, write=replace(event.write, tool=OWN_TOOL)) if event.id in own else event
            for event in self._events_on(ref, read)
        )
        events = (*fresh, *(known.events if known else ()))
        return Known(self.clock.stamp, _last_events(events, live.numeric_id if live else None))


def _last_service_events(ref: Ref, events: Iterable[Event]) -> tuple[Event, ...]:
    """Return the newest writes to something beside Compute, less those before it was last deleted and made again.

    A grant's writes are its policy's. They start at the newest that names it, since later ones changed other grants.
    """
    by_id = {event.id: event for event in sorted(events, key=lambda e: (e.target == ref, bool(e.write.principal)))}
    ordered = sorted(by_id.values(), key=lambda event: (event.write.time, event.ended, event.id), reverse=True)
    deletions = [at for at, event in enumerate(ordered) if is_deletion(event.write.operation)]
    ordered = ordered[: next((at for at in deletions if at), None)]
    start = 0 if deletions[:1] == [0] else next((at for at, event in enumerate(ordered) if event.target == ref), 0)
    return tuple(ordered[start : start + _MOST_WRITES])


def _last_events(events: Iterable[Event], live_id: str | None) -> tuple[Event, ...]:
    """Return the newest writes, less those on an earlier resource of the same name.

    ``live_id`` is ``None`` if the resource was not seen. Where an event is given twice, the fuller account counts.
    """
    writes = (event for event in events if event.is_write)
    by_id = {event.id: event for event in sorted(writes, key=lambda e: (bool(e.write.principal), bool(e.write.tool)))}
    ordered = sorted(by_id.values(), key=lambda event: (event.write.time, event.ended, event.id), reverse=True)
    # A project is never created again, and the feed gives its number where the API gives another ID.
    if ordered and ordered[0].target.scope_type == PROJECTS:
        return tuple(ordered[:_MOST_WRITES])
    wanted = live_id or next((event.target_id for event in ordered if event.target_id), None)
    kept: list[Event] = []
    for event in ordered:
        if event.target_id not in (None, wanted):
            continue
        if event.write.operation == "delete" and (kept or live_id) and not event.target_id:
            break
        kept.append(event)
        if event.write.operation == "insert":
            break
    return tuple(kept[:_MOST_WRITES])
