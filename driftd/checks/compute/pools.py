"""Checks for VMs that a target pool should no longer hold."""

from collections.abc import Iterator

from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.registry import is_kind
from driftd.checks.check import Check
from driftd.compare.evidence import Absences, Evidence
from driftd.model.changes import Change
from driftd.model.findings import Finding, Severity
from driftd.model.reads import ListAll, ListMembers, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.model.text import count, series


def _vms(pool: Resource) -> list[Ref]:
    return [vm for vm in pool.members if is_kind(vm, INSTANCES)]


def _surplus(vms: set[Ref]) -> list[Change]:
    return [Change("instances", (), tuple(sorted(vms)))]


def _is_detached(evidence: Evidence, group: Ref, pool: Ref) -> bool:
    """Return whether the MIG lists the pool neither live nor in state. Terraform must manage one of the two."""
    estate = evidence.estate
    claims = estate.owners.get(group, ())
    live = evidence.live(group) if is_kind(group, GROUPS) else None
    declared = () if (group, pool) in estate.drifted_attachments else (claim.resource for claim in claims)
    if live is None or any(pool in (resource.pools or ()) for resource in (live, *declared)):
        return False
    return bool(claims) or (pool in estate.owners and group.project not in estate.uncertain)


def _is_kubernetes_pool(evidence: Evidence, pool: Resource) -> bool:
    """Kubernetes puts nodes in its pools without attaching their MIGs. No state holds such a pool."""
    return pool.service_owned and pool.ref not in evidence.estate.owners


def _stale_suspects(evidence: Evidence) -> Iterator[tuple[Resource, list[Ref]]]:
    for pool in evidence.listed(POOLS):
        if not _is_kubernetes_pool(evidence, pool):
            groups = {live.group for vm in _vms(pool) if (live := evidence.live(vm)) and live.group}
            yield pool, sorted(group for group in groups if _is_detached(evidence, group, pool.ref))


def _stale_reads(evidence: Evidence) -> Iterator[Read]:
    yield from evidence.lists_for(POOLS, POOLS)
    yield from evidence.lists_for(GROUPS, POOLS)
    for pool in evidence.listed(POOLS):
        if pool.members and not _is_kubernetes_pool(evidence, pool):
            yield from (ListAll(pool.ref.project, kind.name) for kind in (INSTANCES, GROUPS))
    for _, groups in _stale_suspects(evidence):
        yield from map(ListMembers, groups)


def _stale(evidence: Evidence) -> Iterator[Finding]:
    for pool, suspects in _stale_suspects(evidence):
        held = {group: vms for group in suspects if (vms := evidence.members(group).resources.keys() & pool.members)}
        if stale := set().union(*held.values()):
            groups = series(sorted(group.name for group in held))
            summary = f"This pool holds {count(len(stale), 'VM')} of MIG {groups}, which no longer lists it."
            yield STALE_MEMBER.finding(evidence.estate.managed.get(pool.ref, pool.ref), summary, _surplus(stale), held)


def _absences(evidence: Evidence) -> Absences:
    return evidence.unlisted(vm for _, pool in evidence.pairs(POOLS) for vm in _vms(pool))


def _attached_groups(evidence: Evidence, pool: Ref) -> list[Ref]:
    groups = evidence.listing(pool.project, GROUPS).resources.values()
    return [group.ref for group in groups if pool in (group.pools or ())]


def _dead_reads(evidence: Evidence) -> Iterator[Read]:
    yield from evidence.lists_for(POOLS, POOLS)
    absences = _absences(evidence)
    yield from absences.confirmations
    for claim, pool in evidence.pairs(POOLS):
        if pool.members:
            yield ListAll(claim.ref.project, INSTANCES.name)
        if pool.members & absences.certain:
            yield ListAll(claim.ref.project, GROUPS.name)
            yield from map(ListMembers, _attached_groups(evidence, claim.ref))


def _dead(evidence: Evidence) -> Iterator[Finding]:
    gone = _absences(evidence).certain
    for claim, pool in evidence.pairs(POOLS):
        if not (dead := gone & pool.members):
            continue
        # A VM that a MIG is re-creating stays in the pool while it does not exist.
        members = [evidence.members(group) for group in _attached_groups(evidence, claim.ref)]
        dead = dead.difference(*(answer.resources for answer in members))
        if dead and all(answer.complete for answer in (evidence.listing(claim.ref.project, GROUPS), *members)):
            summary = (
                f"This pool lists {count(len(dead), 'VM')} that no longer {'exist' if len(dead) > 1 else 'exists'}."
            )
            yield DEAD_MEMBER.finding(claim, summary, _surplus(dead), dead)


STALE_MEMBER = Check(
    name="target-pool-stale-member",
    severities=(Severity.CRITICAL,),
    meaning="A target pool holds VMs of a MIG that lists it neither live nor in state.",
    causes=(
        "Detaching a regional MIG can leave its VMs in the pool, where they still get traffic. Terraform sees "
        "nothing wrong, since each resource matches its own state."
    ),
    cure="Remove the VMs with `gcloud compute target-pools remove-instances`, or attach the MIG again.",
    reads=_stale_reads,
    findings=_stale,
    settles_late=True,
    relational=True,
)

DEAD_MEMBER = Check(
    name="target-pool-dead-member",
    severities=(Severity.INFO,),
    meaning="A target pool that is in state lists, live, VMs that no longer exist.",
    causes="A VM was deleted without being taken out of the pool.",
    cure="Remove the entries with `gcloud compute target-pools remove-instances`, and from `instances`.",
    reads=_dead_reads,
    findings=_dead,
    settles_late=True,
    relational=True,
)
