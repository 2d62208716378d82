"""The result of one scan."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime

from driftd.model.actions import Action
from driftd.model.findings import Finding, Severity, Status
from driftd.model.gaps import Gap
from driftd.model.memory import LEDGER_LOST
from driftd.model.refs import ProjectFilter, Ref

_MOST_BETWEEN_SCANS = 200


@dataclass(frozen=True, slots=True)
class StateInfo:
    source: str
    lineage: str | None
    serial: int | None


@dataclass(frozen=True, slots=True)
class CodeCoverage:
    """How much `code-not-applied` could judge of the states whose code is known."""

    resources: int = 0
    """The objects of compared types in those states."""
    resources_judged: int = 0
    """The objects whose block was evaluated, or is known to be gone."""
    values: int = 0
    """The arguments that the evaluated blocks set."""
    values_judged: int = 0
    """The arguments whose value is known, and that driftd compares."""


@dataclass(frozen=True, slots=True)
class Coverage:
    """Counts of managed resources and of their attributes, by Terraform type."""

    by_project: Mapping[str, Mapping[str, int]]
    """The resources that were compared in each scanned project."""
    not_compared: Mapping[str, int]
    attributes_not_compared: Mapping[str, int]
    code_by_project: Mapping[str, CodeCoverage] = field(default_factory=dict)

    @property
    def code(self) -> CodeCoverage | None:
        """The sum over all projects, or ``None`` if no state was compared with its code."""
        columns = zip(*map(astuple, self.code_by_project.values()), strict=True)
        return CodeCoverage(*map(sum, columns)) if self.code_by_project else None

    @property
    def compared(self) -> dict[str, int]:
        total: Counter[str] = Counter()
        for counts in self.by_project.values():
            total.update(counts)
        return dict(sorted(total.items()))


@dataclass(frozen=True, slots=True)
class TrendPoint:
    """How many active findings one scan left at each severity, and how many milder ones were absorbed."""

    time: datetime
    critical: int
    warning: int
    info: int
    absorbed: int
    complete: bool
    until: datetime | None = None
    """The time after which the counts no longer hold, even if no scan has followed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    started_at: datetime
    duration_seconds: float = 0.0
    states: tuple[StateInfo, ...]
    coverage: Coverage
    findings: tuple[Finding, ...]
    opened: frozenset[str] = field(default=frozenset(), compare=False)
    """The IDs of the findings that this scan opened. Empty without a ledger."""
    changed: frozenset[str] = field(default=frozenset(), compare=False)
    """The IDs of the findings to which this scan gave another status, severity or values."""
    gaps: tuple[Gap, ...]
    notes: tuple[str, ...]
    checks: Mapping[str, tuple[Severity, ...]]
    """The checks that ran, with the severities that each can give."""
    project_filter: ProjectFilter = field(default_factory=ProjectFilter)
    """The projects and shard that the scan was limited to."""
    disabled_checks: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    """The names of the states and roots that ``exclude_states`` left out."""
    api_requests: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """Requests sent, by collection and HTTP status."""
    front_ends: Mapping[Ref, tuple[Ref, ...]] = field(default_factory=dict)
    """The forwarding rules that serve each pool named by a finding. A pool is left out if they could not be read."""
    trend: tuple[TrendPoint, ...] = ()
    """This scan and earlier ones, oldest first and thinned to a few hundred. Empty without a ledger."""
    planned_changes: Mapping[str, int] | None = None
    """How many resources of each type a plan changes. ``None`` in the report on a scan."""
    actions: tuple[Action, ...] | None = None
    """The repairs, or ``None`` if none were asked for. Except in the daemon, ``findings`` predate them."""
    recent_writes: tuple[Action, ...] = ()
    """The journal's latest entries, newest first."""
    recurring: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """How many findings have used up their repairs for the day, by action and project."""
    ledger_lost: bool = False
    """The ledger was removed or replaced while in use, and nobody has acknowledged that."""
    feed_reads: Mapping[str, bool] = field(default_factory=dict)
    """For each project whose change feed was asked for, whether it was read in full."""

    @property
    def projects(self) -> tuple[str, ...]:
        return tuple(self.coverage.by_project)

    @property
    def complete(self) -> bool:
        return all(gap.accepted for gap in self.gaps)

    def with_ledger_lost(self, is_lost: bool = True) -> "Report":
        """Return the report with ``ledger_lost`` set or cleared. While it is set, the first note explains it."""
        notes = tuple(note for note in self.notes if note != LEDGER_LOST)
        return replace(self, ledger_lost=is_lost, notes=(LEDGER_LOST, *notes) if is_lost else notes)

    def trend_point(self, time: datetime) -> TrendPoint:
        counts = Counter(finding.severity if finding.is_active else finding.status for finding in self.findings)
        critical, warning, info, absorbed = (counts[name] for name in (*Severity, Status.ABSORBED))
        return TrendPoint(time, critical, warning, info, absorbed, self.complete)

    def counts_since_scan(self, noted: Sequence[TrendPoint], now: datetime) -> tuple[TrendPoint, ...]:
        """Return the noted counts that came after the scan, and then the present ones if they differ from the last."""
        if not self.trend:
            return ()
        points = tuple(point for point in noted if point.time >= self.started_at)[-_MOST_BETWEEN_SCANS:]
        last, present = (points or self.trend)[-1], self.trend_point(now)
        return points if replace(present, time=last.time, until=last.until) == last else (*points, present)

    def is_complete_for(self, project: str) -> bool:
        return all(gap.accepted or gap.project in set(self.projects) - {project} for gap in self.gaps)

    def exit_code(self, fail_on: Severity | None = Severity.WARNING) -> int:
        """Return 2 for a gap that is not accepted, 1 for an active finding at ``fail_on`` or above, and else 0."""
        if not self.complete:
            return 2
        if fail_on is None:
            return 0
        return int(any(f.is_active and f.severity.rank <= fail_on.rank for f in self.findings))
