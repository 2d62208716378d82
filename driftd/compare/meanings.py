"""Apply what a service's module says of a kind: which differences are Google's own work, and which widen access."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, cast

from driftd.catalog.entry import Kind
from driftd.catalog.registry import kind_of
from driftd.compare.comparisons import compare
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.reads import Read
from driftd.model.resources import Claim, Resource

if TYPE_CHECKING:
    from driftd.catalog.rest.kinds import ServiceKind


def suspects(evidence: Evidence, kind: Kind) -> Iterable[tuple[Claim, Resource]]:
    """Return the pairs that may have drifted. Where further reads can show a difference, that is all of them."""
    return evidence.pairs(kind) if cast("ServiceKind", kind).meaning.reads else evidence.differing(kind)


def reads(evidence: Evidence, claim: Claim, live: Resource) -> Iterable[Read]:
    kind = _kind(claim)
    return kind.meaning.reads(kind.case(claim, live, evidence)) if kind.meaning.reads else ()


def unexcused(evidence: Evidence, claim: Claim, live: Resource) -> list[Change]:
    kind = _kind(claim)
    meaning, case = kind.meaning, kind.case(claim, live, evidence)

    def excused(change: Change) -> Change | None:
        field, left = re.sub(r"\.\d+(?=\.|$)", "", change.field), cast("Change | None", change)
        for globs, allowance in meaning.allowances.items():
            if left and any(fnmatchcase(field, glob) for glob in globs.split()):
                left = allowance(case, left)
        return left

    declared, actual = meaning.sides(case) if meaning.sides else (claim.resource, live)
    return list(filter(None, map(excused, compare(declared, actual, evidence.estate.project_ids))))


def kinds_that_widen(evidence: Evidence) -> list[Kind]:
    others = (kind for kind in evidence.estate.kinds if not kind.is_compute)
    return [kind for kind in others if cast("ServiceKind", kind).meaning.widens]


def is_widened(evidence: Evidence, claim: Claim, live: Resource) -> bool:
    kind = _kind(claim)
    widens, case = kind.meaning.widens, kind.case(claim, live, evidence)
    return widens is not None and any(widens(case, change) for change in unexcused(evidence, claim, live))


def _kind(claim: Claim) -> "ServiceKind":
    return cast("ServiceKind", kind_of(claim.ref))
