"""Complete the advice for changed attributes with what only a scan's evidence can tell: HCL, names and targets."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, count
from operator import ne

from driftd.advice import hcl, put_back
from driftd.advice.adoption import LONGEST, is_set_elsewhere, own_claim
from driftd.advice.cures import Cure, cure_of
from driftd.advice.hcl import Line
from driftd.advice.snippets import Writer
from driftd.advice.spellings import UnwritableError
from driftd.catalog import TERRAFORM_TYPES, applies, is_kind
from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.repeated import Members
from driftd.catalog.tree import Block, plain
from driftd.checks import attributes
from driftd.compare.evidence import Evidence
from driftd.compare.members import may_hold_copies, own_sides
from driftd.model.findings import Basis, Finding, Status
from driftd.model.reads import UNASKED, Answer, Get, Read
from driftd.model.resources import Claim, Role, State, once_per_state
from driftd.model.text import without_indices

_CHECKS = (attributes.DRIFT.name, attributes.WIDENED.name)


def reads(findings: Sequence[Finding]) -> set[Read]:
    """No finding rests on these. Where one fails, the advice only lacks a command."""
    vms = (each for each in findings if _has_cure(each) and is_kind(each.resource, INSTANCES))
    return {Get(f.resource) for f in vms if any(map(put_back.needs_fetch, f.changes)) and cure_of(f).unmended}


def with_cure(finding: Finding, evidence: Evidence, answers: Mapping[Read, Answer]) -> Finding:
    """Replace what ``attributes`` worded from the finding alone, and keep what was added to that."""
    if not _has_cure(finding) or (plain := cure_of(finding)).advice() not in finding.advice:
        return finding
    fetched = answers.get(Get(finding.resource), UNASKED).resources.get(finding.resource)
    cure = cure_of(finding, fetched or evidence.live(finding.resource))
    if evidence.secrets(finding.resource).are_in(word for command in cure.by_gcloud for word in command):
        cure = replace(cure, mended=(), by_gcloud=())
    fields, lines = _pinned(finding, _safe_to_pin(cure), evidence)
    others = (command for command in finding.commands if command not in plain.commands())
    return replace(
        finding,
        advice=finding.advice.replace(plain.advice(), cure.advice(fields)),
        commands=(*cure.commands(*_other_setters(finding, evidence)), *others),
        snippet="\n".join(hcl.aligned([hcl.comment("To put it back:"), *lines])) if lines else None,
    )


def _has_cure(finding: Finding) -> bool:
    return finding.check in _CHECKS and finding.status is not Status.IGNORED


def _safe_to_pin(cure: Cure) -> list[str]:
    """A block is written whole, and so would also set a field of it for which an apply replaces the resource."""
    unsafe = {field.partition(".")[0] for field in cure.replacing}
    return [field for field in cure.to_pin if field.partition(".")[0] not in unsafe]


def _pinned(finding: Finding, fields: Sequence[str], evidence: Evidence) -> tuple[list[str], list[Line]]:
    """Those of the fields that HCL can give their declared values, and that HCL. State has lost an absorbed value."""
    claim = own_claim(finding, evidence) if fields and finding.basis is not Basis.HISTORY else None
    if claim is None or (live := evidence.live(claim.ref)) is None:
        return [], []
    tree, room = TERRAFORM_TYPES[claim.type][0].attributes, LONGEST
    # The HCL would also undo what is ignored or is a controller's, and give this value to the block's other instances.
    unreported = {c.field.partition(".")[0] for c in evidence.differences(claim, live) if c not in finding.changes}
    states = (state for state in evidence.estate.states if state.source == claim.source and "[" in claim.address)
    varying = {place for state in states for place in _varying(state).get(str(finding.block), ())}
    # A parent's entry holds copies of its parts, which have blocks of their own and may be out of date.
    own_values = own_sides(evidence.estate, claim, live)[0].attributes
    done: list[str] = []
    lines: list[Line] = []
    for name in dict.fromkeys(field.partition(".")[0] for field in fields):
        own = [field for field in fields if field.partition(".")[0] == name]
        paths = frozenset(path for field in own for path in applies.paths_to(claim.type, field))
        place, writer = tree.places[name], Writer(claim.type, claim.ref, claim.is_sensitive, paths)
        if name in unreported or place in varying or own_values[place] != claim.resource.attributes[place]:
            continue
        if _has_unchanged_copies(finding, claim, name):
            continue
        try:
            written = writer.whole(tree.children[place], claim.resource.attributes[place], name)
        except UnwritableError:
            continue
        size = len(text := "\n".join(hcl.aligned(written)))
        if evidence.secrets(claim.ref).are_in([text]):
            continue
        if 0 < size <= room and not is_set_elsewhere(name, claim, evidence, live):
            done, lines, room = done + own, lines + written, room - size
    return done, lines


def _has_unchanged_copies(finding: Finding, claim: Claim, name: str) -> bool:
    """Whether a field has a member that the finding did not change, and that may be a copy of a part with a secret.

    HCL with only the changed members is no way out, since an apply would then delete the others.
    """
    kind = TERRAFORM_TYPES[claim.type][0]
    place = kind.attributes.places[name]
    node, members = kind.attributes.children[place], claim.resource.attributes[place]
    if not (may_hold_copies(kind, name) and isinstance(node, Members) and isinstance(members, tuple)):
        return False
    edits = (edit for change in finding.changes if change.field.partition(".")[0] == name for edit in change.edits)
    changed = {edit.member.key for edit in edits if edit.member}
    return any(plain(Block.at(node, member, node.key or "")) not in changed for member in members)


@once_per_state
def _varying(state: State) -> dict[str, set[int]]:
    """By block, the places of the attributes on which its instances disagree."""
    firsts: dict[str, tuple[object, ...]] = {}
    places: dict[str, set[int]] = defaultdict(set)
    for claim in (claim for claim in state.claims if claim.role is Role.MANAGED and "[" in claim.address):
        block, values = without_indices(claim.address), claim.resource.attributes
        places[block].update(compress(count(), map(ne, firsts.setdefault(block, values), values)))
    return places


def _other_setters(finding: Finding, evidence: Evidence) -> Iterator[str]:
    """The other objects of its state that set some of the resource, which an apply of its own address would skip."""
    estate, ref = evidence.estate, finding.resource
    setters = list(claim.joined) if (claim := estate.managed.get(ref)) else []
    if any(change.field.partition(".")[0] in estate.shared_fields.get(ref, ()) for change in finding.changes):
        setters += (part for part in estate.shown_on_parents.values() if ref in part.shown_on)
    return (each.address for each in setters if each.source == finding.source)
