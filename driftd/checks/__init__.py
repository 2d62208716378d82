"""Pure checks. Each says what it needs to read, and what it finds given the answers."""

from collections.abc import Iterable
from dataclasses import replace

from driftd.checks import (
    access,
    attachments,
    attributes,
    existence,
    labels,
    plan_deletions,
    plan_reverts,
    plans,
    pools,
    rollouts,
    templates,
    unmanaged,
)
from driftd.checks.boot_disks import disk_of, param_of
from driftd.checks.check import Check
from driftd.checks.evidence import Evidence
from driftd.checks.masking import without_secrets
from driftd.model.findings import Finding
from driftd.model.reads import Read

_OF_PLANS = (plan_deletions, plans, plan_reverts)
CHECKS = {
    check.name: check
    for subject in (
        attachments,
        pools,
        labels,
        templates,
        rollouts,
        existence,
        attributes,
        access,
        unmanaged,
        *_OF_PLANS,
    )
    for check in vars(subject).values()
    if isinstance(check, Check)
}
DEFAULT_CHECKS = frozenset(name for name, check in CHECKS.items() if check.on_by_default)


def wanted(checks: Iterable[Check], evidence: Evidence) -> set[Read]:
    """The reads that are still to be made."""
    return {read for check in checks for read in check.reads(evidence)} - evidence.answers.keys()


def judge(checks: Iterable[Check], evidence: Evidence) -> list[Finding]:
    """Run the checks. A resource that two states claim gets only the finding that says so."""
    disputed = {ref for ref, claims in evidence.estate.owners.items() if len(claims) != 1}
    return [
        without_secrets(check, _with_boot_disk(check, finding, evidence), evidence)
        for check in checks
        for finding in check.findings(evidence)
        if check is existence.CLAIMED_TWICE or finding.resource not in disputed
    ]


def _with_boot_disk(check: Check, finding: Finding, evidence: Evidence) -> Finding:
    """A finding on a field of a VM's boot disk names that disk, which its advice acts on."""
    if not any(param_of(change.field) for change in finding.changes):
        return finding
    live, claim = evidence.live(finding.resource), evidence.estate.managed[finding.resource]
    if not (live and (disk := disk_of(live))) or claim.is_sensitive("boot_disk.source"):
        return finding
    return check.with_changes(replace(finding, related=(disk,)), finding.changes)
