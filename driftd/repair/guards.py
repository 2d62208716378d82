"""The guards that every repair passes, and their order. Each is pure, and gives its reason to refuse or ``None``."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial

from driftd.checks.existence import is_replaced
from driftd.compare.evidence import Evidence
from driftd.model.actions import Action, Refusal, Result
from driftd.model.findings import Basis, Status
from driftd.model.memory import LEDGER_LOST
from driftd.model.reads import UNASKED, Read
from driftd.model.text import count, duration, series
from driftd.repair.actions import REPAIRS, STEP_KINDS
from driftd.repair.actions.repair import Case, Context, Guard, JointGuard, is_matched
from driftd.triage.differences import split

MOST_REPAIRS_A_DAY = 3


def ledger(case: Case, context: Context) -> str | None:
    return LEDGER_LOST if context.ledger_lost else None


def evidence(case: Case, context: Context) -> str | None:
    finding, seen = case.finding, context.evidence
    if finding.status in (Status.IGNORED, Status.PROVISIONAL):
        return f"The finding is {finding.status}."
    if finding.last_seen != seen.now:
        return "This scan could not see whether the finding still holds. Close its gaps."
    if reason := failed_read(case.repair.reads(finding, seen), seen) or case.repair.objection(finding, seen, ()):
        return reason
    if finding.project in seen.estate.uncertain:
        return "A state that could not be read may have a say in this project. Mend it, or set its `projects`."
    if case.unread_code:
        return f"Its block may ignore this change, and its `ignore_changes` is unknown ({case.unread_code})."
    claim, live = seen.estate.managed.get(finding.resource), seen.live(finding.resource)
    if live is None or not case.steps or (claim and is_replaced(claim, live)):
        return "The live resource is not the one that was recorded. Refresh the state."
    return None


def failed_read(reads: Iterable[Read], seen: Evidence) -> str | None:
    for read in reads:
        if not (answer := seen.answers.get(read, UNASKED)).complete:
            return f"It rests on a read that failed. {' '.join(gap.message for gap in answer.gaps)}"
    return None


def basis(case: Case, context: Context) -> str | None:
    finding = case.repair.part_of(case.finding)
    if case.named:
        return None
    if finding.basis is Basis.HISTORY or case.rests_on_plan:
        doubt = f"It rests on {'history' if finding.basis is Basis.HISTORY else 'a plan'}, not on state."
    elif older := [name for name in case.versions if name in context.rolled_back]:
        doubt = f"{series(older)} has a lower serial than was seen before, so it may be an old copy."
    elif any((finding.resource, part.change.field, part.member) in context.absorbed for part in split(finding)):
        doubt = "State took that value from earlier drift. If that was meant, `driftd ack` this finding."
    else:
        return None
    return f"{doubt} To repair it as it is, run `driftd fix --finding {finding.id}`."


def lock(case: Case, context: Context) -> str | None:
    for name, version in case.versions.items():
        if version.lock or name in context.changing:
            return f"{name} is {'locked' if version.lock else 'changing'}. Try again when Terraform has finished."
        if not (version.lock_visible and version.id) and name not in context.assumed_unlocked:
            return f"A lock on {name} would not be visible. To repair regardless, set assume_unlocked on that source."
    return None


def unattended(case: Case, context: Context) -> str | None:
    if not context.unattended:
        return None
    finding, policy = case.finding, context.policy
    if not is_matched(finding.resource, policy.match):
        return f"Its name matches none of the {count(len(policy.match), 'glob')} in remediation.match."
    if not case.knows_ignore_changes:
        return (
            "Its block may ignore this change, and the daemon has not seen its code. Give the code under `repos`, "
            "use what `driftd discover` prints, or set `ignore_changes_known: true` on its source if the code has no "
            "`ignore_changes`."
        )
    if _was_undone(case, context.journal):
        return "Someone undid this repair, so the daemon will not make it again. `driftd fix` still can."
    if (times := repairs_in_a_day(context.journal, context.evidence.now)[finding.id]) >= MOST_REPAIRS_A_DAY:
        return f"Its repair was tried {times} times in the last day, which is the limit. `driftd journal` shows how."
    setting = case.repair.grace_setting
    # It may have come back between two scans, and whoever brought it back gets the grace anew.
    since = max([case.record.unchanged_since, *(e.time for e in context.journal if e.finding_id == finding.id)])
    stood, needed = max(timedelta(0), context.evidence.now - since), getattr(policy, setting)
    if stood < needed:
        return f"It has stood unchanged for {duration(stood)}, and remediation.{setting} is {duration(needed)}."
    return case.repair.unattended(case, context)


def cap(case: Case, context: Context, selected: Sequence[Case]) -> str | None:
    if len(selected) > context.policy.max_actions:
        return (
            f"{count(len(selected), 'action')} passed the other guards in project {case.finding.project}, and the "
            f"limit is {context.policy.max_actions}. If the input is right, "
            "raise --max-actions or remediation.max_actions."
        )
    return None


def _own(name: str, case: Case, context: Context) -> str | None:
    guard = case.repair.guards.get(name)
    return guard(case, context) if guard else None


def _own_joint(name: str, case: Case, context: Context, selected: Sequence[Case]) -> str | None:
    guard = case.repair.joint_guards.get(name)
    return guard(case, context, selected) if guard else None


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


def refusals(cases: Sequence[Case], context: Context) -> dict[str, Refusal]:
    """For each refused case, by its finding's ID, the first guard to refuse it and why."""
    refused: dict[str, Refusal] = {}
    for case in cases:
        for name, guard in PER_ACTION.items():
            if case.finding.id not in refused and (reason := guard(case, context)):
                refused[case.finding.id] = Refusal(name, reason)
    for name, joint in PER_PROJECT.items():
        by_project: dict[str, list[Case]] = {}
        for case in cases:
            if case.finding.id not in refused:
                by_project.setdefault(case.finding.project, []).append(case)
        for selected in by_project.values():
            refused |= {c.finding.id: Refusal(name, why) for c in selected if (why := joint(c, context, selected))}
    return refused


def repairs_in_a_day(journal: Sequence[Action], now: datetime) -> Counter[str]:
    """Repairs tried in the last day, by finding. Failures count, so that a hopeless one is not tried every scan."""
    since = now - timedelta(days=1)
    made = (entry for entry in journal if entry.result is not Result.REFUSED and not entry.undoes)
    return Counter(entry.finding_id for entry in made if entry.time > since)


def _was_undone(case: Case, journal: Sequence[Action]) -> bool:
    undone = (step for entry in journal if entry.undoes and not entry.changed_nothing for step in entry.steps)
    wanted = {STEP_KINDS[step.part].identity(step) for step in case.steps}
    return any(STEP_KINDS[step.part].identity(step) in wanted for step in undone)
