"""From what the checks found to a report: apply the user's rules, hold back the doubtful, and merge with the ledger."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from driftd import checks
from driftd.checks.attributes import WIDENED, rejudged
from driftd.config.schema import Config
from driftd.engine.coverage import coverage, notes
from driftd.engine.snapshot import Snapshot
from driftd.model.accepted import TimedIgnore
from driftd.model.findings import Finding, LastWrite
from driftd.model.locks import BusyState
from driftd.model.memory import FindingChanges, Memory
from driftd.model.projects import ProjectFilter
from driftd.model.refs import Ref
from driftd.model.report import Report, StateInfo
from driftd.triage import rules, unused
from driftd.triage.accepted import Acceptances, unaccepted
from driftd.triage.applies import Applies
from driftd.triage.baseline import Sight
from driftd.triage.batches import Batching, as_raised
from driftd.triage.busy import hold_back
from driftd.triage.doubts import Doubts
from driftd.triage.history import History, Merged


@dataclass(frozen=True)
class ScanResult:
    report: Report
    """The current findings inside the scan's scope."""
    changes: FindingChanges
    """Empty without a ledger, since there is then nothing to compare with."""
    snapshot: Snapshot
    memory: Memory
    """All current findings, as saved in the ledger."""
    found: Sequence[Finding]
    """As the checks gave them."""
    ignores: Sequence[TimedIgnore] = ()
    """Those that the ledger had when the findings were triaged."""
    waits: Mapping[str, datetime] = field(default_factory=dict)
    """By the name of a state whose lock cannot be seen, when a finding that waits for it is due to open."""


def lock_hidden(snapshot: Snapshot) -> list[BusyState]:
    """Return the states that Terraform could be applying without a sign."""
    return [state for state in snapshot.maybe_busy if state not in snapshot.busy]


def triage(
    config: Config,
    snapshot: Snapshot,
    found: Sequence[Finding],
    writes: Mapping[Ref, LastWrite],
    before: Memory | None,
    ignores: Sequence[TimedIgnore] = (),
) -> ScanResult:
    """Decide each finding's status.

    ``writes`` has the newest write to each resource that an unseen apply could have changed. ``before`` has the
    ledger's current findings, or is ``None`` without a ledger.
    """
    scope, evidence, now, clock = snapshot.scope, snapshot.evidence, snapshot.evidence.now, snapshot.clock
    severities = {check.name: checks.severities(check, config.checks.severity) for check in scope.checks}

    ignore = rules.IgnoreRules((*config.ignore, *snapshot.ignore_changes), evidence.estate, now.date())
    accepted = Acceptances(scope.baseline, ignores, now)

    def apply_rules(finding: Finding) -> Finding:
        return accepted.applied(ignore.applied(rules.with_severity(unaccepted(finding), severities)))

    def judged(finding: Finding) -> Finding:
        is_narrowed = finding.check == WIDENED.name and (rest := ignore.applied(finding)).changes != finding.changes
        return milder if is_narrowed and (milder := rejudged(rest, evidence)) is not rest else finding

    def may_declare(source: str, address: str) -> bool:
        origin = snapshot.origins.get(source)
        return not origin or origin.is_guess or any(root.declarations.may_include(address) for root in origin.roots)

    memory, given, found = before or Memory(), found, list(map(judged, found))
    applies = Applies(lock_hidden(snapshot), writes, config.changes.terraform_principals, evidence, memory, clock.stamp)
    doubtable = [apply_rules(finding) for finding in found] if scope.touched or writes else []
    doubts = Doubts(doubtable, snapshot.busy, applies, memory, is_partial=scope.touched is not None)
    visibility = replace(snapshot.visibility, left_alone=doubts.left_alone)
    history = History(
        memory, visibility, found, apply_rules, now, clock.stamp, config.absorbed_ttl, config.retention, may_declare
    )
    findings, held = hold_back(
        map(apply_rules, history.without_stale_state()),
        snapshot.busy,
        evidence,
        history.open_ids,
        config.failing_severity,
    )
    waiting = doubts.waiting(findings)
    findings = doubts.applied(findings)
    merged = history.merge(findings) if before else Merged(Memory(), tuple(findings), FindingChanges())
    # A batch is timed from now and not from the scan's start, or a slow scan would add to one that has been sent.
    batching = Batching(config.alerts.critical_batch, config.alerts.warning_batch)
    after = batching.applied(applies.noted(merged.memory, waiting), memory.records, clock.current())
    gaps = sorted({*held, *applies.gaps(waiting, config.failing_severity), *snapshot.gaps}, key=repr)
    report = Report(
        started_at=clock.local,
        states=tuple(StateInfo(i.state.source, i.state.lineage, i.state.serial) for i in snapshot.items if i.state),
        coverage=coverage(evidence),
        findings=in_order(as_raised(merged.findings, after)),
        opened=frozenset(finding.id for finding in merged.changes.opened),
        changed=frozenset(finding.id for _, finding in merged.changes.changed),
        gaps=tuple(rules.accept(gap, config.accept_gaps, now.date()) for gap in gaps),
        notes=(
            *clock.notes,
            *rules.notes(config.ignore, config.accept_gaps),
            *_unused(config, snapshot, [*given, *merged.findings], ignores, has_gaps=bool(gaps)),
            *scope.notes,
            *notes(evidence),
            *snapshot.notes,
        ),
        checks=severities,
        excluded=snapshot.excluded,
        territory=scope.project_filter,
        disabled_checks=checks.turned_off(scope.checks),
    )
    return ScanResult(report, merged.changes, snapshot, after, given, ignores, applies.next_looks(waiting))


def _unused(
    config: Config, snapshot: Snapshot, findings: Sequence[Finding], ignores: Sequence[TimedIgnore], *, has_gaps: bool
) -> Iterator[str]:
    """Notes on what has expired or matches nothing. A partial scan leaves those of the scheduled one standing."""
    scope, estate, now = snapshot.scope, snapshot.evidence.estate, snapshot.evidence.now
    if scope.touched is not None:
        return
    reach = None
    if scope.states and estate.projects and not (has_gaps or snapshot.busy or config.is_narrowed):
        projects = None if scope.project_filter == ProjectFilter() else estate.projects
        reach = unused.Reach(snapshot.evidence.checks, [state.source for state in estate.states], projects)
    sight = Sight(snapshot.visibility)
    yield from unused.rule_notes(config.ignore, findings, reach, now.date())
    yield from unused.baseline_notes(scope.baseline, findings, sight)
    yield from unused.ignore_notes(ignores, findings, sight, now)


def in_order(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: (finding.severity.rank, finding.check, finding.resource)))
