"""Whether taking VMs out of a pool leaves its traffic with nowhere to go. The guard and the advice both ask here."""

from collections.abc import Container, Iterable

from driftd.catalog import is_kind
from driftd.catalog.compute.balancers import FORWARDING_RULES
from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.compare.evidence import Evidence
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.model.text import count

Removal = tuple[Ref, str]
"""A MIG and a pool that it is to leave, or a pool and a VM that it is to lose."""


def emptied(pools: Iterable[Ref], removals: Container[Removal], seen: Evidence) -> str | None:
    """A sentence on the first of these pools that gets traffic, and would have no running VM after all the removals."""
    for pool in filter(None, map(seen.live, pools)):
        running = [live for vm in pool.members if (live := seen.live(vm)) and live.running]
        if any(_stays(vm, pool.ref, removals, seen) for vm in running):
            continue
        rules = seen.listing(pool.ref.project, FORWARDING_RULES)
        served = {rule.target for rule in rules.resources.values()}
        served |= {
            each.target for each in seen.listing(pool.ref.project, POOLS).resources.values() if each.ref in served
        }
        if pool.ref in served or not rules.complete:
            serves = f"A forwarding rule {'serves' if rules.complete else 'may serve'} pool {pool.ref.name}"
            return f"{serves}, which would keep 0 of its {count(len(running), 'running VM')}."
    return None


def _stays(vm: Resource, pool: Ref, removals: Container[Removal], seen: Evidence) -> bool:
    """A VM of a MIG that no longer lists the pool does not count: Google or another driftd may be taking it out."""
    group = seen.live(vm.group) if vm.group and is_kind(vm.group, GROUPS) else None
    if group and (pool not in (group.pools or ()) or (group.ref, pool) in removals):
        return False
    return (pool, vm.ref) not in removals
