"""Carry out planned repairs. Time has passed since the scan, so each is checked again just before it is made."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from driftd.compare.evidence import Evidence
from driftd.engine.live_reads import LiveReads
from driftd.engine.pipeline import Scanner
from driftd.engine.states import current_versions, locate
from driftd.gcp.writes import ComputeWriter
from driftd.ledger import ignores, tables
from driftd.ledger.database import Database
from driftd.model.actions import Action, Refusal, Result, Step
from driftd.model.errors import UnreadableError, WriteError
from driftd.model.findings import Basis, Finding
from driftd.model.memory import AbsorbedValue
from driftd.model.reads import Answer, Read
from driftd.repair import calls, guards
from driftd.repair.actions import revert
from driftd.repair.actions.repair import Candidate, GuardContext
from driftd.repair.execution import Execution, undo_of
from driftd.repair.planning import RepairPlan
from driftd.repair.revert import goals
from driftd.repair.revert.declared import DeclaredValues
from driftd.repair.session import WriteSession, write_session
from driftd.runtime.deadline import Deadline
from driftd.triage.differences import identity, split

_FINDING_CHANGED = Refusal("evidence", "The finding no longer holds as it was scanned, so nothing was written.")
_IGNORED = Refusal("evidence", "The finding has been ignored since the scan.")


class Applier:
    def __init__(
        self,
        scanner: Scanner,
        ledger: Database,
        plan: RepairPlan,
        notify: Callable[[Action], None],
        stop_reason: Callable[[], str | None],
    ) -> None:
        self._stop_reason = stop_reason
        self._scanner, self._ledger, self._plan, self._notify = scanner, ledger, plan, notify
        self._deadline = Deadline(scanner.config.timeout.total_seconds())
        managed = plan.context.evidence.estate.managed
        reverted = (each for each in plan.actions if each.result is Result.PLANNED and each.rewrites_body)
        claims = (managed[plan.candidates[each.id].finding.subject] for each in reverted)
        self._declared = DeclaredValues(scanner.config, plan.scan.snapshot.items, claims, self._deadline)
        self.actions = {action.id: action for action in plan.actions}
        """The latest form of each action, so that what was written is known even if ``run`` raises."""

    def run(self) -> None:
        for action in self._plan.actions:
            if action.result is Result.PLANNED:
                self.actions[action.id] = self._apply(action)

    def _ended(self, action: Action) -> None:
        if action.id in self.actions:
            self.actions[action.id] = action
        self._notify(action)

    def _apply(self, action: Action) -> Action:
        if reason := self._stop_reason():
            return action.refused(Refusal("unattended", reason))
        candidate, context = self._plan.candidates[action.id], self._plan.context
        finding, repair, clock = candidate.finding, candidate.repair, self._plan.scan.snapshot.clock
        with write_session(
            self._scanner.clients, self._ledger, self._deadline, self._ended, clock.current, self._stop_reason
        ) as session:
            evidence = context.evidence
            if repair.rereads:
                evidence = self._read_again(evidence, repair.all_reads(finding, evidence, context.policy))
                candidate = replace(candidate, steps=repair.steps_for(finding, evidence))
            context = replace(context.with_evidence(evidence), journal=session.entries())
            if refusal := guards.refusals([candidate], context).get(finding.id):
                return action.refused(refusal)
            if repair.rereads and not (candidate.steps[0] == action.steps[0] and _still_holds(candidate, evidence)):
                return action.refused(_FINDING_CHANGED)
            if action.rewrites_body:
                return self._revert(session, action, candidate, context)
            stale = self._stale_values(repair.covered(finding))
            self._swap_absorbed((), stale)
            ended = Execution(
                session,
                replace(action, steps=candidate.steps, message=repair.summary(candidate.steps)),
                last_check=lambda steps: self._last_check(candidate, context, steps),
                late_steps=lambda: self._late_steps(candidate),
                undo_if_harmful=lambda made: self._undo_if_harmful(session, candidate, context, made),
            ).run()
            if ended.result is Result.DONE:
                self._swap_absorbed(stale, [replace(value, corrected=True) for value in stale])
            elif ended.changed_nothing:
                self._swap_absorbed(stale, ())
            return ended

    def _revert(self, session: WriteSession, action: Action, candidate: Candidate, context: GuardContext) -> Action:
        reversal = revert.reversal_of(candidate, context.evidence)
        try:
            declared = self._declared.of(reversal.claim)
        except UnreadableError as error:
            return action.refused(Refusal("evidence", str(error)))

        def read(reads: Iterable[Read]) -> Mapping[Read, Answer]:
            return self._read_again(replace(context.evidence, answers={}), reads).answers

        consent = partial(revert.lacks_consent, candidate=candidate, context=context)
        return Execution(
            session,
            action,
            last_check=lambda steps: self._last_check(candidate, context, steps),
            undo_if_harmful=lambda made: self._overtaken(candidate, made),
            goal=goals.of_revert(action, reversal, declared, context.evidence, read, consent),
        ).run()

    def _overtaken(self, candidate: Candidate, made: Action) -> str | None:
        """Say so if Terraform started during a revert. It is not undone, since that write could be just as stale."""
        if made.result is not Result.DONE:
            return None
        names = self._plan.context.risks.states_behind(candidate.finding)
        items = [item for item in self._plan.scan.snapshot.items if item.state and item.name in names]
        # The repair may have used up its time, and must still be checked.
        versions = current_versions(items, Deadline(self._scanner.config.timeout.total_seconds()))
        for item in items:
            now = versions[item]
            if (item.version and item.version.id != now.id) or (now.lock and not now.lock.planning):
                return (
                    f"It was made, but {item.name} changed, was locked or became unreadable meanwhile, so Terraform "
                    f"may want other values. Scan again. `driftd undo {made.id}` reverses it."
                )
        return None

    def _last_check(self, candidate: Candidate, context: GuardContext, steps: Sequence[Step]) -> Refusal | None:
        """Check the states, and the cloud last, since a driftd with another ledger shows only in the cloud."""
        if refusal := self._check_states(candidate):
            return refusal
        reads = set(candidate.repair.last_reads(candidate.finding, context.policy))
        evidence = self._read_again(context.evidence, reads)
        if reason := guards.failed_read(reads, evidence) or candidate.repair.objection(
            candidate.finding, evidence, steps
        ):
            return Refusal("evidence", reason)
        # The reads take time, and this is the last moment at which an ignore can stop the write.
        with self._ledger.transaction() as connection:
            is_lost = tables.is_lost(connection)
            newer = (each for each in ignores.load(connection) if each not in self._plan.scan.ignores)
        if any(each.finding_id == candidate.finding.id for each in newer):
            return _IGNORED
        # The writer checks this too, but by then the action is in the journal, which restarts its grace period.
        if reason := self._stop_reason():
            return Refusal("unattended", reason)
        return guards.refusals([candidate], replace(context.with_evidence(evidence), ledger_lost=is_lost)).get(
            candidate.finding.id
        )

    def _read_again(self, evidence: Evidence, reads: Iterable[Read], deadline: Deadline | None = None) -> Evidence:
        if not (reads := set(reads)):
            return evidence
        with closing(LiveReads(self._scanner.clients, deadline or self._deadline)) as cloud:
            return replace(evidence, answers={**evidence.answers, **cloud.read(reads)})

    def _check_states(self, candidate: Candidate) -> Refusal | None:
        """Refuse unless the code and the states are still as they were read, and the states are unlocked."""
        scanner, snapshot = self._scanner, self._plan.scan.snapshot
        if snapshot.scope.has_new_code():
            return Refusal("evidence", "The repository has changed since the scan. Scan again.")
        context = self._plan.context
        names = set(context.risks.states_behind(candidate.finding))
        watched = behind = [item for item in snapshot.items if item.state and item.name in names]
        if candidate.repair.check.needs_every_state:
            states = (item for item in snapshot.items if item.source and item.basis is Basis.STATE)
            watched = [item for item in states if item.state or item.is_unapplied]
            found = locate(scanner.config, snapshot.scope.states, (), scanner.locator, self._deadline)
            if not {item.key for item in found} <= {item.key for item in snapshot.items}:
                return Refusal("evidence", "A state has appeared since the scan, and it may own this. Scan again.")
        versions = current_versions(watched, self._deadline)
        for item in watched:
            if item.is_unapplied and (lock := versions[item].lock) and not lock.planning:
                reason = f"{item.name} is locked for its first apply. Try again when Terraform has finished."
                return Refusal("lock", reason)
            if item.version and item.version.id != versions[item].id:
                return Refusal(
                    "evidence", f"{item.name} has changed since the scan, or could not be checked. Scan again."
                )
        fresh = {**context.risks.versions, **{item.name: versions[item] for item in behind}}
        why = guards.lock(candidate, replace(context, risks=replace(context.risks, versions=fresh)))
        return Refusal("lock", why) if why else None

    def _late_steps(self, candidate: Candidate) -> tuple[Step, ...]:
        if candidate.repair.late_steps is None:
            return ()
        reads = set(candidate.repair.reads(candidate.finding, self._plan.context.evidence))
        evidence = self._read_again(self._plan.context.evidence, reads)
        if reason := guards.failed_read(reads, evidence):
            raise WriteError(f"Whether anything is left to do could not be checked. {reason} Scan again.")
        return tuple(candidate.repair.late_steps(candidate.finding, evidence))

    def _undo_if_harmful(
        self, session: WriteSession, candidate: Candidate, context: GuardContext, made: Action
    ) -> str | None:
        """Ask the repair's joint guards, such as ``empty-pool``, once more, and undo the repair if one now refuses.

        Two runs with separate ledgers can each pass such a guard, and then both write. Each reads again after its own
        write, so at least one of them sees both.
        """
        repair = candidate.repair
        joint = [guard for name, guard in guards.PER_PROJECT.items() if name in repair.joint_guards]
        # A guard that the settings turn off asks for no reads.
        if not (joint and set(repair.guard_reads(candidate.finding, context.policy))):
            return None
        reads = set(repair.reads(candidate.finding, context.evidence))
        # The repair may have used up its time, and must still be checked.
        deadline = Deadline(self._scanner.config.timeout.total_seconds())
        evidence = self._read_again(context.evidence, reads, deadline)
        if reason := guards.failed_read(reads, evidence):
            raise WriteError(f"Its effect could not be checked. {reason}")
        candidate, context = replace(candidate, steps=made.steps), context.with_evidence(evidence)
        if (seen := next(filter(None, (guard(candidate, context, [candidate]) for guard in joint)), None)) is None:
            return None
        writer = ComputeWriter(self._scanner.clients, deadline, self._stop_reason)
        undo = _undo(replace(session, writer=writer), made)
        if undo is None:
            return None
        cause = f"Something else changed the cloud at the same time. {seen}"
        if undo.result is Result.DONE:
            return f"It was undone, as {undo.id}. {cause}"
        return f"Run `driftd undo {made.id}` now. {cause} driftd could not undo the repair itself. {undo.message}"

    def _stale_values(self, finding: Finding) -> list[AbsorbedValue]:
        """Return the drifted values that state keeps after a repair that rests on a plan. No scan may restore them.

        They are stored before the write, in case of a crash, and marked as corrected only once it is made.
        """
        differences = split(finding) if finding.basis is Basis.PLAN else ()
        now = self._plan.context.evidence.now
        return [AbsorbedValue(finding.resource, each, now, False, finding.check) for each in differences]

    def _swap_absorbed(self, old: Sequence[AbsorbedValue], new: Sequence[AbsorbedValue]) -> None:
        if old or new:
            with self._ledger.transaction() as connection:
                memory = tables.load_memory(connection)
                kept = (value for value in memory.absorbed_values if value not in old)
                tables.save_memory(connection, replace(memory, absorbed_values=(*kept, *new)))


def _undo(session: WriteSession, made: Action) -> Action | None:
    """Reverse whatever of an action is in place. Return ``None`` if nothing is."""

    def left() -> tuple[Step, ...]:
        return calls.left_to_undo(session.writer, calls.reversal(session.writer, made.steps))

    undo = undo_of(made, session.clock())
    try:
        steps = left()
    except WriteError as error:
        return undo.ended(Result.FAILED, str(error))
    # A zonal MIG goes on taking its VMs out until it is attached again, so more may be left afterwards.
    return Execution(session, replace(undo, steps=steps), late_steps=left).run() if steps else None


def _still_holds(candidate: Candidate, evidence: Evidence) -> bool:
    finding = candidate.finding
    if finding.basis is Basis.HISTORY:
        # No check reports such a finding, since state agrees with the cloud. The execution still tests each step.
        return True
    again = (found for found in candidate.repair.check.findings(evidence) if found.resource == finding.resource)
    wanted = set(map(identity, split(finding)))
    return any(wanted <= set(map(identity, split(found))) for found in again)
