"""The check for a plan that undoes a change made outside Terraform, which may have been an emergency fix."""

from collections.abc import Iterator

from driftd.catalog.compute.networks import ANYWHERE, FIREWALLS, keeps_lone_range
from driftd.catalog.registry import is_kind, kind_of, value_of
from driftd.catalog.sets import between, members_of
from driftd.catalog.tree import UNKNOWN
from driftd.checks.check import Check, plan_of
from driftd.compare.evidence import Evidence
from driftd.model.changes import SENSITIVE, Change, Edit, Member, Step
from driftd.model.findings import Finding, Severity
from driftd.model.plans import OutsideEdit
from driftd.model.resources import Resource
from driftd.model.text import series

_SOURCES = "source_ranges"


def _attributes(resource: Resource) -> tuple[object, ...]:
    """Metadata holds absent login keys as unknown, to accept any live ones. Between two states they are just absent."""
    return tuple(
        {key: each for key, each in value.items() if each is not UNKNOWN} if isinstance(value, dict) else value
        for value in resource.attributes
    )


def _differences(expected: Resource, actual: Resource) -> Iterator[Change]:
    yield from kind_of(expected.ref).attributes.compare(_attributes(expected), _attributes(actual), "")
    if expected.pools is not None and actual.pools is not None and expected.pools != actual.pools:
        yield between("target_pools", tuple(expected.pools), tuple(actual.pools))
    if expected.labels is not None and actual.labels is not None:
        for key in {*expected.labels, *actual.labels}:
            # A refresh records a label that was removed as empty.
            if (want := expected.labels.get(key) or None) != (have := actual.labels.get(key) or None):
                yield Change(f"labels.{key}", want, have)


def _place(edit: Edit) -> tuple[Step, ...]:
    """Return an edit's path. A masked member is identified by the text that its change lists it as."""
    stand_in = Member(edit.listed_as[1] or edit.listed_as[0] or SENSITIVE)
    return tuple(stand_in if step == Member(SENSITIVE) else step for step in edit.path)


def _undone(edit: OutsideEdit, found: Resource) -> Iterator[Change]:
    """Yield the planned changes, each with only its edits at, inside or around something that was changed outside."""
    outside = {_place(each) for change in _differences(edit.stored, found) for each in change.edits}
    around = {path[:length] for path in outside for length in range(len(path))}

    def touches(planned: Edit) -> bool:
        path = _place(planned)
        return path in around or any(path[: length + 1] in outside for length in range(len(path)))

    for change in _differences(edit.claim.resource, found):
        if not (change.field == _SOURCES and _stays_open(edit)) and (undone := change.only(touches)):
            yield undone


def _stays_open(edit: OutsideEdit) -> bool:
    """Return whether a firewall's sources were replaced by one range, which the apply will not remove."""
    if edit.found is None or not is_kind(edit.claim.ref, FIREWALLS):
        return False
    stored, found, planned = (members_of(value_of(r, _SOURCES)) for r in (edit.stored, edit.found, edit.claim.resource))
    # Only 0.0.0.0/0 can be in the plan without being in the configuration.
    is_adopted = planned == found and (stored or ANYWHERE not in found)
    declared = len({*planned} - ({ANYWHERE} & {*found}))
    return not (is_adopted or {*found} <= {*stored}) and keeps_lone_range(found, declared=declared)


def notes(evidence: Evidence) -> Iterator[str]:
    """Warn of each plan that seems to undo an opened firewall, and does not."""
    for edit in filter(_stays_open, plan_of(evidence).outside_edits):
        yield (
            f"The apply leaves a range that was set outside Terraform in the source_ranges of "
            f"{edit.claim.address}. Unless that is meant, first remove it with `gcloud compute firewall-rules update`."
        )


def _findings(evidence: Evidence) -> Iterator[Finding]:
    for edit in plan_of(evidence).outside_edits:
        if edit.found is None:
            yield REVERTS_DRIFT.finding(edit.claim)
        elif changes := sorted(_undone(edit, edit.found), key=lambda change: change.field):
            yield REVERTS_DRIFT.finding(edit.claim, changes=changes)


def _summary(finding: Finding) -> str:
    fields, noun = [change.field for change in finding.changes], kind_of(finding.resource).noun
    if not fields:
        return f"The apply will create this {noun} again. It was deleted outside Terraform."
    return f"The apply will undo a change made outside Terraform to this {noun}: {series(fields)}."


REVERTS_DRIFT = Check(
    name="plan-reverts-drift",
    severities=(Severity.INFO,),
    meaning="A plan undoes a change that was made outside Terraform.",
    causes="Someone edited or deleted the resource by hand, perhaps in an incident, and left the configuration.",
    cure="Ask whoever made the change if it is still needed. To keep it, put it in the configuration before applying.",
    findings=_findings,
    describe=_summary,
    for_plans=True,
)
