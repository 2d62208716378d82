"""Checks that a MIG lists the target pools that it is declared with, and no others."""

from collections.abc import Iterator

from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.checks.check import Check
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.findings import Finding, Severity
from driftd.model.reads import ListAll, ListMembers, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim
from driftd.model.text import series


def _differing(evidence: Evidence) -> Iterator[tuple[Claim, frozenset[Ref], frozenset[Ref]]]:
    for claim, live in evidence.pairs(GROUPS):
        expected, actual = claim.resource.pools, live.pools or frozenset()
        if expected is not None and expected != actual:
            yield claim, expected, actual


def _change(expected: frozenset[Ref], actual: frozenset[Ref]) -> list[Change]:
    return [Change("target_pools", tuple(sorted(expected)), tuple(sorted(actual)))]


def _pools_named(pools: frozenset[Ref]) -> str:
    return f"target pool{'s' if len(pools) > 1 else ''} {series(sorted(ref.name for ref in pools))}"


def _attached_reads(evidence: Evidence) -> Iterator[Read]:
    yield from evidence.lists_for(GROUPS, GROUPS)
    for claim, expected, actual in _differing(evidence):
        if actual - expected:
            yield ListAll(claim.ref.project, POOLS.name)
            yield ListMembers(claim.ref)


def _attached(evidence: Evidence) -> Iterator[Finding]:
    for claim, expected, actual in _differing(evidence):
        if not (extra := actual - expected):
            continue
        vms = evidence.members(claim.ref).resources.keys()
        held = {pool: vms & live.members for pool in sorted(extra) if (live := evidence.live(pool))}
        message = f"This MIG is still attached to {_pools_named(extra)}"
        if exposed := set().union(*held.values()):
            message += f", which {'hold' if len(extra) > 1 else 'holds'} {len(exposed):,} of its VMs"
        yield STILL_ATTACHED.finding(claim, f"{message}.", _change(expected, actual), extra)


def _detached(evidence: Evidence) -> Iterator[Finding]:
    for claim, expected, actual in _differing(evidence):
        if lost := expected - actual:
            summary = f"Not attached to {_pools_named(lost)}, so its new VMs get no traffic from there."
            yield DETACHED.finding(claim, summary, _change(expected, actual), lost)


STILL_ATTACHED = Check(
    name="target-pool-still-attached",
    severities=(Severity.CRITICAL,),
    meaning="The live MIG lists a target pool that the declared one does not.",
    causes=(
        "Providers 2.19 to 3.24 skip the removal of a MIG's last pool and report success. Or someone attached the "
        "pool by hand. A refresh copies the pool into state, after which only --plan shows it."
    ),
    cure=(
        "Detach the pool with `gcloud compute instance-groups managed set-target-pools`, then check that the MIG's "
        "VMs have left it. Use provider 3.25 or later."
    ),
    reads=_attached_reads,
    findings=_attached,
    absorbs=True,
    members=lambda expected, actual: actual - expected,
)

DETACHED = Check(
    name="target-pool-detached",
    severities=(Severity.CRITICAL,),
    meaning="The declared MIG lists a target pool that the live one does not.",
    causes="Someone took the MIG out of the pool by hand, perhaps during an incident.",
    cure="Find out whether that was meant. Then apply, or take the pool out of target_pools.",
    reads=lambda evidence: evidence.lists_for(GROUPS, GROUPS),
    findings=_detached,
    absorbs=True,
    members=lambda expected, actual: expected - actual,
)
