"""The report as Prometheus text. Series are made from the report alone, so one that has ended is simply gone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from driftd import __version__
from driftd.model.findings import Status
from driftd.model.report import Report

Labels = TypeVar("Labels", bound=tuple[str, ...])


@dataclass(frozen=True)
class _Snapshot:
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def render(report: Report) -> str:
    return generate_latest(_Snapshot(_metrics(report))).decode()


def _family(name: str, meaning: str, labels: str, samples: Mapping[Labels, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"driftd_{name}", meaning, labels=labels.split())
    for values, sample in sorted(samples.items()):
        family.add_metric([str(value) for value in values], sample)
    return family


def _metrics(report: Report) -> Iterator[Metric]:
    findings: Counter[tuple[str, ...]] = Counter(
        {
            (check, severity, Status.OPEN, project): 0
            for check, severities in report.checks.items()
            for severity in severities
            for project in report.projects
        }
    )
    findings.update((f.check, f.severity, f.status, f.project) for f in report.findings)
    gaps = Counter((gap.reason, gap.project or "", str(gap.accepted).lower()) for gap in report.gaps)
    compared = {(p, name): n for p, counts in report.coverage.by_project.items() for name, n in counts.items()}
    ended = report.started_at.timestamp() + report.duration_seconds
    complete = {(project,): ended for project in report.projects if report.is_complete_for(project)}

    yield _family("findings", "Findings of the last scan.", "check severity status project", findings)
    yield _family("scan_gaps", "What the last scan could not see.", "reason project accepted", gaps)
    yield _family("last_scan_timestamp_seconds", "When the last scan ended.", "", {(): ended})
    yield _family("last_scan_duration_seconds", "How long the last scan took.", "", {(): report.duration_seconds})
    yield _family("last_complete_scan_timestamp_seconds", "When a project was last seen in full.", "project", complete)
    yield _family("resources_compared", "Resources that the last scan compared.", "project type", compared)
    yield _family("api_requests_total", "Requests sent to the Compute API.", "collection code", report.api_requests)
    yield _family("build_info", "The running version.", "version", {(__version__,): 1})
