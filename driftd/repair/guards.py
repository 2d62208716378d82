"""The guards that every repair passes, and their order. Each is pure, and gives its reason to refuse or ``None``."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

from driftd.compare.evidence import Evidence
from driftd.model.actions import Action, Refusal, Result, Step, StepTarget
from driftd.model.findings import Basis, Status
from driftd.model.memory import LEDGER_LOST
from driftd.model.reads import UNASKED, Read
from driftd.model.text import count, duration
from driftd.repair.actions import REPAIRS, STEP_KINDS
from driftd.repair.actions.repair import Candidate, Guard, GuardContext, JointGuard
from driftd.triage.repairable import is_matched

MOST_REPAIRS_A_DAY = 3


def ledger(candidate: Candidate, context: GuardContext) -> str | None:
    return LEDGER_LOST if context.ledger_lost else None


def evidence(candidate: Candidate, context: GuardContext) -> str | None:
    finding, seen = candidate.finding, context.evidence
    if finding.status in (Status.IGNORED, Status.PROVISIONAL):
        return f"The finding is {finding.status}. {context.risk('lock', finding) or ''}".strip()
    if reason := context.risk("evidence", finding):
        return reason
    if reason := failed_read(candidate.repair.reads(finding, seen), seen) or candidate.repair.objection(
        finding, seen, ()
    ):
        return reason
    creates = any(step.part is StepTarget.RESOURCE for step in candidate.steps)
    if not (finding.last_seen and candidate.steps and (creates or seen.live(finding.subject))):
        return "The live resource is not the one that was recorded. Refresh the state."
    return None


def failed_read(reads: Iterable[Read], seen: Evidence) -> str | None:
    for read in reads:
        if not (answer := seen.answers.get(read, UNASKED)).complete:
            return f"It rests on a read that failed. {' '.join(gap.message for gap in answer.gaps)}"
    return None


def basis(candidate: Candidate, context: GuardContext) -> str | None:
    finding = candidate.repair.covered(candidate.finding)
    if candidate.named:
        return None
    doubt = "It rests on history, not on state." if finding.basis is Basis.HISTORY else context.risk("basis", finding)
    return doubt and f"{doubt} To repair it as it is, run `driftd fix --finding {finding.id}`."


def lock(candidate: Candidate, context: GuardContext) -> str | None:
    if reason := context.risk("lock", candidate.finding):
        return reason
    for name in context.risks.states_behind(candidate.finding):
        version = context.risks.versions[name]
        if not (version.lock_visible and version.id) and name not in context.assumed_unlocked:
            return f"A lock on {name} would not be visible. To repair regardless, set assume_unlocked on that source."
    return None


def unattended(candidate: Candidate, context: GuardContext) -> str | None:
    if not context.unattended:
        return None
    finding, policy = candidate.finding, context.policy
    if not is_matched(finding.resource, policy.match):
        return "Its name matches no glob in remediation.match."
    if not candidate.knows_ignore_changes:
        return (
            "Its block may ignore this change, and the daemon has not seen its code. Give the code under `repos`, "
            "use what `driftd discover` prints, or set `ignore_changes_known: true` on its source if the code has no "
            "`ignore_changes`."
        )
    if _was_undone(candidate, context.journal):
        return "Someone undid this repair, so the daemon will not make it again. `driftd fix` still can."
    if (times := repairs_in_a_day(context.journal, context.evidence.now)[finding.id]) >= MOST_REPAIRS_A_DAY:
        return f"Its repair was tried {times} times in the last day, which is the limit. `driftd journal` shows how."
    setting = candidate.repair.grace_setting
    # The drift may have come back between two scans, so the grace period starts again at each repair.
    since = max([candidate.record.unchanged_since, *(e.time for e in context.journal if e.finding_id == finding.id)])
    stood, needed = max(timedelta(0), context.evidence.now - since), getattr(policy, setting)
    if stood < needed:
        return f"It has stood unchanged for {duration(stood)}, and remediation.{setting} is {duration(needed)}."
    return candidate.repair.unattended(candidate, context)


def cap(candidate: Candidate, context: GuardContext, selected: Sequence[Candidate]) -> str | None:
    if len(selected) > context.policy.max_actions:
        return (
            f"{count(len(selected), 'action')} passed the other guards in project {candidate.finding.project}, and the "
            f"limit is {context.policy.max_actions}. If the input is right, "
            "raise --max-actions or remediation.max_actions."
        )
    return None


def _own(name: str, candidate: Candidate, context: GuardContext) -> str | None:
    guard = candidate.repair.guards.get(name)
    return guard(candidate, context) if guard else None


def _own_joint(name: str, candidate: Candidate, context: GuardContext, selected: Sequence[Candidate]) -> str | None:
    guard = candidate.repair.joint_guards.get(name)
    return guard(candidate, context, selected) if guard else None


PER_ACTION: dict[str, Guard] = {
    "ledger": ledger,
    "evidence": evidence,
    "basis": basis,
    "lock": lock,
    **{name: partial(_own, name) for repair in REPAIRS.values() for name in repair.guards},
    "unattended": unattended,
}
PER_PROJECT: dict[str, JointGuard] = {
    **{name: partial(_own_joint, name) for repair in REPAIRS.values() for name in repair.joint_guards},
    "cap": cap,
}


def refusals(candidates: Sequence[Candidate], context: GuardContext) -> dict[str, Refusal]:
    """Return the first guard's refusal for each candidate that is refused, by its finding's ID."""
    refused: dict[str, Refusal] = {}
    for candidate in candidates:
        for name, guard in PER_ACTION.items():
            if candidate.finding.id not in refused and (reason := guard(candidate, context)):
                refused[candidate.finding.id] = Refusal(name, reason)
    for name, joint in PER_PROJECT.items():
        by_project: dict[str, list[Candidate]] = {}
        for candidate in candidates:
            if candidate.finding.id not in refused:
                by_project.setdefault(candidate.finding.project, []).append(candidate)
        for selected in by_project.values():
            refused |= {c.finding.id: Refusal(name, why) for c in selected if (why := joint(c, context, selected))}
    return refused


def repairs_in_a_day(journal: Sequence[Action], now: datetime) -> Counter[str]:
    """Count each finding's repairs in the last day. Failures count, so a hopeless repair is not tried every scan."""
    since = now - timedelta(days=1)
    made = (entry for entry in journal if entry.result is not Result.REFUSED and not entry.undoes)
    return Counter(entry.finding_id for entry in made if entry.time > since)


def _was_undone(candidate: Candidate, journal: Sequence[Action]) -> bool:
    undone = (step for entry in journal if entry.undoes and not entry.changed_nothing for step in entry.steps)
    return not set(map(_identity, candidate.steps)).isdisjoint(map(_identity, undone))


def _identity(step: Step) -> Hashable:
    kind = STEP_KINDS.get(step.part)
    return kind.identity(step) if kind else (step.part, step.subject, step.key)
