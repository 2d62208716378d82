"""The report as Prometheus text. Series are made from the report alone, so one that has ended is simply gone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import NamedTuple, TypeVar

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from driftd import __version__
from driftd.model.actions import ActionName, Result
from driftd.model.findings import NO_PROJECT, Finding, Severity, Status
from driftd.model.refs import ProjectFilter
from driftd.model.report import Report
from driftd.report.json import timestamp
from driftd.runtime.escaping import printable, without_controls

_MOST_DETAILED = 1000
_RESULTS = (Result.PLANNED, Result.DONE, Result.REFUSED, Result.FAILED)

Labels = TypeVar("Labels", bound=str | tuple[str, ...])
"""The values of a sample's labels. A single one needs no tuple."""
_MOST_NAMED_BY_ONE = 10
_MOST_NAMED = 1000


@dataclass(frozen=True)
class _Snapshot:
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


@dataclass
class Totals:
    """Counters and times that carry over from scan to scan."""

    project_filter: ProjectFilter
    scans: Counter[str] = field(default_factory=lambda: Counter(complete=0, incomplete=0, failed=0))
    requests: Counter[tuple[str, str]] = field(default_factory=Counter)
    # These start at zero, so that Prometheus sees the first failure as an increase.
    remediations: Counter[tuple[str, str]] = field(
        default_factory=lambda: Counter({(name, result): 0 for name in ActionName for result in _RESULTS})
    )
    last_complete: dict[str, float] = field(default_factory=dict)
    feed_last_read: dict[str, float] = field(default_factory=dict)
    feed_failures: Counter[str] = field(default_factory=Counter)
    polls: int = 0
    partial_scans: Counter[str] = field(default_factory=lambda: Counter(complete=0, incomplete=0, failed=0))

    def add(self, report: Report) -> None:
        self.scans["complete" if report.complete else "incomplete"] += 1
        self.requests.update(report.api_requests)
        # A project that a complete scan did not include is no longer in scope, so its series ends.
        kept = {} if report.complete else self.last_complete
        seen = (p for p in report.projects if p != NO_PROJECT and report.is_complete_for(p))
        self.last_complete = kept | dict.fromkeys(seen, _ended(report))
        if report.complete:
            self.feed_last_read = {p: time for p, time in self.feed_last_read.items() if p in report.projects}
        self.add_feed_reads(report.feed_reads, _ended(report))

    def add_feed_reads(self, outcomes: Mapping[str, bool], time: float) -> None:
        self.feed_failures.update({project: int(not is_read) for project, is_read in outcomes.items()})
        self.feed_last_read |= {project: time for project, is_read in outcomes.items() if is_read}


def render(report: Report) -> str:
    totals = Totals(report.project_filter)
    totals.add(report)
    totals.remediations.update((action.action, action.result) for action in report.actions or ())
    return (of_report(report) + of_totals(totals)).decode()


def of_report(report: Report | None, remembered: Sequence[Finding] = (), page_url: str | None = None) -> bytes:
    """Render a report's metrics. Until there is a report, the ledger's ``remembered`` findings are used."""
    findings = report.findings if report else remembered
    return generate_latest(_Snapshot([*_findings(report, findings), *_alerts(findings, page_url), *_scan(report)]))


def of_totals(totals: Totals) -> bytes:
    return generate_latest(_Snapshot(_totals(totals)))


def of_feed_age(seconds: float | None) -> bytes:
    """Render the age of the feed. ``seconds`` is ``None`` while no feed is polled."""
    samples = {} if seconds is None else {(): seconds}
    age = _family("feed_age_seconds", "Time since the stalest polled project's feed was read in full.", "", samples)
    return generate_latest(_Snapshot([age]))


def _ended(report: Report) -> float:
    return report.started_at.timestamp() + report.duration_seconds


def _family(name: str, meaning: str, labels: str, samples: Mapping[Labels, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"driftd_{name}", meaning, labels=labels.split())
    for key, sample in sorted(samples.items()):
        values = [key] if isinstance(key, str) else key
        family.add_metric([without_controls(value).encode(errors="replace").decode() for value in values], sample)
    return family


def _findings(report: Report | None, findings: Sequence[Finding]) -> Iterator[Metric]:
    counts: Counter[tuple[str, ...]] = Counter((f.check, f.severity, f.status, f.project) for f in findings)
    if report:
        for check, severities in report.checks.items():
            counts.update({(check, severity, Status.OPEN, p): 0 for severity in severities for p in report.projects})
    # Findings that can alert come first, so that ignored ones never crowd them out.
    ranked = sorted(findings, key=lambda f: (f.status not in (Status.OPEN, Status.ABSORBED), f.severity.rank))
    first_seen = {
        (f.check, f.severity, f.status, f.project, f.id, f.resource, f.address or ""): f.first_seen.timestamp()
        for f in ranked[:_MOST_DETAILED]
        if f.first_seen
    }
    labels = "check severity status project"
    yield _family("findings", "Findings of the last scan.", labels, counts)
    yield _family(
        "finding_first_seen_timestamp_seconds",
        f"When each of the {_MOST_DETAILED} most severe findings was first seen.",
        f"{labels} id resource address",
        first_seen,
    )


def _alerts(findings: Sequence[Finding], page_url: str | None) -> Iterator[Metric]:
    members = _by_alert(findings)
    counts = {alert: len(each) for alert, each in members.items()}
    names = {
        (*alert, f.id, printable(f.resource), printable(f.address or ""), _link(page_url, f)): 1
        for alert, f in _named(members)
    }
    labels = " ".join(Alert._fields)
    yield _family("alert_findings", "Findings that deserve an alert, by when they began to.", labels, counts)
    yield _family("alert_finding_info", "The findings that alerts name.", f"{labels} id resource address link", names)


def _scan(report: Report | None) -> Iterator[Metric]:
    gaps = Counter((g.reason, g.project or "", str(g.accepted).lower()) for g in (report.gaps if report else ()))
    by_project = report.coverage.by_project if report else {}
    compared = {(project, name): n for project, counts in by_project.items() for name, n in counts.items()}
    ended, took = (_ended(report), report.duration_seconds) if report else (0, 0)
    yield _family("scan_gaps", "What the last scan could not see.", "reason project accepted", gaps)
    yield _family("last_scan_timestamp_seconds", "When a scan last gave a report; 0 until then.", "", {(): ended})
    yield _family("last_scan_duration_seconds", "How long that scan took.", "", {(): took})
    yield _family("resources_compared", "Resources that the last scan compared.", "project type", compared)
    left_out = report.coverage.not_compared if report else {}
    yield _family("resources_not_compared", "Resources in state that the last scan did not compare.", "type", left_out)
    is_lost = bool(report and report.ledger_lost)
    yield _family("ledger_lost", "1 from the loss of the ledger until that is acknowledged.", "", {(): is_lost})
    actions = (report and report.actions) or ()
    repairs = Counter((a.action, a.result, a.guard or "", a.resource.project) for a in actions)
    yield _family("last_scan_remediations", "Actions of the last scan.", "action result guard project", repairs)
    recurring = report.recurring if report else {}
    yield _family("recurring_remediations", "Findings repaired three times in a day.", "action project", recurring)


def _totals(totals: Totals) -> Iterator[Metric]:
    complete = totals.last_complete
    yield _family("last_complete_scan_timestamp_seconds", "When a project was last seen in full.", "project", complete)
    yield _family("scans_total", "Scans that have ended.", "result", totals.scans)
    yield _family("api_requests_total", "Requests sent to Google's APIs.", "collection code", totals.requests)
    yield _family("remediations_total", "Actions, counted once a scan.", "action result", totals.remediations)
    shard = (str(totals.project_filter.shard), str(totals.project_filter.shards))
    yield _family("shard_info", "Which of how many shards this is.", "shard shards", {shard: 1})
    yield _family("build_info", "The running version.", "version", {__version__: 1})
    read, failed = totals.feed_last_read, totals.feed_failures
    yield _family("feed_last_read_timestamp_seconds", "When a project's feed was last read in full.", "project", read)
    yield _family("feed_failures_total", "Reads of a project's feed that failed or fell short.", "project", failed)
    yield _family("polls_total", "Polls of the feed and the states' versions that have ended.", "", {(): totals.polls})
    yield _family("partial_scans_total", "Scans of only what a poll found touched.", "result", totals.partial_scans)


class Alert(NamedTuple):
    """The labels shared by findings that fire as one alert. They stay the same while a finding's urgency does."""

    check: str
    severity: str
    status: str
    project: str
    since: str
    batch: str


def _by_alert(findings: Iterable[Finding]) -> dict[Alert, list[Finding]]:
    """Group findings by alert. A new finding never joins an alert that has fired, since nobody would be notified."""
    alerts = defaultdict(list)
    for f in findings:
        if not f.urgency:
            continue
        at, batch = (timestamp(f.raised.at) or "", timestamp(f.raised.batch) or "") if f.raised else ("", "")
        # A warning's alert waits for longer than its batch lasts, so it can hold the whole batch.
        since = batch if f.urgency is Severity.WARNING else at
        alerts[Alert(f.check, f.severity, f.status, f.project, since, batch)].append(f)
    return alerts


def _named(alerts: Mapping[Alert, Sequence[Finding]]) -> list[tuple[Alert, Finding]]:
    """Choose the findings to name. Each alert gets one before any gets two, and newer, unsent alerts go first."""
    turns = [
        (turn, alert, finding)
        for alert in sorted(alerts, key=lambda alert: alert.since, reverse=True)
        for turn, finding in enumerate(nsmallest(_MOST_NAMED_BY_ONE, alerts[alert], key=_oldest_first))
    ]
    turns.sort(key=lambda each: (each[0], each[2].severity.rank))
    return [(alert, finding) for _, alert, finding in turns[:_MOST_NAMED]]


def _link(page_url: str | None, finding: Finding) -> str:
    return f"{page_url}/?q={finding.id}#finding-{finding.id}" if page_url else ""


def _oldest_first(finding: Finding) -> tuple[float, str]:
    """Sort by age, so that an alert keeps naming the same findings as it grows."""
    return finding.raised.at.timestamp() if finding.raised else 0, finding.resource
