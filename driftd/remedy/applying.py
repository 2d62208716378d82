"""Carry out planned repairs. Time has passed since the scan, so each is justified afresh just before it is made."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace

from driftd.checks.evidence import Evidence
from driftd.engine.live_reads import LiveReads
from driftd.engine.pipeline import Scanner
from driftd.engine.states import current_versions, locate
from driftd.ledger import tables
from driftd.ledger.database import Database
from driftd.model.actions import Action, Refusal, Result, Step
from driftd.model.errors import WriteError
from driftd.model.findings import Basis, Finding
from driftd.model.memory import AbsorbedValue
from driftd.model.reads import Read
from driftd.remedy import guards
from driftd.remedy.execution import Execution
from driftd.remedy.planning import RepairPlan, inputs_behind
from driftd.remedy.repairs.repair import Case
from driftd.remedy.session import write_session
from driftd.runtime.deadline import Deadline
from driftd.triage.differences import identity, split

_OVERTAKEN = Refusal("evidence", "The finding no longer holds as it was scanned, so nothing was written.")


class Applier:
    def __init__(self, scanner: Scanner, ledger: Database, plan: RepairPlan, notify: Callable[[Action], None]) -> None:
        self._scanner, self._ledger, self._plan, self._notify = scanner, ledger, plan, notify
        self._deadline = Deadline(scanner.config.timeout.total_seconds())

    def run(self) -> tuple[Action, ...]:
        return tuple(self._apply(a) if a.result is Result.PLANNED else a for a in self._plan.actions)

    def _apply(self, action: Action) -> Action:
        case, context = self._plan.cases[action.id], self._plan.context
        finding, repair = case.finding, case.repair
        with write_session(self._scanner.clients, self._ledger, self._deadline, self._notify) as session:
            evidence = self._read_again(
                repair.all_reads(finding, context.evidence, context.policy) if repair.rereads else ()
            )
            case = replace(case, steps=repair.steps_for(finding, evidence))
            context = replace(context, evidence=evidence, journal=session.entries())
            if refusal := guards.refusals([case], context).get(finding.id):
                return action.refused(refusal)
            if repair.rereads and not (case.steps[0] == action.steps[0] and _still_holds(case, evidence)):
                return action.refused(_OVERTAKEN)
            self._expect_stale_state(finding)
            return Execution(
                session,
                replace(action, steps=case.steps, message=repair.summary(case.steps)),
                last_check=lambda: self._check_states(case),
                late_steps=lambda: self._late_steps(case),
            ).run()

    def _read_again(self, reads: Iterable[Read]) -> Evidence:
        evidence = self._plan.context.evidence
        with closing(LiveReads(self._scanner.clients, self._deadline)) as cloud:
            return replace(evidence, answers={**evidence.answers, **cloud.read(set(reads))})

    def _check_states(self, case: Case) -> Refusal | None:
        """Refuse unless the states are still as they were read, and unlocked."""
        scanner, snapshot = self._scanner, self._plan.scan.snapshot
        watched = behind = inputs_behind(case.finding, snapshot.items)
        if case.repair.check.needs_every_state:
            watched = [item for item in snapshot.items if item.state and item.basis is Basis.STATE]
            found = locate(scanner.config, snapshot.scope.states, (), scanner.locator, self._deadline)
            if not {item.key for item in found} <= {item.key for item in snapshot.items}:
                return Refusal("evidence", "A state has appeared since the scan, and it may own this. Scan again.")
        versions = current_versions(watched, self._deadline)
        for item in watched:
            if item.version and item.version.id != versions[item].id:
                return Refusal(
                    "evidence", f"{item.name} has changed since the scan, or could not be checked. Scan again."
                )
        reason = guards.lock(replace(case, versions={item.name: versions[item] for item in behind}), self._plan.context)
        return Refusal("lock", reason) if reason else None

    def _late_steps(self, case: Case) -> tuple[Step, ...]:
        if case.repair.late_steps is None:
            return ()
        reads = set(case.repair.reads(case.finding, self._plan.context.evidence))
        evidence = self._read_again(reads)
        if not all(evidence.answers[read].complete for read in reads):
            raise WriteError(
                "Its steps were made, but the cloud could not be checked for any that are left. Scan again."
            )
        return tuple(case.repair.late_steps(case.finding, evidence))

    def _expect_stale_state(self, finding: Finding) -> None:
        """After a repair that rests on a plan, state still holds the drift. No later scan may put that back."""
        if finding.basis is Basis.PLAN:
            with self._ledger.transaction() as connection:
                memory = tables.load_memory(connection)
                new = (
                    AbsorbedValue(finding.resource, d, self._plan.context.evidence.now, check=finding.check)
                    for d in split(finding)
                )
                tables.save_memory(connection, replace(memory, absorbed_values=(*memory.absorbed_values, *new)))


def _still_holds(case: Case, evidence: Evidence) -> bool:
    finding = case.finding
    if finding.basis is Basis.HISTORY:
        # No check finds it, since state agrees with the cloud. The execution still tests each step.
        return True
    again = (found for found in case.repair.check.findings(evidence) if found.resource == finding.resource)
    wanted = set(map(identity, split(finding)))
    return any(wanted <= set(map(identity, split(found))) for found in again)
