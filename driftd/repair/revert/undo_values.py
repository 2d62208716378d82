"""Record the raw values that a write changes, so that the write can be read back and undone."""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftd.catalog.registry import kind_of, parts_of
from driftd.catalog.tree import Document, Node, walk
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.repair.revert import Body, CannotRevertError
from driftd.repair.revert.compute import MEMBER_KEYS, RULE_FIELDS, SENT_WHOLE, companions


@dataclass(frozen=True)
class Entry:
    """A step to the entry of a list that has these values."""

    key: dict[str, Any]
    position: int
    """The entry goes back to this index if it was removed."""


@dataclass(frozen=True)
class Swap:
    """One value that a write changes. ``None`` means absent. The values are raw and may be secret."""

    path: tuple[str | Entry, ...]
    before: Any = field(repr=False)
    after: Any = field(repr=False)


def swaps(before: Document | None, after: Document | None) -> tuple[Swap, ...]:
    """Return what differs between two bodies, and the unchanged fields that are only safe to write with those."""
    found = list(_swaps((), before, after))
    if before is not None and after is not None:
        changed = {str(swap.path[0]) for swap in found}
        found += (Swap((key,), before.get(key), after.get(key)) for key in companions(changed) if key not in changed)
        found += _rest_of_rules(before, found)
    return tuple(found)


def _rest_of_rules(before: Document, found: Sequence[Swap]) -> list[Swap]:
    """Return the unchanged values of each changed rule. With other values there, an undo could open far more."""
    rules: list[tuple[tuple[str | Entry, ...], Any]] = [((), before)] if before.keys() & {"allowed", "denied"} else []
    by_key = _by_key("rules", before.get("rules")) or {}
    for position, ((priority,), rule) in enumerate(by_key.items()):
        rules.append((("rules", Entry({"priority": priority}, position)), rule))
    paths = [swap.path for swap in found]
    return [
        Swap(path, value, value)
        for at, rule in rules
        if any(each[: len(at) + 1] == (*at, key) for each in paths for key in RULE_FIELDS)
        for path, value in _leaves(at, {key: rule[key] for key in RULE_FIELDS if key in rule})
        if not any(path[: len(each)] == each for each in paths)
    ]


def _leaves(path: tuple[str | Entry, ...], value: Any) -> Iterator[tuple[tuple[str | Entry, ...], Any]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves((*path, key), each)
    else:
        yield path, value


def is_written(whole: Ref, live: Document | None, written: Iterable[Swap]) -> bool:
    """Return whether the cloud has the written values. Google may have added defaults and respelled links."""
    try:
        expected = _with(live, ((swap.path, swap.after) for swap in written))
    except LookupError:
        return False
    if expected is None or live is None:
        return expected is live
    wanted, found = _resources(whole, expected), _resources(whole, live)
    return wanted.keys() == found.keys() and all(_means_the_same(wanted[ref], found[ref]) for ref in wanted)


def undone(whole: Ref, live: Document | None, written: Iterable[Swap]) -> Body | None:
    """Return the live body with the earlier values, or ``None`` if the write created the resource."""
    if not is_written(whole, live, written := tuple(written)):
        raise CannotRevertError(f"The {kind_of(whole).noun} no longer has the values that driftd wrote.")
    return _with(live, ((swap.path, swap.before) for swap in written))


def _swaps(path: tuple[str | Entry, ...], before: Any, after: Any) -> Iterator[Swap]:
    if before == after:
        return
    last = path[-1] if path and isinstance(path[-1], str) else ""
    if isinstance(before, dict) and isinstance(after, dict) and last not in SENT_WHOLE:
        for key in before | after:
            yield from _swaps((*path, key), before.get(key), after.get(key))
    elif (old := _by_key(last, before)) is not None and (new := _by_key(last, after)) is not None:
        for position, key in enumerate(old | new):
            step = Entry(dict(zip(MEMBER_KEYS[last], key, strict=True)), position)
            yield from _swaps((*path, step), old.get(key), new.get(key))
    else:
        yield Swap(path, before, after)


def _by_key(name: str, entries: Any) -> dict[tuple[Any, ...], Any] | None:
    """Return a list's entries by key, or ``None`` if it is not a list whose keys tell its entries apart."""
    entries = entries or []
    if name not in MEMBER_KEYS or not all(isinstance(entry, dict) for entry in entries):
        return None
    by_key = {_key(entry, MEMBER_KEYS[name]): entry for entry in entries}
    return by_key if len(by_key) == len(entries) else None


def _key(entry: Document, names: Iterable[str]) -> tuple[Any, ...]:
    """The API may leave out a priority of 0."""
    return tuple(entry.get(name, 0) for name in names)


def _with(body: Document | None, values: Iterable[tuple[tuple[str | Entry, ...], Any]]) -> Body | None:
    result: Body | None = None if body is None else copy.deepcopy(dict(body))
    for path, value in values:
        if path and result is None:
            raise LookupError
        result = _put(result, path, copy.deepcopy(value))
    return result


def _put(holder: Any, path: tuple[str | Entry, ...], value: Any) -> Any:
    """Return the holder with a value at a path. Raise ``LookupError`` if the path leads through an entry that went."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, str):
        changed = (holder or {}) | {step: _put((holder or {}).get(step), rest, value)}
        return {key: each for key, each in changed.items() if each is not None}
    entries = list(holder or ())
    at = next((at for at, each in enumerate(entries) if _key(each, step.key) == (*step.key.values(),)), None)
    if at is not None:
        entries[at] = _put(entries[at], rest, value)
    elif rest:
        raise LookupError
    else:
        entries.insert(step.position, value)
    return [entry for entry in entries if entry is not None] or None


def _resources(whole: Ref, body: Document) -> dict[Ref, Resource]:
    kind = kind_of(whole)
    inside = (each for each in parts_of(kind) if each.part and each.part.api_key)
    parts = (part for each in inside for part in each.parts_in(whole, body))
    return {resource.ref: resource for resource in (kind.from_api(whole, body), *parts)}


def _means_the_same(wanted: Resource, found: Resource) -> bool:
    tree = kind_of(wanted.ref).attributes
    if wanted.attributes == found.attributes:
        return True
    filled_in = {path for path, node in walk(tree) if isinstance(node, Node) and node.filled_in}
    changes = tree.compare(wanted.attributes, found.attributes, "")
    return all(not change.expected and re.sub(r"\.\d+", "", change.field) in filled_in for change in changes)
