"""Divide findings among alerts, and choose those that each alert names."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from heapq import nsmallest
from typing import NamedTuple

from driftd.model.findings import Finding, Severity
from driftd.report.json import timestamp

_MOST_NAMED_BY_ONE = 10
_MOST_NAMED = 1000


class Alert(NamedTuple):
    """The labels shared by findings that fire as one alert. They stay the same while a finding's urgency does."""

    check: str
    severity: str
    status: str
    project: str
    since: str
    batch: str


def by_alert(findings: Iterable[Finding]) -> dict[Alert, list[Finding]]:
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


def named(alerts: Mapping[Alert, Sequence[Finding]]) -> list[tuple[Alert, Finding]]:
    """Choose the findings to name. Each alert gets one before any gets two, and newer, unsent alerts go first."""
    turns = [
        (turn, alert, finding)
        for alert in sorted(alerts, key=lambda alert: alert.since, reverse=True)
        for turn, finding in enumerate(nsmallest(_MOST_NAMED_BY_ONE, alerts[alert], key=_oldest_first))
    ]
    turns.sort(key=lambda each: (each[0], each[2].severity.rank))
    return [(alert, finding) for _, alert, finding in turns[:_MOST_NAMED]]


def link(page_url: str | None, finding: Finding) -> str:
    return f"{page_url}/?q={finding.id}#finding-{finding.id}" if page_url else ""


def _oldest_first(finding: Finding) -> tuple[float, str]:
    """Sort by age, so that an alert keeps naming the same findings as it grows."""
    return finding.raised.at.timestamp() if finding.raised else 0, finding.resource
