"""Why a plan will fail or have no effect. These compare nothing else, so an ordinary change passes."""

from collections.abc import Iterator
from dataclasses import replace

from driftd.catalog.groups import GROUPS
from driftd.catalog.launchers import GOOGLE, LAUNCHERS, Launcher
from driftd.checks.check import Check, Wording
from driftd.checks.commands import gcloud
from driftd.checks.evidence import Evidence
from driftd.checks.versions import exposure
from driftd.model.findings import NO_RESOURCE, Basis, Finding, Severity
from driftd.model.plans import CREATE, DELETE, UPDATE, Planned, PlannedChanges
from driftd.model.reads import ListAll, Read
from driftd.model.refs import Ref
from driftd.model.text import series, without_indices

_NAME_PREFIX = '# In place of name:\nname_prefix = "{}-"'
_CREATE_FIRST = "lifecycle {\n  create_before_destroy = true\n}"


def _plan(evidence: Evidence) -> PlannedChanges:
    assert evidence.plan_changes is not None
    return evidence.plan_changes


def _finding(
    check: Check,
    evidence: Evidence,
    item: Planned,
    wording: Wording,
    severity: Severity | None = None,
    related: tuple[Ref, ...] = (),
) -> Finding:
    finding = check.finding(item.ref or NO_RESOURCE, wording, related=related, severity=severity)
    return replace(finding, address=item.address, source=_plan(evidence).source, basis=Basis.PLAN)


def _prefix(item: Planned) -> str:
    """The name, in no more than a prefix may have, and with nothing that HCL would interpret."""
    return "".join(c if c.isascii() and c.isalnum() else "-" for c in item.name)[:36]


def _collides(item: Planned) -> bool:
    is_covered = item.type.startswith("google_compute_") or bool(item.spellings)
    return is_covered and item.actions == (CREATE, DELETE) and item.keeps_identity


def templates_deleted(plan: PlannedChanges) -> Iterator[tuple[Launcher, Planned]]:
    """The templates and launch configurations that the apply will get as far as deleting."""
    for launcher in LAUNCHERS:
        for item in plan.objects:
            if item.type in launcher.blueprint_types and DELETE in item.actions and not _collides(item):
                yield launcher, item


def _in_use_reads(evidence: Evidence) -> Iterator[Read]:
    if projects := {item.ref.project for _, item in templates_deleted(_plan(evidence)) if item.ref}:
        yield from (ListAll(project, GROUPS.name) for project in projects | evidence.estate.projects)


def _still_holds(group: Planned, blueprint: Planned) -> bool:
    if blueprint.actions == (DELETE, CREATE) and group.uses & blueprint.spellings and group.actions[:1] != (DELETE,):
        return True
    return bool(group.will_use & blueprint.spellings) and not blueprint.keeps_identity


def moved_off(plan: PlannedChanges) -> list[str]:
    """Blueprints that are dropped as a group moves on. That works only with a flag that the plan does not show."""
    return [
        item.address
        for _, item in templates_deleted(plan)
        if item.actions == (DELETE,)
        and any(g.actions == (UPDATE,) and (g.uses - g.will_use) & item.spellings for g in plan.objects)
    ]


def _deletes_in_use(evidence: Evidence) -> Iterator[Finding]:
    plan = _plan(evidence)
    planned = {item.ref for item in plan.objects}
    unplanned = [group for group in evidence.listed(GROUPS) if group.ref not in planned]
    for launcher, item in templates_deleted(plan):
        inside = [g for g in plan.objects if g.type in launcher.group_types and _still_holds(g, item)]
        outside = sorted(group.ref for group in unplanned if not group.templates.isdisjoint(item.spellings))
        if not (inside or outside):
            continue
        users = series(
            [*(group.address for group in inside), *(f"MIG {ref.name}, outside this plan," for ref in outside)]
        )
        message = f"The apply will fail with {launcher.in_use_error}: {item.name} is deleted while {users} uses it."
        advice, snippet = [], None
        if inside and item.actions == (DELETE, CREATE):
            advice.append("Have the new one created first, under a new name.")
            snippet = f"{_NAME_PREFIX.format(_prefix(item))}\n{_CREATE_FIRST}" if item.keeps_identity else _CREATE_FIRST
        elif inside:
            advice.append(
                "Point the group at the new one by reference, and drop any ignore_changes that holds it back."
            )
        if outside:
            advice.append("Before applying, move what is outside the plan to another template, or delete it.")
        moves = tuple(
            gcloud("instance-groups managed set-instance-template", ref, "--template=TEMPLATE") for ref in outside
        )
        related = (*(group.ref for group in inside if group.ref), *outside)
        yield _finding(
            DELETES_IN_USE, evidence, item, Wording(message, " ".join(advice), moves, snippet), related=related
        )


def _dependents(plan: PlannedChanges, address: str) -> set[str]:
    found: set[str] = set()
    waiting = [without_indices(address)]
    while waiting:
        new = plan.dependents.get(waiting.pop(), frozenset()) - found
        found |= new
        waiting += new
    return found


def _collisions(evidence: Evidence) -> Iterator[Finding]:
    plan = _plan(evidence)
    for item in filter(_collides, plan.objects):
        launcher = next((each for each in LAUNCHERS if item.type in each.blueprint_types), GOOGLE)
        message = (
            f"The apply will fail with {launcher.exists_error}: create_before_destroy makes the new {item.name} "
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
        if item.has_name_prefix or item.spellings:
            wording = Wording(message, "Let Terraform make each name.", snippet=_NAME_PREFIX.format(_prefix(item)))
        else:
            advice = "Give it a new name along with this change."
            if item.type == "google_compute_subnetwork":
                advice += " The old one is deleted last, so its VMs must be gone by then, as under a PROACTIVE policy."
            # One literal name would not do for a block with several instances.
            is_single = without_indices(item.address) == item.address
            wording = Wording(message, advice, snippet=f'name = "{_prefix(item)}-2"' if is_single else None)
        yield _finding(
            NAME_COLLISION, evidence, item, wording, related=tuple(other.ref for other in flagged if other.ref)
        )


def _upgrade(
    check: Check, evidence: Evidence, item: Planned, severity: Severity, failure: str, advice: str, version: str
) -> Finding:
    constraint = _plan(evidence).constraints.get(item.provider)
    if severity is Severity.CRITICAL:
        doubt = f"The provider is pinned to {constraint}."
    else:
        doubt = f"The plan allows {constraint or 'any version'}; give --lock-file to be sure."
    snippet = f'# In required_providers:\nversion = ">= {version}"'
    wording = Wording(f"{failure} {doubt}", advice, (("terraform", "init", "-upgrade"),), snippet)
    return _finding(check, evidence, item, wording, severity, item.lost_pools)


def _immutable_updates(evidence: Evidence) -> Iterator[Finding]:
    plan = _plan(evidence)
    for item in plan.objects:
        if item.type in GOOGLE.blueprint_types and item.actions == (UPDATE,):
            failure = 'With provider 5.0 to 5.5 the apply will fail with "doesn\'t support update" on this template.'
            advice = "Use provider 5.6 or later. A dummy change would also get past it, but re-creates every VM."
            if severity := exposure(plan.constraints.get(item.provider, ""), (5, 0, 0), (5, 6, 0)):
                yield _upgrade(IMMUTABLE_UPDATE, evidence, item, severity, failure, advice, "5.6")


def _ineffective_detaches(evidence: Evidence) -> Iterator[Finding]:
    plan = _plan(evidence)
    for item in plan.objects:
        if item.lost_pools and item.actions == (UPDATE,):
            pools = series(pool.name for pool in item.lost_pools)
            failure = f"With provider 2.19 to 3.24 the apply will report success, and leave pool {pools} attached."
            if severity := exposure(plan.constraints.get(item.provider, ""), (2, 19, 0), (3, 25, 0)):
                yield _upgrade(
                    INEFFECTIVE_DETACH, evidence, item, severity, failure, "Use provider 3.25 or later.", "3.25"
                )


DELETES_IN_USE = Check(
    name="plan-deletes-in-use",
    severities=(Severity.CRITICAL,),
    meaning="A plan destroys a template or launch configuration while a group will still use it.",
    causes="It is replaced without create_before_destroy, or a group outside the plan holds the old one.",
    cure="Use create_before_destroy with name_prefix, and first move any outside group to another template.",
    reads=_in_use_reads,
    findings=_deletes_in_use,
    for_plans=True,
)

NAME_COLLISION = Check(
    name="plan-name-collision",
    severities=(Severity.CRITICAL,),
    meaning="A plan creates a resource's replacement first, under the same name and in the same place.",
    causes="create_before_destroy with a fixed name. The flag also spreads to all that a marked resource depends on.",
    cure="Use name_prefix where the type has it. Otherwise change the name along with the rest.",
    reads=lambda _: (),
    findings=_collisions,
    for_plans=True,
)

IMMUTABLE_UPDATE = Check(
    name="plan-immutable-update",
    severities=(Severity.CRITICAL, Severity.WARNING),
    meaning="A plan updates a template in place, which providers 5.0 to 5.5 cannot do. A warning if unpinned.",
    causes="An upgrade from provider 4, after which terraform_labels has to be filled in.",
    cure="Use provider 5.6 or later. Do not force a replacement, which would re-create every VM.",
    reads=lambda _: (),
    findings=_immutable_updates,
    for_plans=True,
)

INEFFECTIVE_DETACH = Check(
    name="plan-ineffective-detach",
    severities=(Severity.CRITICAL, Severity.WARNING),
    meaning="A plan removes a MIG's last pool, which providers 2.19 to 3.24 skip. A warning if unpinned.",
    causes="Those providers leave an empty list out of the request, and then report success.",
    cure="Use provider 3.25 or later, or follow the apply with `driftd fix --action detach-pool`.",
    reads=lambda _: (),
    findings=_ineffective_detaches,
    for_plans=True,
)
