"""The steps of a scan: read states and cloud, run the checks, ask who wrote last, triage, and update the ledger."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from sqlite3 import Connection

from driftd.catalog.compute.groups import GROUPS
from driftd.checks import judge
from driftd.compare.allowances import destroyed_parts
from driftd.compare.comparisons import Comparisons
from driftd.compare.evidence import Evidence
from driftd.config.schema import Config
from driftd.engine import advice, feed, known_states
from driftd.engine.attribution import Attribution
from driftd.engine.clock import Clock
from driftd.engine.feed import ChangeFeed, FeedRead
from driftd.engine.live_reads import LiveReads
from driftd.engine.outcome import ScanResult, log_changes, triage
from driftd.engine.scope import ScanScope
from driftd.engine.snapshot import Snapshot, load_prior, take_snapshot
from driftd.engine.state_reader import StateReader
from driftd.engine.states import Input, new_locator
from driftd.gcp.clients import Clients
from driftd.ledger import ended, ignores, recall, scans, tables
from driftd.ledger.database import Database
from driftd.ledger.tables import StateRows
from driftd.model.findings import Finding, LastWrite, Severity, Status
from driftd.model.reads import Answer, Read
from driftd.model.refs import Ref
from driftd.model.report import Report, TrendPoint
from driftd.runtime.deadline import Deadline
from driftd.triage.provisional import writers_needed

Progress = Callable[[str], None]


@dataclass
class Reuse:
    """What one scan leaves for the next, to save it work.

    Nothing here replaces a request. A result is used again only for the same bytes or the same objects.
    """

    answers: dict[Read, Answer] = field(default_factory=dict)
    """The latest answer to each read, whichever scan made it."""
    comparisons: Comparisons = field(default_factory=Comparisons)
    state_rows: StateRows = field(default_factory=StateRows)

    def keep(self, evidence: Evidence, *, is_full: bool) -> None:
        """Keep a finished scan's answers. A full scan also drops what it did not use, which bounds the memory."""
        if is_full:
            self.answers = {}
            self.comparisons.keep_only(evidence.estate.managed)
        self.answers.update(evidence.answers)


class Scanner:
    """Runs scans. It keeps Google's clients, its rate limits, and what it parsed and compared from one to the next."""

    def __init__(self, config: Config, ledger: Database | None) -> None:
        self.config, self.ledger = config, ledger
        self.clients = Clients(config.compute)
        self.locator = new_locator(config)
        self.feed = ChangeFeed(config, self.clients)
        self.reuse = Reuse()
        self.inputs: Sequence[Input] = ()
        """The states as they were last read."""
        self.last: ScanResult | None = None
        """The result of the latest ``run``, or ``None`` until that has ended."""

    def close(self) -> None:
        self.locator.close()
        self.drop_connections()

    def drop_connections(self) -> None:
        self.clients.drop_connections()
        self.feed.drop_connections()

    def run(
        self, scope: ScanScope, *, now: datetime, is_trusted: bool = False, progress: Progress = lambda _: None
    ) -> ScanResult:
        """Run one scan. ``now`` is checked against the API's time, unless ``is_trusted`` is set."""
        config, reuse, clock, self.last = self.config, self.reuse, Clock(now, is_trusted), None
        deadline = Deadline(config.timeout.total_seconds())
        self.clients.start_scan()
        progress("Reading states")
        inputs = StateReader(config, scope, self.locator, deadline, self.inputs)
        prior = load_prior(self.ledger, scope, inputs.items, reuse.state_rows)
        with closing(LiveReads(self.clients, deadline, progress, earlier=reuse.answers)) as cloud:
            snapshot = take_snapshot(inputs, cloud, scope, prior, clock, reuse.comparisons)
            found = judge(scope.checks, snapshot.evidence)
            self.inputs = inputs.as_read
            reuse.keep(snapshot.evidence, is_full=scope.project_filter == config.project_filter)
            self.last = self.conclude(snapshot, found, cloud, deadline)
        return self.last

    def conclude(
        self,
        snapshot: Snapshot,
        found: Sequence[Finding],
        cloud: LiveReads,
        deadline: Deadline,
        polled: FeedRead | None = None,
    ) -> ScanResult:
        """Run the steps after the checks: last writers, triage, the ledger and advice. Partial scans use it too."""
        front_ends = cloud.front_ends(found)
        attribution = Attribution(
            self.feed, self.ledger, self.config.retention, snapshot.evidence, snapshot.clock, deadline
        )
        # The poll's answer is older than what was read of the cloud, so it may lack the write behind a finding.
        writes = attribution.newest_writes(writers_needed(found, snapshot.lock_hidden, snapshot.evidence))
        result = self._triage(snapshot, found, writes)
        findings = attribution.apply(result.report.findings, result.memory, polled)
        read = attribution.read
        log_changes(result.changes, findings)
        report = replace(
            result.report,
            findings=advice.for_scan(findings, result, self.config, cloud, self.ledger.path if self.ledger else None),
            notes=(*result.report.notes, *feed.notes(read.problems, "findings there may lack their last writers")),
            feed_reads=read.outcomes,
            front_ends=front_ends,
            api_requests=cloud.requests + read.requests,
            duration_seconds=time.monotonic() - snapshot.clock.started,
        )
        self.drop_connections()
        recall.keep(self.ledger, report.findings)
        return replace(result, report=report)

    def _triage(self, snapshot: Snapshot, found: Sequence[Finding], writes: Mapping[Ref, LastWrite]) -> ScanResult:
        """Triage, and update the ledger if there is one. Only a full scan saves the states, which guard repairs."""
        if self.ledger is None:
            return triage(self.config, snapshot, found, writes, None)
        with self.ledger.transaction() as connection:
            before = tables.load_memory(connection)
            result = triage(self.config, snapshot, found, writes, before, ignores.load(connection))
            tables.save_memory(connection, result.memory)
            ended.note(connection, before.records, snapshot.clock.now)
            report = result.report
            if snapshot.scope.touched is None:
                trend = _save_scan(connection, report, snapshot, self.config.retention, self.reuse.state_rows)
                report = replace(report, trend=trend)
            if tables.is_lost(connection):
                report = report.with_ledger_lost()
        return replace(result, report=report)


def _save_scan(
    connection: Connection, report: Report, snapshot: Snapshot, retention: timedelta, rows: tables.StateRows
) -> tuple[TrendPoint, ...]:
    """Store a full scan's states, pool attachments and counts, and return the trend up to that scan."""
    prior, clock = snapshot.prior, snapshot.clock
    missed = {state.key for state in snapshot.vanished}
    displaced = known_states.displaced(prior.states, snapshot.items)
    leaving = [state for state in (*snapshot.ended, *displaced) if state.key not in missed]
    destroyed = list(destroyed_parts(snapshot.evidence))
    read = known_states.to_remember(snapshot.items, leaving, prior.other_states, snapshot.lineages.serials, destroyed)
    gone = [state.key for state in snapshot.ended]
    rows.save(connection, [*snapshot.unread, *snapshot.missed, *read], gone, clock.stamp)
    attached = ((group.ref, pool) for group in snapshot.evidence.listed(GROUPS) for pool in group.pools or ())
    tables.save_attachments(connection, attached, clock.stamp)
    scans.add(connection, _trend_point(report))
    scans.forget_before(connection, clock.now - retention)
    ended.forget_before(connection, clock.now - retention)
    # Sightings keep templates from being deleted, so they are dropped only once the API has confirmed the time.
    if clock.is_confirmed:
        tables.forget_sightings_before(connection, clock.now - retention)
    return scans.load_trend(connection)


def _trend_point(report: Report) -> TrendPoint:
    counts = Counter(finding.severity if finding.is_active else finding.status for finding in report.findings)
    critical, warning, info, absorbed = (counts[name] for name in (*Severity, Status.ABSORBED))
    return TrendPoint(report.started_at, critical, warning, info, absorbed, report.complete)


def scan(
    config: Config, *, plans: Sequence[str] = (), progress: Progress = lambda _: None, now: datetime | None = None
) -> Report:
    """Compare the configured states, and any ``plans``, with the cloud. Never writes to either.

    Whatever cannot be read becomes a gap in the report. Raises ConfigError if the settings make no sense, and
    LedgerError if ``config.ledger`` is set and cannot be used.
    """
    with closing(Scanner(config, Database(config.ledger) if config.ledger else None)) as scanner:
        scope = ScanScope.of(config, plans)
        return scanner.run(scope, now=now or datetime.now(UTC), is_trusted=now is not None, progress=progress).report
