"""Put state's raw values into an API body, wherever the catalog's tree finds that the two differ.

Reduced values cannot be written, since secrets are digests there, links may be names and ports are regrouped.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar

from driftd.catalog import shapes
from driftd.catalog.repeated import Blocks, Members
from driftd.catalog.tree import UNKNOWN, Block, Document, Leaf, Node, ReadContext
from driftd.catalog.values import as_flag
from driftd.model.changes import Member, Step
from driftd.model.refs import Ref, is_same_link
from driftd.repair.revert import Body, CannotRevertError

_Row = TypeVar("_Row")
_MAP_KEY = "{key}"
"""While the entries of a map are worked on, each holds its own key in this field."""


@dataclass(frozen=True)
class Spelling:
    """How a service wants one kind's values written, where the tree cannot say. Each key is globs of dotted paths."""

    by_hand: Mapping[str, Callable[["Place"], None]]
    """These functions put a field back in place of ``put_back``."""
    sent_when_empty: str
    """State's 0 or false is a value for these fields. For any other it means that the field is not set."""
    conflicts: Mapping[str, Callable[["Place"], object]]
    """Where its function is true, state has a value for the field that the API would refuse."""
    links: Mapping[str, Callable[[str, "Place"], str | None]]
    """Each function turns a bare name into a link, or gives ``None`` if it cannot tell which resource is meant."""
    not_sent: str
    """These attributes are left out of the tree and mean nothing to the API."""


@dataclass(frozen=True, repr=False)
class Place:
    """One attribute of one block, with the block's entry in state and its entry in the body that is being changed."""

    ref: Ref
    spelling: Spelling
    attributes: Document
    """These are all the resource's attributes in state."""
    node: Node
    path: str
    declared: Document
    live: Body
    shape: str | None
    """This names the shape of ``live``, if the catalog has it."""
    kept: Sequence[tuple[Step, ...]] = ()
    """The differences at these paths below the attribute must stay."""

    @property
    def raw(self) -> Any:
        return self.declared.get(self.node.name)

    @property
    def wanted(self) -> Any:
        """This is state's value as it is compared."""
        raw = self.node.in_state(self.declared, self.ref) if self.node.in_state else self.raw
        return self.node.reduce(raw, ReadContext(self.ref, is_state=True))

    @property
    def found(self) -> Any:
        """This is the body's raw value."""
        return self.node.find(self.live, self.ref)

    @property
    def kept_members(self) -> set[str]:
        return {path[0].key for path in self.kept if isinstance(path[0], Member)}

    @property
    def field(self) -> shapes.Property | None:
        field, name = None, self.shape
        for key in self.node.api_path if name and self.node.api_path != (_MAP_KEY,) else ():
            if (field := shapes.shape(str(name)).get(key)) is None:
                raise self.refusal("The API's definition has no field for {}.")
            name = field.type
        return field

    def set(self, value: Any) -> None:
        """Write a value into the body. ``None`` removes the field."""
        if not self.node.api_path:
            raise self.refusal("driftd does not know where the API keeps {}.")
        *above, last = self.node.api_path
        holder = self.live
        for key in above:
            holder = holder.get(key) or {} if value is None else holder.setdefault(key, {})
        if value is None:
            holder.pop(last, None)
        else:
            holder[last] = value

    def refusal(self, sentence: str) -> CannotRevertError:
        return CannotRevertError(sentence.format(f"`{self.path}`"))


def put_entry(place: Place, declared: Document | None, live: Body, *, is_new: bool = False) -> None:
    """Make one entry of a block agree with state. ``declared`` is ``None`` if state has no such block."""
    block = place.node
    assert isinstance(block, Block)
    wanted = _read(place, declared or {}, is_state=declared is not None)
    found, field = _read(place, live, is_state=False), place.field
    entry = replace(place, declared=declared or {}, live=live, shape=field.type if field else place.shape)
    # A default that is left behind would keep a block alive that state does not have.
    is_whole = is_new or (declared is None and not place.kept)
    for node, want, have in zip(block.children, wanted, found, strict=True):
        kept = [path[1:] for path in place.kept if path[0] == node.name]
        if () in kept or not (is_whole or _differs(node, want, have)):
            continue
        if declared is None or not node.in_state or node.in_state(declared, place.ref) is not UNKNOWN:
            child = replace(entry, node=node, path=_below(place, node.name), kept=kept)
            (_row(place.spelling.by_hand, child.path) or put_back)(child)
    if is_new:
        _put_left_out(entry, block)


def put_back(place: Place) -> None:
    """Put back one attribute in the way that its sort of node usually takes."""
    node = place.node
    if isinstance(node, Members | Blocks):
        _put_blocks(place, node)
    elif isinstance(node, Block):
        _put_block(place, node)
    elif not isinstance(node, Leaf):
        raise place.refusal("driftd cannot write the map {}.")
    elif isinstance(node.empty, tuple):
        place.set(members(place, place.found or []) or None)
    else:
        place.set(_scalar(place, place.raw))


def members(place: Place, found: Sequence[Any]) -> list[Any]:
    """Return a list of texts in state's order. Those that the body already has keep their spelling."""

    def key_of(member: Any) -> Any:
        return next(iter(place.node.reduce([member], ReadContext(place.ref, is_state=False))), None)

    others, kept = {key_of(member): member for member in found}, place.kept_members
    result = []
    for key, member in {key_of(member): member for member in place.raw or () if member}.items():
        same = key if key in others else next((other for other in others if is_same_link(key, other)), None)
        if same is not None:
            result.append(others.pop(same))
        elif key not in kept:
            result.append(_scalar(place, member))
    return result + [member for key, member in others.items() if key in kept]


def _scalar(place: Place, raw: Any) -> Any:
    """Return a value in the API's type, or ``None`` if the field should not be set."""
    spelling, field = place.spelling, place.field
    if raw in (None, "") or ((conflicts := _row(spelling.conflicts, place.path)) and conflicts(place)):
        return None
    type_ = field.type if field else None
    value = as_flag(raw, place.ref) if type_ == "boolean" else _NUMBERS[type_](raw) if type_ in _NUMBERS else raw
    if not value and not _matches(spelling.sent_when_empty, place.path):
        return None
    if isinstance(value, str) and "/" not in value and (as_link := _row(spelling.links, place.path)):
        if (link := as_link(value, place)) is None:
            raise place.refusal("State has only a name in {}, and the API needs a link. Refresh the state first.")
        return link
    return str(value) if type_ == "int64" else value


_NUMBERS: dict[str | None, Callable[[Any], float]] = {"integer": int, "int64": int, "number": float}


def _put_left_out(entry: Place, block: Block) -> None:
    """Give a new entry what is not compared, such as its name, so that nothing in state is lost."""
    for name in block.left_out:
        first, *rest = name.split("_")
        key, path = first + "".join(map(str.title, rest)), _below(entry, name)
        raw = entry.declared.get(name)
        if raw in (None, "", [], {}) or _matches(entry.spelling.not_sent, path):
            continue
        place = replace(entry, node=Node(name=name, api_path=(key,)), path=path)
        if isinstance(raw, list | dict):
            raise place.refusal("State has a value in {}, which driftd cannot write.")
        place.set(_scalar(place, raw))


def _put_block(place: Place, block: Block) -> None:
    if place.field and place.field.many:
        raise place.refusal("driftd cannot write the block {}.")
    declared = next(iter(_listed(place.raw)), None)
    if declared is None and not block.implied:
        place.set(None)
        return
    live = place.found or {}
    put_entry(place, declared, live, is_new=not live and not place.kept)
    place.set(live if live or not block.implied else None)


class _Entry(NamedTuple):
    raw: Any
    value: tuple[Any, ...]


def _put_blocks(place: Place, node: Members | Blocks) -> None:
    """Put back a list or set of blocks. An entry that is in both stays where it is, with what driftd does not know."""
    raws = [{**each, _MAP_KEY: key} for key, each in (place.found or {}).items()] if node.is_map else place.found or []
    wanted = [_Entry(raw, _read(place, raw, is_state=True)) for raw in _listed(place.raw)]
    found = {at: _Entry(raw, _read(place, raw, is_state=False)) for at, raw in enumerate(raws) if node.where(raw)}
    pairs = _pairs(place, node, wanted, found)

    def stays(at: int) -> bool:
        if at not in found or at in pairs.values():
            return True
        return (Member(_key(node, found[at])) if isinstance(node, Members) else at,) in place.kept

    result = [raw for at, raw in enumerate(raws) if stays(at)]
    position = 0
    for index, entry in enumerate(wanted):
        kept = [path[1:] for path in place.kept if index == _index(path[0])]
        if () in kept:
            continue
        live = raws[pairs[index]] if index in pairs else {}
        if index not in pairs or _differ(node, entry, found[pairs[index]]):
            put_entry(replace(place, kept=kept), entry.raw, live, is_new=index not in pairs)
        at = next((at for at, each in enumerate(result) if each is live), None)
        if at is None or isinstance(node, Blocks):
            result = [each for each in result if each is not live]
            result.insert(at := position, live)
        position = at + 1
    place.set(({each.pop(_MAP_KEY): each for each in result} if node.is_map else result) or None)


def _pairs(place: Place, node: Block, wanted: list[_Entry], found: dict[int, _Entry]) -> dict[int, int]:
    """Map the index of each of state's entries to that of the body's entry that stands for it, if there is one."""
    if isinstance(node, Blocks) and place.kept:
        return {index: index for index in range(len(wanted)) if index in found}
    pairs: dict[int, int] = {}
    if isinstance(node, Members):
        by_key = defaultdict(list)
        for at, entry in found.items():
            by_key[_key(node, entry)].append(at)
        pairs = {index: same.pop(0) for index, entry in enumerate(wanted) if (same := by_key[_key(node, entry)])}
    free = found.keys() - pairs.values()
    for index in (index for index in range(len(wanted)) if index not in pairs):
        nearest = sorted(free, key=lambda at: abs(at - index))
        if (equal := next((at for at in nearest if not _differ(node, wanted[index], found[at])), None)) is not None:
            pairs[index] = equal
            free.remove(equal)
    if isinstance(node, Blocks) and len(wanted) == len(found):
        pairs = {index: index for index in free} | pairs
    return pairs


def _key(node: Block, entry: _Entry) -> str:
    keys = node.at((entry.value,), "")
    assert isinstance(keys, tuple)
    return keys[0]


def _index(step: Step) -> object:
    """Return the position in state that a step leads to. A masked member has no other mark."""
    return step.index if isinstance(step, Member) else step


def _read(place: Place, entry: Document, *, is_state: bool) -> tuple[Any, ...]:
    assert isinstance(place.node, Block)
    return place.node.read(entry, ReadContext(place.ref, is_state))


def _differs(node: Node, want: Any, have: Any) -> bool:
    return want != have and UNKNOWN not in (want, have) and any(node.compare(want, have, ""))


def _differ(node: Block, wanted: _Entry, found: _Entry) -> bool:
    return any(Block.compare(node, wanted.value, found.value, ""))


def _listed(raw: Any) -> list[Document]:
    return [entry or {} for entry in (raw if isinstance(raw, list) else [raw] if raw else [])]


def _below(place: Place, name: str) -> str:
    return f"{place.path}.{name}" if place.path else name


def _matches(globs: str, path: str) -> bool:
    return any(fnmatchcase(path, glob) for glob in globs.split())


def _row(table: Mapping[str, _Row], path: str) -> _Row | None:
    return next((row for globs, row in table.items() if _matches(globs, path)), None)
