"""Work out what a resource's attributes were before some edits."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from driftd.catalog.registry import kind_of
from driftd.catalog.repeated import Blocks, Members
from driftd.catalog.tree import Block, Leaf, Map, Node
from driftd.model.changes import Edit, Member, Step
from driftd.model.resources import Resource

_Put = tuple[Sequence[Step], Any]
"""A path, and the content to put there."""


def undone(resource: Resource, edits: Iterable[Edit]) -> Resource | None:
    """Return the resource with each edit's earlier value, or ``None`` if one is masked or does not fit it."""
    edits = list(edits)
    if any(edit.digest for edit in edits):
        return None
    puts = [(edit.path, edit.before) for edit in edits]
    try:
        return replace(resource, attributes=_in_entry(kind_of(resource.ref).attributes, resource.attributes, puts))
    except (LookupError, TypeError):
        # The ledger may have it from a driftd that recorded no path, or from before state changed its shape.
        return None


def _by_step(puts: Sequence[_Put]) -> Iterator[tuple[Step | None, list[_Put]]]:
    """Yield each run of puts with the first step that they share, so that a long list is rebuilt only once."""
    for step, run in groupby(puts, key=lambda put: put[0][0] if put[0] else None):
        yield step, [(path[1:], content) for path, content in run]


def _put(node: Node, value: Any, puts: Sequence[_Put]) -> Any:
    for is_whole, run in groupby(puts, key=lambda put: not put[0]):
        own = list(run)
        value = _value(node, own[-1][1]) if is_whole else _put_inside(node, value, own)
    return value


def _put_inside(node: Node, value: Any, puts: Sequence[_Put]) -> Any:
    if isinstance(node, Members):
        entries = {node.at((entry,), ""): entry for entry in value}
        for step, below in _by_step(puts):
            key = _key(step)
            entries[key,] = _in_entry(node, entries.get((key,)), below)
        return tuple(filter(None, entries.values()))
    if isinstance(node, Blocks):
        for index, below in _by_step(puts):
            if not isinstance(index, int):
                raise LookupError(index)
            entry = _in_entry(node, value[index] if index < len(value) else None, below)
            value = tuple(filter(None, (*value[:index], entry, *value[index + 1 :])))
        return value
    if isinstance(node, Block):
        return _in_entry(node, value, puts)
    if any(len(path) > 1 for path, _ in puts):
        raise LookupError(node.name)
    if isinstance(node, Leaf):
        members = dict.fromkeys(value, True) | {_key(path[0]): content is not None for path, content in puts}
        return tuple(sorted(key for key, is_there in members.items() if is_there))
    if not (isinstance(node, Map) and all(isinstance(path[0], str) for path, _ in puts)):
        raise LookupError(node.name)
    merged = {**value, **{path[0]: content for path, content in puts}}
    return {name: each for name, each in merged.items() if each is not None}


def _key(step: Step | None) -> str:
    if not isinstance(step, Member):
        raise LookupError(step)
    return step.key


def _in_entry(block: Block, entry: Any, puts: Sequence[_Put]) -> Any:
    for name, below in _by_step(puts):
        if name is None:
            entry = None if (content := below[-1][1]) is None else _entry(block, content)
        else:
            place = block.places[str(name)]
            entry = (*entry[:place], _put(block.children[place], entry[place], below), *entry[place + 1 :])
    return entry


def _entry(block: Block, content: Any) -> tuple[Any, ...]:
    if not isinstance(content, dict):
        # A member that another resource adds is known only by its key.
        raise TypeError("The edit does not have the whole block.")
    return tuple(_value(child, content.get(child.name)) for child in block.children)


def _value(node: Node, content: Any) -> Any:
    """Turn the result of ``Node.content`` back into a value."""
    if isinstance(node, Members | Blocks):
        return tuple(_entry(node, each) for each in content or ())
    if isinstance(node, Block):
        return _entry(node, content or {}) if content is not None or node.implied else None
    if isinstance(node, Leaf):
        return node.empty if content is None else tuple(content) if isinstance(content, list) else content
    return dict(content or {})
