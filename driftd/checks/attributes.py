"""Checks of every compared field that no other check reports and no other owner may change."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from driftd.catalog.compute.networks import FIREWALLS
from driftd.catalog.entry import Kind
from driftd.catalog.registry import kind_of
from driftd.catalog.tree import UNKNOWN
from driftd.checks.check import Check
from driftd.compare import allowances, firewalls, grants, meanings
from driftd.compare.estate import setter_of
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.findings import Finding, Severity
from driftd.model.reads import Read
from driftd.model.resources import Claim, Resource
from driftd.model.text import count, series

_FILTERS = (FIREWALLS, *firewalls.WITH_RULES)
"""The kinds that decide what traffic gets through."""


def _reads(kinds: Collection[Kind], evidence: Evidence) -> Iterator[Read]:
    yield from evidence.reads_of(kinds)
    for kind in kinds:
        for claim, live in allowances.suspects(evidence, kind):
            yield from allowances.reads(evidence, claim, live)


def _report(check: Check, claim: Claim, changes: list[Change]) -> Iterator[Finding]:
    if changes:
        changes = sorted(changes, key=lambda change: change.field)
        setter = setter_of(claim, changes[0].attribute)
        yield check.finding(claim.with_joined_secrets(setter) if setter else claim, changes=changes)


def is_widening(evidence: Evidence, claim: Claim, live: Resource) -> bool:
    if grants.is_authoritative(kind := kind_of(claim.ref)):
        changes = allowances.unexcused(evidence, claim, live)
        return any(not grant.is_deleted for change in changes for grant in grants.gained(claim.ref, change))
    if not claim.ref.is_compute:
        return meanings.is_widened(evidence, claim, live)
    if kind is FIREWALLS:
        rules = _with_declared(evidence, claim.ref.project)
        return firewalls.is_widened(claim.resource, live) or firewalls.is_reordered(claim.resource, live, rules)
    return kind in _FILTERS and firewalls.is_widened(*allowances.own_sides(evidence.estate, claim, live))


def _with_declared(evidence: Evidence, project: str) -> Iterator[tuple[Resource, Resource]]:
    """Yield each VPC rule as it was declared and as it is. For a rule in no state, both are the live one."""
    for live in evidence.listing(project, FIREWALLS).resources.values():
        claim = evidence.estate.managed.get(live.ref)
        yield claim.resource if claim else live, live


def _drift(evidence: Evidence) -> Iterator[Finding]:
    for kind in evidence.estate.kinds:
        graver = WIDENED if kind in _FILTERS else ACCESS_WIDENED
        for claim, live in allowances.suspects(evidence, kind):
            if not (graver.name in evidence.checks and is_widening(evidence, claim, live)):
                yield from _report(DRIFT, claim, allowances.unexcused(evidence, claim, live))


def _kinds_that_admit(evidence: Evidence) -> list[Kind]:
    authoritative = filter(grants.is_authoritative, evidence.estate.kinds)
    return list(dict.fromkeys((*authoritative, *meanings.kinds_that_widen(evidence))))


def _widened(check: Check, kinds: Iterable[Kind], evidence: Evidence) -> Iterator[Finding]:
    for kind in kinds:
        for claim, live in allowances.suspects(evidence, kind):
            if is_widening(evidence, claim, live):
                yield from _report(check, claim, allowances.unexcused(evidence, claim, live))


def rejudged(finding: Finding, evidence: Evidence) -> Finding:
    """Turn a widening into plain drift if its changes that are not ignored let nothing more through."""
    claim, live = evidence.estate.managed[finding.subject], evidence.live(finding.subject)
    assert live is not None
    left, nodes = {change.attribute for change in finding.changes}, kind_of(claim.ref).attributes.children
    sides = zip(nodes, claim.resource.attributes, live.attributes, strict=True)
    values = tuple(have if node.name in left or want is UNKNOWN else want for node, want, have in sides)
    if DRIFT.name not in evidence.checks or is_widening(evidence, claim, structs.replace(live, attributes=values)):
        return finding
    return DRIFT.with_changes(replace(finding, check=DRIFT.name, severity=DRIFT.severities[0]), finding.changes)


def _summary(finding: Finding) -> str:
    fields, noun = [change.field for change in finding.changes], kind_of(finding.resource).noun
    if finding.check == WIDENED.name:
        return f"This {noun} now lets more through. Changed: {series(fields)}."
    if finding.check == ACCESS_WIDENED.name:
        return f"This {noun} now gives more access. Changed: {series(fields)}."
    return f"{count(len(fields), 'field')} of this {noun} drifted: {series(fields)}."


DRIFT = Check(
    name="attribute-drift",
    severities=(Severity.WARNING,),
    meaning="A compared field that no other check covers differs from state.",
    causes=(
        "An edit in the console or by another tool. Without the code, ignore_changes is unknown. For a field that the "
        "configuration leaves to the server, Terraform's plan is silent, and a refresh adopts the new value."
    ),
    cure=(
        "Follow the finding's advice, since an apply may leave the field as it is or replace the resource. Or change "
        "the configuration. For a field that another tool owns, add an ignore rule."
    ),
    reads=lambda evidence: _reads(evidence.estate.kinds, evidence),
    findings=_drift,
    describe=_summary,
    absorbs=True,
    follow_ups=allowances.reads,
)

WIDENED: Check = Check(
    name="firewall-widened",
    severities=(Severity.CRITICAL,),
    meaning="A firewall rule, firewall policy or Cloud Armor policy differs from state and lets more traffic through.",
    causes="Someone opened a range or port to debug, or disabled or previewed a deny rule, and did not put it back.",
    cure="Ask its last writers who needs it. Then put it back as the finding says, or put it in the configuration.",
    reads=lambda evidence: evidence.reads_of(_FILTERS),
    findings=lambda evidence: _widened(WIDENED, _FILTERS, evidence),
    describe=_summary,
    absorbs=True,
)

ACCESS_WIDENED: Check = Check(
    name="access-widened",
    severities=(Severity.CRITICAL,),
    meaning="An IAM binding or policy, or a resource beside Compute, now admits more callers or gives them more.",
    causes="Someone gave a role or opened access by hand, and did not take it back.",
    cure="Ask its last writers who needs it. Then put it back as the finding says, or put it in the configuration.",
    reads=lambda evidence: _reads(_kinds_that_admit(evidence), evidence),
    findings=lambda evidence: _widened(ACCESS_WIDENED, _kinds_that_admit(evidence), evidence),
    describe=_summary,
    absorbs=True,
    follow_ups=allowances.reads,
)

WIDENINGS = {check.name: check for check in (WIDENED, ACCESS_WIDENED)}
"""These checks report in place of `attribute-drift`."""
