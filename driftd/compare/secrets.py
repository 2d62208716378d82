"""Collect the values that state marks sensitive in a resource and its parts, to recognise them anywhere else.

Terraform marks a place, and not a value. The same value can turn up in another block, in a renumbered rule, or in a
parent's copy of a part, none of which is marked.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from driftd.catalog.registry import kind_of
from driftd.catalog.repeated import Blocks, Members
from driftd.catalog.tree import UNKNOWN, Block, Leaf, Map, Node
from driftd.catalog.values import as_digest
from driftd.model.addresses import quoted
from driftd.model.findings import NO_RESOURCE
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource, Role, State, once_per_state

_LONG = 8
"""A value of this length is looked for inside other text. A shorter one must stand alone."""
_SHORTEST_GUESS = 4
_WORD = re.compile(r"\d+(?:\.\d+){3}|[\w+-]+")
_LONGEST_PLAIN_WORD = 15
_EVERYONE = frozenset({"*", "0.0.0.0", "0.0.0.0/0", "::/0"})
_ENUMS = re.compile(r"(?:^|_)(?:action|context|criteria|direction|enforce_on_key|mode|protocol|type|versioned_expr)\Z")
"""The names of attributes that hold one of a few words that Google chose."""


@dataclass(frozen=True, repr=False)
class Secrets:
    pattern: re.Pattern[str] | None = None
    digests: frozenset[str] = frozenset()
    """The digests of the marked values that the catalog does not keep in the clear."""

    def __bool__(self) -> bool:
        return bool(self.pattern or self.digests)

    def are_in(self, values: Iterable[object]) -> bool:
        """Return whether any of these texts or numbers holds a secret."""
        return bool(self) and any(self._is_in(str(each)) for each in values if not isinstance(each, bool | None))

    def _is_in(self, text: str) -> bool:
        if self.pattern and self.pattern.search(text):
            return True
        pieces = {text, *text.split(), *_WORD.findall(text)} if self.digests else ()
        return any(as_digest(piece, NO_RESOURCE) in self.digests for piece in pieces if len(piece) >= _LONG)


class _Marked(NamedTuple):
    value: object
    is_certain: bool
    """State marks this very attribute, and not only a set around it. Terraform marks a whole set for one value."""
    is_digest: bool = False


@once_per_state
def marked_claims(state: State) -> Mapping[Ref, Sequence[Claim]]:
    """Return the claims that have sensitive marks, by the resource that they are or are a part of."""
    by_whole: dict[Ref, list[Claim]] = defaultdict(list)
    for claim in state.claims:
        if claim.sensitive and claim.role is not Role.DATA:
            by_whole[claim.ref.whole].append(claim)
    return dict(by_whole)


def collect(
    whole: Ref,
    declared: Sequence[tuple[Claim, Resource]],
    live: Sequence[tuple[Claim, Resource]],
    live_whole: Resource | None,
) -> Secrets:
    """Gather each resource's values at the paths that its claim marks. A live value there may be a new secret."""
    found: list[_Marked] = []
    for claim, resource in declared:
        found += _in_resource(resource, claim.sensitive)
        found += (_Marked(text, is_certain=True) for text in claim.key_secrets)
    guesses = (each for claim, resource in live for each in _in_resource(resource, claim.sensitive))
    found += (each._replace(is_certain=False) for each in guesses)
    found += _moved_secrets(declared, live, live_whole)
    # Every finding shows its resource's path.
    texts = {text for each in found if not each.is_digest for text in _texts(each)} - _EVERYONE - {*whole.split("/")}
    spellings = sorted(texts | {quoted(text)[1:-1] for text in texts})
    patterns = [re.escape(t) if len(t) >= _LONG else rf"(?<![\w.-]){re.escape(t)}(?![\w-])" for t in spellings]
    digests = frozenset(str(each.value) for each in found if each.is_digest)
    return Secrets(re.compile("|".join(patterns)) if patterns else None, digests)


def _moved_secrets(
    declared: Sequence[tuple[Claim, Resource]], live: Sequence[tuple[Claim, Resource]], live_whole: Resource | None
) -> Iterator[_Marked]:
    """Yield the new values in places that inherit a mark, since a secret may be moved and changed at once."""
    searched: list[tuple[Resource, Collection[str]]] = [(resource, claim.sensitive) for claim, resource in live]
    if live_whole:
        of_parts = {mark for claim, _ in declared if claim.ref != live_whole.ref for mark in claim.sensitive}
        blocks = [node.name for node in kind_of(live_whole.ref).attributes.children if isinstance(node, Block)]
        searched.append((live_whole, {f"{block}.{mark}" for block in blocks for mark in of_parts}))
    known = {each.value for _, resource in declared for each in _everything_in(resource)}
    for resource, marks in searched:
        tree = kind_of(resource.ref).attributes
        inherited = _inherited(tree, resource.attributes, (), {_place(mark.split(".")) for mark in marks})
        found = (*inherited, *_in_resource(resource, marks))
        yield from (each._replace(is_certain=False) for each in found if each.value not in known)


def _everything_in(resource: Resource) -> Iterator[_Marked]:
    return _in_resource(resource, {node.name for node in kind_of(resource.ref).attributes.children})


def _place(path: Sequence[str]) -> tuple[str, ...]:
    """Replace the name of a path's innermost block with ``*``, so that sibling blocks share the result."""
    return (*path[:-2], "*", path[-1]) if path[1:] else (*path,)


def _inherited(
    block: Block, entry: Any, path: tuple[str, ...], places: Collection[tuple[str, ...]]
) -> Iterator[_Marked]:
    """Yield what an entry holds in a marked place. If one is empty, any text beside it may have taken its place."""
    values = [(node, value) for node, value in zip(block.children, entry, strict=True) if value is not UNKNOWN]
    marked = {node.name: value for node, value in values if _place((*path, node.name)) in places}
    has_emptied_mark = not all(marked.values())
    for node, value in values:
        if node.name in marked or (has_emptied_mark and isinstance(value, str)):
            yield from _in_node(node, value, node.name, (), is_inside=True)
        elif isinstance(node, Block) and value is not None:
            for inner in value if isinstance(node, Blocks | Members) else [value]:
                yield from _inherited(node, inner, (*path, node.name), places)


def _texts(marked: _Marked) -> Iterator[str]:
    """Yield a value, and each word of it that looks like a token, since a secret is often put into a longer text."""
    value, text = marked.value, str(marked.value)
    is_common = isinstance(value, Ref | int | float) or text.isdecimal() or len(text) < _SHORTEST_GUESS
    if isinstance(value, bool) or not value or (is_common and not marked.is_certain):
        return
    yield text
    for word in () if isinstance(value, Ref) else _WORD.findall(text):
        if len(word) > _LONGEST_PLAIN_WORD or (len(word) >= _LONG and not word.isalpha()):
            yield word


def _in_resource(resource: Resource, marks: Collection[str]) -> Iterator[_Marked]:
    yield from _in_map(resource.labels or {}, "labels", marks, is_inside="labels" in marks)
    tree = kind_of(resource.ref).attributes
    for child, value in zip(tree.children, resource.attributes, strict=True):
        yield from _in_node(child, value, child.name, marks, is_inside=False)


def _in_node(node: Node, value: Any, path: str, marks: Collection[str], *, is_inside: bool) -> Iterator[_Marked]:
    """Yield the marked values in one attribute. ``is_inside`` is true below a block that is marked whole."""
    if value is UNKNOWN or value is None:
        return
    is_marked = is_inside or path in marks
    if isinstance(node, Block):
        for entry in value if isinstance(node, Blocks | Members) else [value]:
            for child, inner in zip(node.children, entry, strict=True):
                yield from _in_node(child, inner, f"{path}.{child.name}", marks, is_inside=is_marked)
    elif isinstance(node, Map):
        yield from (each._replace(is_digest=node.secret) for each in _in_map(value, path, marks, is_inside=is_marked))
    elif isinstance(node, Leaf) and is_marked and value != node.empty and not _ENUMS.search(node.name):
        members = value if isinstance(value, tuple) else [value]
        yield from (_Marked(member, path in marks, node.secret) for member in members)


def _in_map(entries: Mapping[str, Any], path: str, marks: Collection[str], *, is_inside: bool) -> Iterator[_Marked]:
    for key, value in entries.items():
        if value is not UNKNOWN and ((is_certain := f"{path}.{key}" in marks) or is_inside):
            yield _Marked(value, is_certain)
