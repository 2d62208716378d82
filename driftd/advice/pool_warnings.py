"""Warn, as the ``empty-pool`` guard would, of commands that take the last running VM out of a served pool."""

from collections.abc import Sequence
from dataclasses import replace

from driftd.catalog import is_kind
from driftd.catalog.compute.balancers import FORWARDING_RULES
from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.sets import members_of
from driftd.checks.attributes import DRIFT
from driftd.checks.compute.attachments import DETACHED, STILL_ATTACHED
from driftd.checks.compute.pools import STALE_MEMBER
from driftd.compare.evidence import Evidence
from driftd.compare.pool_traffic import Removal, emptied
from driftd.engine.live_reads import LiveReads
from driftd.model.findings import Finding, Status
from driftd.model.reads import ListAll
from driftd.model.refs import Ref

_WARNING = "Give it other VMs first, or these commands stop its traffic."
_KINDS = (FORWARDING_RULES, GROUPS, INSTANCES, POOLS)


def warned(findings: Sequence[Finding], evidence: Evidence, cloud: LiveReads, *, together: bool) -> list[Finding]:
    """``together`` counts the commands of all the findings as run. A read that fails here is no gap."""
    removals = {place: own for place, finding in enumerate(findings) if (own := _removals(finding, evidence))}
    if not removals:
        return list(findings)
    reads = {ListAll(findings[place].project, kind.name) for place in removals for kind in _KINDS}
    seen, everything = replace(evidence, answers=dict(cloud.read(reads))), set().union(*removals.values())
    results = list(findings)
    for place, own in removals.items():
        finding = findings[place]
        pools = sorted({subject if is_kind(subject, POOLS) else Ref(key) for subject, key in own})
        danger = emptied(pools, everything if together else own, seen)
        if not all(seen.listing(finding.project, kind).complete for kind in (GROUPS, INSTANCES, POOLS)):
            danger = "A read failed, so the pool may keep no running VM."
        if danger and _WARNING not in finding.advice:
            results[place] = replace(finding, advice=f"{danger} {_WARNING} {finding.advice}")
    return results


def _removals(finding: Finding, evidence: Evidence) -> set[Removal]:
    if finding.status is Status.IGNORED:
        return set()
    if finding.check == STALE_MEMBER.name or (finding.check == DRIFT.name and is_kind(finding.resource, POOLS)):
        # Where the commands also put a VM back, the pool is not left empty.
        surplus = (change.actual for change in finding.changes if change.field == "instances" and not change.expected)
        return {(finding.resource, vm) for vms in surplus for vm in members_of(vms)}
    if finding.check not in (STILL_ATTACHED.name, DETACHED.name):
        return set()
    # The command of either check sets the whole list of pools.
    claim, live = evidence.estate.managed.get(finding.resource), evidence.live(finding.resource)
    if not (claim and live and live.pools):
        return set()
    return {(finding.resource, pool) for pool in live.pools.difference(claim.resource.pools or ())}
