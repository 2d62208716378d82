"""``remove-pool-member``: take a detached MIG's VMs out of a pool. ``detach-pool`` shares its guard."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from driftd.catalog.compute.balancers import FORWARDING_RULES
from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.checks.compute import pools
from driftd.compare.evidence import Evidence
from driftd.config.schema import Remediation
from driftd.model.actions import PRESENT, ActionName, Step, StepTarget
from driftd.model.findings import Finding
from driftd.model.reads import Get, ListAll, Read
from driftd.model.refs import Ref
from driftd.model.text import count, series
from driftd.repair.actions.repair import Candidate, GuardContext, Repair, StepGroup, StepKind, numeric_id
from driftd.triage import risks
from driftd.triage.repairable import extra_members, groups_of, pool_reads

if TYPE_CHECKING:
    from driftd.gcp.writes import ComputeWriter


def _steps(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    pool = finding.resource
    return (
        Step(StepTarget.MEMBER, pool, vm, PRESENT, None, numeric_id(evidence, pool)) for vm in extra_members(finding)
    )


def _write(writer: "ComputeWriter", group: StepGroup) -> None:
    writer.move_members(
        group.subject, [step.key for step in group.outstanding], add=group.outstanding[0].after is not None
    )


def _never_seen_attached(candidate: Candidate, context: GuardContext) -> str | None:
    unseen = [
        group.name
        for group in candidate.finding.related
        if (group, candidate.finding.resource) not in context.attachments
    ]
    return f"MIG {series(unseen)} was never seen attached, so this may be meant. Use `driftd fix`." if unseen else None


def empty_pool_reads(finding: Finding, policy: Remediation) -> list[Read]:
    return [] if policy.allow_empty_pool else [ListAll(finding.project, FORWARDING_RULES.name)]


def last_reads(finding: Finding, policy: Remediation) -> Iterator[Read]:
    yield from map(Get, groups_of(finding))
    if not policy.allow_empty_pool:
        yield from (ListAll(finding.project, kind.name) for kind in (GROUPS, POOLS))


def attached_again(finding: Finding, evidence: Evidence, steps: Sequence[Step]) -> str | None:
    """A MIG that lists the pool by now is meant to have its VMs there."""
    pools = {step.subject for step in steps if step.part is StepTarget.MEMBER}
    for group in groups_of(finding):
        if any(pools & (live.pools or set()) for live in evidence.lookup(group).resources.values()):
            return f"MIG {group.name} has been attached to the pool again, so its VMs were left there."
    return None


def empty_pool(candidate: Candidate, context: GuardContext, selected: Sequence[Candidate]) -> str | None:
    """Refuse to take the last running VM out of a pool that gets traffic."""
    if context.policy.allow_empty_pool:
        return None
    removals = {(step.subject, step.key) for each in selected for step in each.steps}
    risk = risks.empty_pool(_pools_of(candidate.steps), removals, context.evidence)
    return risk.refusal if risk else None


def _pools_of(steps: Sequence[Step]) -> list[Ref]:
    attached = {Ref(step.key) for step in steps if step.part is StepTarget.ATTACHMENT}
    return sorted(attached | {step.subject for step in steps if step.part is StepTarget.MEMBER})


MEMBERS = StepKind(
    part=StepTarget.MEMBER,
    value=lambda live, vm: PRESENT if vm in live.members else None,
    write=_write,
    # A MIG replaces its VMs, and one that is gone cannot go back in the pool.
    can_undo=lambda writer, step: writer.fetch(Ref(step.key)) is not None,
)

REPAIR = Repair(
    name=ActionName.REMOVE_POOL_MEMBER,
    check=pools.STALE_MEMBER,
    reads=pool_reads,
    steps=_steps,
    step_kinds=(MEMBERS,),
    summary=lambda steps: f"Take {count(len(steps), 'VM')} out of the pool.",
    joint_guards={"empty-pool": empty_pool},
    guard_reads=empty_pool_reads,
    last_reads=last_reads,
    objection=attached_again,
    unattended=_never_seen_attached,
)
