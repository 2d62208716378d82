"""What the checks of a plan share."""

from dataclasses import replace

from driftd.checks.check import Check, Wording
from driftd.compare.evidence import Evidence
from driftd.model.findings import NO_RESOURCE, Basis, Finding, Severity
from driftd.model.plans import CREATE, DELETE, Planned, PlannedChanges
from driftd.model.refs import Ref
from driftd.model.text import without_indices


def plan_of(evidence: Evidence) -> PlannedChanges:
    assert evidence.plan_changes is not None
    return evidence.plan_changes


def finding_on(
    check: Check,
    evidence: Evidence,
    item: Planned,
    wording: Wording,
    severity: Severity | None = None,
    related: tuple[Ref, ...] = (),
) -> Finding:
    finding = check.finding(item.ref or NO_RESOURCE, wording, related=related, severity=severity)
    return replace(finding, address=item.address, source=plan_of(evidence).source, basis=Basis.PLAN)


def collides(item: Planned) -> bool:
    is_covered = item.type.startswith("google_compute_") or bool(item.spellings)
    return is_covered and item.actions == (CREATE, DELETE) and item.keeps_identity


def new_name(item: Planned) -> str | None:
    """HCL that gives its replacement another name. One literal name would not do for a block with several instances."""
    # No more than a prefix may have, and nothing that HCL would interpret.
    prefix = "".join(c if c.isascii() and c.isalnum() else "-" for c in item.name)[:36]
    if item.has_name_prefix:
        return f'# In place of name:\nname_prefix = "{prefix}-"'
    return f'name = "{prefix}-2"' if without_indices(item.address) == item.address else None
