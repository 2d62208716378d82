"""The check for a plan that deletes a resource while another still refers to it, which the API refuses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from driftd.catalog import aws
from driftd.catalog.compute.references import IN_USE_ERROR, held_by, holding_kinds
from driftd.catalog.entry import Kind
from driftd.catalog.registry import kind_of
from driftd.checks.check import Check, plan_of
from driftd.checks.plan.failures import collides
from driftd.compare.evidence import Evidence
from driftd.model.findings import Finding, Severity
from driftd.model.plans import CREATE, DELETE, UPDATE, Planned, PlannedChanges
from driftd.model.reads import ListAll, Read
from driftd.model.refs import Ref
from driftd.model.text import series


def deleted(plan: PlannedChanges) -> list[Planned]:
    """Return the objects that can be in use, and that the apply will get as far as deleting."""
    return [item for item in plan.objects if item.spellings and DELETE in item.actions and not collides(item)]


def outside_kinds(item: Planned) -> Sequence[Kind]:
    """Return the kinds of resource that are searched in the cloud for users of an object."""
    return holding_kinds(item.ref) if item.ref else ()


def moved_off(plan: PlannedChanges) -> list[str]:
    """Return what is deleted while a user is updated off it. That needs create_before_destroy, which no plan shows."""
    left = {link for user in plan.objects if user.actions == (UPDATE,) for link in user.uses - user.will_use}
    return [item.address for item in deleted(plan) if item.actions == (DELETE,) and item.spellings & left]


def _reads(evidence: Evidence) -> Iterator[Read]:
    items = deleted(plan_of(evidence))
    projects = evidence.estate.projects.union(item.ref.project for item in items if item.ref)
    for kind in {kind for item in items for kind in outside_kinds(item)}:
        yield from (ListAll(project, kind.name) for project in projects)


def _still_holds(user: Planned, item: Planned) -> bool:
    if item.actions == (DELETE, CREATE) and user.uses & item.spellings and user.actions[:1] != (DELETE,):
        return True
    return bool(user.will_use & item.spellings) and not item.keeps_identity


def _outside_users(evidence: Evidence) -> dict[str, set[Ref]]:
    """Map each link to the live resources outside the plan that hold it."""
    plan = plan_of(evidence)
    planned = {item.identity for item in plan.objects}
    users: dict[str, set[Ref]] = defaultdict(set)
    for kind in {kind for item in deleted(plan) for kind in outside_kinds(item)}:
        for live in (each for whole in evidence.listed(kind) for each in (whole, *evidence.parts(whole.ref))):
            for link in () if live.ref in planned else held_by(live):
                users[link].add(live.ref)
    return users


def in_use(evidence: Evidence) -> Iterator[tuple[Planned, list[Planned], list[Ref]]]:
    """Yield each deleted object that is still in use, with its users inside the plan and those outside it."""
    plan, outside_users = plan_of(evidence), _outside_users(evidence)
    users: dict[str, dict[Planned, None]] = defaultdict(dict)
    for user in plan.objects:
        for link in user.uses | user.will_use:
            users[link][user] = None
    for item in deleted(plan):
        linked = {user: None for link in sorted(item.spellings) for user in users[link]}
        inside = [user for user in linked if _still_holds(user, item)]
        searched = item.spellings if outside_kinds(item) else ()
        outside = sorted({ref for link in searched for ref in outside_users.get(link, ())})
        if inside or outside:
            yield item, inside, outside


def _findings(evidence: Evidence) -> Iterator[Finding]:
    for item, inside, outside in in_use(evidence):
        error = aws.IN_USE_ERROR if item.type == aws.LAUNCH_CONFIGURATION else IN_USE_ERROR
        users = [user.address for user in inside]
        users += (f"{kind_of(ref).noun} {ref.name} (outside this plan)" for ref in outside)
        summary = (
            f"The apply will fail with {error}: {item.name} is deleted while {series(users)} "
            f"{'use' if users[1:] else 'uses'} it."
        )
        related = (*(user.ref for user in inside if user.ref), *outside)
        yield DELETES_IN_USE.plan_finding(plan_of(evidence), item, summary, related)


DELETES_IN_USE = Check(
    name="plan-deletes-in-use",
    severities=(Severity.CRITICAL,),
    meaning="A plan destroys a Compute resource or launch configuration while another will still refer to it.",
    causes="It is replaced without create_before_destroy, or something outside the plan holds the old one.",
    cure="Use create_before_destroy with a new name, and first move any outside user off it.",
    reads=_reads,
    findings=_findings,
    for_plans=True,
)
