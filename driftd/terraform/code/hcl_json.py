"""Parse Terraform's JSON syntax, in which a block's labels are nested keys."""

import json
import re
from collections.abc import Iterator
from typing import Any

from driftd.model.errors import UnreadableError
from driftd.terraform.code.syntax import Block, Body, Shape, Written

_STRING = re.compile(r'("(?:[^"\\\n]|\\.)*+")(\s*:)?')


def parse(text: str, shape: Shape, file: str) -> Block:
    """Return the file as one block. Raises UnreadableError."""
    try:
        json.loads(text)
    except ValueError as error:
        raise UnreadableError(f"is not valid JSON, from line {getattr(error, 'lineno', 1)}") from None
    body = json.loads(_with_lines_in_keys(text))
    return Block("", (), 1, _values(body, shape), list(_blocks(body, shape, file)))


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


def _blocks(parent: Any, shape: Shape, file: str) -> Iterator[Block]:
    for line, kind, value in _entries(parent):
        # A block of which nothing is read may be an attribute of the same name, and is then among the values.
        if (inner := shape.blocks.get(kind)) and not (inner.is_empty and shape.has(kind)):
            yield from _labelled(kind, (), line, value, inner, file)


def _labelled(kind: str, labels: tuple[str, ...], line: int, value: Any, shape: Shape, file: str) -> Iterator[Block]:
    if len(labels) < shape.labels:
        for inner_line, label, inner in _entries(value):
            yield from _labelled(kind, (*labels, label), inner_line, inner, shape, file)
        return
    for body in value if isinstance(value, list) else [value]:
        values, blocks = _values(body, shape), list(_blocks(body, shape, file))
        start = Written(None, file, line, (line, *labels), is_json=True)
        whole = _body(kind, labels, _written(body or {}, start)) if shape.is_evaluated else None
        yield Block(kind, labels, line, values, blocks, whole)


def _written(value: Any, place: Written) -> Written:
    if isinstance(value, dict):
        keys = ((key.split(":", 2), each) for key, each in value.items())
        value = {name: _written(each, place._replace(line=int(line), offset=at)) for (line, at, name), each in keys}
    elif isinstance(value, list):
        value = [_written(each, place._replace(offset=(place.offset, i))) for i, each in enumerate(value)]
    return place._replace(content=value)


def _body(kind: str, labels: tuple[str, ...], written: Written) -> Body:
    """Only a schema tells a nested block from an attribute, so all but ``lifecycle`` are kept as attributes."""
    attributes = dict(written.content) if isinstance(written.content, dict) else {}
    attributes.pop("//", None)
    lifecycle = attributes.pop("lifecycle", None) if kind in ("resource", "removed") else None
    blocks = [] if not lifecycle else lifecycle.content if isinstance(lifecycle.content, list) else [lifecycle]
    return Body(kind, labels, written, attributes, [_body("lifecycle", (), each) for each in blocks])


def _values(body: Any, shape: Shape) -> dict[str, Any]:
    return {name: _plain(item) for _, name, item in _entries(body) if shape.has(name)}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for _, name, item in _entries(value)}
    return list(map(_plain, value)) if isinstance(value, list) else value
