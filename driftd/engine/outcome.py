"""Turn what the checks found into a report: apply the user's rules, hold back work in progress, merge the ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import filterfalse

import msgspec

from driftd import checks
from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.registry import is_kind
from driftd.checks import unapplied
from driftd.checks.attributes import WIDENINGS, rejudged
from driftd.checks.check import Check
from driftd.checks.existence import MISSING
from driftd.checks.grants import owner_notes
from driftd.compare.evidence import Evidence
from driftd.compare.unapplied import coverage as code_coverage
from driftd.config.schema import Config
from driftd.engine.snapshot import Snapshot
from driftd.model.accepted import TimedIgnore
from driftd.model.findings import NO_PROJECT, Finding, LastWrite, Severity, Status
from driftd.model.gaps import Gap
from driftd.model.memory import FindingChanges, Memory
from driftd.model.refs import ORGANIZATION, ProjectFilter, Ref
from driftd.model.report import Coverage, Report, StateInfo
from driftd.model.resources import Role, State, once_per_state
from driftd.runtime.logs import log
from driftd.triage import rules, unused
from driftd.triage.absorbed import Absorption
from driftd.triage.accepted import Acceptances, unaccepted
from driftd.triage.baseline import AcceptedVisibility
from driftd.triage.batches import as_raised, batched
from driftd.triage.history import History, Merged
from driftd.triage.provisional import ApplyWaits, WorkInProgress


@dataclass(frozen=True)
class ScanResult:
    """A scan's report, with what repairs and partial scans need besides."""

    report: Report
    """The report on the current findings inside the scan's scope."""
    changes: FindingChanges
    """What opened, changed and ended. It is empty without a ledger."""
    snapshot: Snapshot
    memory: Memory
    """All current findings, as saved in the ledger."""
    found: Sequence[Finding]
    """The findings as the checks gave them, before triage."""
    ignores: Sequence[TimedIgnore] = ()
    """The timed ignores that the ledger had during triage."""
    waits: Mapping[str, datetime] = field(default_factory=dict)
    """When the first finding that waits for a state with a hidden lock is due to open, by the state's name."""


def new_report(
    config: Config, selected: Sequence[Check], now: datetime, gaps: Iterable[Gap] = (), notes: Iterable[str] = ()
) -> Report:
    """Start the report on a scan or a plan, with its checks, gaps and notes. ``accept_gaps`` is applied here."""
    return Report(
        started_at=now,
        states=(),
        coverage=Coverage({}, {}, {}),
        findings=(),
        gaps=tuple(rules.accept(gap, config.accept_gaps, now.date()) for gap in gaps),
        notes=(*rules.notes(config.ignore, config.accept_gaps), *notes),
        checks=_severities(config, selected),
        disabled_checks=checks.turned_off(selected),
    )


def _severities(config: Config, selected: Sequence[Check]) -> dict[str, tuple[Severity, ...]]:
    return {check.name: checks.severities(check, config.checks.severity) for check in selected}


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
    severities = _severities(config, scope.checks)
    ignore = rules.IgnoreRules((*config.ignore, *snapshot.ignore_changes), evidence.estate, now.date())
    accepted = Acceptances(scope.baseline, ignores, now)

    def apply_rules(finding: Finding) -> Finding:
        return accepted.applied(ignore.applied(rules.with_severity(unaccepted(finding), severities)))

    def judged(finding: Finding) -> Finding:
        if finding.check == unapplied.NOT_APPLIED.name and (rest := ignore.applied(finding)).changes != finding.changes:
            return replace(finding, severity=unapplied.rejudged(rest, evidence).severity)
        is_narrowed = finding.check in WIDENINGS and (rest := ignore.applied(finding)).changes != finding.changes
        return milder if is_narrowed and (milder := rejudged(rest, evidence)) is not rest else finding

    def may_declare(source: str, address: str) -> bool:
        origin = snapshot.origins.get(source)
        return not origin or origin.is_guess or any(root.declarations.code.may_keep(address) for root in origin.roots)

    def still_planned(finding: Finding) -> Finding | None:
        rest = ignore.in_code(finding) if finding.check == unapplied.NOT_APPLIED.name else finding
        return rest if rest is None or rest is finding else unapplied.rejudged(rest, evidence)

    memory, given, found = before or Memory(), found, list(map(judged, filter(None, map(still_planned, found))))
    waits = ApplyWaits(snapshot.lock_hidden, writes, config.changes.terraform_principals, evidence, memory, clock.stamp)
    candidates = [apply_rules(finding) for finding in found] if scope.touched or writes else []
    in_progress = WorkInProgress(
        candidates, snapshot.busy, waits, memory, config.failing_severity, is_partial=scope.touched is not None
    )
    visibility = replace(snapshot.visibility, left_alone=in_progress.left_alone)
    absorption = Absorption(
        memory, visibility, found, apply_rules, now, config.absorbed_ttl, config.retention, may_declare
    )
    findings, waiting, held = in_progress.hold_back(map(apply_rules, absorption.without_stale_state()))
    history = History(memory, visibility, absorption, apply_rules, now, clock.stamp, config.retention)
    merged = history.merge(findings) if before else Merged(Memory(), tuple(findings), FindingChanges())
    current = [record.finding for record in merged.memory.records]
    if (once := list(unapplied.without_absorbed(findings, current, evidence))) != findings:
        merged = history.merge(once)
    # A batch is timed from now and not from the scan's start, or a slow scan would add to one that has been sent.
    batch_times = config.alerts.critical_batch, config.alerts.warning_batch
    after = batched(waits.with_start_times(merged.memory, waiting), memory.records, clock.current(), *batch_times)
    gaps = sorted({*held, *snapshot.gaps}, key=repr)
    unused_notes = _unused(config, snapshot, [*given, *merged.findings], ignores, has_gaps=bool(gaps))
    notes = (*unused_notes, *scope.notes, *(note for _, note in snapshot.state_notes), *owner_notes(evidence))
    report = new_report(config, scope.checks, now, gaps, (*notes, *_outside_projects(scope.project_filter, evidence)))
    report = replace(
        report,
        started_at=clock.local,
        states=tuple(StateInfo(i.state.source, i.state.lineage, i.state.serial) for i in snapshot.items if i.state),
        coverage=_coverage(evidence),
        findings=in_order(as_raised(merged.findings, after)),
        opened=frozenset(finding.id for finding in merged.changes.opened),
        changed=frozenset(finding.id for _, finding in merged.changes.changed),
        notes=(*clock.notes, *report.notes),
        excluded=snapshot.excluded,
        project_filter=scope.project_filter,
    )
    return ScanResult(report, merged.changes, snapshot, after, given, ignores, waits.first_ends(waiting))


def _unused(
    config: Config, snapshot: Snapshot, findings: Sequence[Finding], ignores: Sequence[TimedIgnore], *, has_gaps: bool
) -> Iterator[str]:
    """Yield notes on what has expired or matches nothing. A partial scan keeps the scheduled scan's notes."""
    scope, estate, now = snapshot.scope, snapshot.evidence.estate, snapshot.evidence.now
    if scope.touched is not None:
        return
    scanned = None
    if scope.states and estate.projects and not (has_gaps or snapshot.busy or config.is_narrowed):
        projects = None if scope.project_filter == ProjectFilter() else estate.projects
        scanned = unused.Scanned(snapshot.evidence.checks, [state.source for state in estate.states], projects)
    visibility = AcceptedVisibility(snapshot.visibility)
    yield from unused.rule_notes(config.ignore, findings, scanned, now.date())
    yield from unused.baseline_notes(scope.baseline, findings, visibility)
    yield from unused.ignore_notes(ignores, findings, visibility, now)


def in_order(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: (finding.severity.rank, finding.check, finding.resource)))


def log_changes(changes: FindingChanges, reported: Sequence[Finding]) -> None:
    """Log one line for each finding that opened, ended, became ignored, or moved between open and absorbed."""
    writes = {finding.id: finding.changed_by for finding in reported} if changes.opened or changes.changed else {}
    moved = (*changes.opened, *(new for old, new in changes.changed if old.status is not new.status))
    events = [("opened" if each.status is Status.OPEN else "absorbed", each, True) for each in moved]
    events += [("ignored" if each.status is Status.IGNORED else "ended", each, False) for each in changes.ended]
    for event, finding, can_alert in events:
        details = {"id": finding.id, "check": finding.check, "severity": finding.severity, "resource": finding.resource}
        if can_alert:
            details["changed_by"] = msgspec.to_builtins(writes.get(finding.id))
        log.info(f"finding {event}", **details, address=finding.address, summary=finding.message)


def _outside_projects(named: ProjectFilter, evidence: Evidence) -> Iterator[str]:
    """Yield a note if naming projects left out what has none, since some of that may well be in a named one."""
    if named.only and any(ORGANIZATION in state.touched_projects for state in evidence.estate.states):
        yield (
            "Only the named projects were scanned. What belongs to a folder or an organisation was not compared, nor "
            "were the grants on a bucket that no state holds, since its project is not known."
        )


_Types = dict[Ref | tuple[Ref, str], str]
"""Each resource's Terraform type. A type that sets only some of a resource's fields has a key of its own."""


def _coverage(evidence: Evidence) -> Coverage:
    """Count the resources by type. One counts as compared once it was seen, or is known to be gone."""
    estate = evidence.estate
    gone, unlisted = evidence.missing.certain, set(evidence.not_in_lists)
    by_project: dict[str, Counter[str]] = {project: Counter() for project in sorted(estate.touched_projects)}
    not_compared: Counter[str] = Counter()
    attributes: dict[str, set[str]] = defaultdict(set)
    types: dict[str, _Types] = defaultdict(dict)
    for state in (*estate.superseded, *estate.states):
        for project, held in _types_by_project(state).items():
            if project not in estate.touched_elsewhere:
                types[project] |= held
    for state in estate.states:
        not_compared.update(_never_compared(state))
        for name, keys in state.unread_attributes.items():
            attributes[name] |= keys
    in_scope = estate.touched_projects.union(ref.project for ref in estate.shown_on_parents)
    for project, held in types.items():
        if project not in in_scope:
            not_compared.update(held.values())
            continue
        # Nearly all are managed and listed, and those are counted in bulk.
        others = {*filterfalse(estate.managed.__contains__, held), *(held.keys() & unlisted)}
        if len(others) < len(held):
            by_project[project] += Counter(held.values()) - Counter(held[key] for key in others)
        for key in others:
            ref, place = key[0] if isinstance(key, tuple) else key, project
            if part := estate.shown_on_parents.get(ref):
                ref = next(parent for parent in part.shown_on if parent in estate.owners)
                place = ref.project
            is_checked = ref in estate.managed or (ref in estate.deposed and is_kind(ref, TEMPLATES))
            compared = is_checked and (ref in gone or evidence.live(ref))
            (by_project[place] if compared else not_compared)[held[key]] += 1
    if MISSING.name in evidence.checks:
        not_compared -= Counter(each.type for each in (*estate.deletions, *estate.deletions_elsewhere))
        if estate.deletions:
            by_project[NO_PROJECT] = Counter(each.type for each in estate.deletions)
    return Coverage(
        by_project={project: dict(sorted(counts.items())) for project, counts in by_project.items()},
        not_compared=dict(sorted(not_compared.items())),
        attributes_not_compared={name: len(keys) for name, keys in sorted(attributes.items()) if keys},
        code_by_project=code_coverage(estate) if unapplied.NOT_APPLIED.name in evidence.checks else {},
    )


@once_per_state
def _types_by_project(state: State) -> dict[str, _Types]:
    return {
        project: {(c.ref, c.type) if c.is_partial else c.ref: c.type for c in claims}
        for project, claims in state.claims_by_project.items()
    }


@once_per_state
def _never_compared(state: State) -> Counter[str]:
    """Count a state's unsupported resources, and each further address that holds the same resource."""
    held = Counter((claim.ref, claim.type) for claim in state.claims if claim.role is Role.MANAGED)
    return Counter(state.unclaimed) + Counter(name for (_, name), times in held.items() for _ in range(times - 1))
