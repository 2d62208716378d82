"""Parse Terraform's JSON syntax, in which a block's labels are nested keys."""

import json
import re
from collections.abc import Iterator
from typing import Any

from driftd.model.errors import UnreadableError
from driftd.terraform.code.syntax import Block, Shape

_STRING = re.compile(r'("(?:[^"\\\n]|\\.)*+")(\s*:)?')


def parse(text: str, shape: Shape) -> Block:
    """Return the file as one block. Raises UnreadableError."""
    try:
        json.loads(text)
    except ValueError as error:
        raise UnreadableError(f"is not valid JSON, from line {getattr(error, 'lineno', 1)}") from None
    body = json.loads(_with_lines_in_keys(text))
    return Block("", (), 1, _values(body, shape), list(_blocks(body, shape)))


def _with_lines_in_keys(text: str) -> str:
    """Rewrite each key as ``LINE:OFFSET:KEY``, so that parsing keeps its line and any duplicate of it."""
    line, position = 1, 0

    def marked(match: re.Match[str]) -> str:
        nonlocal line, position
        line, position = line + text.count("\n", position, match.start()), match.start()
        return f'"{line}:{position}:{match[0][1:]}' if match[2] else match[0]

    return _STRING.sub(marked, text)


def _entries(value: Any) -> Iterator[tuple[int, str, Any]]:
    """Yield each key's line, name and value. Several blocks may be written as a list of objects, at any level."""
    for each in value if isinstance(value, list) else [value]:
        if not isinstance(each, dict | None):
            raise UnreadableError("has a value where Terraform's JSON syntax needs an object")
        for key, item in (each or {}).items():
            line, _, name = key.split(":", 2)
            if name != "//":
                yield int(line), name, item


def _blocks(parent: Any, shape: Shape) -> Iterator[Block]:
    for line, kind, value in _entries(parent):
        # A block of which nothing is read may be an attribute of the same name, and is then among the values.
        if (inner := shape.blocks.get(kind)) and not (inner.is_empty and shape.has(kind)):
            yield from _labelled(kind, (), line, value, inner)


def _labelled(kind: str, labels: tuple[str, ...], line: int, value: Any, shape: Shape) -> Iterator[Block]:
    if len(labels) < shape.labels:
        for inner_line, label, inner in _entries(value):
            yield from _labelled(kind, (*labels, label), inner_line, inner, shape)
        return
    for body in value if isinstance(value, list) else [value]:
        yield Block(kind, labels, line, _values(body, shape), list(_blocks(body, shape)))


def _values(body: Any, shape: Shape) -> dict[str, Any]:
    return {name: _plain(item) for _, name, item in _entries(body) if shape.has(name)}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for _, name, item in _entries(value)}
    return list(map(_plain, value)) if isinstance(value, list) else value
