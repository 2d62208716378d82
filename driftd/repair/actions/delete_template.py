"""``delete-template``: save an orphaned template in the ledger, then delete it. Its undo inserts it again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from driftd.catalog import kind_of
from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.checks.compute import templates
from driftd.compare.evidence import Evidence
from driftd.config.schema import Remediation
from driftd.model.actions import PRESENT, ActionName, Part, Step
from driftd.model.findings import Finding
from driftd.model.reads import UNASKED, ListAll, ListParts, Read
from driftd.model.refs import GLOBAL
from driftd.model.resources import Resource
from driftd.model.text import count, duration, series
from driftd.repair.actions.repair import Case, Context, Repair, StepKind, Write, is_matched, numeric_id
from driftd.triage import vanished

if TYPE_CHECKING:
    from driftd.gcp.writes import Writer

_GRANTS = f"{TEMPLATES.name}.iamMembers"


def _reads(finding: Finding, evidence: Evidence) -> Iterator[Read]:
    yield ListAll(finding.project, TEMPLATES.name)
    yield from templates.referrer_reads(evidence, {finding.project})
    # Whatever the scan was limited to, and whichever states it could read.
    estate = evidence.estate
    projects = estate.all_projects.union(estate.uncertain, *(state.projects for state in estate.unread_states))
    yield from (ListAll(project, kind.name) for project in projects for kind in (GROUPS, INSTANCES))
    yield from vanished.reads(vanished.missed_states(finding.project, estate))


def _policy_reads(finding: Finding, _: Remediation) -> list[Read]:
    """Only a global template has an IAM policy."""
    return [ListParts(finding.resource, "getIamPolicy")] if finding.resource.scope_type == GLOBAL else []


def _steps(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    if number := numeric_id(evidence, finding.resource):
        yield Step(Part.TEMPLATE, finding.resource, number, PRESENT, None, number)


def _write(writer: "Writer", write: Write) -> None:
    [step] = write.steps
    if step.after is None:
        writer.delete_template(write.subject, step.key)
    else:
        assert write.backup is not None
        writer.insert_template(write.subject, write.backup)


def _in_use(finding: Finding, evidence: Evidence, _: Sequence[Step]) -> str | None:
    users = templates.users_of(evidence, evidence.live(finding.resource) or Resource(finding.resource))
    return f"It is used by {series(sorted(users))}." if users else None


def _may_delete(case: Case, context: Context) -> str | None:
    ref, policy = case.finding.resource, context.policy
    live = context.evidence.live(ref)
    cure = "Give driftd that state too. The ledger forgets one that it has not seen for `retention`."
    if owners := templates.remembered_owners(context.evidence, live or Resource(ref)):
        return f"The ledger last saw it in {series(owners)}, which this scan did not read. {cure}"
    for state in vanished.missed_states(ref.project, context.evidence.estate):
        if vanished.remaining(state, context.evidence.answers):
            return f"{state.name} manages resources in {ref.project}, and this scan did not read it. {cure}"
    if unlisted := context.evidence.estate.unlisted_workspaces:
        return f"Another workspace of {series(unlisted)} may own it, and listing those was denied. Grant s3:ListBucket."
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
    return _has_grants(case, context)


def _has_grants(case: Case, context: Context) -> str | None:
    """A deletion takes the IAM policy with it, and a grant suggests a user that driftd cannot see."""
    for read in _policy_reads(case.finding, context.policy):
        answer = context.evidence.answers.get(read, UNASKED)
        if not answer.complete:
            return f"Its IAM policy could not be read. {' '.join(gap.message for gap in answer.gaps)}"
        if grants := sum(kind_of(part).name == _GRANTS for part in answer.parts):
            return (
                f"Its IAM policy has {count(grants, 'grant')}, so it may be in use elsewhere, and an undo would not "
                "bring the policy back. Remove the grants first."
            )
    return None


_EXISTENCE = StepKind(
    part=Part.TEMPLATE,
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
    reads=_reads,
    steps=_steps,
    step_kinds=(_EXISTENCE,),
    summary=lambda _: "Save the template in the ledger, then delete it.",
    objection=_in_use,
    guards={"template": _may_delete},
    guard_reads=_policy_reads,
    grace_setting="template_min_age",
    checks_match_itself=True,
)
