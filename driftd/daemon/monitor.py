"""Run the daemon's scans and polls, and render each result once so that no HTTP request waits for a scan."""

import gc
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from driftd.config.schema import Config
from driftd.daemon.watch.catching_up import CatchUp
from driftd.daemon.watch.from_ledger import current_findings
from driftd.daemon.watch.partial import PartialScans
from driftd.daemon.watch.polling import Follower, Poll, Poller
from driftd.engine.pipeline import Scanner
from driftd.engine.scope import ScanScope
from driftd.ledger import ended, journal
from driftd.ledger.database import Database
from driftd.model.actions import Action, Result
from driftd.model.errors import ConfigError, LedgerError, UserError, describe_bug
from driftd.model.findings import Severity
from driftd.model.report import Report, TrendPoint
from driftd.repair import flows
from driftd.report import json, prometheus
from driftd.report.html import Past, StatusPage
from driftd.runtime.garbage import Collector
from driftd.runtime.logs import log
from driftd.terraform.code.revisions import revision_of

_WRITES_SHOWN = 20


@dataclass(frozen=True)
class Published:
    report_metrics: bytes
    total_metrics: bytes
    page: StatusPage
    report: bytes | None = None
    ready: bool = False
    feed_read_at: float | None = None
    """The time at which the most out-of-date change feed was last read."""

    @property
    def metrics(self) -> bytes:
        """Return all metrics. The feed's age is computed now, so that it grows while polls are held up."""
        age = self.feed_read_at and max(0.0, time.time() - self.feed_read_at)
        return self.report_metrics + self.total_metrics + prometheus.of_feed_age(age)


@dataclass
class _Settings:
    """One loading of the config. A scan keeps the one that it began with."""

    config: Config
    stop_reason: str | None = None
    """Once this reason is set, no write may begin under these settings."""


class Monitor:
    def __init__(
        self,
        config: Config,
        ledger: Database,
        notice: str | None = None,
        is_signalled: Callable[[], bool] = lambda: False,
    ) -> None:
        """No write begins while ``is_signalled`` says that a signal is waiting to be acted on."""
        self._is_signalled = is_signalled
        self.reconfigure(config)
        self._scanner = Scanner(config, ledger)
        self._poller: Poller | None = None
        self._follower: Follower | None = None
        self._catch_up = CatchUp()
        self._poll_problem: str | None = None
        """Why the latest poll may have missed changes."""
        self._revision: int | None = None
        """The revision of the repositories when the latest scan began."""
        self._started, self._collector = time.time(), Collector()
        self._ledger, self._notice = ledger, notice
        self._totals = prometheus.Totals(config.project_filter)
        self._last: Report | None = None
        self._since_scan: tuple[TrendPoint, ...] = ()
        # Until the first scan ends these stand in, so that a restart does not resolve the alerts.
        self._remembered = current_findings(ledger, ScanScope.of(config))
        self._past = Past()
        self._ended_stamp: ended.Stamp | None = None
        self._refresh_past()
        self.scanning_since: float | None = None
        metrics = prometheus.of_report(None, self._remembered, config.page_url)
        self.published = Published(metrics, prometheus.of_totals(self._totals), self._page(None))

    def reconfigure(self, config: Config) -> None:
        """Use these settings from the next scan on. Raises ConfigError if the daemon cannot scan with them."""
        if any(state.source == "-" for state in config.states):
            raise ConfigError("Standard input can be read only once, so the daemon cannot scan it. Name a file or URL.")
        ScanScope.of(config)  # Refuses settings that leave no check to run, and a bad baseline.
        self._settings = _Settings(config)

    def stop_writes(self, reason: str) -> None:
        """Let no write begin under the present settings, in the scan under way or in a later one."""
        self._settings.stop_reason = reason

    def scan(self, *, may_write: bool = True) -> None:
        """Run a scan and publish it. This never raises: after a failure the last report stays up, marked as old.

        Without ``may_write`` it still plans repairs, so that they stay on the page and in the metrics.
        """
        self.scanning_since, self._follower = time.monotonic(), None
        earlier, settings = self._last, self._settings
        self._catch_up.scanned()

        def stop_reason() -> str | None:
            return "The daemon was told to reload or stop." if self._is_signalled() else settings.stop_reason

        try:
            self._revision = revision_of(settings.config.repos)
            if (config := settings.config) is not self._scanner.config:
                self._scanner.close()
                self._scanner, self._poller = Scanner(config, self._ledger), None
            report = flows.scan_and_repair(
                self._scanner,
                self._ledger,
                datetime.now(UTC),
                self._count,
                self._publish_if_critical,
                stop_reason,
                may_write=may_write,
            )
            if config.changes.poll:
                self._poller = self._poller or Poller(self._scanner, config.changes.poll)
                self._follower = Follower(self._poller, report)
                report = self._follower.report
            report = self._after_repairs(report)
            body = json.render(report).encode()
        except Exception as error:  # noqa: BLE001 - a failing scan must not end the daemon
            failure, self._follower = cause_of(error), None
            log.error("scan ended", result="failed", cause=failure)
            self._totals.scans["failed"] += 1
            self._publish(self.published.report, failure)
        else:
            self._log(report, earlier)
            self._last, self._remembered = report, []
            self._poll_problem = self._poller.problem if self._poller else None
            self._totals.add(report)
            self._publish(body, None)
        finally:
            self.scanning_since = None
            self._collector.collect()

    def _publish_if_critical(self, report: Report) -> None:
        """Publish a new critical finding before the repairs, which can take minutes and would delay its alert."""
        news = report.opened | report.changed
        if any(finding.urgency is Severity.CRITICAL and finding.id in news for finding in report.findings):
            self._publish_report(report)

    def _after_repairs(self, report: Report) -> Report:
        """Read the repaired resources again, so that their findings end now if the repairs worked."""
        done = [action for action in report.actions or () if action.result is Result.DONE]
        if not (done and self._scanner.last):
            return report
        scans = self._follower.scans if self._follower else PartialScans(self._scanner, self._scanner.last, report)
        touched = {ref for action in done for ref in (action.resource, *(step.subject for step in action.steps))}
        try:
            partial = scans.run(touched, (), None, datetime.now(UTC))
        except Exception as error:  # noqa: BLE001 - the repairs were made, and must be reported
            self._partial_scan_failed(error)
            return report
        self._count_poll(Poll({}, Counter(partial.api_requests if partial else {}), partial))
        return self._follower.report if self._follower else scans.report

    def poll(self) -> None:
        """Poll the change feed, if the last full scan gave a report. This never raises.

        If a repository has changed, a full scan runs instead, since the old roots would misjudge what is new. One also
        runs when an outage has ended. Neither may write, since the daemon's owner did not choose its time.
        """
        config = self._settings.config
        if config is self._scanner.config and self._revision not in (None, revision_of(config.repos)):
            log.info("repository changed")
            self.scan(may_write=False)
            return
        if self._refresh_past():
            self.published = replace(self.published, page=self.published.page.with_past(self._past))
        if (follower := self._follower) is None or self._settings.config is not self._scanner.config:
            return
        try:
            poll = follower.poll(datetime.now(UTC))
            self._count_poll(poll)
            self._publish_poll(follower.report, self._poller.problem if self._poller else None)
            feed_reads = poll.feed_reads
        except Exception as error:  # noqa: BLE001 - the scan that catches up finds what this one missed
            self._partial_scan_failed(error)
            self._poll_problem, feed_reads = cause_of(error), dict.fromkeys(follower.projects, False)
            self.published = replace(self.published, page=self._page(None))
        self._totals.polls += 1
        self._publish_totals(self.published)
        gc.collect(0)
        if self._catch_up.is_due(feed_reads, follower.report):
            log.info("outage ended")
            self.scan(may_write=False)

    def _publish_poll(self, report: Report, problem: str | None) -> None:
        if (report, problem) != (self._last, self._poll_problem):
            self._poll_problem = problem
            self._publish_report(report)

    def _partial_scan_failed(self, error: Exception) -> None:
        log.error("partial scan ended", result="failed", cause=cause_of(error))
        self._totals.partial_scans["failed"] += 1

    def _count_poll(self, poll: Poll) -> None:
        self._totals.requests.update(poll.requests)
        self._totals.add_feed_reads(poll.feed_reads, time.time())
        if report := poll.partial:
            result = "complete" if report.complete else "incomplete"
            self._totals.partial_scans[result] += 1
            log.info(
                "partial scan ended",
                result=result,
                seconds=round(report.duration_seconds, 3),
                projects=report.projects[:10],
                requests=sum(report.api_requests.values()),
            )

    def _publish_report(self, report: Report) -> None:
        body, self._last = json.render(report).encode(), report
        self._publish(body, None)

    def _publish(self, report: bytes | None, failure: str | None) -> None:
        self._refresh_past()
        if self._last:
            self._since_scan = self._last.counts_since_scan(self._since_scan, datetime.now(UTC))
        metrics = prometheus.of_report(self._last, self._remembered, self._settings.config.page_url)
        self._publish_totals(Published(metrics, b"", self._page(failure), report, ready=True))

    def _page(self, failure: str | None) -> StatusPage:
        return StatusPage(
            self._last,
            failure=failure,
            poll_problem=self._poll_problem,
            notice=self._notice,
            remembered=self._remembered,
            past=self._past,
            since_scan=self._since_scan,
        )

    def _refresh_past(self) -> bool:
        """Read the journal and the ended findings, which other commands add to. Return whether either has changed."""
        before = self._past
        # The scan reports why a ledger cannot be read.
        with suppress(LedgerError), self._ledger.transaction() as connection:
            if (writes := journal.load(connection, _WRITES_SHOWN)[::-1]) != list(before.writes):
                self._past = replace(self._past, writes=writes)
            if (stamp := ended.stamp(connection)) != self._ended_stamp:
                by_id = {each.id: each for each in ended.load(connection)}
                self._past, self._ended_stamp = replace(self._past, ended=by_id), stamp
        return self._past is not before

    def _publish_totals(self, published: Published) -> None:
        polled = self._follower.projects if self._follower else ()
        read_at = min((self._totals.feed_last_read.get(project, self._started) for project in polled), default=None)
        self.published = replace(published, total_metrics=prometheus.of_totals(self._totals), feed_read_at=read_at)

    def _count(self, action: Action, *, quietly: bool = False) -> None:
        self._totals.remediations[action.action, action.result] += 1
        if not quietly:
            details = {"id": action.id, "action": action.action, "resource": action.resource, "guard": action.guard}
            say = log.error if action.result is Result.FAILED else log.info
            say(f"repair {action.result}", **details, summary=action.message)

    def _log(self, report: Report, earlier: Report | None) -> None:
        # A plan or refusal stands for many scans, and is logged at the first.
        standing = {(a.finding_id, a.result, a.guard) for a in (earlier and earlier.actions) or ()}
        for action in report.actions or ():
            if action.result in (Result.PLANNED, Result.REFUSED):
                self._count(action, quietly=(action.finding_id, action.result, action.guard) in standing)
        (log.info if report.complete else log.warning)(
            "scan ended",
            result="complete" if report.complete else "incomplete",
            seconds=round(report.duration_seconds, 3),
            compared=sum(report.coverage.compared.values()),
            findings=dict(Counter(str(finding.status) for finding in report.findings)),
            gaps=[gap.message for gap in report.gaps if not gap.accepted][:10],
        )


def cause_of(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else describe_bug(error)
