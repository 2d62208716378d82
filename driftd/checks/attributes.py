"""Every compared field that no other check reports, less what another owner may change."""

from collections.abc import Iterator

from driftd.catalog import KINDS, is_kind, kind_of
from driftd.catalog.instances import TEMPLATES
from driftd.catalog.vpc import FIREWALLS
from driftd.checks import allowances
from driftd.checks.check import Check, Wording
from driftd.checks.commands import terraform_apply
from driftd.checks.evidence import Evidence
from driftd.checks.exposure import is_widened
from driftd.model.findings import Change, Finding, Severity
from driftd.model.reads import Read
from driftd.model.resources import Claim, Resource
from driftd.model.text import count, series

_COMPARED = [kind for kind in KINDS.values() if kind.attributes]


def _reads(evidence: Evidence) -> Iterator[Read]:
    for kind in _COMPARED:
        yield from evidence.lists_for(kind, kind)
        for claim, live in evidence.pairs(kind):
            yield from allowances.reads(evidence, claim, live)


def _report(check: Check, claim: Claim, changes: list[Change]) -> Iterator[Finding]:
    if changes:
        finding = check.finding(claim, Wording(check.meaning, check.cure), sorted(changes, key=lambda c: c.field))
        yield check.with_changes(finding, finding.changes)


def _is_widening(claim: Claim, live: Resource) -> bool:
    return is_kind(claim.ref, FIREWALLS) and is_widened(claim.resource, live)


def _drift(evidence: Evidence) -> Iterator[Finding]:
    for kind in _COMPARED:
        for claim, live in evidence.pairs(kind):
            if not (WIDENED.name in evidence.checks and _is_widening(claim, live)):
                yield from _report(DRIFT, claim, allowances.unexcused(evidence, claim, live))


def _widened(evidence: Evidence) -> Iterator[Finding]:
    for claim, live in evidence.pairs(FIREWALLS):
        if _is_widening(claim, live):
            yield from _report(WIDENED, claim, allowances.unexcused(evidence, claim, live))


def _wording(finding: Finding) -> Wording:
    fields = [change.field for change in finding.changes]
    message = f"{count(len(fields), 'field')} of this {kind_of(finding.resource).noun} drifted: {series(fields)}."
    if finding.check == WIDENED.name:
        message = f"This firewall now lets more through. Changed: {series(fields)}."
    advice = "Put it back, or change the configuration to match. Read the plan first: some changes force a replacement."
    if is_kind(finding.resource, TEMPLATES):
        advice = "A template cannot be edited, so this one was created again. Replace it, or change the configuration."
    return Wording(message, advice, (terraform_apply(f"-target={finding.address}"),))


DRIFT = Check(
    name="attribute-drift",
    severities=(Severity.WARNING,),
    meaning="A compared field that no other check covers differs from state.",
    causes=(
        "An edit in the console or by another tool. State does not record ignore_changes. For a field that the "
        "configuration leaves to the server, Terraform's plan is silent, and a refresh adopts the new value."
    ),
    cure="Run `terraform apply`, or change the configuration. For a field that another tool owns, add an ignore rule.",
    reads=_reads,
    findings=_drift,
    reword=_wording,
    absorbs=True,
    follow_ups=allowances.reads,
)

WIDENED = Check(
    name="firewall-widened",
    severities=(Severity.CRITICAL,),
    meaning="A firewall rule differs from state in a way that lets more traffic through.",
    causes="Someone opened a range or port to debug, or disabled a deny rule, and did not put it back.",
    cure="Find out who needs it, from the audit log. Then run `terraform apply`, or put it in the configuration.",
    reads=lambda evidence: evidence.lists_for(FIREWALLS, FIREWALLS),
    findings=_widened,
    reword=_wording,
    absorbs=True,
)
