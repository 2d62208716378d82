"""Why a plan will fail or have no effect. These compare nothing else, so an ordinary change passes."""

import operator
import re
from collections.abc import Iterator

from driftd.catalog.compute.references import BLUEPRINTS, GOOGLE
from driftd.checks.check import Check, Wording
from driftd.checks.plan import collides, finding_on, new_name, plan_of
from driftd.compare.evidence import Evidence
from driftd.model.findings import Finding, Severity
from driftd.model.plans import CREATE, DELETE, UPDATE, Planned, PlannedChanges, Version
from driftd.model.text import series, without_indices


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
        launcher = BLUEPRINTS.get(item.type, GOOGLE)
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
        advice = (
            "Let Terraform make each name." if item.has_name_prefix else "Give it a new name along with this change."
        )
        if item.type == "google_compute_subnetwork":
            advice += " The old one is deleted last, so its VMs must be gone by then, as under a PROACTIVE policy."
        wording = Wording(message, advice, snippet=new_name(item))
        yield finding_on(
            NAME_COLLISION, evidence, item, wording, related=tuple(other.ref for other in flagged if other.ref)
        )


def _upgrade(
    check: Check, evidence: Evidence, item: Planned, severity: Severity, failure: str, advice: str, version: str
) -> Finding:
    constraint = plan_of(evidence).constraints.get(item.provider)
    if severity is Severity.CRITICAL:
        doubt = f"The provider is pinned to {constraint}."
    else:
        doubt = f"The plan allows {constraint or 'any version'}; give --lock-file to be sure."
    snippet = f'# In required_providers:\nversion = ">= {version}"'
    wording = Wording(f"{failure} {doubt}", advice, (("terraform", "init", "-upgrade"),), snippet)
    return finding_on(check, evidence, item, wording, severity, item.lost_pools)


def _immutable_updates(evidence: Evidence) -> Iterator[Finding]:
    plan = plan_of(evidence)
    for item in plan.objects:
        if item.type in GOOGLE.blueprint_types and item.actions == (UPDATE,):
            failure = 'With provider 5.0 to 5.5 the apply will fail with "doesn\'t support update" on this template.'
            advice = "Use provider 5.6 or later. A dummy change would also get past it, but re-creates every VM."
            if severity := exposure(plan.constraints.get(item.provider, ""), (5, 0, 0), (5, 6, 0)):
                yield _upgrade(IMMUTABLE_UPDATE, evidence, item, severity, failure, advice, "5.6")


def _ineffective_detaches(evidence: Evidence) -> Iterator[Finding]:
    plan = plan_of(evidence)
    for item in plan.objects:
        if item.lost_pools and item.actions == (UPDATE,):
            pools = series(pool.name for pool in item.lost_pools)
            failure = f"With provider 2.19 to 3.24 the apply will report success, and leave pool {pools} attached."
            if severity := exposure(plan.constraints.get(item.provider, ""), (2, 19, 0), (3, 25, 0)):
                yield _upgrade(
                    INEFFECTIVE_DETACH, evidence, item, severity, failure, "Use provider 3.25 or later.", "3.25"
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


_CLAUSE = re.compile(r"(~>|>=|<=|!=|>|<|=)?\s*v?(\d+(?:\.\d+){0,2})(?:[-+][\w.+-]+)?")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, ">": operator.gt, "<": operator.lt}


def exposure(constraint: str, first: Version, fixed: Version) -> Severity | None:
    """Critical if every version that it allows is faulty, warning if some are, and ``None`` if none is."""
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
