"""A plan that deletes a resource while another still refers to it, which the API refuses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from driftd.advice.commands import gcloud
from driftd.catalog import is_kind, kind_of
from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.compute.references import BLUEPRINTS, GOOGLE, held_by, holding_kinds
from driftd.catalog.entry import Kind
from driftd.checks.check import Check, Wording
from driftd.checks.plan import collides, finding_on, new_name, plan_of
from driftd.compare.evidence import Evidence
from driftd.model.findings import Finding, Severity
from driftd.model.plans import CREATE, DELETE, UPDATE, Planned, PlannedChanges
from driftd.model.reads import ListAll, Read
from driftd.model.refs import Ref
from driftd.model.text import series

_CREATE_FIRST = "lifecycle {\n  create_before_destroy = true\n}"
_NOT_SEARCHED = ("networks", "resourcePolicies", "subnetworks")
"""Their users include the VMs, disks and routes that other resources make, and take away in the same apply."""


def deleted(plan: PlannedChanges) -> list[Planned]:
    """What can be in use, and the apply will get as far as deleting."""
    return [item for item in plan.objects if item.spellings and DELETE in item.actions and not collides(item)]


def outside_kinds(item: Planned) -> Sequence[Kind]:
    """The kinds among which the cloud is searched for its users."""
    if not item.ref or item.ref.collection in _NOT_SEARCHED:
        return ()
    return (GROUPS,) if is_kind(item.ref, TEMPLATES) else holding_kinds(item.ref)


def moved_off(plan: PlannedChanges) -> list[str]:
    """What is dropped as a user moves on. That works only with a flag that the plan does not show."""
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
    """By what they use."""
    plan = plan_of(evidence)
    planned = {item.identity for item in plan.objects}
    users: dict[str, set[Ref]] = defaultdict(set)
    for kind in {kind for item in deleted(plan) for kind in outside_kinds(item)}:
        for live in (each for whole in evidence.listed(kind) for each in (whole, *evidence.parts(whole.ref))):
            for link in () if live.ref in planned else live.templates | held_by(live):
                users[link].add(live.ref)
    return users


def _findings(evidence: Evidence) -> Iterator[Finding]:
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
            related = (*(user.ref for user in inside if user.ref), *outside)
            yield finding_on(DELETES_IN_USE, evidence, item, _wording(item, inside, outside), related=related)


def _wording(item: Planned, inside: Sequence[Planned], outside: Sequence[Ref]) -> Wording:
    error = BLUEPRINTS.get(item.type, GOOGLE).in_use_error
    strangers = (f"{kind_of(ref).noun} {ref.name} (outside this plan)" for ref in outside)
    users = [*(user.address for user in inside), *strangers]
    message = (
        f"The apply will fail with {error}: {item.name} is deleted while {series(users)} "
        f"{'use' if users[1:] else 'uses'} it."
    )
    advice, snippet = [], None
    is_deleted_first = item.actions == (DELETE, CREATE)
    if inside and is_deleted_first:
        advice.append("Have the new one created first, under a new name.")
        snippet = "\n".join(filter(None, (new_name(item) if item.keeps_identity else None, _CREATE_FIRST)))
    if stuck := [user for user in inside if user.will_use & item.spellings and not item.keeps_identity]:
        target = "the new one by reference" if CREATE in item.actions else "something else"
        names = series(user.address for user in stuck)
        advice.append(f"Point {names} at {target}, and drop any ignore_changes that holds it back.")
    if item.ref and item.ref.collection == "addresses" and CREATE in item.actions:
        rules = [f"-replace={user.address}" for user in inside if user.type.endswith("_forwarding_rule")]
        if rules:
            advice.append(f"The provider leaves a forwarding rule on its old IP, so plan with {series(rules)}.")
    if outside:
        advice.append("Before applying, move what is outside the plan off it, or delete that.")
    moves = (
        gcloud("instance-groups managed set-instance-template", ref, "--template=TEMPLATE")
        for ref in outside
        if item.type in GOOGLE.blueprint_types
    )
    return Wording(message, " ".join(advice), tuple(moves), snippet)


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
