"""The HCL that holds drifted fields at their declared values, so that an apply puts them back."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress, count
from operator import ne

from driftd.advice import hcl
from driftd.advice.cures import Cure
from driftd.advice.hcl import Line
from driftd.advice.keep_hcl import LONGEST, is_set_elsewhere, own_claim
from driftd.advice.snippets import HclWriter
from driftd.advice.spellings import UnwritableError
from driftd.catalog import applies
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.repeated import Members
from driftd.catalog.tree import Block, plain
from driftd.compare.allowances import may_hold_copies, own_sides
from driftd.compare.evidence import Evidence
from driftd.model.addresses import without_indices
from driftd.model.findings import Basis, Finding, Status
from driftd.model.resources import Claim, Role, State, once_per_state


def declared_hcl(cure: Cure, evidence: Evidence) -> tuple[list[str], str | None]:
    """Return the fields that HCL can hold at their declared values, and that HCL."""
    finding = cure.finding
    # State no longer holds the declared value of an absorbed finding.
    if finding.status is Status.IGNORED or finding.basis is Basis.HISTORY:
        return [], None
    fields, lines = _pinned(finding, _safe_to_pin(cure), evidence)
    return fields, "\n".join(hcl.aligned(lines)) or None


def _safe_to_pin(cure: Cure) -> list[str]:
    """Leave out each block with a field that forces a replacement, since a block is written whole."""
    unsafe = {field.partition(".")[0] for field in cure.replacing}
    return [field for field in cure.to_pin if field.partition(".")[0] not in unsafe]


def _pinned(finding: Finding, fields: Sequence[str], evidence: Evidence) -> tuple[list[str], list[Line]]:
    claim = own_claim(finding, evidence) if fields else None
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
        place, writer = tree.places[name], HclWriter(claim.type, claim.ref, claim.is_sensitive, paths)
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
    """Map each block to the positions of the attributes on which its instances disagree."""
    firsts: dict[str, tuple[object, ...]] = {}
    places: dict[str, set[int]] = defaultdict(set)
    for claim in (claim for claim in state.claims if claim.role is Role.MANAGED and "[" in claim.address):
        block, values = without_indices(claim.address), claim.resource.attributes
        places[block].update(compress(count(), map(ne, firsts.setdefault(block, values), values)))
    return places
