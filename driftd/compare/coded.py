"""Work out what an apply would make of one resource, by laying the values that its block fixes over state's.

Wherever the code does not fix a value, or only spells it differently, the result keeps what state holds. So it differs
from state only where the code certainly does.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from msgspec import structs

from driftd.catalog import applies, grants
from driftd.catalog.compute import planning
from driftd.catalog.compute.marks import is_service_label
from driftd.catalog.registry import kind_of
from driftd.catalog.repeated import Blocks, Members
from driftd.catalog.sets import tail
from driftd.catalog.tree import UNKNOWN, Block, Document, Leaf, Map, Node, ReadContext
from driftd.model.changes import Change
from driftd.model.code import Instance
from driftd.model.refs import BINDINGS, MEMBERS, POLICY, PROJECTS, relative_link
from driftd.model.resources import Claim

_UNSET: tuple[Any, ...] = (None, "", [], {})
_WRONG_SHAPE = (TypeError, AttributeError, LookupError, ValueError, OverflowError)
_MOST_TRIED = 200
"""A set of blocks that no key tells apart is not judged if it has more members than this."""

_Entry = tuple[Any, ...]


@dataclass(frozen=True)
class Coded:
    claim: Claim
    """The object's claim with the code's values, and with the sensitive marks of both."""
    moved: tuple[Change, ...]
    """The changes to its name or place, which make it another resource."""
    unknown: frozenset[str]
    """The dotted paths, without indices, at which the code's value is not known."""
    left: frozenset[str]
    """The paths that the block leaves to the provider or to Google."""

    def fixes(self, field: str) -> bool:
        """Return whether the code decides the whole of a change's field."""
        path = ".".join(step for step in field.split(".") if not step.isdecimal()) + "."
        is_open = any(path.startswith(f"{each}.") for each in (*self.unknown, *self.left))
        return not (is_open or any(each.startswith(path) for each in self.unknown))


def coded(claim: Claim, instance: Instance) -> Coded:
    overlay, written, kind = _Overlay(claim), instance.attributes, kind_of(claim.ref)
    with suppress(*_WRONG_SHAPE):
        written = applies.as_read(claim.type, written)
    resource = structs.replace(
        claim.resource,
        attributes=overlay.entry(kind.attributes, written, claim.resource.attributes, ""),
        labels=overlay.labels(written.get(kind.labels_attribute)),
        pools=overlay.pools(written.get("target_pools")),
    )
    own = structs.replace(claim, resource=resource, sensitive=claim.sensitive | instance.sensitive)
    return Coded(
        own, tuple(_moved(own, instance.attributes, written)), frozenset(overlay.unknown), frozenset(overlay.left)
    )


def has_unknown(value: Any) -> bool:
    inner = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return value is UNKNOWN or any(map(has_unknown, inner))


class _Watched(dict[str, Any]):
    """A block's values, with a record of the names that one of the catalog's functions asked for."""

    def __init__(self, values: Document) -> None:
        super().__init__(values)
        self.asked: list[str] = []

    def __getitem__(self, name: str) -> Any:
        self.asked.append(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.asked.append(name)
        return super().get(name, default)

    @property
    def gave_unknown(self) -> bool:
        return any(dict.get(self, name) is UNKNOWN for name in self.asked)


class _Overlay:
    """Each method takes what the block has written and what state holds, and returns the value after an apply."""

    def __init__(self, claim: Claim) -> None:
        self._claim, self._kind = claim, kind_of(claim.ref)
        self.unknown: set[str] = set()
        self.left: set[str] = set()

    def entry(self, block: Block, written: Document, held: _Entry | None, prefix: str) -> _Entry:
        """``held`` is ``None`` for a nested block that state lacks. What the code does not fix in it is unknown."""
        values = dict(zip(block.places, held or [UNKNOWN] * len(block.children), strict=True))
        given = dict(written)
        kept = {name for name, value in values.items() if self._is_kept(given, name, value, prefix + name)}
        # The catalog reads some attributes together with their siblings.
        given = dict.fromkeys(values) | given | {name: values[name] for name in kept}
        for child in block.children:
            if child.name not in kept:
                values[child.name] = self._child(child, given, values[child.name], held is None, prefix + child.name)
        return tuple(values.values())

    def _is_kept(self, given: dict[str, Any], name: str, held: Any, path: str) -> bool:
        """Return whether state's value stands. If the provider has a default instead, put that in ``given``."""
        raw, type_name = given.get(name), self._claim.type
        if raw is UNKNOWN or planning.is_compared_loosely(self._kind.name, path):
            self.unknown.add(path)
            return True
        if raw not in _UNSET:
            return False
        default = applies.default_of(type_name, path)
        # Some defaults were empty in older providers.
        is_default = (default is not None and not held) or planning.is_implied(self._kind.name, path, held)
        if is_default or applies.may_be_computed(type_name, path):
            self.left.add(path)
            return True
        given[name] = default
        return False

    def _child(self, node: Node, given: Document, held: Any, is_new: bool, path: str) -> Any:
        if held is UNKNOWN and not is_new:
            self.left.add(path)
            return held
        with suppress(*_WRONG_SHAPE):
            raw = given[node.name]
            if node.in_state:
                raw = node.in_state(parent := _Watched(given), self._claim.ref)
            if not raw and (node.filled_in or _is_hollow(given[node.name])):
                self.left.add(path)
                return held
            is_known = raw is not UNKNOWN and not (node.in_state and parent.gave_unknown)
            if is_known and (value := self._value(node, raw, held, path)) is not UNKNOWN:
                return value
        self.unknown.add(path)
        return held

    def _value(self, node: Node, raw: Any, held: Any, path: str) -> Any:
        context = ReadContext(self._claim.ref, is_state=True)
        if isinstance(node, Map):
            return self._map(node, raw or {}, held, context, path)
        if isinstance(node, Leaf):
            value = UNKNOWN if has_unknown(raw) else node.reduce(raw, context)
            return value if UNKNOWN in (value, held) else _as_state_spells(node, raw, value, held)
        assert isinstance(node, Block)
        entries = [each or {} for each in (raw if isinstance(raw, list) else [raw] if raw else [])]
        if UNKNOWN in entries:
            return UNKNOWN
        held = None if held is UNKNOWN else held
        if isinstance(node, Members):
            return self._members(node, entries, held or (), f"{path}.")
        if isinstance(node, Blocks):
            olds = dict(enumerate(held or ()))
            return tuple(self.entry(node, each, olds.get(at), f"{path}.") for at, each in enumerate(entries))
        if entries:
            return self.entry(node, entries[0], held, f"{path}.")
        # State has a block of zero values both where none was written and where Google gave one back.
        empty = node.reduce(None, context)
        return held if empty and held and not any(node.compare(held, empty, "")) else empty

    def _map(self, node: Map, raw: Document, held: Any, context: ReadContext, path: str) -> dict[str, Any]:
        held = {} if held is UNKNOWN else held
        value = dict(node.reduce({key: each for key, each in raw.items() if each is not UNKNOWN}, context))
        for key in (key for key, each in raw.items() if each is UNKNOWN):
            self.unknown.add(f"{path}.{key}")
            value.pop(key, None)
            value |= {key: held[key]} if key in held else {}
        # The catalog reads some keys as unknown where they are not set. If state has one, an apply removes it.
        return {key: each for key, each in value.items() if each is not UNKNOWN or held.get(key, each) is UNKNOWN}

    def _members(self, node: Members, entries: Sequence[Document], held: Sequence[_Entry], prefix: str) -> Any:
        """Pair the written members with state's: first those that agree, and then those that were edited."""
        alone = [_Overlay(self._claim).entry(node, each, None, prefix) for each in entries]
        place = node.places[node.key] if node.key else None
        keys = [UNKNOWN if place is None else each[place] for each in alone]
        if keys.count(UNKNOWN) > _MOST_TRIED:
            return UNKNOWN
        by_key: dict[str, list[int]] = {}
        for at, old in enumerate(held if place is not None else ()):
            by_key.setdefault(tail(old[place or 0]), []).append(at)
        candidates = [range(len(held)) if key is UNKNOWN else by_key.get(tail(key), []) for key in keys]

        @cache
        def agrees(new: int, old: int) -> bool:
            return _Overlay(self._claim).entry(node, entries[new], held[old], prefix) == held[old]

        pairs = _matching(candidates, agrees)
        for new in (new for new in range(len(entries)) if new not in pairs):
            taken = set(pairs.values())
            free = [old for old in candidates[new] if old not in taken]
            if len(free) == 1 and (keys[new] is not UNKNOWN or len(pairs) + 1 == len(entries)):
                pairs[new] = free[0]
            elif node.key and keys[new] is UNKNOWN:
                return UNKNOWN
        olds = {new: held[old] for new, old in pairs.items()}
        in_order = sorted(range(len(entries)), key=lambda new: pairs.get(new, len(held)))
        return tuple(self.entry(node, entries[new], olds.get(new), prefix) for new in in_order)

    def labels(self, raw: Any) -> Mapping[str, str] | None:
        claim, held = self._claim, self._claim.resource.labels
        if held is None or not isinstance(raw, Mapping | None):
            self.unknown.add("labels")
            return held
        raw = raw or {}
        inherits = claim.type in self._kind.inherits_labels and (claim.owns_all_labels or not raw)
        others = {key for key in held if inherits or key in claim.default_labels or is_service_label(key)} - {*raw}
        unknown = {key for key, value in raw.items() if not isinstance(value, str)}
        self.unknown.update(f"labels.{key}" for key in (*others, *unknown))
        kept = {key: value for key, value in held.items() if key in others or key in unknown}
        # Terraform may drop an empty value from a map.
        return kept | {key: value for key, value in raw.items() if key not in unknown and (value or key in held)}

    def pools(self, raw: Any) -> Any:
        held = self._claim.resource.pools
        with suppress(*_WRONG_SHAPE):
            if held is not None and not has_unknown(raw):
                return self._kind.from_state(self._claim.ref, {"target_pools": raw}, is_compared=False).pools
        self.unknown.add("target_pools")
        return held


def _is_hollow(written: Any) -> bool:
    """Return whether blocks are written that set nothing. The provider may fill them, as with a default account."""
    blocks = written if isinstance(written, list) else []
    return bool(blocks) and all(isinstance(each, dict) and all(v in _UNSET for v in each.values()) for each in blocks)


def _as_state_spells(node: Leaf, raw: Any, value: Any, held: Any) -> Any:
    """The provider completes a short link, perhaps with another project than the resource's own."""
    is_short = f"{PROJECTS}/" not in str(raw)

    def spelled(own: Any, olds: Sequence[Any]) -> Any:
        links = (old for old in olds if is_short and isinstance(old, str) and relative_link(old))
        return own if own in olds else next((link for link in links if tail(link) == tail(own)), own)

    if isinstance(value, tuple) and isinstance(held, tuple):
        value = tuple(spelled(each, held) for each in value)
    elif isinstance(value, str):
        value = spelled(value, [held])
    return value if value != held and any(node.compare(value, held, "")) else held


def _matching(candidates: Sequence[Sequence[int]], agrees: Callable[[int, int], bool]) -> dict[int, int]:
    """Give as many members as possible a candidate of their own. One with unknown values may agree with several."""
    owners: dict[int, int] = {}

    def place(new: int, tried: set[int]) -> bool:
        for old in sorted(candidates[new], key=owners.__contains__):
            if old not in tried and agrees(new, old):
                tried.add(old)
                if old not in owners or place(owners[old], tried):
                    owners[old] = new
                    return True
        return False

    for new in range(len(candidates)):
        place(new, set())
    return {new: old for old, new in owners.items()}


def _moved(claim: Claim, raw: Document, written: Document) -> Iterator[Change]:
    """Compare the attributes that say which resource an object is, since the catalog's tree leaves those out."""
    ref, kind = claim.ref, kind_of(claim.ref)
    if kind.part and kind.collection in (MEMBERS, BINDINGS):
        # The catalog may derive a member from other attributes, under whose names alone it is masked or ignored.
        for change in grants.key_changes(claim.resource, {name: written.get(name) for name in raw}):
            yield change.masked() if claim.key_secrets and change.field == "member" else change
    elif kind.part:
        given, key = _Watched(written), ""
        with suppress(*_WRONG_SHAPE):
            key = kind.part.key(given)
        is_known = all(
            not has_unknown(written[name]) if written.get(name) else not applies.may_be_computed(claim.type, name)
            for name in given.asked
        )
        is_secret = claim.key_secrets or any(map(claim.is_sensitive, given.asked))
        if key and is_known and tail(key) != tail(ref.name):
            change = Change(given.asked[0] if len({*given.asked}) == 1 else "key", key, ref.name)
            yield change.masked() if is_secret else change
    if not kind.is_compute or (kind.collection in (MEMBERS, BINDINGS, POLICY) if kind.part else kind.argument):
        yield from kind.moves(ref, raw)
