"""Choose the repairs for a scan's findings, and put them before the guards."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from driftd.catalog.network import FORWARDING_RULES
from driftd.checks.evidence import Evidence
from driftd.cloud import Cloud
from driftd.deadline import Deadline
from driftd.inputs import Input
from driftd.ledger import journal, tables
from driftd.ledger.database import Database
from driftd.model.actions import Action, ActionName, Result
from driftd.model.errors import ConfigError
from driftd.model.findings import Basis, Finding, Status
from driftd.model.gaps import Gap
from driftd.model.locks import Stamp
from driftd.model.memory import Record
from driftd.model.reads import ListAll, Read
from driftd.model.text import series
from driftd.pipeline import Outcome, Scanner
from driftd.remedy import guards
from driftd.remedy.guards import Case, Context
from driftd.remedy.repairs import REPAIRS, UnrepairableError, steps_for


@dataclass(frozen=True)
class Selection:
    """Each that is given narrows the choice."""

    actions: Collection[str] | None = None
    findings: Collection[str] = ()
    names: Sequence[str] = ()
    unattended: bool = False

    def includes(self, finding: Finding) -> bool:
        repair = REPAIRS.get(finding.check)
        if repair is None or (self.actions is not None and repair.name not in self.actions):
            return False
        # A template outside the globs is listed all the same, as refused by its own guard.
        if (
            self.names
            and repair.name is not ActionName.DELETE_TEMPLATE
            and not guards.is_matched(finding.resource, self.names)
        ):
            return False
        return finding.id in self.findings if self.findings else finding.status is not Status.IGNORED


@dataclass(frozen=True)
class Plan:
    outcome: Outcome
    context: Context
    actions: tuple[Action, ...]
    cases: dict[str, Case]
    """By action ID."""
    gaps: tuple[Gap, ...]
    """In what was read for the guards."""


def plan(scanner: Scanner, ledger: Database, outcome: Outcome, selection: Selection) -> Plan:
    config, survey = scanner.config, outcome.survey
    records = {record.finding.id: record for record in outcome.memory.records if not record.dormant}
    chosen = [records[finding.id] for finding in outcome.report.findings if selection.includes(finding)]
    with ledger.transaction() as connection:
        entries, attachments = journal.load(connection), tables.load_attachments(connection)
    _check_names(selection, chosen, entries, outcome)

    deadline = Deadline(config.timeout.total_seconds())
    with closing(Cloud(config.compute, deadline, scanner.budget, answers=survey.evidence.answers)) as cloud:
        reads = {read for record in chosen for read in needs(record.finding, survey.evidence, scanner)}
        evidence = replace(survey.evidence, answers=dict(cloud.read(reads)))
    context = Context(
        evidence,
        config.remediation,
        selection.unattended,
        changing={state.source for state in survey.busy},
        assumed_unlocked={item.name for item in survey.items if item.assume_unlocked},
        journal=entries,
        attachments=attachments,
        absorbed={(r.resource, r.difference.change.field, r.difference.member) for r in outcome.memory.reversals},
        rolled_back=survey.rolled_back,
    )
    actions, cases = [], {}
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
        try:
            steps = steps_for(finding, evidence)
        except UnrepairableError as error:
            actions.append(action.ended(Result.REFUSED, str(error)))
            continue
        stamps = {item.name: item.stamp or Stamp(None) for item in inputs_behind(finding, survey.items)}
        rests_on_plan = bool(inputs_behind(finding, survey.items, Basis.PLAN))
        cases[action.id] = Case(record, steps, stamps, finding.id in selection.findings, rests_on_plan)
        actions.append(replace(action, steps=steps, message=repair.summary(steps)))

    refused = guards.refusals(list(cases.values()), context)
    judged = (a.ended(Result.REFUSED, why[1], why[0]) if (why := refused.get(a.finding_id)) else a for a in actions)
    gaps = (gap for read in reads for gap in evidence.answers[read].gaps)
    return Plan(outcome, context, tuple(judged), cases, tuple(sorted(set(gaps), key=repr)))


def needs(finding: Finding, evidence: Evidence, scanner: Scanner) -> set[Read]:
    repair = REPAIRS[finding.check]
    reads = set(repair.reads(finding, evidence))
    empties = repair.name in (ActionName.DETACH_POOL, ActionName.REMOVE_POOL_MEMBER)
    if empties and not scanner.config.remediation.allow_empty_pool:
        reads.add(ListAll(finding.project, FORWARDING_RULES.name))
    return reads


def inputs_behind(finding: Finding, items: Iterable[Input], basis: Basis = Basis.STATE) -> list[Input]:
    """The states whose next apply could overturn a finding, or the plans that it rests on."""
    read = [item for item in items if item.state and item.basis is basis]
    if REPAIRS[finding.check].check.needs_every_state:
        # One that manages nothing yet may be importing anything.
        return [item for item in read if finding.project in item.projects or not item.projects]
    refs = {finding.resource, *finding.related}
    return [item for item in read if item.state and not refs.isdisjoint(item.state.refs)]


def _check_names(selection: Selection, chosen: Sequence[Record], entries: Sequence[Action], outcome: Outcome) -> None:
    """A finding that has been repaired may be named again, so that a script can be run twice."""
    current = {finding.id for finding in outcome.report.findings}
    known = {record.finding.id for record in chosen} | ({entry.finding_id for entry in entries} - current)
    if unknown := sorted(set(selection.findings) - known):
        raise ConfigError(
            f"This scan has no finding {series(unknown)} that the chosen actions repair. Run `driftd fix` to list them."
        )
