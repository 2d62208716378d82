"""Every check, and how the user's settings choose among them. A check says what to read, and what it finds."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from driftd.checks import attributes, existence, grants, labels, unapplied, unmanaged
from driftd.checks.check import Check
from driftd.checks.compute import access, attachments, pools, templates
from driftd.checks.plan import failures, reverts
from driftd.compare import boot_disks
from driftd.compare.evidence import Evidence
from driftd.model.errors import ConfigError
from driftd.model.findings import Finding, Severity
from driftd.model.globs import matches
from driftd.model.reads import Read

_OF_SCANS = (attachments, pools, labels, templates, existence, attributes, access, grants, unmanaged, unapplied)
_OF_PLANS = (failures, reverts)
CHECKS = {c.name: c for module in (*_OF_SCANS, *_OF_PLANS) for c in vars(module).values() if isinstance(c, Check)}
DEFAULT_CHECKS = frozenset(name for name, check in CHECKS.items() if check.on_by_default)


def wanted(checks: Iterable[Check], evidence: Evidence) -> set[Read]:
    """Return the reads that are still to be made."""
    return {read for check in checks for read in check.reads(evidence)} - evidence.answers.keys()


def judge(checks: Iterable[Check], evidence: Evidence) -> list[Finding]:
    """Run the checks. A resource that two states claim gets only the finding that says so."""
    disputed = {ref for ref, claims in evidence.estate.owners.items() if len(claims) != 1}
    return [
        check.without_secrets(_with_boot_disk(finding, evidence), evidence)
        for check in checks
        for finding in check.findings(evidence)
        if check is existence.CLAIMED_TWICE or finding.resource not in disputed
    ]


def _with_boot_disk(finding: Finding, evidence: Evidence) -> Finding:
    """Name a VM's boot disk if the finding has its fields, since the advice acts on it. State may mark it sensitive."""
    vm = evidence.live(finding.resource) if any(boot_disks.is_on_disk(c.field) for c in finding.changes) else None
    if vm is None or evidence.estate.managed[finding.resource].is_sensitive(boot_disks.SOURCE):
        return finding
    return replace(finding, related=(disk,)) if (disk := boot_disks.boot_disk_of(vm)) else finding


def toggled(on: Collection[str], enable: Sequence[str], disable: Sequence[str]) -> list[str]:
    """Return the checks that stay on. Where both lists match one, the more specific pattern wins, else ``disable``."""
    return [
        name
        for name in CHECKS
        if _specificity(disable, name) < max(_specificity(enable, name), 0 if name in on else -1)
    ]


def select(enable: Sequence[str], disable: Sequence[str], *, for_plans: bool = False) -> list[Check]:
    if not (names := [n for n in toggled(DEFAULT_CHECKS, enable, disable) if CHECKS[n].for_plans == for_plans]):
        raise ConfigError("Every check is disabled, so there is nothing to scan. Enable at least one.")
    return [CHECKS[name] for name in names]


def turned_off(selected: Sequence[Check]) -> tuple[str, ...]:
    """Return the checks that run by default and were not selected."""
    peers = (check for check in CHECKS.values() if check.for_plans == selected[0].for_plans)
    return tuple(check.name for check in peers if check.on_by_default and check not in selected)


def _specificity(patterns: Iterable[str], name: str) -> int:
    """Return how many characters of the name the best pattern spells out, or -1 if none matches."""
    return max(
        (len(p.replace("*", "").replace("?", "")) + (p == name) for p in patterns if matches(p, name)), default=-1
    )


def severities(check: Check, overrides: Mapping[str, Severity]) -> tuple[Severity, ...]:
    best = max(overrides, key=lambda pattern: _specificity([pattern], check.name), default=None)
    return (overrides[best],) if best is not None and matches(best, check.name) else check.severities
