"""The steps of a scan: read states and cloud, run the checks, ask who wrote last, triage, and update the ledger."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from sqlite3 import Connection

from driftd.catalog.compute.groups import GROUPS
from driftd.checks import judge
from driftd.compare.allowances import destroyed_parts
from driftd.compare.comparisons import Comparisons
from driftd.config.schema import Config
from driftd.engine import advice, feed, known_states, refusals
from driftd.engine.attribution import Attribution
from driftd.engine.clock import Clock
from driftd.engine.feed import ChangeFeed, FeedRead
from driftd.engine.live_reads import LiveReads
from driftd.engine.outcome import ScanResult, log_changes, triage
from driftd.engine.scope import ScanScope
from driftd.engine.snapshot import Snapshot, load_prior, take_snapshot
from driftd.engine.state_reader import StateReader
from driftd.engine.states import Input
from driftd.gcp.clients import Clients
from driftd.ledger import ended, ignores, recall, scans, tables
from driftd.ledger.database import Database
from driftd.ledger.tables import StateRows
from driftd.model.findings import Finding, LastWrite
from driftd.model.reads import Answer, Read
from driftd.model.refs import Ref
from driftd.model.report import Report, TrendPoint
from driftd.runtime.deadline import Deadline
from driftd.terraform.backends import Locator
from driftd.triage.provisional import writers_needed

Progress = Callable[[str], None]


class Scanner:
    """Runs scans. It keeps Google's clients, its rate limits, and what it parsed and compared from one to the next.

    Nothing that it keeps replaces a request. A result is used again only for the same bytes or the same objects.
    """

    def __init__(self, config: Config, ledger: Database | None) -> None:
        self.config, self.ledger = config, ledger
        self.clients = Clients(config.compute, config.endpoints)
        self.locator = Locator(config)
        self.feed = ChangeFeed(config, self.clients)
        self.comparisons, self.state_rows = Comparisons(), StateRows()
        self.answers: dict[Read, Answer] = {}
        """The latest answer to each read, whichever scan made it."""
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
        config, clock, self.last = self.config, Clock(now, is_trusted), None
        deadline = Deadline(config.timeout.total_seconds())
        self.clients.start_scan()
        progress("Reading states")
        inputs = StateReader(config, scope, self.locator, deadline, self.inputs)
        prior = load_prior(self.ledger, scope, inputs.items, self.state_rows)
        with closing(LiveReads(self.clients, deadline, progress, earlier=self.answers)) as cloud:
            snapshot = take_snapshot(inputs, cloud, scope, prior, clock, self.comparisons)
            found = judge(scope.checks, snapshot.evidence)
            if scope.project_filter == config.project_filter:
                # A full scan drops what it did not use, which bounds the memory.
                self.answers = {}
                self.comparisons.keep_only(snapshot.evidence.estate.managed)
            self.inputs = inputs.as_read
            self.answers.update(snapshot.evidence.answers)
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
                trend = _save_scan(connection, report, snapshot, self.config.retention, self.state_rows)
                report = replace(report, trend=trend)
            if tables.is_lost(connection):
                report = report.with_ledger_lost()
        return replace(result, report=report)


def _save_scan(
    connection: Connection, report: Report, snapshot: Snapshot, retention: timedelta, rows: tables.StateRows
) -> tuple[TrendPoint, ...]:
    """Store a full scan's states, pool attachments and counts, and return the trend up to that scan."""
    prior, clock, projects = snapshot.prior, snapshot.clock, snapshot.scope.project_filter
    # An absent state stays in the ledger while it may hold something in a project that this scan did not cover.
    outside = {s.key: frozenset(ref for ref in s.resources if not projects.covers(ref)) for s in snapshot.absent}
    gone = [state for state in snapshot.absent if not outside[state.key]]
    missed = {s.key: replace(s, resources=s.resources | outside[s.key]) for s in snapshot.vanished}
    leaving = [s for s in (*gone, *known_states.displaced(prior.states, snapshot.items)) if s.key not in missed]
    destroyed = list(destroyed_parts(snapshot.evidence))
    read = known_states.to_remember(snapshot.items, leaving, prior.other_states, snapshot.lineages.serials, destroyed)
    rows.save(connection, [*snapshot.unread, *missed.values(), *read], [state.key for state in gone], clock.stamp)
    tables.save_accesses(connection, refusals.given(snapshot.evidence.answers.values()))
    attached = ((group.ref, pool) for group in snapshot.evidence.listed(GROUPS) for pool in group.pools or ())
    tables.save_attachments(connection, attached, clock.stamp)
    scans.add(connection, report.trend_point(report.started_at))
    # Sightings keep templates from being deleted, so they are dropped only once the API has confirmed the time.
    tables.forget_before(connection, clock.now - retention, sightings=clock.is_confirmed)
    return scans.load_trend(connection)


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
