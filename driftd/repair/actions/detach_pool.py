"""``detach-pool``: take a pool off a MIG, and then the MIG's VMs out of the pool."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from driftd.checks.compute import attachments
from driftd.compare.evidence import Evidence
from driftd.model.actions import PRESENT, ActionName, Step, StepTarget
from driftd.model.findings import Finding
from driftd.model.refs import Ref
from driftd.model.text import count, series
from driftd.repair.actions.remove_pool_member import (
    MEMBERS,
    attached_again,
    empty_pool,
    empty_pool_reads,
    last_reads,
)
from driftd.repair.actions.repair import Repair, StepGroup, StepKind, numeric_id
from driftd.triage.repairable import extra_members, pool_reads

if TYPE_CHECKING:
    from driftd.gcp.writes import ComputeWriter


def _steps(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    group = finding.resource
    for pool in extra_members(finding):
        yield Step(StepTarget.ATTACHMENT, group, pool, PRESENT, None, numeric_id(evidence, group))
    yield from _member_steps(finding, evidence)


def _member_steps(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    for pool in filter(None, map(evidence.live, extra_members(finding))):
        for vm in sorted(pool.members & evidence.members(finding.resource).resources.keys()):
            yield Step(StepTarget.MEMBER, pool.ref, vm, PRESENT, None, pool.numeric_id)


def _summary(steps: tuple[Step, ...]) -> str:
    extra = sorted(Ref(step.key).name for step in steps if step.part is StepTarget.ATTACHMENT)
    return f"Detach target pool {series(extra)}, and take {count(len(steps) - len(extra), 'VM')} out."


def _write(writer: "ComputeWriter", group: StepGroup) -> None:
    merged = {**{str(pool): PRESENT for pool in group.live.pools or ()}, **{s.key: s.after for s in group.outstanding}}
    writer.set_pools(
        group.subject, sorted(pool for pool in merged if merged[pool]), (group.body or {}).get("fingerprint")
    )


_ATTACHMENTS = StepKind(
    part=StepTarget.ATTACHMENT, value=lambda live, pool: PRESENT if pool in (live.pools or ()) else None, write=_write
)

REPAIR = Repair(
    name=ActionName.DETACH_POOL,
    check=attachments.STILL_ATTACHED,
    reads=pool_reads,
    steps=_steps,
    step_kinds=(_ATTACHMENTS, MEMBERS),
    summary=_summary,
    joint_guards={"empty-pool": empty_pool},
    guard_reads=empty_pool_reads,
    last_reads=last_reads,
    objection=attached_again,
    # The MIG may have put a new VM in the pool up to the moment that it was detached.
    late_steps=_member_steps,
)
