"""Parse Terraform's native syntax."""

import json
import re
import time
from collections.abc import Hashable
from typing import Any

import tree_sitter_hcl
from tree_sitter import Language, Node, Parser

from driftd.model.errors import UnreadableError
from driftd.terraform.code.syntax import Block, Body, Expression, Shape, Written

_LANGUAGE = Language(tree_sitter_hcl.language())
_EXPONENT = re.compile(rb"\d(?<![\w.]\d)\d*[eE][+-]?(?=\d)")
_SECONDS_TO_RECOVER = 1.0
_CHUNK = 1 << 16

_Nodes = dict[Hashable, Node]
"""The expressions of a file's attributes, by their offsets."""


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
    nodes: _Nodes = {}
    return _block(_body(root, nodes, data, file), shape, nodes, data)


def _first_error(node: Node) -> Node:
    while wrong := next((child for child in node.children if child.has_error), None):
        node = wrong
    return node


def _children(node: Node, *types: str) -> list[Node]:
    return [child for child in node.children if child.type in types]


def _text(node: Node, data: bytes) -> str:
    return data[node.start_byte : node.end_byte].decode()


def _block(body: Body, shape: Shape, nodes: _Nodes, data: bytes) -> Block:
    """Pick what a shape asks for from a block, or from a whole file, which has no type."""
    if body.type and len(body.labels) != shape.labels:
        raise UnreadableError(f"has a {body.type} block with the wrong number of labels on line {body.start.line}")
    names = body.attributes if shape.attributes is None else filter(body.attributes.__contains__, shape.attributes)
    values = {name: _value(nodes[body.attributes[name].offset], data) for name in names}
    blocks = [_block(each, shape.blocks[each.type], nodes, data) for each in body.blocks if each.type in shape.blocks]
    return Block(body.type, body.labels, body.start.line, values, blocks, body if shape.is_evaluated else None)


def _body(node: Node, nodes: _Nodes, data: bytes, file: str) -> Body:
    """Read a block, or the whole file, and add each attribute's expression to ``nodes``."""
    words, attributes, blocks = [], {}, []
    for child in node.named_children:
        if (type_ := child.type) in ("identifier", "string_lit"):
            words.append(_text(child, data).strip('"'))
        for each in child.named_children if type_ == "body" else ():
            if (member := each.type) == "block":
                blocks.append(_body(each, nodes, data, file))
            elif member == "attribute":
                name, *_, value = each.named_children
                start, end = value.byte_range
                nodes[start] = value
                attributes[_text(name, data)] = Written(
                    data[start:end].decode(), file, value.start_point.row + 1, start
                )
    kind, *labels = words or [""]
    return Body(kind, tuple(labels), Written("", file, node.start_point.row + 1, node.start_byte), attributes, blocks)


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
