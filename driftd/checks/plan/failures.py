"""Checks for a plan that will fail or have no effect. They compare nothing else, so an ordinary change passes."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from driftd.catalog import aws
from driftd.catalog.compute.references import EXISTS_ERROR, IN_USE_ERROR, TEMPLATE_TYPES, held_by, holding_kinds
from driftd.catalog.entry import Kind
from driftd.catalog.registry import kind_of
from driftd.checks.check import Check, plan_of
from driftd.compare.evidence import Evidence
from driftd.model.addresses import without_indices
from driftd.model.findings import Finding, Severity
from driftd.model.plans import CREATE, DELETE, UPDATE, Planned, PlannedChanges, Version
from driftd.model.reads import ListAll, Read
from driftd.model.refs import Ref
from driftd.model.text import series


def deleted(plan: PlannedChanges) -> list[Planned]:
    """Return the objects that can be in use, and that the apply will get as far as deleting."""
    return [item for item in plan.objects if item.aliases and DELETE in item.actions and not collides(item)]


def outside_kinds(item: Planned) -> Sequence[Kind]:
    """Return the kinds of resource that are searched in the cloud for users of an object."""
    return holding_kinds(item.ref) if item.ref else ()


def moved_off(plan: PlannedChanges) -> list[str]:
    """Return what is deleted while a user is updated off it. That needs create_before_destroy, which no plan shows."""
    left = {link for user in plan.objects if user.actions == (UPDATE,) for link in user.uses - user.will_use}
    return [item.address for item in deleted(plan) if item.actions == (DELETE,) and item.aliases & left]


def _in_use_reads(evidence: Evidence) -> Iterator[Read]:
    items = deleted(plan_of(evidence))
    projects = evidence.estate.projects.union(item.ref.project for item in items if item.ref)
    for kind in {kind for item in items for kind in outside_kinds(item)}:
        yield from (ListAll(project, kind.name) for project in projects)


def _still_holds(user: Planned, item: Planned) -> bool:
    if item.actions == (DELETE, CREATE) and user.uses & item.aliases and user.actions[:1] != (DELETE,):
        return True
    return bool(user.will_use & item.aliases) and not item.keeps_identity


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
        linked = {user: None for link in sorted(item.aliases) for user in users[link]}
        inside = [user for user in linked if _still_holds(user, item)]
        searched = item.aliases if outside_kinds(item) else ()
        outside = sorted({ref for link in searched for ref in outside_users.get(link, ())})
        if inside or outside:
            yield item, inside, outside


def _deletes_in_use(evidence: Evidence) -> Iterator[Finding]:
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
    reads=_in_use_reads,
    findings=_deletes_in_use,
    for_plans=True,
)


def collides(item: Planned) -> bool:
    """Return whether a replacement is created first, under the name that the old resource still has."""
    is_covered = item.type.startswith("google_compute_") or bool(item.aliases)
    return is_covered and item.actions == (CREATE, DELETE) and item.keeps_identity


def _dependents(plan: PlannedChanges, address: str) -> set[str]:
    found: set[str] = set()
    waiting = [without_indices(address)]
    while waiting:
        new = plan.dependents.get(waiting.pop(), frozenset()) - found
        found |= new
        waiting += new
    return found


def _collisions(evidence: Evidence) -> Iterator[Finding]:
    plan = plan_of(evidence)
    for item in filter(collides, plan.objects):
        error = aws.EXISTS_ERROR if item.type == aws.LAUNCH_CONFIGURATION else EXISTS_ERROR
        message = (
            f"The apply will fail with {error}: create_before_destroy makes the new {item.name} "
            "while the old one still has that name."
        )
        below = _dependents(plan, item.address)
        # The plan shows the flag only on what it replaces. On anything else that exists it may be there unseen.
        dependents = [
            other for other in plan.objects if without_indices(other.address) in below and other.actions != (CREATE,)
        ]
        flagged = [other for other in dependents if other.actions == (CREATE, DELETE)]
        if suspects := flagged or [other for other in dependents if other.actions != (DELETE, CREATE)]:
            named = series(sorted({without_indices(other.address) for other in suspects}))
            message += (
                f" The flag may have spread from {named}, as Terraform passes it to all that a resource depends on."
            )
        yield NAME_COLLISION.plan_finding(plan, item, message, (other.ref for other in flagged if other.ref))


def _provider_fault(check: Check, plan: PlannedChanges, item: Planned, severity: Severity, failure: str) -> Finding:
    constraint = plan.constraints.get(item.provider)
    if severity is Severity.CRITICAL:
        doubt = f"The provider is pinned to {constraint}."
    else:
        doubt = f"The plan allows {constraint or 'any version'}; give --lock-file to be sure."
    return check.plan_finding(plan, item, f"{failure} {doubt}", item.lost_pools, severity)


def _immutable_updates(evidence: Evidence) -> Iterator[Finding]:
    plan = plan_of(evidence)
    for item in plan.objects:
        if item.type in TEMPLATE_TYPES and item.actions == (UPDATE,):
            failure = 'With provider 5.0 to 5.5 the apply will fail with "doesn\'t support update" on this template.'
            if severity := exposure(plan.constraints.get(item.provider, ""), (5, 0, 0), (5, 6, 0)):
                yield _provider_fault(IMMUTABLE_UPDATE, plan, item, severity, failure)


def _ineffective_detaches(evidence: Evidence) -> Iterator[Finding]:
    plan = plan_of(evidence)
    for item in plan.objects:
        if item.lost_pools and item.actions == (UPDATE,):
            pools = series(pool.name for pool in item.lost_pools)
            failure = f"With provider 2.19 to 3.24 the apply will report success, and leave pool {pools} attached."
            if severity := exposure(plan.constraints.get(item.provider, ""), (2, 19, 0), (3, 25, 0)):
                yield _provider_fault(INEFFECTIVE_DETACH, plan, item, severity, failure)


NAME_COLLISION = Check(
    name="plan-name-collision",
    severities=(Severity.CRITICAL,),
    meaning="A plan creates a resource's replacement first, under the same name and in the same place.",
    causes="create_before_destroy with a fixed name. The flag also spreads to all that a marked resource depends on.",
    cure="Use name_prefix where the type has it. Otherwise change the name along with the rest.",
    findings=_collisions,
    for_plans=True,
)

IMMUTABLE_UPDATE = Check(
    name="plan-immutable-update",
    severities=(Severity.CRITICAL, Severity.WARNING),
    meaning="A plan updates a template in place, which providers 5.0 to 5.5 cannot do. A warning if unpinned.",
    causes="An upgrade from provider 4, after which terraform_labels has to be filled in.",
    cure="Use provider 5.6 or later. Do not force a replacement, which would re-create every VM.",
    findings=_immutable_updates,
    for_plans=True,
)

INEFFECTIVE_DETACH = Check(
    name="plan-ineffective-detach",
    severities=(Severity.CRITICAL, Severity.WARNING),
    meaning="A plan removes a MIG's last pool, which providers 2.19 to 3.24 skip. A warning if unpinned.",
    causes="Those providers leave an empty list out of the request, and then report success.",
    cure="Use provider 3.25 or later, or follow the apply with `driftd fix --action detach-pool`.",
    findings=_ineffective_detaches,
    for_plans=True,
)


_CLAUSE = re.compile(r"(~>|>=|<=|!=|>|<|=)?\s*v?(\d+(?:\.\d+){0,2})(?:[-+][\w.+-]+)?")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, ">": operator.gt, "<": operator.lt}


def exposure(constraint: str, first: Version, fixed: Version) -> Severity | None:
    """Return critical if every version that the constraint allows is faulty, warning if some are, else ``None``."""
    clauses = _clauses(constraint)
    # Whether a version is allowed or faulty changes only at these, so they and their neighbours stand for all.
    edges = [first, fixed, (0, 0, 0), *(_padded(parts) for _, parts in clauses)]
    samples = {
        sample
        for major, minor, patch in edges
        for sample in ((major, minor, patch), (major, minor, patch + 1), (major, minor + 1, 0), (major + 1, 0, 0))
    }
    verdicts = {first <= sample < fixed for sample in samples if all(_allows(*clause, sample) for clause in clauses)}
    if True not in verdicts:
        return None
    return Severity.WARNING if False in verdicts else Severity.CRITICAL


def admits(constraint: str, version: str) -> bool:
    return all(_allows(*clause, _padded(parts)) for _, parts in _clauses(version) for clause in _clauses(constraint))


def _clauses(constraint: str) -> list[tuple[str, tuple[int, ...]]]:
    return [(sign, tuple(map(int, number.split(".")))) for sign, number in _CLAUSE.findall(constraint)]


def _padded(parts: tuple[int, ...]) -> Version:
    major, minor, patch = (*parts, 0, 0)[:3]
    return major, minor, patch


def _allows(sign: str, parts: tuple[int, ...], version: Version) -> bool:
    if sign == "~>":
        fixed = max(1, len(parts) - 1)
        return version >= _padded(parts) and version[:fixed] == parts[:fixed]
    return bool(_COMPARISONS.get(sign, operator.eq)(version, _padded(parts)))
