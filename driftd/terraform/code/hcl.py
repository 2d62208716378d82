"""Parse Terraform's native syntax."""

import json
import re
import time
from collections.abc import Iterator
from typing import Any

import tree_sitter_hcl
from tree_sitter import Language, Node, Parser

from driftd.model.errors import UnreadableError
from driftd.terraform.code.syntax import Block, Body, Expression, Shape, Written

_LANGUAGE = Language(tree_sitter_hcl.language())
_EXPONENT = re.compile(rb"(?<![\w.])\d+[eE][+-]?(?=\d)")
_SECONDS_TO_RECOVER = 1.0
_CHUNK = 1 << 16


def parse(text: str, shape: Shape, file: str) -> Block:
    """Return the file as one block. Raises UnreadableError."""
    data = text.encode()
    # The grammar misreads 1e3. It is shown digits in that place, and all text is taken from the original.
    masked = _EXPONENT.sub(lambda match: b"0" * len(match[0]), data)
    give_up = time.monotonic() + _SECONDS_TO_RECOVER
    try:
        root = (
            Parser(_LANGUAGE)
            .parse(
                lambda start, _: masked[start : start + _CHUNK],
                progress_callback=lambda _, has_error: has_error and time.monotonic() > give_up,
            )
            .root_node
        )
    except ValueError:
        raise UnreadableError("is not valid HCL") from None
    if root.has_error or any(child.type == "object" for child in root.children):
        raise UnreadableError(f"is not valid HCL, from line {_first_error(root).start_point.row + 1}")
    return _block(root, "", (), shape, data, file)


def _first_error(node: Node) -> Node:
    while wrong := next((child for child in node.children if child.has_error), None):
        node = wrong
    return node


def _children(node: Node, *types: str) -> list[Node]:
    return [child for child in node.children if child.type in types]


def _text(node: Node, data: bytes) -> str:
    return data[node.start_byte : node.end_byte].decode()


def _blocks(parent: Node, shape: Shape, data: bytes, file: str) -> Iterator[Block]:
    for node in (node for body in _children(parent, "body") for node in _children(body, "block")):
        kind, *labels = (_text(word, data).strip('"') for word in _children(node, "identifier", "string_lit"))
        if (inner := shape.blocks.get(kind)) is None:
            continue
        if len(labels) != inner.labels:
            raise UnreadableError(
                f"has a {kind} block with the wrong number of labels on line {node.start_point.row + 1}"
            )
        yield _block(node, kind, tuple(labels), inner, data, file)


def _block(node: Node, kind: str, labels: tuple[str, ...], shape: Shape, data: bytes, file: str) -> Block:
    attributes = (each for body in _children(node, "body") for each in _children(body, "attribute"))
    named = ((_text(each.children[0], data), each) for each in attributes) if shape.attributes != () else ()
    values = {name: _value(_children(each, "expression")[0], data) for name, each in named if shape.has(name)}
    body = _body(node, data, file) if shape.is_evaluated else None
    return Block(kind, labels, node.start_point.row + 1, values, list(_blocks(node, shape, data, file)), body)


def _body(node: Node, data: bytes, file: str) -> Body:
    words, attributes, blocks = [], {}, []
    for child in node.children:
        if child.type in ("identifier", "string_lit"):
            words.append(_text(child, data).strip('"'))
        for each in child.children if child.type == "body" else ():
            if each.type == "block":
                blocks.append(_body(each, data, file))
            elif each.type == "attribute":
                value = _children(each, "expression")[0]
                written = Written(_text(value, data), file, value.start_point.row + 1, value.start_byte)
                attributes[_text(each.children[0], data)] = written
    start = Written("", file, node.start_point.row + 1, node.start_byte)
    return Body(words[0], tuple(words[1:]), start, attributes, blocks)


def _value(expression: Node, data: bytes) -> Any:
    node, text = expression, _text(expression, data)
    while node.type in ("expression", "literal_value", "collection_value") and node.named_child_count == 1:
        node = node.named_children[0]
    match node.type:
        case "tuple":
            return [_value(each, data) for each in _children(node, "expression")]
        case "object":
            pairs = (_children(each, "expression") for each in _children(node, "object_elem"))
            return {_text(key, data).strip('"'): _value(value, data) for key, value in pairs}
        case "string_lit" | "bool_lit" | "null_lit":
            try:
                return json.loads(_text(node, data).replace("$${", "${").replace("%%{", "%{"), strict=False)
            except ValueError:
                return Expression(text)
        case _:
            return Expression(text)
