"""Choose the HCL for a finding's block: the live values to keep a change, or the declared ones to undo it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from operator import ne

from msgspec.structs import replace

from driftd.advice import hcl
from driftd.advice.configured import BlockInCode, block_in_code
from driftd.advice.hcl import Line
from driftd.advice.places import Place, place_of, without_code
from driftd.advice.snippets import Changes, HclWriter, by_first_step, map_entries
from driftd.advice.spellings import UnwritableError, self_link
from driftd.catalog import applies
from driftd.catalog.compute.groups import POOLS
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.repeated import Members
from driftd.catalog.tree import Block, plain
from driftd.checks import labels
from driftd.compare.allowances import may_hold_copies, own_sides
from driftd.compare.estate import setter_of
from driftd.compare.evidence import Evidence
from driftd.model.addresses import without_indices
from driftd.model.advice import Option
from driftd.model.changes import SENSITIVE, Change
from driftd.model.findings import Basis, Finding, Status
from driftd.model.resources import Claim, Resource, Role, State, once_per_state
from driftd.model.text import series
from driftd.triage.adopted import adopted_fields, own_claim

LONGEST = 4000
"""The most characters of HCL in one snippet. A field that does not fit is left out whole."""


def keep_option(finding: Finding, evidence: Evidence, without_hcl: str = "", condition: str = "") -> Option:
    """Say how to keep the changes to a block's own attributes: where each value is written, and HCL that fits there."""
    change, merge = (f"{condition}, change", f"{condition}, merge") if condition else ("Change", "Merge")
    sentence = without_hcl or f"{change} the configuration to match."
    if finding.status is Status.IGNORED:
        return Option(sentence)
    if finding.changes and len(adopted_fields(finding, evidence)) == len(finding.changes):
        return Option("The code already has the live value, so it needs no edit.")
    block = block_in_code(finding, evidence)
    by_place: dict[Place, list[Change]] = defaultdict(list)
    for each in finding.changes:
        by_place[place_of(each.field, each, block, evidence.estate) if block else without_code(finding)].append(each)
    claim, live = _claim(finding, block, evidence), evidence.live(finding.resource)
    snippets = {
        place: code
        for place, changes in by_place.items()
        if place.block and claim and live and (code := _snippet(changes, place, evidence, claim, live))
    }
    notes = [note for place, changes in by_place.items() for note in _notes(place, changes, place in snippets)]
    if not snippets:
        return Option(" ".join([sentence, *dict.fromkeys(notes if block else ())]))
    code, place = _joined(snippets)
    return Option(" ".join([f"{merge} the HCL below into the configuration.", *dict.fromkeys(notes)]), (), code, place)


def _notes(place: Place, changes: Iterable[Change], has_hcl: bool) -> Iterator[str]:
    if origin := place.origin or ("" if has_hcl else place.block):
        yield f"The value of {series(f'`{change.field}`' for change in changes)} comes from {origin}."
    if place.sharing:
        yield place.sharing


def _joined(snippets: dict[Place, str]) -> tuple[str, str | None]:
    """Return the HCL and its block. HCL for several places has a comment above each piece."""
    if len(snippets) == 1:
        [(place, code)] = snippets.items()
        return code, place.block
    return "\n\n".join(f"{hcl.comment(f'In {place.block}:')}\n{code}" for place, code in snippets.items()), None


def _claim(finding: Finding, block: BlockInCode | None, evidence: Evidence) -> Claim | None:
    """Return the finding's own claim, with the marks of what only the code calls sensitive."""
    claim = own_claim(finding, evidence)
    return replace(claim, sensitive=claim.sensitive | block.instance.sensitive) if claim and block else claim


def _snippet(all_changes: Sequence[Change], place: Place, evidence: Evidence, own: Claim, live: Resource) -> str | None:
    missing = {change.field: reason for change in all_changes if (reason := _why_unusable(change, own))}
    usable = {change.field: change for change in all_changes if change.field not in missing}
    lines: list[Line] = []
    room = LONGEST
    for name, changes in by_first_step(usable).items():
        is_shared = _is_set_elsewhere(name, own, evidence, live)
        try:
            written = [] if is_shared else _lines(name, changes, own, live, place.name)
        except UnwritableError:
            written = []
        # Two fields that take one value cannot each be given their own.
        if place.name and lines and written != lines:
            return None
        size = len(text := "\n".join(hcl.aligned(written)))
        if 0 < size <= room and not evidence.secrets(own.ref).are_in([text]):
            lines = written if place.name else lines + written
            room -= size + 1
        else:
            reason = "another resource sets it" if is_shared else "too long" if size > room else "no safe HCL for it"
            missing |= {change.field: reason for change in changes.values()}
    if lines and missing:
        lines.append(hcl.comment(f"Not shown: {series(f'{field} ({missing[field]})' for field in sorted(missing))}."))
    return "\n".join(hcl.aligned(lines)) or None


def _why_unusable(change: Change, claim: Claim) -> str | None:
    if change.digests or SENSITIVE in (change.expected, change.actual) or claim.is_sensitive(change.field):
        return "sensitive"
    # A block can give one of the provider's default labels another value, but cannot take it away.
    is_lost_label = change.actual is None and labels.is_own(change)
    is_default = is_lost_label and change.field.removeprefix("labels.") in claim.default_labels
    return "set by default_labels" if is_default else None


def _is_set_elsewhere(name: str, claim: Claim, evidence: Evidence, live: Resource) -> bool:
    """Return whether another resource also sets this attribute. This block must then not take its live value."""
    kind = TERRAFORM_TYPES[claim.type][0]
    if kind is POOLS and name == "instances":
        return not all((vm := evidence.live(member)) and not vm.group for member in live.members)
    if (managed := evidence.estate.managed[claim.ref]).joined:
        setter = setter_of(managed, name)
        return setter is None or setter.address != claim.address
    return name in evidence.estate.shared_fields.get(claim.ref, ())


def _lines(name: str, changes: Changes, claim: Claim, live: Resource, holder: str) -> list[Line]:
    """Write a changed attribute. With a ``holder``, write only the changed value in it, under that name."""
    tree = TERRAFORM_TYPES[claim.type][0].attributes
    if (place := tree.places.get(name)) is not None:
        writer, node = HclWriter(claim.type, live.ref, claim.is_sensitive), tree.children[place]
        if holder:
            return writer.held(holder, node, live.attributes[place], changes, name)
        return writer.changed(node, claim.resource.attributes[place], live.attributes[place], changes, name)
    if name == "labels":
        return map_entries(holder or TERRAFORM_TYPES[claim.type][0].labels_attribute, live.labels or {}, changes)
    if name == "target_pools":
        return hcl.attribute(holder or name, tuple(map(self_link, sorted(live.pools or ()))))
    raise UnwritableError


def declared_hcl(finding: Finding, fields: Sequence[str], evidence: Evidence) -> tuple[list[str], str | None, Place]:
    """Return those of ``fields`` that HCL can hold at their declared values, that HCL, and where it goes."""
    block = block_in_code(finding, evidence)
    claim, live, own_place = _claim(finding, block, evidence), evidence.live(finding.resource), without_code(finding)
    if block:
        # An attribute is written whole, so all of it must be in the block itself.
        places = {field: place_of(field.partition(".")[0], None, block, evidence.estate) for field in fields}
        fields = [field for field in fields if places[field].block and not places[field].name]
        own_place = places[fields[0]] if fields else own_place
    # State no longer holds the declared value of an absorbed finding.
    if not (fields and claim and live) or finding.status is Status.IGNORED or finding.basis is Basis.HISTORY:
        return [], None, own_place
    tree, room = TERRAFORM_TYPES[claim.type][0].attributes, LONGEST
    # The HCL would also undo what is ignored or is a controller's, and give this value to the block's other instances.
    unreported = {c.attribute for c in evidence.differences(claim, live) if c not in finding.changes}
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
        if _has_unchanged_copies(finding, claim, name) or _is_set_elsewhere(name, claim, evidence, live):
            continue
        try:
            written = writer.whole(tree.children[place], claim.resource.attributes[place], name)
        except UnwritableError:
            continue
        size = len(text := "\n".join(hcl.aligned(written)))
        if 0 < size <= room and not evidence.secrets(claim.ref).are_in([text]):
            done, lines, room = done + own, lines + written, room - size
    return done, "\n".join(hcl.aligned(lines)) or None, own_place


def _has_unchanged_copies(finding: Finding, claim: Claim, name: str) -> bool:
    """Return whether a field has an unchanged member that may be a copy of a part with a secret.

    HCL with only the changed members is no way out, since an apply would then delete the others.
    """
    kind = TERRAFORM_TYPES[claim.type][0]
    place = kind.attributes.places[name]
    node, members = kind.attributes.children[place], claim.resource.attributes[place]
    if not (may_hold_copies(kind, name) and isinstance(node, Members) and isinstance(members, tuple)):
        return False
    edits = (edit for change in finding.changes if change.attribute == name for edit in change.edits)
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
