"""Pure checks. Each says what it needs to read, and what it finds given the answers."""

from collections.abc import Iterable

from driftd.checks import (
    access,
    attachments,
    attributes,
    existence,
    labels,
    plans,
    pools,
    rollouts,
    templates,
    unmanaged,
)
from driftd.checks.check import Check
from driftd.checks.evidence import Evidence
from driftd.model.findings import Finding
from driftd.model.reads import Read

CHECKS = {
    check.name: check
    for subject in (attachments, pools, labels, templates, rollouts, existence, attributes, access, unmanaged, plans)
    for check in vars(subject).values()
    if isinstance(check, Check)
}
DEFAULT_CHECKS = frozenset(name for name, check in CHECKS.items() if check.on_by_default)


def wanted(checks: Iterable[Check], evidence: Evidence) -> set[Read]:
    """The reads that are still to be made."""
    return {read for check in checks for read in check.reads(evidence)} - evidence.answers.keys()


def judge(checks: Iterable[Check], evidence: Evidence) -> list[Finding]:
    """Run the checks. A resource that two states claim gets only the finding that says so."""
    disputed = evidence.estate.owners.keys() - evidence.estate.managed.keys()
    return [
        finding
        for check in checks
        for finding in check.findings(evidence)
        if check is existence.CLAIMED_TWICE or finding.resource not in disputed
    ]
