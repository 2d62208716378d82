"""Keep a scheduled scan's report current: poll, and scan what the poll found touched. Nothing here writes."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from driftd.daemon.watch.from_ledger import with_current_ignores
from driftd.daemon.watch.partial import PartialScans
from driftd.daemon.watch.polling import Poller
from driftd.engine import feed
from driftd.model.report import Report

_LONGEST_IDLE = timedelta(minutes=1)
"""A connection that is left idle for longer may be dropped silently by a NAT."""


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
        self._scanned = scheduled.snapshot
        self._clock, self._sources = scheduled.snapshot.clock, scheduled.snapshot.scope.states

    @property
    def projects(self) -> frozenset[str]:
        """The projects whose feed is polled."""
        return self.scans.projects if self._poller.scanner.feed.is_on else frozenset()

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
            alerts = scanner.config.alerts
            self.scans.report = with_current_ignores(self.scans.report, scanner.ledger, self._scanned, alerts, now)
        touched, read = self._poller.touched(self.projects, self._clock, self._scopes)
        states = self._poller.changed_states(self._sources, self.scans.versions)
        states |= self.scans.overdue(self._clock.stamp + (now - self._clock.local))
        try:
            partial = self.scans.run(touched, states, read, now) if touched or states else None
        finally:
            if self._poller.interval > _LONGEST_IDLE:
                scanner.drop_connections()
        failed = {project: False for project, is_read in partial.feed_reads.items() if not is_read} if partial else {}
        return Poll(read.outcomes | failed, read.requests + Counter(partial.api_requests if partial else {}), partial)
