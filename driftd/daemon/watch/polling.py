"""Keep a scheduled scan's report current: poll the feed and the states, and scan what changed. Nothing here writes."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from math import ceil

from driftd.config.sources import StateSource
from driftd.daemon.watch.from_ledger import with_acknowledgements, with_current_ignores
from driftd.daemon.watch.partial import PartialScans
from driftd.engine import feed
from driftd.engine.clock import Clock
from driftd.engine.feed import OVERLAP, FeedRead
from driftd.engine.pipeline import Scanner
from driftd.engine.states import current_versions, locate
from driftd.model.feed import FeedAnswer
from driftd.model.refs import Ref
from driftd.model.report import Report
from driftd.model.text import count
from driftd.runtime.deadline import Deadline
from driftd.runtime.logs import log

_SHARE = 0.1
"""The largest share that polling takes of a project's request budget, and of the daemon's time."""
_MOST_SECONDS = 20.0
"""The time limit for polling the feed, and again for the states. A long feed gets more."""
_MOST_ROUNDS = 10
"""How many rounds of concurrent requests fit in that time. Further projects take turns."""
_MOST_POLLS_AFTER_FAILURE = 2
"""A longer wait would hide the end of an outage."""
_LONGEST_IDLE = timedelta(minutes=1)
"""A connection that is left idle for longer may be dropped silently by a NAT."""


@dataclass
class _Position:
    """How far one project's feed has been followed."""

    seen: set[str] | None = None
    read_at: datetime | None = None
    next_poll: int = 0
    pages: int = 0
    failures: int = 0


@dataclass
class Poller:
    """Polls the feed and the states. It counts its waits in polls, so that they need no clock."""

    scanner: Scanner
    interval: timedelta
    problems: dict[str, str] = field(default_factory=dict)
    """Why each failing project's feed failed when it was last asked."""
    _silent_states: int = 0
    _positions: dict[str, _Position] = field(default_factory=dict)
    _feed_polls: int = 0
    _state_polls: int = 0
    _next_state_poll: int = 0

    def touched(
        self,
        projects: Collection[str],
        scanned: Clock,
        scopes: Mapping[str, Collection[str]],
        hosts: Collection[str] = (),
    ) -> tuple[set[Ref], FeedRead]:
        """Return the targets of writes that no earlier poll has seen.

        ``scanned`` is the last scheduled scan's clock, and ``scopes`` the zones and regions that each project uses.
        ``hosts`` are those of the services to follow beside Compute.
        """
        self._feed_polls += 1
        self._positions = {project: self._positions.get(project) or _Position() for project in projects}
        waiting = sorted(self._positions.items(), key=lambda pair: (pair[1].next_poll, pair[0]))
        most = None if self.scanner.feed.reads_logs else _MOST_ROUNDS * self.scanner.config.compute.concurrency
        due = {p: position for p, position in waiting[:most] if position.next_poll <= self._feed_polls}
        since = {p: max(scanned.stamp, each.read_at or scanned.stamp) - OVERLAP for p, each in due.items()}
        now, longest = scanned.current(), max((position.pages for position in due.values()), default=0)
        read = self.scanner.feed.of_projects(since, _MOST_SECONDS + longest, scopes, hosts)
        touched: set[Ref] = set()
        for project, answer in read.answers.items():
            seen = due[project].seen
            # Operations go back for days, and what ended before the scan began is in its result.
            # Two reads of a long list may also stop at different places, so an unseen event there need not be new.
            unseen = (event for event in answer.events if event.is_write and event.id not in (seen or ()))
            is_exact = seen is not None and answer.is_whole
            touched.update(event.target.whole for event in unseen if is_exact or event.ended >= since[project])
            self._advance(due[project], answer, now)
        still_failing = {p: problem for p, problem in self.problems.items() if p in projects and p not in read.answers}
        if failing := sorted(read.problems.keys() - self.problems.keys()):
            log.warning("feed failed", projects=failing[:10], cause=read.problems[failing[0]])
        self.problems = still_failing | read.problems
        return touched, read

    def _advance(self, position: _Position, answer: FeedAnswer, now: datetime) -> None:
        ids = {event.id for event in answer.events}
        if answer.problem is None:
            position.seen, position.read_at, position.failures = ids, now, 0
        else:
            if ids:
                position.seen = ids.union(position.seen or ())
            position.failures += 1
        position.pages = answer.pages
        budget = _SHARE * self.scanner.config.compute.requests_per_minute * (self.interval / timedelta(minutes=1))
        backoff = min(position.failures, _MOST_POLLS_AFTER_FAILURE)
        # A request that failed may have been sent twice.
        requests = answer.pages + bool(answer.problem)
        position.next_poll = self._feed_polls + max(answer.pages, ceil(requests / budget), backoff)

    @property
    def problem(self) -> str | None:
        """Why the latest polls may have missed a change, if they may have."""
        causes = list(feed.notes(self.problems, "changes there may be missing"))
        if self._silent_states:
            causes.append(f"{count(self._silent_states, 'state')} could not be checked for changes.")
        return " ".join(causes) or None

    def changed_states(self, sources: Sequence[StateSource], versions: Mapping[str, str | None]) -> set[str]:
        """Return the keys of the states that are new, gone or at another version, and are not being applied.

        A source that does not answer counts as unchanged, and as a ``problem`` until a scan reports its gap.
        """
        self._state_polls += 1
        if self._state_polls < self._next_state_poll:
            return set()
        config, started, deadline = self.scanner.config, time.monotonic(), Deadline(_MOST_SECONDS)
        items = locate(config, sources, (), self.scanner.locator, deadline)
        current = current_versions([item for item in items if item.source], deadline)
        answered = {item.key: version for item, version in current.items() if version.id or version.is_missing}
        changed = {
            key
            for key, version in answered.items()
            if version.id != versions.get(key) and not (version.lock and not version.lock.planning)
        }
        if all(item.source for item in items):
            changed |= versions.keys() - {item.key for item in items}
        self._silent_states = sum(bool(versions[key]) for key in versions.keys() - answered.keys() - changed)
        took = time.monotonic() - started
        self._next_state_poll = self._state_polls + int(took / _SHARE / self.interval.total_seconds())
        return changed


@dataclass(frozen=True)
class Poll:
    feed_reads: Mapping[str, bool]
    """For each project whose feed was asked for, whether it was read in full."""
    requests: Counter[tuple[str, str]]
    partial: Report | None
    """The report of the partial scan, if anything was touched."""


class Follower:
    """Follows the scanner's last scan. The ``poller`` outlives it, and keeps its place in the feed."""

    def __init__(self, poller: Poller, report: Report) -> None:
        scheduled = poller.scanner.last
        assert scheduled is not None
        self._poller, self.scans = poller, PartialScans(poller.scanner, scheduled, report)
        self._scanned, self._clock = scheduled.snapshot, scheduled.snapshot.clock

    @property
    def projects(self) -> frozenset[str]:
        """The projects whose feed is polled."""
        if not self._poller.scanner.feed.is_on:
            return frozenset()
        return self.scans.projects.union(project for project, _ in self._services)

    @property
    def _services(self) -> set[tuple[str, str]]:
        """The services beside Compute that are followed, each as a project and a host."""
        source = self._poller.scanner.feed
        return {each for each in self.scans.services if source.has_log(each[0])} if source.reads_logs else set()

    @cached_property
    def _scopes(self) -> Mapping[str, set[str]]:
        """The zones and regions in which the scheduled scan met a resource, by project."""
        evidence, scopes = self._scanned.evidence, defaultdict(set)
        for refs in (evidence.estate.owners, *(answer.resources for answer in evidence.answers.values())):
            # One resource stands for its collection, since an estate has far fewer of those.
            for ref in {ref.rpartition("/")[0]: ref for ref in refs}.values():
                scopes[ref.project].add(ref.scope)
        return scopes

    @property
    def report(self) -> Report:
        report = self.scans.report
        notes = feed.notes(self._poller.problems, "changes there may wait for the next scheduled scan")
        return replace(report, notes=(*report.notes, *notes))

    def poll(self, now: datetime) -> Poll:
        """Poll once, and run one partial scan for everything that changed since the last poll."""
        scanner = self._poller.scanner
        if scanner.ledger:
            self.scans.report = with_acknowledgements(self.scans.report, scanner.ledger)
            alerts = scanner.config.alerts
            self.scans.report = with_current_ignores(self.scans.report, scanner.ledger, self._scanned, alerts, now)
        hosts = {host for _, host in self._services}
        touched, read = self._poller.touched(self.projects, self._clock, self._scopes, hosts)
        states = self._poller.changed_states(self._scanned.scope.states, self.scans.versions)
        states |= self.scans.overdue(self._clock.stamp + (now - self._clock.local))
        try:
            partial = self.scans.run(touched, states, read, now) if touched or states else None
        finally:
            if self._poller.interval > _LONGEST_IDLE:
                scanner.drop_connections()
        failed = {project: False for project, is_read in partial.feed_reads.items() if not is_read} if partial else {}
        return Poll(read.outcomes | failed, read.requests + Counter(partial.api_requests if partial else {}), partial)
