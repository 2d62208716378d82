"""The check for public grants that no state gives, and the other such grants, which `resource-unmanaged` reports."""

from collections.abc import Iterator
from dataclasses import replace

from driftd.catalog.grants import Grant
from driftd.catalog.registry import kind_of
from driftd.checks.check import Check
from driftd.compare import grants
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change, short_slow_digest
from driftd.model.findings import Finding, Severity
from driftd.model.reads import Read
from driftd.model.refs import MEMBERS, Ref
from driftd.model.resources import Claim
from driftd.model.text import series

_PUBLIC = {"allUsers": "Everyone on the internet", "allAuthenticatedUsers": "Everyone with a Google account"}


def _finding(check: Check, evidence: Evidence, claim: Claim, whole: Ref, grant: Grant) -> Finding:
    """The finding has the address of the resource that the grant is on, where a state manages that itself."""
    who, when = _PUBLIC.get(grant.member, grant.member), ", under a condition" if grant.condition else ""
    summary = f"{who} has {grant.role} on this {kind_of(whole).noun}{when}. No state gives it."
    changes = [Change("role", None, grant.role), Change("member", None, grant.member)]
    finding = check.finding(whole.part(MEMBERS, grant.key), summary, changes)
    if evidence.secrets(whole).are_in([grant.member]):
        masked = whole.part(MEMBERS, f"sensitive-{short_slow_digest(grant.key, whole)}")
        finding = replace(finding, resource=masked, unmasked=finding.resource)
    return replace(finding, source=claim.source, address=claim.address if claim.ref == whole else None)


def _public(evidence: Evidence) -> Iterator[Finding]:
    return (
        _finding(GRANT_UNMANAGED, evidence, *stray) for stray in grants.strays(evidence) if stray[2].member in _PUBLIC
    )


def reads_for_others(evidence: Evidence) -> Iterator[Read]:
    yield from grants.reads(evidence)
    for _, whole, grant in grants.strays(evidence):
        yield from grants.number_reads(whole, grant)


def others(check: Check, evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding of the check for each grant in no state that is not Google's and is not reported as public."""
    for claim, whole, grant in grants.strays(evidence):
        is_reported = grant.member in _PUBLIC and GRANT_UNMANAGED.name in evidence.checks
        if not (is_reported or grants.is_googles(evidence, whole, grant)):
            yield _finding(check, evidence, claim, whole, grant)


def owner_notes(evidence: Evidence) -> Iterator[str]:
    """Name the owners that no state gives while the check for them is off, so that a new one is not passed over."""
    if GRANT_UNMANAGED.name not in evidence.checks or "resource-unmanaged" in evidence.checks:
        return
    owners = sorted(
        f"{grant.member} on {kind_of(whole).noun} {whole.name}"
        for _, whole, grant in grants.strays(evidence)
        if grant.role == "roles/owner" and grant.member not in _PUBLIC
        if not evidence.secrets(whole).are_in([grant.member])
    )
    if owners:
        yield f"No state gives roles/owner to {series(owners)}. Enable `resource-unmanaged` to get a finding for each."


GRANT_UNMANAGED: Check = Check(
    name="grant-unmanaged",
    severities=(Severity.CRITICAL,),
    meaning="allUsers or allAuthenticatedUsers has a role that no state gives, on a resource that a state manages.",
    causes="Someone made it public by hand, or the grant belongs to a state that driftd was not given.",
    cure="Ask its last writers who needs it. Then remove the grant, or add it to the configuration.",
    reads=grants.reads,
    findings=_public,
    needs_every_state=True,
)
