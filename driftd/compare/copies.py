"""Find copies of one state or plan that contradict each other, where no serial says which is the newer."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations

from msgspec.structs import replace

from driftd.model.findings import Basis
from driftd.model.resources import Role, State


def disagreeing_copies(states: Sequence[State]) -> dict[str, set[str]]:
    """Map the name of each contradicted state to the names of its other copies."""
    others: dict[str, set[str]] = defaultdict(set)
    for versions in (*_same_serial(states), *_without_lineage(states)):
        first = next(iter(versions.values()))
        if any(version != first for version in versions.values()):
            for name in versions:
                others[name] |= versions.keys() - {name}
    return others


def _same_serial(states: Sequence[State]) -> Iterator[dict[str, object]]:
    """Yield the contents, by name, of each pair of copies with one serial that no newer copy supersedes.

    Two copies that share no resource are the halves of a state that was split by copying.
    """
    by_lineage: dict[str, list[State]] = defaultdict(list)
    for state in states:
        if state.lineage:
            by_lineage[state.lineage].append(state)
    for copies in by_lineage.values():
        newest = [a for a in copies if not any((b.serial or 0) > (a.serial or 0) and _overlap(a, b) for b in copies)]
        for one, other in combinations(newest, 2):
            if (one.serial or 0) == (other.serial or 0) and _overlap(one, other):
                yield {state.source: _contents(state) for state in (one, other)}


def _overlap(one: State, other: State) -> bool:
    return not one.refs.isdisjoint(other.refs)


def _contents(state: State) -> object:
    claims = {(claim.address, claim.role, claim.ref): replace(claim, source="") for claim in state.claims}
    return claims, set(state.shared_fields)


def _without_lineage(states: Sequence[State]) -> Iterator[dict[str, object]]:
    """For each resource that several plans or ``show -json`` outputs hold, yield their versions of it by name."""
    unnumbered = [state for state in states if not state.lineage]
    versions: dict[Hashable, dict[str, object]] = defaultdict(dict)
    for state in unnumbered if len(unnumbered) > 1 else ():
        for claim in state.claims:
            if claim.role is Role.MANAGED:
                # Under another address it is another state's claim, which `resource-claimed-twice` reports.
                address = claim.address if state.basis is Basis.STATE else None
                versions[address, claim.ref].setdefault(state.source, claim.resource)
    return (each for each in versions.values() if len(each) > 1)
