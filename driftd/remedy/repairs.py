"""The four repairs. Each turns a finding into steps, using only the changes that ignore rules have left."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from driftd.catalog import is_kind, kind_of
from driftd.catalog.groups import GROUPS, POOLS
from driftd.catalog.instances import INSTANCES, TEMPLATES
from driftd.checks import attachments, labels, pools, templates
from driftd.checks.check import Check
from driftd.checks.commands import names
from driftd.checks.evidence import Evidence
from driftd.model.actions import PRESENT, ActionName, Part, Step
from driftd.model.findings import Finding
from driftd.model.reads import ListAll, Members, Read
from driftd.model.refs import Ref
from driftd.model.text import count, series
from driftd.triage.differences import split


class UnrepairableError(Exception):
    """No setting would make this finding repairable. The text says why."""


@dataclass(frozen=True)
class Repair:
    name: ActionName
    check: Check
    reads: Callable[[Finding, Evidence], Iterable[Read]]
    """What it rests on. All of it must have been read in full."""
    steps: Callable[[Finding, Evidence], Iterable[Step]]
    summary: Callable[[tuple[Step, ...]], str]


def _members_of(finding: Finding) -> list[Ref]:
    return [Ref(difference.member) for difference in split(finding) if difference.member]


def _id_of(evidence: Evidence, ref: Ref) -> str | None:
    live = evidence.live(ref)
    return live.numeric_id if live else None


def _pool_reads(finding: Finding, _: Evidence) -> Iterator[Read]:
    yield from (ListAll(finding.project, kind.name) for kind in (GROUPS, POOLS, INSTANCES))
    yield from (Members(ref) for ref in (finding.resource, *finding.related) if is_kind(ref, GROUPS))


def _detach(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    group, extra = finding.resource, _members_of(finding)
    yield from (Step(Part.ATTACHMENT, group, pool, PRESENT, None, _id_of(evidence, group)) for pool in extra)
    for pool in filter(None, map(evidence.live, extra)):
        for vm in sorted(pool.members & evidence.members(group).resources.keys()):
            yield Step(Part.MEMBER, pool.ref, vm, PRESENT, None, pool.numeric_id)


def _detach_summary(steps: tuple[Step, ...]) -> str:
    extra = names(Ref(step.key) for step in steps if step.part is Part.ATTACHMENT)
    return f"Detach target pool {series(extra)}, and take {count(len(steps) - len(extra), 'VM')} out."


def _remove_members(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    pool = finding.resource
    return (Step(Part.MEMBER, pool, vm, PRESENT, None, _id_of(evidence, pool)) for vm in _members_of(finding))


def _restore_labels(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    ref = finding.resource
    if is_kind(ref, TEMPLATES):
        raise UnrepairableError("A template's labels cannot be changed. Replace it with Terraform.")
    if not any(change.expected for change in finding.changes):
        raise UnrepairableError("That would take removing a label, which driftd never does. Run `terraform apply`.")
    for change in finding.changes:
        if change.expected:
            key, actual = change.field.removeprefix("labels."), None if change.actual is None else str(change.actual)
            yield Step(Part.LABEL, ref, key, actual, str(change.expected), _id_of(evidence, ref))


def _template_reads(finding: Finding, evidence: Evidence) -> Iterator[Read]:
    yield ListAll(finding.project, TEMPLATES.name)
    yield from templates.referrer_reads(evidence, {finding.project})


def _delete_template(finding: Finding, evidence: Evidence) -> Iterator[Step]:
    if numeric_id := _id_of(evidence, finding.resource):
        yield Step(Part.TEMPLATE, finding.resource, numeric_id, PRESENT, None, numeric_id)


REPAIRS = {
    repair.check.name: repair
    for repair in (
        Repair(ActionName.DETACH_POOL, attachments.STILL_ATTACHED, _pool_reads, _detach, _detach_summary),
        Repair(
            ActionName.REMOVE_POOL_MEMBER,
            pools.STALE_MEMBER,
            _pool_reads,
            _remove_members,
            lambda steps: f"Take {count(len(steps), 'VM')} out of the pool.",
        ),
        Repair(
            ActionName.RESTORE_LABELS,
            labels.DRIFT,
            lambda finding, _: [ListAll(finding.project, kind_of(finding.resource).name)],
            _restore_labels,
            lambda steps: f"Set {count(len(steps), 'label')}, and leave the others alone.",
        ),
        Repair(
            ActionName.DELETE_TEMPLATE,
            templates.ORPHANED,
            _template_reads,
            _delete_template,
            lambda _: "Save the template in the ledger, then delete it.",
        ),
    )
}


def steps_for(finding: Finding, evidence: Evidence) -> tuple[Step, ...]:
    if any(change.digests for change in finding.changes):
        raise UnrepairableError(
            "State marks the value as sensitive, so driftd does not keep it. Run `terraform apply`."
        )
    return tuple(REPAIRS[finding.check].steps(finding, evidence))
