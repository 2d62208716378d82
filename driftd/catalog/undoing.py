"""Work out what a resource's attributes were before some edits."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from driftd.catalog.registry import kind_of
from driftd.catalog.repeated import Blocks, Members
from driftd.catalog.tree import Block, Leaf, Map, Node
from driftd.model.changes import Edit, Member, Step
from driftd.model.resources import Resource


def undone(resource: Resource, edits: Iterable[Edit]) -> Resource | None:
    """Return the resource with each edit's earlier value, or ``None`` if one is masked or does not fit it."""
    attributes = resource.attributes
    for edit in edits:
        if edit.digest:
            return None
        try:
            attributes = _in_entry(kind_of(resource.ref).attributes, attributes, edit.path, edit.before)
        except (LookupError, TypeError):
            # The ledger may have it from a driftd that recorded no path, or from before state changed its shape.
            return None
    return replace(resource, attributes=attributes)


def _put(node: Node, value: Any, path: Sequence[Step], content: Any) -> Any:
    match node, path:
        case _, []:
            return _value(node, content)
        case Leaf(), [Member(key)]:
            return tuple(sorted({*value} - {key} if content is None else {*value, key}))
        case Map(), [str(key)]:
            return {name: each for name, each in {**value, key: content}.items() if each is not None}
        case Members() as members, [Member(key), *rest]:
            entries = {members.at((entry,), ""): entry for entry in value}
            entries[key,] = _in_entry(members, entries.get((key,)), rest, content)
            return tuple(filter(None, entries.values()))
        case Blocks() as blocks, [int(index), *rest]:
            entry = _in_entry(blocks, value[index] if index < len(value) else None, rest, content)
            return tuple(filter(None, (*value[:index], entry, *value[index + 1 :])))
        case Block() as block, _ if not isinstance(block, Members | Blocks):
            return _in_entry(block, value, path, content)
    raise LookupError(path)


def _in_entry(block: Block, entry: Any, path: Sequence[Step], content: Any) -> Any:
    if not path:
        return None if content is None else _entry(block, content)
    place = block.places[str(path[0])]
    return (*entry[:place], _put(block.children[place], entry[place], path[1:], content), *entry[place + 1 :])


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
