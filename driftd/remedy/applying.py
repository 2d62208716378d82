"""Carry out a plan. Time has passed since the scan, so each action is justified afresh just before it is made."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace

from driftd.checks.evidence import Evidence
from driftd.cloud import Cloud
from driftd.deadline import Deadline
from driftd.inputs import Input
from driftd.ledger import tables
from driftd.ledger.database import Database
from driftd.model.actions import Action, ActionName, Part, Result, Step
from driftd.model.errors import WriteError
from driftd.model.findings import Basis, Finding
from driftd.model.memory import Reversal
from driftd.model.reads import Read
from driftd.pipeline import Scanner
from driftd.remedy import guards
from driftd.remedy.execution import Executor, Refusal
from driftd.remedy.guards import Case
from driftd.remedy.planning import Plan, inputs_behind, needs
from driftd.remedy.repairs import REPAIRS, steps_for
from driftd.triage.differences import identity, split

_OVERTAKEN = "The finding no longer holds as it was scanned, so nothing was written."


class Applier:
    def __init__(self, scanner: Scanner, ledger: Database, plan: Plan, notify: Callable[[Action], None]) -> None:
        self._scanner, self._ledger, self._plan = scanner, ledger, plan
        self._deadline = Deadline(scanner.config.timeout.total_seconds())
        self._executor = Executor(scanner.config, ledger, self._deadline, notify)

    def run(self) -> tuple[Action, ...]:
        return tuple(self._apply(a) if a.result is Result.PLANNED else a for a in self._plan.actions)

    def _apply(self, action: Action) -> Action:
        case = self._plan.cases[action.id]
        finding = case.finding
        with self._executor.exclusive():
            # For labels the steps are the whole finding, and the executor reads those again itself.
            reads = () if case.name is ActionName.RESTORE_LABELS else self._needs(finding)
            evidence = self._read_again(reads)
            case = replace(case, steps=steps_for(finding, evidence))
            context = replace(self._plan.context, evidence=evidence, journal=self._executor.entries())
            if refusal := guards.refusals([case], context).get(finding.id):
                return action.ended(Result.REFUSED, refusal[1], refusal[0])
            if reads and not _still_holds(finding, case.steps[0] == action.steps[0], evidence):
                return action.ended(Result.REFUSED, _OVERTAKEN, "evidence")
            self._expect_stale_state(finding)
            return self._executor.execute(
                replace(action, steps=case.steps, message=REPAIRS[finding.check].summary(case.steps)),
                objection=lambda: self._objection(case),
                stragglers=lambda: self._stragglers(case),
            )

    def _needs(self, finding: Finding) -> set[Read]:
        return needs(finding, self._plan.context.evidence, self._scanner)

    def _read_again(self, reads: Iterable[Read]) -> Evidence:
        evidence = self._plan.context.evidence
        with closing(Cloud(self._scanner.config.compute, self._deadline, self._scanner.budget)) as cloud:
            return replace(evidence, answers={**evidence.answers, **cloud.read(set(reads))})

    def _objection(self, case: Case) -> Refusal | None:
        """Whether the states are still as they were read, and unlocked."""
        items = self._plan.outcome.survey.items
        watched = behind = inputs_behind(case.finding, items)
        if REPAIRS[case.finding.check].check.needs_every_state:
            watched = [item for item in items if item.state and item.basis is Basis.STATE]
            if not self._scanner.locate(self._deadline) <= {item.key for item in items}:
                return "evidence", "A state has appeared since the scan, and it may own this. Scan again."
        stamps = dict(self._deadline.run(Input.fresh_stamp, watched, workers=16))
        for item in watched:
            if item not in stamps or (item.stamp and item.stamp.version != stamps[item].version):
                return "evidence", f"{item.name} has changed since the scan, or could not be checked. Scan again."
        reason = guards.lock(replace(case, stamps={item.name: stamps[item] for item in behind}), self._plan.context)
        return ("lock", reason) if reason else None

    def _stragglers(self, case: Case) -> tuple[Step, ...]:
        """A MIG may have put a new VM in the pool up to the moment that it was detached."""
        if case.name is not ActionName.DETACH_POOL:
            return ()
        reads = set(REPAIRS[case.finding.check].reads(case.finding, self._plan.context.evidence))
        evidence = self._read_again(reads)
        if not all(evidence.answers[read].complete for read in reads):
            raise WriteError("The pool was detached, but could not be checked for VMs that stayed in it. Scan again.")
        return tuple(step for step in steps_for(case.finding, evidence) if step.part is Part.MEMBER)

    def _expect_stale_state(self, finding: Finding) -> None:
        """After a repair that rests on a plan, state still holds the drift. No later scan may put that back."""
        if finding.basis is Basis.PLAN:
            with self._ledger.transaction() as connection:
                memory = tables.load_memory(connection)
                new = (
                    Reversal(finding.resource, d, self._plan.context.evidence.now, check=finding.check)
                    for d in split(finding)
                )
                tables.save_memory(connection, replace(memory, reversals=(*memory.reversals, *new)))


def _still_holds(finding: Finding, is_same_subject: bool, evidence: Evidence) -> bool:
    if finding.basis is Basis.HISTORY:
        # No check finds it, since state agrees with the cloud. The executor still tests each step.
        return is_same_subject
    again = (found for found in REPAIRS[finding.check].check.findings(evidence) if found.resource == finding.resource)
    wanted = set(map(identity, split(finding)))
    return is_same_subject and any(wanted <= set(map(identity, split(found))) for found in again)
