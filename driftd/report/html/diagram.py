"""The path of traffic for a pool finding: forwarding rule, pool, and the backend whose link to the pool is wrong."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from driftd.checks.compute.attachments import DETACHED, STILL_ATTACHED
from driftd.checks.compute.pools import DEAD_MEMBER, STALE_MEMBER
from driftd.model.findings import Finding
from driftd.model.refs import Ref
from driftd.model.text import series

FrontEnds = Mapping[Ref, tuple[Ref, ...]]


@dataclass(frozen=True, slots=True)
class TrafficPath:
    rules: str | None
    """The names of the forwarding rules that serve the pool, or ``None`` if those are not known."""
    pool: str
    fault: str
    connected: bool
    """The fault is a link that should not exist, and not one that is missing."""
    backend_kind: str
    backend: str


def chains(finding: Finding, front_ends: FrontEnds) -> list[TrafficPath]:
    """Return a chain for each pool of a pool finding. Other findings, and masked links, have none."""

    def chain(pool: Ref, fault: str, kind: str, backends: Iterable[Ref], *, connected: bool = True) -> TrafficPath:
        rules = _names(front_ends[pool]) if pool in front_ends else None
        return TrafficPath(rules, pool.name, fault, connected, kind, _names(backends))

    subject, related = finding.resource, finding.related
    if finding.check == STILL_ATTACHED.name:
        return [chain(pool, "should not be attached", "MIG", [subject]) for pool in related]
    if finding.check == DETACHED.name:
        return [chain(pool, "link is missing", "MIG", [subject], connected=False) for pool in related]
    if finding.check == STALE_MEMBER.name and related:
        return [chain(subject, "VMs left in the pool", "Detached MIG", related)]
    if finding.check == DEAD_MEMBER.name:
        vms = [Ref(vm) for change in finding.changes if isinstance(change.actual, tuple) for vm in change.actual]
        return [chain(subject, "still listed", "Deleted VMs", vms)] if vms else []
    return []


def _names(refs: Iterable[Ref]) -> str:
    return series((ref.name for ref in refs), most=3)
