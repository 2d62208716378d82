"""The result of one scan."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from driftd.model.findings import Finding, Severity, Status
from driftd.model.gaps import Gap


@dataclass(frozen=True, slots=True)
class StateInfo:
    source: str
    lineage: str | None
    serial: int | None


@dataclass(frozen=True, slots=True)
class Coverage:
    """Counts of managed resources and of their attributes, by Terraform type."""

    by_project: Mapping[str, Mapping[str, int]]
    """What was compared in each scanned project."""
    not_compared: Mapping[str, int]
    attributes_not_compared: Mapping[str, int]

    @property
    def compared(self) -> dict[str, int]:
        total: Counter[str] = Counter()
        for counts in self.by_project.values():
            total.update(counts)
        return dict(sorted(total.items()))


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    started_at: datetime
    duration_seconds: float
    states: tuple[StateInfo, ...]
    coverage: Coverage
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]
    notes: tuple[str, ...]
    checks: Mapping[str, tuple[Severity, ...]]
    """The checks that ran, with the severities that each can give."""
    api_requests: Mapping[tuple[str, str], int]
    """Requests sent, by collection and HTTP status."""

    @property
    def projects(self) -> tuple[str, ...]:
        return tuple(self.coverage.by_project)

    @property
    def complete(self) -> bool:
        return all(gap.accepted for gap in self.gaps)

    def is_complete_for(self, project: str) -> bool:
        return all(gap.accepted or gap.project in set(self.projects) - {project} for gap in self.gaps)

    def exit_code(self, fail_on: Severity | None = Severity.WARNING) -> int:
        """2 with a gap that is not accepted, 1 with an open finding at ``fail_on`` or above, else 0."""
        if not self.complete:
            return 2
        if fail_on is None:
            return 0
        return int(any(f.status is Status.OPEN and f.severity.rank <= fail_on.rank for f in self.findings))
