"""Attributes as a tree of nodes. Each node reads its value from state and from the API, and compares the two.

A block's value is a tuple in the order of its children, which is small to keep and quick to find equal.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count, repeat, starmap, zip_longest
from operator import ne
from typing import Any, NamedTuple

from driftd.catalog.sets import between, tail, unmatched
from driftd.model.changes import SENSITIVE, Change, Edit, Value, member_edits
from driftd.model.code import UNKNOWN as UNKNOWN
from driftd.model.refs import Ref, is_same_link

Document = Mapping[str, Any]
Convert = Callable[[Any, Ref], Any]
"""A converter takes a raw value and its resource, whose name it must not use: see ``ReadContext``."""
_EMPTY: tuple[Any, ...] = (None, "", [])
_NOBODY = Ref("projects//global//")


@dataclass(frozen=True)
class LeftOut:
    reason: str


@dataclass(slots=True)
class ReadContext:
    """The context in which resources of one kind, project and scope are read in turn, from state or from the API.

    Consecutive resources mostly agree, so a block converts only the children whose raw values differ from those of its
    previous entry. The documents must not change meanwhile.
    """

    owner: Ref
    """Bare names are resolved against this resource, which may be any of them."""
    is_state: bool
    last: dict[int, tuple[list[Any], Any]] = field(default_factory=dict, repr=False)
    """This maps the ``id`` of each block or set of fields to its previous raw values and their converted values."""


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str = ""
    api_path: tuple[str, ...] = ()
    """These keys lead to it from the parent. There are none where the API keeps its fields in the parent itself."""
    filled_in: bool = False
    """An empty value in state accepts any live value."""
    in_state: Convert | None = None
    in_api: Convert | None = None
    """These find the raw value, given the parent, where a path is not enough."""

    def find(self, parent: Document, owner: Ref) -> Any:
        """Return the raw value at ``api_path``."""
        raw: Any = parent
        for key in self.api_path:
            if (raw := raw.get(key)) is None:
                break
        return raw

    def value_of(self, raw: Any, context: ReadContext) -> Any:
        is_unknown = raw is UNKNOWN or (self.filled_in and context.is_state and not raw)
        return UNKNOWN if is_unknown else self.reduce(raw, context)

    def reduce(self, raw: Any, context: ReadContext) -> Any:
        raise NotImplementedError

    @property
    def api_keys(self) -> tuple[str, ...]:
        """The node reads these keys of its parent."""
        return self.api_path[:1]

    def shown(self, value: Any) -> Value:
        """Return the whole value in a form that a message can show."""
        return self.at(value, "")

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        """Yield the changes. ``path`` is this node's own field, and the paths of the edits start below it."""
        raise NotImplementedError

    def content(self, value: Any, used: list["Node"]) -> Any:
        """Return the value as in JSON, or ``None`` for the default. Add each node that has a value to ``used``."""
        raise NotImplementedError

    @property
    def hides_values(self) -> bool:
        """This is true if ``shown`` leaves out some of a value that is not secret."""
        return False

    def at(self, value: Any, path: str) -> Value:
        """Return the value at ``path`` below this node, as ``compare`` would show it."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Leaf(Node):
    """A leaf holds a scalar, or several texts as a tuple, which is sorted unless their order matters."""

    convert: Convert
    empty: Value = None
    secret: bool = False
    ordered: bool = False

    def reduce(self, raw: Any, context: ReadContext) -> Any:
        return self.empty if raw in _EMPTY else self.convert(raw, context.owner)

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        if self.secret:
            yield _whole(path, expected or None, actual or None).masked()
        elif not isinstance(expected, tuple):
            yield from () if is_same_link(expected, actual) else [_whole(path, expected, actual)]
        elif any(odd := unmatched(expected, actual, is_same_link, (tail, tail))):
            yield replace(between(path, *odd), detail=member_edits((), *odd))
        elif self.ordered and not all(starmap(is_same_link, zip_longest(expected, actual))):
            yield Change(path, plain(expected), plain(actual), detail=(Edit((), expected, actual),))

    def content(self, value: Any, used: list[Node]) -> Any:
        if value == self.empty:
            return None
        used.append(self)
        return value

    def shown(self, value: Any) -> Value:
        return SENSITIVE if self.secret else self.at(value, "")

    def at(self, value: Any, path: str) -> Value:
        return None if value is UNKNOWN else value


@dataclass(frozen=True, kw_only=True)
class Map(Node):
    """A map is compared key by key."""

    convert: Convert
    secret: bool = False

    def reduce(self, raw: Any, context: ReadContext) -> Any:
        return self.convert(raw or {}, context.owner)

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        for key in sorted({*expected, *actual}):
            if (want := expected.get(key)) is not UNKNOWN and want != actual.get(key):
                change = _whole(f"{path}.{key}", want, actual.get(key)).below(key)
                yield change.masked() if self.secret else change

    def content(self, value: Any, used: list[Node]) -> Any:
        known = {key: each for key, each in value.items() if each is not UNKNOWN}
        used += [self] if known else []
        return known or None

    def shown(self, value: Any) -> Value:
        return tuple(sorted(f"{key}:{SENSITIVE if self.secret else text}" for key, text in value.items()))

    def at(self, value: Any, path: str) -> Value:
        found: Value = value.get(path)
        return None if value.get(path) is UNKNOWN else found


@dataclass(frozen=True, kw_only=True)
class Block(Node):
    """A nested block, as in Terraform's schema, of which a resource has at most one."""

    children: tuple[Node, ...]
    left_out: Mapping[str, str] = field(default_factory=dict)
    implied: bool = False
    """No block means the same as one with every default."""
    where: Callable[[Document], object] = lambda _: True
    """This selects the API's entries that are compared."""
    is_map: bool = False
    """The API keeps the entries in a map. Each one's key is read as its field ``{key}``."""

    @property
    def api_keys(self) -> tuple[str, ...]:
        return self.api_path[:1] or tuple(key for child in self.children for key in child.api_keys)

    def reduce(self, raw: Any, context: ReadContext) -> Any:
        entries = self.entries(raw, context)
        return entries[0] if entries else self._defaults if self.implied else None

    @cached_property
    def _defaults(self) -> tuple[Any, ...]:
        return self.read({}, ReadContext(_NOBODY, is_state=False))

    def named(self, entry: tuple[Any, ...]) -> dict[str, Any]:
        """Return an entry's values by name. Each block in it becomes such a map too, or a list of them."""
        values = dict(zip((child.name for child in self.children), entry, strict=True))
        for child in self.children:
            if isinstance(child, Block) and (value := values[child.name]) not in (None, UNKNOWN):
                values[child.name] = child.all_named(value)
        return values

    def all_named(self, value: Any) -> Any:
        return self.named(value)

    def entries(self, raw: Any, context: ReadContext) -> list[tuple[Any, ...]]:
        if self.is_map and raw and not context.is_state:
            raw = [{**entry, "{key}": key} for key, entry in raw.items()]
        listed = raw if isinstance(raw, list) else [raw] if raw else []
        return [self.read(entry or {}, context) for entry in listed if context.is_state or self.where(entry)]

    def read(self, entry: Document, context: ReadContext) -> tuple[Any, ...]:
        keys, absent, finders, of_nothing = self._state_layout if context.is_state else self._api_layout
        raws = list(map(entry.get, keys, repeat(absent)))
        for place, find in finders:
            raws[place] = find(entry, context.owner)
        last_raws, last_values = context.last.get(id(self), of_nothing)
        values = last_values.copy()
        for place in compress(count(), map(ne, raws, last_raws)):
            values[place] = self.children[place].value_of(raws[place], context)
        context.last[id(self)] = raws, values
        return tuple(values)

    @cached_property
    def _state_layout(self) -> "_Layout":
        return self._layout([child.in_state or child.name for child in self.children], is_state=True)

    @cached_property
    def _api_layout(self) -> "_Layout":
        ways = [c.in_api or (c.api_path[0] if len(c.api_path) == 1 else c.find) for c in self.children]
        return self._layout(ways, is_state=False)

    def _layout(self, ways: list[str | Convert], *, is_state: bool) -> "_Layout":
        """``ways`` has each child's key in an entry, or else the function that finds its raw value."""
        absent = UNKNOWN if is_state else None
        values = [child.value_of(absent, ReadContext(_NOBODY, is_state)) for child in self.children]
        finders = [(place, way) for place, way in enumerate(ways) if not isinstance(way, str)]
        keys = [way if isinstance(way, str) else "" for way in ways]
        return _Layout(keys, absent, finders, ([absent] * len(ways), values))

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        if expected is None or actual is None:
            yield Change(path, self.describe(expected), self.describe(actual), detail=(self.edit(expected, actual),))
            return
        for child, want, have in zip(self.children, expected, actual, strict=True):
            if want != have and want is not UNKNOWN and have is not UNKNOWN:
                changes = child.compare(want, have, f"{path}.{child.name}" if path else child.name)
                yield from (change.below(child.name) for change in changes)

    def edit(self, gone: tuple[Any, ...] | None, added: tuple[Any, ...] | None) -> Edit:
        """Return the edit that removes or adds a whole entry. It is masked if the entry holds a secret."""
        used: list[Node] = []
        before, after = (None if entry is None else self.entry_content(entry, used) for entry in (gone, added))
        has_secret = any(isinstance(node, Leaf | Map) and node.secret for node in used)
        is_hidden = added is not None and (has_secret or any(node.hides_values for node in used))
        edit = Edit((), before, after, is_shown_whole=not is_hidden)
        return edit.masked() if has_secret else edit

    def content(self, value: Any, used: list[Node]) -> Any:
        content = None if value is None else self.entry_content(value, used)
        return None if self.implied and not content else content

    def entry_content(self, entry: tuple[Any, ...], used: list[Node]) -> dict[str, Any]:
        known = ((child, value) for child, value in zip(self.children, entry, strict=True) if value is not UNKNOWN)
        return {child.name: content for child, value in known if (content := child.content(value, used)) is not None}

    def at(self, value: Any, path: str) -> Value:
        if not path or value is None:
            return self.describe(value)
        name, _, rest = path.partition(".")
        place = self.places.get(name)
        return None if place is None or value[place] is UNKNOWN else self.children[place].at(value[place], rest)

    @cached_property
    def places(self) -> dict[str, int]:
        """This maps each child's name to its index in a value."""
        return {child.name: place for place, child in enumerate(self.children)}

    def describe(self, entry: tuple[Any, ...] | None) -> str | None:
        """Show a whole block on one line."""
        if entry is None:
            return None
        shown = ((c.name, c.shown(v)) for c, v in zip(self.children, entry, strict=True) if v and v is not UNKNOWN)
        return " ".join(f"{name}={plain(value)}" for name, value in shown if value) or "present"

    def shown(self, value: Any) -> Value:
        return None if self.implied and value == self._defaults else self.at(value, "")


class _Layout(NamedTuple):
    """A layout says where a block's children are in an entry of state, or of the API."""

    keys: list[str]
    absent: object
    """A key that the entry lacks has this raw value."""
    finders: list[tuple[int, Convert]]
    """Each child that no single key holds has its index here, with the function that finds it."""
    of_nothing: tuple[list[Any], list[Any]]
    """These are the raw and converted values of an entry in which every child is absent."""


def _whole(path: str, expected: Value, actual: Value) -> Change:
    return Change(path, expected, actual, detail=(Edit((), expected, actual),))


def plain(value: Value) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(value)}]"
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def walk(block: Block, prefix: str = "") -> Iterator[tuple[str, Node | LeftOut]]:
    """Yield every attribute below a block, by its dotted path without indices."""
    for child in block.children:
        yield prefix + child.name, child
        if isinstance(child, Block):
            yield from walk(child, f"{prefix}{child.name}.")
    yield from ((prefix + name, LeftOut(reason)) for name, reason in block.left_out.items())


def pick(document: Document, path: str) -> list[Any]:
    """Return every value at a path, with lists flattened and nulls and empty strings dropped."""
    key, _, rest = path.partition(".")
    value = document.get(key)
    if value is None or value == "":
        return []
    if not isinstance(value, list):
        return pick(value, rest) if rest else [value]
    found = [item for item in value if item not in (None, "")]
    return [item for parent in found for item in pick(parent, rest)] if rest else found
