"""Attributes as a tree of nodes. Each node reads its value from state and from the API, and compares the two.

A block's value is a tuple in the order of its children, which is small to keep and quick to find equal.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import Any

from driftd.model.findings import Change, Value
from driftd.model.refs import Ref

Document = Mapping[str, Any]
Convert = Callable[[Any, Ref], Any]


class _Unknown(Enum):
    UNKNOWN = "unknown"


UNKNOWN = _Unknown.UNKNOWN
"""The value of what one side does not record. It compares as equal to every value."""
_NOBODY = Ref("projects//global//")


@dataclass(frozen=True)
class LeftOut:
    reason: str


@dataclass(frozen=True, kw_only=True)
class Node:
    name: str = ""
    api: str | None = None
    """A dotted path from the parent, or ``""`` for the parent itself. By default the name in camel case."""
    computed: bool = False
    """An empty value in state accepts any live value."""
    in_state: Convert | None = None
    in_api: Convert | None = None
    """These find the raw value, given the parent, where a path is not enough."""

    @cached_property
    def api_path(self) -> tuple[str, ...]:
        path = re.sub(r"_(.)", lambda match: match[1].upper(), self.name) if self.api is None else self.api
        return tuple(path.split(".")) if path else ()

    def from_state(self, parent: Document, owner: Ref) -> Any:
        raw = self.in_state(parent, owner) if self.in_state else parent.get(self.name, UNKNOWN)
        return UNKNOWN if raw is UNKNOWN or (self.computed and not raw) else self.reduce(raw, owner, is_state=True)

    def from_api(self, parent: Document, owner: Ref) -> Any:
        raw: Any = parent
        if self.in_api:
            raw = self.in_api(parent, owner)
        else:
            for key in self.api_path:
                if (raw := raw.get(key)) is None:
                    break
        return UNKNOWN if raw is UNKNOWN else self.reduce(raw, owner, is_state=False)

    def reduce(self, raw: Any, owner: Ref, *, is_state: bool) -> Any:
        raise NotImplementedError

    def differences(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        if expected != actual and expected is not UNKNOWN and actual is not UNKNOWN:
            yield from self.compare(expected, actual, path)

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        raise NotImplementedError

    def at(self, value: Any, path: str) -> Value:
        """The value that a change's field names, as ``compare`` would show it. ``path`` is what follows this node."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Leaf(Node):
    """A scalar, or a set of texts as a sorted tuple."""

    convert: Convert
    empty: Value = None
    secret: bool = False

    def reduce(self, raw: Any, owner: Ref, *, is_state: bool) -> Any:
        return self.empty if raw is None or raw == "" else self.convert(raw, owner)

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        if self.secret:
            yield Change(path, expected or None, actual or None).masked()
        else:
            yield between(path, expected, actual) if isinstance(expected, tuple) else Change(path, expected, actual)

    def at(self, value: Any, path: str) -> Value:
        return None if value is UNKNOWN else value


@dataclass(frozen=True, kw_only=True)
class Map(Node):
    """Compared key by key."""

    convert: Convert
    secret: bool = False

    def reduce(self, raw: Any, owner: Ref, *, is_state: bool) -> Any:
        return self.convert(raw or {}, owner)

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        for key in sorted({*expected, *actual}):
            if (want := expected.get(key)) is not UNKNOWN and want != actual.get(key):
                change = Change(f"{path}.{key}", want, actual.get(key))
                yield change.masked() if self.secret else change

    def at(self, value: Any, path: str) -> Value:
        found: Value = value.get(path)
        return None if value.get(path) is UNKNOWN else found


@dataclass(frozen=True, kw_only=True)
class Block(Node):
    """At most one nested block."""

    children: tuple[Node, ...]
    left_out: Mapping[str, str] = field(default_factory=dict)
    implied: bool = False
    """No block means the same as one with every default."""
    where: Callable[[Document], object] = lambda _: True
    """Selects the API's entries that are compared."""

    def reduce(self, raw: Any, owner: Ref, *, is_state: bool) -> Any:
        entries = self.entries(raw, owner, is_state=is_state)
        return entries[0] if entries else self.read({}, owner, is_state=False) if self.implied else None

    def entries(self, raw: Any, owner: Ref, *, is_state: bool) -> list[tuple[Any, ...]]:
        listed = raw if isinstance(raw, list) else [raw] if raw else []
        return [self.read(e or {}, owner, is_state=is_state) for e in listed if is_state or self.where(e)]

    def read(self, entry: Document, owner: Ref, *, is_state: bool) -> tuple[Any, ...]:
        if is_state:
            return tuple([child.from_state(entry, owner) for child in self.children])
        return tuple(
            [absent if key and key not in entry else read(entry, owner) for key, absent, read in self._api_readers]
        )

    @cached_property
    def _api_readers(self) -> list[tuple[str | None, Any, Convert]]:
        """The API omits most fields, and what an omitted one reads as is the same for every resource."""
        keys = [None if child.in_api or not child.api_path else child.api_path[0] for child in self.children]
        return [
            (key, child.from_api({}, _NOBODY) if key else None, child.from_api)
            for key, child in zip(keys, self.children, strict=True)
        ]

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        if expected is None or actual is None:
            yield Change(path, self.describe(expected), self.describe(actual))
            return
        for child, want, have in zip(self.children, expected, actual, strict=True):
            if want != have:
                yield from child.differences(want, have, f"{path}.{child.name}" if path else child.name)

    def at(self, value: Any, path: str) -> Value:
        if not path or value is None:
            return self.describe(value)
        name, _, rest = path.partition(".")
        found = (
            c.at(v, rest) for c, v in zip(self.children, value, strict=True) if c.name == name and v is not UNKNOWN
        )
        return next(found, None)

    def describe(self, entry: tuple[Any, ...] | None) -> str | None:
        """A whole block on one line."""
        if entry is None:
            return None
        shown = ((c.name, c.at(v, "")) for c, v in zip(self.children, entry, strict=True) if v and v is not UNKNOWN)
        return " ".join(f"{name}={plain(value)}" for name, value in shown if value) or "present"


@dataclass(frozen=True, kw_only=True)
class Blocks(Block):
    """An ordered list. Fields get an index only if there are several."""

    def reduce(self, raw: Any, owner: Ref, *, is_state: bool) -> Any:
        return tuple(self.entries(raw, owner, is_state=is_state))

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        most = max(len(expected), len(actual))
        for index in range(most):
            want, have = (side[index] if index < len(side) else None for side in (expected, actual))
            yield from super().compare(want, have, f"{path}.{index}" if most > 1 else path)

    def at(self, value: Any, path: str) -> Value:
        head, _, rest = path.partition(".")
        index, path = (int(head), rest) if head.isdigit() else (0, path)
        return super().at(value[index] if index < len(value) else None, path)


@dataclass(frozen=True, kw_only=True)
class Members(Block):
    """A set of blocks. Its own field is the set of their keys, and each other field a set of ``key: value``."""

    key: str | None = None
    """The child that tells members apart. Without one, a member that changes is removed and another added."""

    def reduce(self, raw: Any, owner: Ref, *, is_state: bool) -> Any:
        return tuple(self.entries(raw, owner, is_state=is_state))

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        if self.key is None:
            unknown = {i for entry in (*expected, *actual) for i, value in enumerate(entry) if value is UNKNOWN}
            expected, actual = ([_blanked(entry, unknown) for entry in side] for side in (expected, actual))
        wanted, found = self._keyed(expected), self._keyed(actual)
        if wanted.keys() != found.keys():
            yield between(path, tuple(wanted), tuple(found))
        by_field: dict[str, tuple[list[str], list[str]]] = {}
        for key in sorted(wanted.keys() & found.keys()):
            for change in super().compare(wanted[key], found[key], ""):
                for side, entry in zip(by_field.setdefault(change.field, ([], [])), (wanted, found), strict=True):
                    side.append(self._labelled(key, entry[key], change.field))
        yield from (Change(f"{path}.{name}", tuple(want), tuple(have)) for name, (want, have) in by_field.items())

    def at(self, value: Any, path: str) -> Value:
        keyed = self._keyed(value)
        return tuple(sorted(self._labelled(key, entry, path) if path else key for key, entry in keyed.items()))

    def _labelled(self, key: str, entry: tuple[Any, ...], path: str) -> str:
        return f"{key}: {plain(super().at(entry, path))}"

    def _keyed(self, entries: Any) -> dict[str, tuple[Any, ...]]:
        keyed: dict[str, tuple[Any, ...]] = {}
        for entry in entries:
            first = Block.at(self, entry, self.key) if self.key else self.describe(entry)
            key, copies = first if isinstance(first, str) else plain(first), 1
            while key in keyed:
                copies += 1
                key = f"{first} ({copies})"
            keyed[key] = entry
        return keyed


def _blanked(entry: tuple[Any, ...], positions: set[int]) -> tuple[Any, ...]:
    return tuple(UNKNOWN if position in positions else value for position, value in enumerate(entry))


def between(path: str, expected: tuple[str, ...], actual: tuple[str, ...]) -> Change:
    """For a set, a change holds just the members that were removed and added."""
    return Change(path, tuple(sorted({*expected} - {*actual})), tuple(sorted({*actual} - {*expected})))


def plain(value: Value) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(value)}]"
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def sorted_out(attributes: Mapping[str, Node | LeftOut]) -> dict[str, Any]:
    """A block's ``children`` and ``left_out``, from a table of its attributes."""
    return {
        "children": tuple(replace(node, name=name) for name, node in attributes.items() if isinstance(node, Node)),
        "left_out": {name: entry.reason for name, entry in attributes.items() if isinstance(entry, LeftOut)},
    }


def walk(block: Block, prefix: str = "") -> Iterator[tuple[str, Node | LeftOut]]:
    """Every attribute below a block, by its dotted path without indices."""
    for child in block.children:
        yield prefix + child.name, child
        if isinstance(child, Block):
            yield from walk(child, f"{prefix}{child.name}.")
    yield from ((prefix + name, LeftOut(reason)) for name, reason in block.left_out.items())
