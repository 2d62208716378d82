"""Choose the repairs for a scan's findings, and run the guards on them."""

import secrets
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from driftd.engine.live_reads import LiveReads
from driftd.engine.outcome import ScanResult
from driftd.engine.pipeline import Scanner
from driftd.engine.risks import BlockRules, risks_of
from driftd.ledger import journal, tables
from driftd.ledger.database import Database
from driftd.model.actions import Action, ActionName, Refusal, Result, Step
from driftd.model.errors import ConfigError
from driftd.model.findings import Finding, Status
from driftd.model.gaps import Gap
from driftd.model.memory import Record
from driftd.model.text import series
from driftd.repair import guards
from driftd.repair.actions import REPAIRS
from driftd.repair.actions.repair import Candidate, GuardContext
from driftd.runtime.deadline import Deadline
from driftd.triage.repairable import is_matched, obstacle
from driftd.triage.risks import Risks


@dataclass(frozen=True)
class RepairFilter:
    """Which findings to repair. Each field that is set narrows the choice."""

    actions: Collection[str] | None = None
    findings: Collection[str] = ()
    names: Sequence[str] = ()
    unattended: bool = False

    def includes(self, finding: Finding) -> bool:
        repair = REPAIRS.get(finding.check)
        if repair is None or (self.actions is not None and repair.name not in self.actions):
            return False
        if self.names and not (repair.checks_match_itself or is_matched(finding.resource, self.names)):
            return False
        if self.findings:
            return finding.id in self.findings
        return finding.status is not Status.IGNORED and finding.resource.is_compute


@dataclass(frozen=True)
class RepairPlan:
    scan: ScanResult
    context: GuardContext
    actions: tuple[Action, ...]
    candidates: dict[str, Candidate]
    """What the guards were given for each action, by the action's ID."""
    gaps: tuple[Gap, ...]
    """Failures of the reads that were made only for the guards."""


def plan_repairs(scanner: Scanner, ledger: Database, scan: ScanResult, wanted: RepairFilter) -> RepairPlan:
    config, snapshot = scanner.config, scan.snapshot
    records = {record.finding.id: record for record in scan.memory.records}
    chosen = [records[finding.id] for finding in scan.report.findings if wanted.includes(finding)]
    with ledger.transaction() as connection:
        entries, attachments = journal.load(connection), tables.load_attachments(connection)
        is_lost = tables.is_lost(connection)
    _check_finding_ids(wanted, chosen, entries, scan)

    risks = risks_of(scan, config)
    obstacles = {record.finding.id: obstacle(record.finding, risks) for record in chosen}
    deadline = Deadline(config.timeout.total_seconds())
    with closing(LiveReads(scanner.clients, deadline, answers=snapshot.evidence.answers)) as cloud:
        reads = {
            read
            for record in chosen
            if not obstacles[record.finding.id]
            for read in REPAIRS[record.finding.check].all_reads(record.finding, snapshot.evidence, config.remediation)
        }
        evidence = replace(snapshot.evidence, answers=dict(cloud.read(reads)))
    context = GuardContext(
        risks,
        config.remediation,
        wanted.unattended,
        assumed_unlocked={item.name for item in snapshot.items if item.assume_unlocked},
        journal=entries,
        attachments=attachments,
        ledger_lost=is_lost,
    ).with_evidence(evidence)
    blocks = BlockRules(config, snapshot)
    actions, candidates = [], {}
    for record in chosen:
        finding, repair = record.finding, REPAIRS[record.finding.check]
        action = Action(
            id=secrets.token_hex(6),
            finding_id=finding.id,
            action=repair.name,
            resource=finding.resource,
            result=Result.PLANNED,
            message="",
            time=evidence.now,
            endpoint=config.compute.endpoint,
        )
        if reason := obstacles[finding.id]:
            actions.append(action.refused(Refusal(None, reason)))
            continue
        is_named = finding.id in wanted.findings
        globs = ["*"] if is_named else config.remediation.fields
        steps = repair.steps_for(repair.chosen(finding, evidence, globs), evidence)
        candidates[action.id] = Candidate(repair, record, steps, is_named, blocks.is_known(finding))
        sentences = (repair.summary(steps), repair.leaves(finding, evidence, steps), _absorbed(finding, steps, risks))
        actions.append(replace(action, steps=steps, message=" ".join(filter(None, sentences))))

    refused = guards.refusals(list(candidates.values()), context)
    judged = (a.refused(why) if (why := refused.get(a.finding_id)) else a for a in actions)
    gaps = (gap for read in reads for gap in evidence.answers[read].gaps)
    return RepairPlan(scan, context, tuple(judged), candidates, tuple(sorted(set(gaps), key=repr)))


def _absorbed(finding: Finding, steps: Sequence[Step], risks: Risks) -> str:
    """Name the absorbed drift that a revert leaves, since a finding with newer drift does not show it."""
    if REPAIRS[finding.check].name is not ActionName.REVERT:
        return ""
    written = {step.key for step in steps}
    fields = [field for field in risks.absorbed_fields(finding.resource) if field not in written]
    return f"It leaves {series(fields)}, where state has absorbed earlier drift." if fields else ""


def _check_finding_ids(
    wanted: RepairFilter, chosen: Sequence[Record], entries: Sequence[Action], scan: ScanResult
) -> None:
    """Raise if an ID names no finding. A repaired finding may be named again, so that a script can run twice."""
    current = {finding.id for finding in scan.report.findings}
    known = {record.finding.id for record in chosen} | ({entry.finding_id for entry in entries} - current)
    if unknown := sorted(set(wanted.findings) - known):
        raise ConfigError(
            f"This scan has no finding {series(unknown)} that the chosen actions repair. Run `driftd fix` to list them."
        )
