"""``delete-template``: save an orphaned template in the ledger, then delete it. Its undo inserts it again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from driftd.checks.compute import templates
from driftd.compare.evidence import Evidence
from driftd.model.actions import PRESENT, ActionName, Step, StepTarget
from driftd.model.findings import Finding
from driftd.model.reads import UNASKED
from driftd.model.resources import Resource
from driftd.model.text import count, series
from driftd.repair.actions.repair import Candidate, GuardContext, Repair, StepGroup, StepKind, numeric_id
from driftd.triage.repairable import grants_in, is_matched, policy_reads, template_reads

if TYPE_CHECKING:
    from driftd.gcp.writes import ComputeWriter


def _steps(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    if number := numeric_id(evidence, finding.resource):
        yield Step(StepTarget.TEMPLATE, finding.resource, number, PRESENT, None, number)


def _write(writer: "ComputeWriter", group: StepGroup) -> None:
    [step] = group.outstanding
    if step.after is None:
        writer.delete_template(group.subject, step.key)
    else:
        assert group.backup is not None
        writer.insert_template(group.subject, group.backup)


def _in_use(finding: Finding, evidence: Evidence, _: Sequence[Step]) -> str | None:
    users = templates.users_of(evidence, evidence.live(finding.resource) or Resource(finding.resource))
    return f"It is used by {series(sorted(users))}." if users else None


def _may_delete(candidate: Candidate, context: GuardContext) -> str | None:
    ref, policy = candidate.finding.resource, context.policy
    if reason := context.risk("template", candidate.finding):
        return reason
    if not is_matched(ref, policy.match):
        return "Its name matches no glob in --match or remediation.match."
    if ref.project not in policy.complete_projects:
        return (
            f"Another state may own it. If driftd has every state of {ref.project}, say so with "
            "--complete-project or remediation.complete_projects."
        )
    return _has_grants(candidate, context)


def _has_grants(candidate: Candidate, context: GuardContext) -> str | None:
    """A deletion takes the IAM policy with it, and a grant suggests a user that driftd cannot see."""
    for read in policy_reads(candidate.finding):
        answer = context.evidence.answers.get(read, UNASKED)
        if not answer.complete:
            return f"Its IAM policy could not be read. {' '.join(gap.message for gap in answer.gaps)}"
        if grants := grants_in(answer):
            return (
                f"Its IAM policy has {count(grants, 'grant')}, so it may be in use elsewhere, and an undo would not "
                "bring the policy back. Remove the grants first."
            )
    return None


_EXISTENCE = StepKind(
    part=StepTarget.TEMPLATE,
    value=lambda *_: PRESENT,
    write=_write,
    deletes=True,
    # A template comes back under a new ID.
    reverse=lambda step: replace(step.reversed(), subject_id=None),
    identity=lambda step: (step.part, step.subject),
)

REPAIR = Repair(
    name=ActionName.DELETE_TEMPLATE,
    check=templates.ORPHANED,
    reads=template_reads,
    steps=_steps,
    step_kinds=(_EXISTENCE,),
    summary=lambda _: "Save the template in the ledger, then delete it.",
    objection=_in_use,
    guards={"template": _may_delete},
    guard_reads=lambda finding, _: policy_reads(finding),
    grace_setting="template_min_age",
    checks_match_itself=True,
)
