"""What the top of the page says about a report."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from driftd.model.findings import Severity, Status
from driftd.model.report import Report
from driftd.report import summary

Tone = Literal["incomplete", "critical", "warning", "neutral", "clean"]


@dataclass(frozen=True, slots=True)
class Tally:
    name: str
    number: int
    query: str
    """The filters that list these findings."""


@dataclass(frozen=True, slots=True)
class Overview:
    verdict: str
    coverage: str
    projects: str
    tone: Tone
    tallies: tuple[Tally, ...]


def overview(report: Report) -> Overview:
    counts = Counter[str](finding.severity for finding in report.findings if finding.is_active)
    counts.update(finding.status for finding in report.findings if finding.status is not Status.OPEN)
    # The filter takes one status, and the critical findings may have two.
    mixed = {finding.severity for finding in report.findings if finding.is_active and finding.status is not Status.OPEN}
    queries = {
        each: f"severity={each}" if each in mixed else f"severity={each}&status={Status.OPEN}" for each in Severity
    }
    tallies = (
        *(Tally(severity, counts[severity], query) for severity, query in queries.items()),
        *(Tally(status, counts[status], f"status={status}") for status in Status if counts[status]),
    )
    return Overview(
        summary.verdict(report), summary.coverage(report), summary.projects(report), _tone(report, counts), tallies
    )


def _tone(report: Report, counts: Counter[str]) -> Tone:
    if not report.complete:
        return "incomplete"
    if counts[Severity.CRITICAL]:
        return "critical"
    if counts[Severity.WARNING] or counts[Status.ABSORBED]:
        return "warning"
    if report.gaps or report.ledger_lost or not report.coverage.compared or counts.keys() - {Status.IGNORED}:
        return "neutral"
    return "clean"
