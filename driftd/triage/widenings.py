"""Judge a widening again when the cloud or state moves on from the values that were seen.

State then holds the opened rule, so a comparison with it cannot tell whether the rule was closed or only changed. The
cloud is compared with what state held before the refresh.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from driftd.catalog.registry import kind_of
from driftd.catalog.tree import UNKNOWN, Leaf, Map, Node
from driftd.catalog.undoing import undone
from driftd.checks.attributes import WIDENINGS
from driftd.compare.comparisons import Comparisons
from driftd.compare.evidence import Evidence
from driftd.model.changes import Edit, Step
from driftd.model.findings import Basis, Finding
from driftd.model.memory import Difference, Record
from driftd.model.refs import Ref
from driftd.model.resources import Claim
from driftd.triage.differences import has_actual_value


@dataclass(frozen=True)
class Widening:
    in_state: tuple[Difference, ...]
    """The drifted values that state holds. They are kept so that the next scan can undo them again."""
    finding: Finding | None
    """How the cloud differs from the earlier state. ``None`` if it lets no more through."""


def declared_values(ref: Ref, evidence: Evidence) -> tuple[Edit, ...]:
    """Return a resource's attributes in state, for the ledger to keep. Any that holds a secret is left out."""
    claim, secrets = evidence.estate.managed[ref], evidence.secrets(ref)
    marked = {mark.partition(".")[0] for mark in claim.sensitive}
    edits = []
    for node, value in zip(kind_of(ref).attributes.children, claim.resource.attributes, strict=True):
        if value is not UNKNOWN and node.name not in marked:
            used: list[Node] = []
            edit = Edit((node.name,), node.content(value, used), None)
            if not (any(isinstance(n, Leaf | Map) and n.secret for n in used) or secrets.are_in(edit.scalars())):
                edits.append(edit)
    return tuple(edits)


def judged_again(records: Iterable[Record], evidence: Evidence) -> dict[str, Widening]:
    """Compare each widening's live resource with its state before the refresh, and return the results by finding ID.

    A widening with a masked value is left out, since its earlier state cannot be worked out.
    """
    earlier: dict[Ref, tuple[Claim, ...]] = {}
    held: list[tuple[Record, tuple[Difference, ...]]] = []
    for record in records:
        ref = record.finding.resource
        claim, live = evidence.estate.managed.get(ref), evidence.live(ref)
        if not (claim and live and claim.basis is Basis.STATE):
            continue
        if all(each.absorbed_at and has_actual_value(live, each) for each in record.differences):
            continue
        in_state = tuple(
            d for d in record.differences if has_actual_value(claim.resource, d) and not d.is_from_old_copy
        )
        current = {edit.identity for edit in declared_values(ref, evidence)}
        edits = [edit for each in in_state for edit in each.change.edits]
        edits += (edit for edit in record.declared if edit.identity not in current)
        if edits and (resource := undone(claim.resource, edits)):
            earlier[ref] = (structs.replace(claim, resource=resource),)
            held.append((record, in_state))
    if not earlier:
        return {}
    estate = replace(evidence.estate, owners={**evidence.estate.owners, **earlier})
    before = replace(evidence, estate=estate, comparisons=Comparisons())
    found = {f.resource: f for check in WIDENINGS.values() for f in check.findings(before)}
    widenings = {}
    for record, in_state in held:
        finding = found.get(record.finding.resource)
        # An apply that puts back every attribute that drifted ends the finding, whatever else it changes.
        if in_state or (finding and _attributes(finding) & _attributes(record.finding)):
            masked = finding and WIDENINGS[finding.check].without_secrets(finding, evidence)
            widenings[record.finding.id] = Widening(in_state, masked)
    return widenings


def _attributes(finding: Finding) -> set[Step]:
    return {edit.path[0] for change in finding.all_changes for edit in change.edits}
