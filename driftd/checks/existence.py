"""Checks that each resource in state exists, is the same one, and has one owner."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from driftd.catalog.registry import kind_of, read_for
from driftd.catalog.sets import settings
from driftd.checks.check import Check
from driftd.compare.evidence import Evidence
from driftd.model.changes import SENSITIVE, Change
from driftd.model.findings import NO_RESOURCE, Basis, Finding, Severity
from driftd.model.reads import Get, ListAll, Read
from driftd.model.resources import Claim, Resource
from driftd.model.text import count, series


def _missing_reads(evidence: Evidence) -> Iterator[Read]:
    yield from evidence.reads_to_find(evidence.estate.kinds)
    yield from evidence.missing.confirmations
    # What a refresh has dropped from state is still looked for, since its finding ends when it is back.
    estate = evidence.estate
    for ref in estate.found_missing.difference(estate.owners):
        read = read_for(ref)
        # A list from a project that is no longer scanned would give other checks resources to judge.
        yield Get(ref.whole) if isinstance(read, ListAll) and ref.project not in estate.projects else read


def _missing(evidence: Evidence) -> Iterator[Finding]:
    for ref in evidence.missing.certain:
        claim = evidence.estate.managed[ref]
        yield MISSING.finding(claim, f"This {kind_of(ref).noun} is in state but does not exist.{_as_a_rule(claim)}")
    claims = (evidence.estate.managed[ref] for ref in evidence.missing.certain)
    reported = {(claim.address, claim.ref.project) for claim in claims}
    for gone in (each for each in evidence.estate.deletions if (each.address, each.project) not in reported):
        finding = MISSING.finding(NO_RESOURCE, f"The plan found this {gone.type} deleted outside Terraform.")
        yield replace(finding, address=gone.address, source=gone.source, basis=Basis.PLAN, is_per_source=True)


def _as_a_rule(claim: Claim) -> str:
    """Say what a policy's rule did, since its name is only a priority. Any other resource gets an empty text."""
    tree, names = kind_of(claim.ref).attributes, ("action", "match")
    if not all(name in tree.places for name in names):
        return ""
    content = tree.entry_content(claim.resource.attributes, [])
    shown = {name: SENSITIVE if claim.is_sensitive(name) else content[name] for name in names if name in content}
    return f" It had {series(settings(shown), most=8)}." if shown else ""


def is_replaced(claim: Claim, live: Resource, evidence: Evidence) -> bool:
    """Return whether the live resource is another one, by its numeric ID or else by when it was created.

    One that driftd created from state counts as the same.
    """
    if evidence.estate.recreated and (live.ref, live.numeric_id) in evidence.estate.recreated:
        return False
    recorded, actual = claim.resource.numeric_id, live.numeric_id
    if not (recorded and actual):
        return bool(claim.resource.created and live.created and claim.resource.created != live.created)
    if not (recorded.isdecimal() and actual.isdecimal()):
        return recorded != actual
    # An ID that state holds as a JSON number may have passed through a double, in jq or in the provider.
    return recorded != actual and int(recorded) not in (int(float(actual)), int(Decimal(repr(float(actual)))))


def _new_identity(recorded: Resource, live: Resource) -> Change:
    if recorded.numeric_id and live.numeric_id:
        field = next(field.state[0] for field in kind_of(live.ref).fields if field.slot == "numeric_id")
        return Change(field, recorded.numeric_id, live.numeric_id)
    before, after = (time.isoformat(timespec="milliseconds") for time in (recorded.created, live.created) if time)
    return Change("creation_timestamp", before, after)


def _replaced(evidence: Evidence) -> Iterator[Finding]:
    for kind in evidence.estate.kinds:
        for claim, live in evidence.pairs(kind):
            if is_replaced(claim, live, evidence):
                summary = f"This {kind.noun} was deleted and created again under the same name."
                yield REPLACED.finding(claim, summary, [_new_identity(claim.resource, live)])


def _claimed_twice(evidence: Evidence) -> Iterator[Finding]:
    for claims in evidence.estate.owners.values():
        if len(claims) > 1:
            owners = series(f"{claim.address} in {claim.source}" for claim in claims)
            yield CLAIMED_TWICE.finding(claims[0], f"It is managed by {count(len(claims), 'state')}: {owners}.")


MISSING = Check(
    name="resource-missing",
    severities=(Severity.CRITICAL,),
    meaning="A resource is in state but not in the cloud.",
    causes="It was deleted outside Terraform, or the state is an old copy.",
    cure="Apply to create it again, or remove it from the configuration.",
    reads=_missing_reads,
    findings=_missing,
    when_absorbed="This {noun} was deleted outside Terraform.",
)

REPLACED = Check(
    name="resource-replaced",
    severities=(Severity.WARNING,),
    meaning="A resource has the name that state records, but another numeric ID or time of creation.",
    causes="It was deleted and created again outside Terraform, perhaps from a backup.",
    cure="Check the new resource, then apply with `-refresh-only`.",
    reads=lambda evidence: evidence.reads_to_find(kind for kind in evidence.estate.kinds if kind.is_listed),
    findings=_replaced,
)

CLAIMED_TWICE = Check(
    name="resource-claimed-twice",
    severities=(Severity.WARNING,),
    meaning="Two states of different lineage manage one resource, so it gets no other finding.",
    causes="It was imported into a new state and never removed from the old one. Each apply can undo the other's.",
    cure="Use `state rm` or a `removed` block in all states but one.",
    findings=_claimed_twice,
)
