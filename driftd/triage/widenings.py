"""Judge an absorbed widening again when the cloud moves on from the values that state took up.

State then holds the opened rule, so a comparison with it cannot tell whether the rule was closed or only changed. The
cloud is compared with what state held before the refresh.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from msgspec import structs

from driftd.catalog.undoing import undone
from driftd.checks.attributes import WIDENED
from driftd.checks.comparisons import Comparisons
from driftd.checks.evidence import Evidence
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


def judged_again(records: Iterable[Record], evidence: Evidence) -> dict[str, Widening]:
    """By finding ID. A widening with a masked value is left out, since its earlier state cannot be worked out."""
    earlier: dict[Ref, tuple[Claim, ...]] = {}
    held: dict[str, tuple[Ref, tuple[Difference, ...]]] = {}
    for record in records:
        ref = record.finding.resource
        claim, live = evidence.estate.managed.get(ref), evidence.live(ref)
        if not (claim and live and claim.basis is Basis.STATE):
            continue
        in_state = tuple(
            d for d in record.differences if has_actual_value(claim.resource, d) and not d.is_from_old_copy
        )
        if not in_state or all(has_actual_value(live, each) for each in record.differences):
            continue
        if resource := undone(claim.resource, (edit for each in in_state for edit in each.change.edits)):
            earlier[ref], held[record.finding.id] = (structs.replace(claim, resource=resource),), (ref, in_state)
    if not earlier:
        return {}
    estate = replace(evidence.estate, owners={**evidence.estate.owners, **earlier})
    found = {f.resource: f for f in WIDENED.findings(replace(evidence, estate=estate, comparisons=Comparisons()))}
    return {key: Widening(in_state, found.get(ref)) for key, (ref, in_state) in held.items()}
