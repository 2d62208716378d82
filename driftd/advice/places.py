"""Find where in the code to edit a value: its block, a local, a module call or an output."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from driftd.advice.configured import ABSENT, BlockInCode, Spot
from driftd.catalog.tree import Block
from driftd.compare.estate import Estate
from driftd.model.addresses import AttributePath, without_indices
from driftd.model.changes import Change
from driftd.model.code import ANY_KEY, UNKNOWN, Source
from driftd.model.findings import Finding
from driftd.model.text import series


@dataclass(frozen=True)
class Place:
    """Where to edit some fields. Two lines of one resource block are the same place."""

    block: str | None = field(compare=False)
    """The block that HCL for them goes into, with its file and line. It is ``None`` if no HCL is sure to fit."""
    name: str = ""
    """The name that the value has there. It is empty in the resource's own block."""
    origin: str = ""
    """This finishes a sentence that starts with the fields' names and "comes from"."""
    sharing: str = ""
    """A sentence on the other resources that an edit there would reach."""


def without_code(finding: Finding) -> Place:
    """Name a finding's block and its location. For a block in a module, the location may be that of a call."""
    block, location = f"`{finding.block}`", finding.location
    if finding.is_in_module:
        named = f"{block} (start at {location})" if location else block
        return Place(named, sharing="Its block is in a module, so an edit there reaches every call.")
    sharing = "Its block may make other instances too." if finding.block != finding.address else ""
    return Place(f"{block} at {location}" if location else block, sharing=sharing)


def place_of(name: str, change: Change | None, block: BlockInCode, estate: Estate) -> Place:
    """Return where a field's value is written, or where it would go if the block leaves it out."""
    spots = block.spots(name, change)
    found = [(each, _source(each, name, block)) for spot in spots for each in _values_in(spot)]
    sources = [source for _, source in found]
    if len(found) > 1 or (sources[0] and sources[0].location is None):
        # A list that is written out may still take its members from an input, as in a dynamic block.
        lists = (spot for spot, _ in found if isinstance(spot.value, list))
        sources += [block.source((*spot.path, index)) for spot in lists for index in range(len(spot.value))]
    if elsewhere := [source for source in dict.fromkeys(sources) if source and (source.name or not source.is_literal)]:
        return _outside_block(elsewhere, len(found) == 1 and _fits(spots[0], elsewhere[0], block), estate)
    own, is_block = sources[0], isinstance(spots[0].node, Block)
    # The HCL for a change to nested blocks has only what changed, so their other values need not be known.
    is_known = all(sources) or (is_block and change and own and own.location)
    # Only `dynamic` gives an empty list of blocks.
    if not (own and is_known) or (is_block and spots[0].value == []):
        return Place(None, origin="an expression in its block that driftd cannot follow")
    if own.location is None:
        module = without_indices(own.module)
        return Place(None, origin=f"`{module}` itself, which is not in the repository and has no input for it")
    return Place(f"`{without_indices(block.address)}` at {own.location}", sharing=_sharing([own], estate))


def _fits(spot: Spot, source: Source, block: BlockInCode) -> bool:
    """Return whether an attribute is written out as the whole value of the local or input that a source names."""
    whole = block.source(spot.path)
    if isinstance(spot.node, Block) or not (whole and whole.name and whole.is_literal and whole.is_whole):
        return False
    return (whole.name, whole.module) == (source.name, source.module)


def _values_in(spot: Spot) -> Iterator[Spot]:
    """Yield a spot and, if it is a nested block, every attribute in it."""
    yield spot
    if isinstance(node := spot.node, Block) and isinstance(spot.value, list):
        for index, body in enumerate(spot.value):
            for name in (name for name in body if name in node.places):
                yield from _values_in(Spot((*spot.path, index, name), body[name], node.children[node.places[name]]))
    elif isinstance(spot.value, list) and all(isinstance(each, dict) for each in spot.value):
        # The catalog keeps some blocks, such as a firewall's `allow`, as one value.
        for index, body in enumerate(spot.value):
            yield from (Spot((*spot.path, index, name), value, None) for name, value in body.items())


def _source(spot: Spot, name: str, block: BlockInCode) -> Source | None:
    """Return a value's source. What is left out has that of the map or block around it."""
    path: AttributePath = spot.path[:-1] if spot.value is ABSENT else spot.path
    key = name.partition(f"{spot.path[-1]}.")[2]
    is_entry = isinstance(spot.value, dict) and spot.value.get(key, UNKNOWN) is not UNKNOWN
    return block.source((*path, key) if is_entry else path)


def _outside_block(sources: list[Source], fits: bool, estate: Estate) -> Place:
    source = sources[0]
    origin, sharing = series(dict.fromkeys(map(_described, sources))), _sharing(sources, estate)
    kind, _, rest = source.name.partition(".")
    if fits and kind == "var":
        # An input overrides a default, and reaches no other call of the module.
        call = without_indices(source.module)
        return Place(f"`{call}`", rest, origin, _sharing(sources, estate, within=f"{call}."))
    if not (fits and source.location):
        return Place(None, origin=origin, sharing=sharing)
    call, _, name = source.name.rpartition(".")
    holder, name = {"local": ("locals", name), "output": (source.name, "value")}.get(kind, (call, name))
    return Place(f"`{holder}` at {source.location}", name, origin, sharing)


def _described(source: Source) -> str:
    kind, _, rest = source.name.partition(".")
    call, _, name = source.name.rpartition(".")
    what = {
        "": "an expression",
        "var": f"the default of the input `{rest}`",
        "module": f"the input `{name}` of `{call}`",
    }.get(kind, f"`{source.name}`")
    return f"{what} at {source.location}" if source.location else f"{what} in `{without_indices(source.module)}`"


def _sharing(sources: list[Source], estate: Estate, within: str = "") -> str:
    """Name all who share a value, so that their findings get the same words and are shown together."""
    # A plan takes the place of its state, and both have the same code.
    current = {state.source for state in estate.states}
    return _sharers(frozenset(user for each in sources for user in estate.users_of(each) if user[0] in current), within)


@lru_cache(maxsize=64)
def _sharers(users: frozenset[tuple[str, str]], within: str) -> str:
    if within:
        users = frozenset(user for user in users if without_indices(user[1]).startswith(within))
    if len(users) < 2 and not any(ANY_KEY in address for _, address in users):
        return ""
    is_one_state = len({state for state, _ in users}) == 1
    names = sorted(f"`{address}`" if is_one_state else f"`{address}` in {state}" for state, address in users)
    return f"It is shared: an edit there reaches {series(names, 3)}."
