"""The guards. Each is a pure function that gives its reason to refuse an action, or ``None``."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from driftd.catalog.groups import POOLS
from driftd.catalog.network import FORWARDING_RULES
from driftd.checks.evidence import Evidence
from driftd.checks.existence import is_replaced
from driftd.config.schema import Remediation
from driftd.model.actions import Action, ActionName, Part, Result, Step
from driftd.model.findings import Basis, Finding, Status
from driftd.model.locks import Stamp
from driftd.model.memory import Record
from driftd.model.reads import UNASKED
from driftd.model.refs import Ref
from driftd.model.text import count, duration, matches, series
from driftd.remedy.repairs import REPAIRS
from driftd.triage.differences import split

MOST_REPAIRS_A_DAY = 3


@dataclass(frozen=True)
class Case:
    """One proposed action."""

    record: Record
    steps: tuple[Step, ...]
    stamps: Mapping[str, Stamp]
    """Of the states that it rests on, by name."""
    named: bool = False
    rests_on_plan: bool = False

    @property
    def finding(self) -> Finding:
        return self.record.finding

    @property
    def name(self) -> ActionName:
        return REPAIRS[self.finding.check].name


@dataclass(frozen=True)
class Context:
    evidence: Evidence
    policy: Remediation
    unattended: bool
    changing: Collection[str] = ()
    """States that changed during the scan."""
    assumed_unlocked: Collection[str] = ()
    journal: Sequence[Action] = ()
    attachments: Collection[tuple[str, str]] = ()
    """Each MIG and pool that the ledger has seen attached."""
    absorbed: Collection[tuple[str, str, str | None]] = ()
    """Each resource, field and member whose value in state came from drift, and was not acknowledged."""
    rolled_back: Collection[str] = ()


def evidence(case: Case, context: Context) -> str | None:
    finding, seen = case.finding, context.evidence
    if finding.status in (Status.IGNORED, Status.PROVISIONAL):
        return f"The finding is {finding.status}."
    if finding.last_seen != seen.now:
        return "This scan could not see whether the finding still holds. Close its gaps."
    for read in REPAIRS[finding.check].reads(finding, seen):
        if not (answer := seen.answers.get(read, UNASKED)).complete:
            return f"It rests on a read that failed. {' '.join(gap.message for gap in answer.gaps)}"
    if finding.project in seen.estate.uncertain:
        return "A state that could not be read may have a say in this project. Mend it, or set its `projects`."
    claim, live = seen.estate.managed.get(finding.resource), seen.live(finding.resource)
    if live is None or not case.steps or (claim and is_replaced(claim, live)):
        return "The live resource is not the one that was recorded. Refresh the state."
    return None


def basis(case: Case, context: Context) -> str | None:
    finding = case.finding
    if case.named:
        return None
    if finding.basis is Basis.HISTORY or case.rests_on_plan:
        doubt = f"It rests on {'history' if finding.basis is Basis.HISTORY else 'a plan'}, not on state."
    elif any((finding.resource, part.change.field, part.member) in context.absorbed for part in split(finding)):
        doubt = "State took that value from earlier drift. If that was meant, `driftd ack` this finding."
    elif older := [name for name in case.stamps if name in context.rolled_back]:
        doubt = f"{series(older)} has a lower serial than was seen before, so it may be an old copy."
    else:
        return None
    return f"{doubt} To repair it as it is, run `driftd fix --finding {finding.id}`."


def lock(case: Case, context: Context) -> str | None:
    for name, stamp in case.stamps.items():
        if stamp.lock or name in context.changing:
            return f"{name} is {'locked' if stamp.lock else 'changing'}. Try again when Terraform has finished."
        if not (stamp.lock_visible and stamp.version) and name not in context.assumed_unlocked:
            return f"A lock on {name} would not be visible. To repair regardless, set assume_unlocked on that source."
    return None


def template(case: Case, context: Context) -> str | None:
    if case.name is not ActionName.DELETE_TEMPLATE:
        return None
    ref, policy = case.finding.resource, context.policy
    live = context.evidence.live(ref)
    age = context.evidence.now - live.created if live and live.created else timedelta(0)
    if age <= policy.template_min_age:
        return f"It is {duration(age)} old, and remediation.template_min_age is {duration(policy.template_min_age)}."
    if not is_matched(ref, policy.match):
        return f"Its name matches none of the {count(len(policy.match), 'glob')} in --match or remediation.match."
    if ref.project not in policy.complete_projects:
        return (
            f"Another state may own it. If driftd has every state of {ref.project}, say so with "
            "--complete-project or remediation.complete_projects."
        )
    return None


def unattended(case: Case, context: Context) -> str | None:
    if not context.unattended:
        return None
    finding, policy = case.finding, context.policy
    if not is_matched(finding.resource, policy.match):
        return f"Its name matches none of the {count(len(policy.match), 'glob')} in remediation.match."
    if _was_undone(case, context.journal):
        return "Someone undid this repair, so the daemon will not make it again. `driftd fix` still can."
    if (times := repairs_in_a_day(context.journal, context.evidence.now)[finding.id]) >= MOST_REPAIRS_A_DAY:
        return f"Its repair was tried {times} times in the last day, which is the limit. `driftd journal` shows how."
    setting = "template_min_age" if case.name is ActionName.DELETE_TEMPLATE else "grace"
    # It may have come back between two scans, and whoever brought it back gets the grace anew.
    since = max([case.record.unchanged_since, *(e.time for e in context.journal if e.finding_id == finding.id)])
    stood, needed = context.evidence.now - since, getattr(policy, setting)
    if stood < needed:
        return f"It has stood unchanged for {duration(stood)}, and remediation.{setting} is {duration(needed)}."
    if case.name is ActionName.REMOVE_POOL_MEMBER:
        strangers = [group.name for group in finding.related if (group, finding.resource) not in context.attachments]
        if strangers:
            return f"MIG {series(strangers)} was never seen attached, so this may be meant. Use `driftd fix`."
    return None


def empty_pool(case: Case, context: Context, selected: Sequence[Case]) -> str | None:
    if context.policy.allow_empty_pool or not pools_of(case.steps):
        return None
    seen, project = context.evidence, case.finding.project
    leaving = {(step.subject, step.key) for each in selected for step in each.steps if step.part is Part.MEMBER}
    rules = seen.listing(project, FORWARDING_RULES)
    served = {rule.target for rule in rules.resources.values()}
    served |= {pool.target for pool in seen.listing(project, POOLS).resources.values() if pool.ref in served}
    cure = "To allow that, use --allow-empty-pool or remediation.allow_empty_pool."
    for pool in filter(None, map(seen.live, pools_of(case.steps))):
        running = [vm for vm in pool.members if (live := seen.live(vm)) and live.running]
        if all((pool.ref, vm) in leaving for vm in running) and (pool.ref in served or not rules.complete):
            serves = f"A forwarding rule {'serves' if rules.complete else 'may serve'} pool {pool.ref.name}"
            return f"{serves}, which would keep 0 of its {count(len(running), 'running VM')}. {cure}"
    return None


def cap(case: Case, context: Context, selected: Sequence[Case]) -> str | None:
    if len(selected) > context.policy.max_actions:
        return (
            f"{count(len(selected), 'action')} passed the other guards in project {case.finding.project}, and the "
            f"limit is {context.policy.max_actions}. If the input is right, "
            "raise --max-actions or remediation.max_actions."
        )
    return None


ALONE: dict[str, Callable[[Case, Context], str | None]] = {
    "evidence": evidence,
    "basis": basis,
    "lock": lock,
    "template": template,
    "unattended": unattended,
}
TOGETHER: dict[str, Callable[[Case, Context, Sequence[Case]], str | None]] = {"empty-pool": empty_pool, "cap": cap}
"""These are given the actions in the same project that have passed every guard before them."""


def refusals(cases: Sequence[Case], context: Context) -> dict[str, tuple[str, str]]:
    """For each refused case, by its finding's ID, the first guard to refuse it and why."""
    refused: dict[str, tuple[str, str]] = {}
    for case in cases:
        for name, guard in ALONE.items():
            if case.finding.id not in refused and (reason := guard(case, context)):
                refused[case.finding.id] = name, reason
    for name, joint in TOGETHER.items():
        by_project: dict[str, list[Case]] = {}
        for case in cases:
            if case.finding.id not in refused:
                by_project.setdefault(case.finding.project, []).append(case)
        for selected in by_project.values():
            refused |= {c.finding.id: (name, reason) for c in selected if (reason := joint(c, context, selected))}
    return refused


def is_matched(ref: Ref, globs: Sequence[str]) -> bool:
    """A glob is held against the bare name, unless it has a slash in it."""
    return any(matches(glob, ref if "/" in glob else ref.name) for glob in globs)


def pools_of(steps: Sequence[Step]) -> list[Ref]:
    attached = {Ref(step.key) for step in steps if step.part is Part.ATTACHMENT}
    return sorted(attached | {step.subject for step in steps if step.part is Part.MEMBER})


def repairs_in_a_day(journal: Sequence[Action], now: datetime) -> Counter[str]:
    """Attempts that failed count too, so that one that cannot succeed is not made every scan."""
    since = now - timedelta(days=1)
    made = (entry for entry in journal if entry.result is not Result.REFUSED and not entry.undoes)
    return Counter(entry.finding_id for entry in made if entry.time > since)


def _was_undone(case: Case, journal: Sequence[Action]) -> bool:
    facts = {(step.part, step.subject, step.key) for step in case.steps}
    undos = (entry for entry in journal if entry.undoes and not entry.changed_nothing)
    return any((step.part, step.subject, step.key) in facts for entry in undos for step in entry.steps)
