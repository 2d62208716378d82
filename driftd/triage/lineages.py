"""Tell an old copy of a state from a state that was split off by copying. Both keep the lineage.

A state is behind when another of its lineage, read now or remembered, has a higher serial. It is a state in its own
right only if it shares no resource with those, and either a root's backend leads to it or what it alone holds exists.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from msgspec.structs import replace

from driftd.model.findings import Basis
from driftd.model.gaps import Gap, Reason
from driftd.model.memory import KnownState
from driftd.model.refs import ProjectFilter, Ref
from driftd.model.resources import Role, State
from driftd.model.text import count


@dataclass
class Lineages:
    """The states, by name, that are behind another of their lineage."""

    split: set[str] = field(default_factory=set)
    """States that are compared although another of their lineage has a higher serial."""
    unproven: set[str] = field(default_factory=set)
    """The ``split`` states that no root leads to. An old copy can look the same, so they justify no repair."""
    old_copies: set[str] = field(default_factory=set)
    """States that are compared only because the scan did not find the newer copy that the ledger has seen."""
    serials: dict[str, int] = field(default_factory=dict)
    """The highest serial seen at each state's path."""
    gaps: list[Gap] = field(default_factory=list)


def classify(
    states: Sequence[tuple[str, State]],
    known: Sequence[KnownState],
    of_roots: Collection[str],
    projects: ProjectFilter,
    any_exists: Callable[[Collection[Ref]], bool],
) -> Lineages:
    """Sort the states, each given with its key, into current ones, split ones and old copies.

    ``of_roots`` names the states that a root's backend leads to. ``any_exists`` reads the cloud, and is called only for
    a state that is behind.
    """
    read: dict[str, list[tuple[str, State]]] = defaultdict(list)
    for key, state in states:
        if state.lineage:
            read[state.lineage].append((key, state))
    remembered: dict[str | None, list[KnownState]] = defaultdict(list)
    for row in known:
        remembered[row.lineage].append(row)

    result = Lineages()
    for lineage, copies in read.items():
        serials = {key: state.serial or 0 for key, state in copies}
        rows = [row for row in remembered[lineage] if row.serial > serials.get(row.key, -1)]
        elsewhere = [state for _, state in states if state.lineage != lineage] if copies[1:] else []
        compared: list[State] = []
        for key, state in sorted(copies, key=lambda copy: -serials[copy[0]]):
            name, serial, refs = state.source, serials[key], state.refs
            newer = [other for other in compared if (other.serial or 0) > serial]
            seen = [row for row in rows if row.serial > serial]
            seen_copies = [
                row
                for row in seen
                if (row.key == key or not row.resources.isdisjoint(refs))
                and not _has_borrowed_serial(row, refs, remembered[lineage])
            ]
            result.serials[name] = max([serial, *(row.serial for row in seen_copies if row.key == key)])
            if not (newer or seen):
                compared.append(state)
                continue
            newer_copies = [other for other in newer if not other.refs.isdisjoint(refs)]
            alone = [
                ref
                for ref in refs.difference(*(other.refs for other in (*compared, *elsewhere)))
                if ref.project in projects
            ]
            is_of_root = name in of_roots
            may_be_live = is_of_root or any_exists(alone)
            if may_be_live and not (newer_copies or seen_copies):
                result.split.add(name)
                result.unproven.update(() if is_of_root else [name])
                compared.append(state)
            elif not newer or (is_of_root and not newer_copies):
                result.old_copies.add(name)
                result.split.update([name] if newer else ())
                compared.append(state)
            elif alone and (may_be_live or all(_is_unrelated(state, other) for other in newer)):
                result.gaps.append(_gap(state, (newer_copies or newer)[0], alone))
    return result


def _has_borrowed_serial(row: KnownState, refs: frozenset[Ref], rows: Sequence[KnownState]) -> bool:
    """Return whether an older ledger may have given this row the serial of a state with none of ``refs``."""
    return not row.has_own_serial and any(
        other.key != row.key and other.serial >= row.serial and other.resources and other.resources.isdisjoint(refs)
        for other in rows
    )


def _is_unrelated(state: State, other: State) -> bool:
    """Return whether nothing but the lineage suggests that ``other`` grew out of ``state``."""
    addresses = {claim.address for claim in state.claims if claim.ref in state.refs}
    return bool(other.refs) and not any(c.address in addresses or c.ref in state.refs for c in other.claims)


def _gap(state: State, newer: State, alone: Sequence[Ref]) -> Gap:
    message = (
        f"{state.source} has the lineage of {newer.source} and a lower serial, yet holds "
        f"{count(len(alone), 'resource')} that no compared state has. If it is an old copy, add it to exclude_states. "
        "If it was split off by copying, give it a new lineage."
    )
    projects = {ref.project for ref in alone}
    return Gap(Reason.STATE_UNREADABLE, message, state.source, next(iter(projects)) if len(projects) == 1 else None)


def disagreeing_copies(states: Sequence[State]) -> dict[str, set[str]]:
    """Find copies that differ where no serial says which is newer. Map each one's name to the names of the others."""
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
