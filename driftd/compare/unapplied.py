"""Set each state beside its code: which objects have a block, which blocks have an object, and what values they fix."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftd.catalog.registry import kind_of
from driftd.catalog.tree import UNKNOWN, Block
from driftd.compare.coded import Coded, coded
from driftd.compare.estate import Estate
from driftd.model.code import Code
from driftd.model.findings import Basis
from driftd.model.report import CodeCoverage
from driftd.model.resources import Claim, Role, State, once_per_state

_ALSO_COMPARED = ("name", "project", "zone", "region", "role", "member", "condition", "labels", "target_pools")


@dataclass
class BesideCode:
    """What one state's code says of it. Addresses are state's, apart from those of ``without_object``."""

    values: dict[str, Coded] = field(default_factory=dict)
    differing: list[Claim] = field(default_factory=list)
    """The objects to which the code gives another value."""
    without_block: list[Claim] = field(default_factory=list)
    without_object: Sequence[str] = ()
    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The fields of ``CodeCoverage``, by project."""


def states_beside_code(estate: Estate) -> Iterator[tuple[State, BesideCode]]:
    """Yield each state whose code is known. One that a plan speaks for is left to that plan."""
    planned = frozenset().union(*(state.refs for state in estate.states if state.basis is Basis.PLAN))
    for state in estate.states:
        is_wanted = state.basis is Basis.STATE and not estate.touched_projects.isdisjoint(state.touched_projects)
        if is_wanted and planned.isdisjoint(state.refs) and (code := estate.code_of(state.source)):
            if (kept := _kept(state)).get("code") is not code:
                kept.update(code=code, result=_beside(state, code))
            yield state, kept["result"]


def reports_blocks(estate: Estate, state: State) -> bool:
    """Return whether this scan reports what has no resource, and so no project. Of several shards, only one does."""
    home = min(state.projects or state.touched_projects, default=None)
    return home is None or home in estate.projects or home in estate.touched_projects


def coverage(estate: Estate) -> dict[str, CodeCoverage]:
    """Count, by project, how much of the code could be judged."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for _, beside in states_beside_code(estate):
        for project in beside.counts.keys() & estate.touched_projects:
            counts[project] += beside.counts[project]
    return {project: CodeCoverage(**counts[project]) for project in sorted(counts)}


@once_per_state
def _kept(_: State) -> dict[str, Any]:
    """Return the place for a state's result, which lasts until the state or its code changes."""
    return {}


def _beside(state: State, code: Code) -> BesideCode:
    result = BesideCode()
    claims = [claim for claim in state.claims if claim.role is Role.MANAGED]
    ends = {claim.address: code.destinations(claim.address) for claim in claims}
    declared = {address: {code.declares(end) for end in own} for address, own in ends.items()}
    # Code that has blocks, but none for any of several objects, is more likely another state's than wholly rewritten.
    is_foreign = len(claims) > 1 and code.addresses and all(each == {False} for each in declared.values())
    for claim in claims:
        counts, (end, *others) = result.counts[claim.ref.project], ends[claim.address]
        counts["resources"] += 1
        if is_foreign:
            continue
        if declared[claim.address] == {False}:
            counts["resources_judged"] += 1
            if not any(map(code.is_forgotten, (claim.address, end, *others))):
                result.without_block.append(claim)
        elif not others and (instance := code.instance(end)) and instance.type == claim.type:
            own = result.values[claim.address] = coded(claim, instance)
            judged = list(_judged(kind_of(claim.ref).attributes, instance.attributes, "", own))
            counts.update(resources_judged=1, values=len(judged), values_judged=sum(judged))
            if own.moved or own.claim.resource != claim.resource:
                result.differing.append(claim)
    if not is_foreign:
        others = [*state.unclaimed_addresses, *(c.address for c in state.claims if c.role is Role.DEPOSED)]
        taken = set().union(*ends.values(), *map(code.destinations, others))
        result.without_object = [each for each in code.addresses if each not in taken and not code.is_imported(each)]
    return result


def _judged(block: Block, written: Mapping[str, Any], prefix: str, own: Coded) -> Iterator[bool]:
    """Say of each argument that a block sets whether it was compared."""
    also = (*_ALSO_COMPARED, *kind_of(own.claim.ref).named_by)
    for name, value in written.items():
        node = block.children[block.places[name]] if name in block.places else None
        if isinstance(node, Block) and isinstance(value, list) and prefix + name not in own.unknown:
            for entry in value:
                yield from _judged(node, entry, f"{prefix}{name}.", own) if isinstance(entry, Mapping) else [False]
        elif value is not None and value != []:
            is_compared = node is not None or prefix + name in also
            yield is_compared and value is not UNKNOWN and prefix + name not in own.unknown
