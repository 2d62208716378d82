"""The check for what the code or a plan says and no apply has done, where state and the cloud agree."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.compute.networks import FIREWALLS
from driftd.catalog.registry import is_kind, kind_of, value_of
from driftd.checks.attributes import is_widening
from driftd.checks.check import Check
from driftd.checks.existence import MISSING
from driftd.compare import allowances, firewalls
from driftd.compare.coded import Coded
from driftd.compare.estate import Estate, setter_of
from driftd.compare.evidence import Evidence
from driftd.compare.traffic import Reach, is_dangerous
from driftd.compare.unapplied import reports_blocks, states_beside_code
from driftd.model.changes import Change
from driftd.model.findings import NO_RESOURCE, Basis, Finding, Severity
from driftd.model.plans import CREATE, DELETE
from driftd.model.reads import Read
from driftd.model.resources import Claim, PendingChange, Resource, Role, State
from driftd.model.text import count, series

NO_OBJECT, NO_BLOCK = Change("(object)", "present", None), Change("(object)", None, "present")
REPLACEMENT = Change("(object)", "replaced", "present")
"""These changes stand for a whole object, so that accepting a changed value does not accept a deletion too."""


def _owner(estate: Estate, claim: Claim) -> Claim | None:
    """Return the claim that stands for this object's resource in the scan, which may join several objects."""
    owner = estate.managed.get(claim.ref) or estate.shown_on_parents.get(claim.ref)
    objects = (owner.joined or (owner,)) if owner else ()
    return owner if any((each.source, each.address) == (claim.source, claim.address) for each in objects) else None


def _live(evidence: Evidence, claim: Claim) -> Resource | None:
    """A part that is shown on its parent is not read by itself, and its drift is the parent's finding."""
    return claim.resource if claim.ref in evidence.estate.shown_on_parents else evidence.live(claim.ref)


def _differing(evidence: Evidence) -> Iterator[tuple[Claim, Coded, Resource]]:
    for _, beside in states_beside_code(evidence.estate):
        for claim in beside.differing:
            if _owner(evidence.estate, claim) and (live := _live(evidence, claim)):
                yield claim, beside.values[claim.address], live


def _reads(evidence: Evidence) -> Iterator[Read]:
    estate = evidence.estate
    if estate.code or any(state.pending for state in estate.states):
        yield from evidence.reads_of(estate.kinds)
    for _, own, live in _differing(evidence):
        yield from allowances.reads(evidence, own.claim, live)


def _changes(evidence: Evidence, claim: Claim, own: Coded, live: Resource) -> Iterator[Change]:
    """Yield where the code differs from both state and the cloud, and nothing else may set the field."""
    held, wanted, owner = claim.resource, own.claim.resource, _owner(evidence.estate, claim) or claim
    sides = zip(kind_of(claim.ref).attributes.places, wanted.attributes, held.attributes, strict=True)
    names = {name for name, new, old in sides if new != old and (setter_of(owner, name) or claim).type == claim.type}
    drifted = {edit.path for change in evidence.differences(claim, live) for edit in change.edits}
    for change in allowances.unexcused(evidence, own.claim, live) if names else ():
        if change.attribute in names and (rest := change.only(lambda edit: edit.path not in drifted)):
            yield rest
    for field in ("target_pools", *(f"labels.{key}" for key in {*(held.labels or ()), *(wanted.labels or ())})):
        new, old, actual = (value_of(each, field) for each in (wanted, held, live))
        # A refresh records a label that is gone as an empty one.
        if (new or None) != (old or None) == (actual or None):
            yield Change(field, new, actual)
    yield from own.moved


def _severity(evidence: Evidence, own: Claim, live: Resource, fields: Collection[str]) -> Severity:
    """Give a warning where these top-level fields would be a critical finding if state had the code's values."""
    sides = zip(kind_of(own.ref).attributes.places, own.resource.attributes, live.attributes, strict=True)
    wanted = structs.replace(own.resource, attributes=tuple(new if name in fields else old for name, new, old in sides))
    is_grave = "target_pools" in fields or is_widening(evidence, structs.replace(own, resource=wanted), live)
    return Severity.WARNING if is_grave else Severity.INFO


def rejudged(finding: Finding, evidence: Evidence) -> Finding:
    """Return a finding on the code's values with the severity of the changes that are left in it."""
    for claim, own, live in _differing(evidence) if finding.severity is Severity.WARNING else ():
        if claim.ref == finding.subject:
            fields = {change.attribute for change in finding.changes}
            return replace(finding, severity=_severity(evidence, own.claim, live, fields))
    return finding


def without_absorbed(findings: Iterable[Finding], current: Iterable[Finding], evidence: Evidence) -> Iterator[Finding]:
    """Yield the findings less the unapplied code that an absorbed finding already reports, since that knows more."""
    absorbed = [each for each in current if each.basis is Basis.HISTORY]
    gone = {(each.source, each.address) for each in absorbed if each.check == MISSING.name}
    paths = {(each.resource, edit.path) for each in absorbed for change in each.all_changes for edit in change.edits}

    def unreported(finding: Finding) -> tuple[Change, ...]:
        if NO_OBJECT in finding.changes and (finding.source, finding.address) in gone:
            return ()
        left = (change.only(lambda edit: (finding.resource, edit.path) not in paths) for change in finding.changes)
        return tuple(filter(None, left))

    for finding in findings:
        if finding.check != NOT_APPLIED.name or (left := unreported(finding)) == finding.changes:
            yield finding
        elif left:
            yield rejudged(NOT_APPLIED.with_changes(finding, left), evidence)


def _left_over(claim: Claim, live: Resource) -> Finding:
    is_open = is_kind(claim.ref, FIREWALLS) and firewalls.public_reach(live) is Reach.EVERYONE
    is_grave = is_open and is_dangerous(firewalls.as_rule(live).traffic)
    return NOT_APPLIED.finding(claim, changes=[NO_BLOCK], severity=Severity.WARNING if is_grave else None)


def _at_address(state: State, address: str, changes: Collection[Change]) -> Finding:
    """Report what has no resource. From state, one that should exist and does not would be critical."""
    severity = Severity.WARNING if NO_OBJECT in changes else None
    finding = NOT_APPLIED.finding(NO_RESOURCE, changes=changes, severity=severity)
    return replace(finding, address=address, source=state.source, basis=state.basis, is_per_source=True)


def _from_code(evidence: Evidence) -> Iterator[Finding]:
    estate = evidence.estate
    for claim, own, live in _differing(evidence):
        if changes := sorted(_changes(evidence, claim, own, live), key=lambda change: change.field):
            severity = _severity(evidence, own.claim, live, {change.attribute for change in changes})
            yield NOT_APPLIED.finding(own.claim, changes=changes, severity=severity)
    for state, beside in states_beside_code(estate):
        for claim in beside.without_block:
            if _owner(estate, claim) and (seen := _live(evidence, claim)):
                yield _left_over(claim, seen)
        if reports_blocks(estate, state):
            yield from (_at_address(state, address, [NO_OBJECT]) for address in beside.without_object)


def _from_plans(evidence: Evidence) -> Iterator[Finding]:
    estate = evidence.estate
    for plan in (state for state in estate.states if state.pending):
        claims = {(claim.address, claim.role): claim for claim in plan.claims}
        deleted = {each.address for each in plan.deletions}
        for item in (item for item in plan.pending if item.is_deposed or item.address not in deleted):
            claim = claims.get((item.address, Role.DEPOSED if item.is_deposed else Role.MANAGED))
            if claim and item.is_deposed and is_kind(claim.ref, TEMPLATES):
                continue  # That is `template-deposed`.
            if claim is None or item.is_deposed:
                yield from [_at_address(plan, item.address, _planned(item))] if reports_blocks(estate, plan) else ()
            elif _owner(estate, claim) and (live := _live(evidence, claim)):
                yield from _on_resource(evidence, item, claim, live)


def _planned(item: PendingChange) -> tuple[Change, ...]:
    if item.actions in ((CREATE,), (DELETE,)):
        return (NO_OBJECT if CREATE in item.actions else NO_BLOCK,)
    return (*([REPLACEMENT] if CREATE in item.actions else ()), *item.changes)


def _on_resource(evidence: Evidence, item: PendingChange, claim: Claim, live: Resource) -> Iterator[Finding]:
    """A plan's claim has the planned values, so the other checks report the fields that they compare. Add the rest."""
    if item.actions == (DELETE,):
        yield _left_over(claim, live)
        return
    compared = evidence.comparisons.changes(claim.resource, live, evidence.estate.project_ids)
    reported = {change.attribute for change in allowances.unexcused(evidence, claim, live)}
    reported.update(c.attribute for c in evidence.boot_disks.unexcused(live, compared, labels=True))
    if (claim.resource.pools or frozenset()) != (live.pools or frozenset()):
        reported.add("target_pools")
    held, actual = claim.resource.labels or {}, live.labels or {}
    if held != actual if claim.owns_all_labels else not held.items() <= actual.items():
        reported.add("labels")
    own = [change for change in item.changes if change.field not in reported]
    # A tainted object is replaced with no change to its values.
    if own or (not item.changes and (CREATE in item.actions or not reported)):
        yield NOT_APPLIED.finding(claim, changes=_planned(replace(item, changes=tuple(own))))


def _findings(evidence: Evidence) -> list[Finding]:
    """Several objects can stand for one resource, which gets the finding of the first."""
    return list({each.id: each for each in reversed([*_from_code(evidence), *_from_plans(evidence)])}.values())


def _summary(finding: Finding) -> str:
    fields = [change.field for change in finding.changes if change.field != NO_OBJECT.field]
    if NO_OBJECT in finding.changes:
        return "This is in the code but not in state. It was never applied, or a refresh dropped it after a deletion."
    noun = kind_of(finding.resource).noun if finding.resource else "object"
    if NO_BLOCK in finding.changes:
        return f"This {noun} is no longer in the code, and the next apply would destroy it."
    if finding.basis is Basis.PLAN or not finding.resource:
        verb = "replace" if REPLACEMENT in finding.changes else "update"
        return f"The plan would {verb} this {noun}{f', for {series(fields)}' if fields else ''}."
    return (
        f"The code differs from both state and the cloud in {count(len(fields), 'field')} of this {noun}: "
        f"{series(fields)}. Either an edit waits for its apply, or a refresh hid drift."
    )


NOT_APPLIED = Check(
    name="code-not-applied",
    severities=(Severity.INFO, Severity.WARNING),
    meaning=(
        "State and the cloud agree, and the code or a plan says otherwise: another value, a block with no object, or "
        "an object with no block. It is a warning where the same difference from state would be critical."
    ),
    causes="An edit was merged and never applied, or a refresh copied drift into state. driftd cannot tell which.",
    cure="Read a plan. Then apply it if the code is right, or change the code if the cloud is.",
    reads=_reads,
    findings=_findings,
    describe=_summary,
)
