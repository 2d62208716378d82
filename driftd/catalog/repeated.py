"""Nodes for blocks that a resource can have several of. A value is a tuple of entries."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from driftd.catalog.sets import between, tail, unmatched
from driftd.catalog.tree import UNKNOWN, Block, Node, ReadContext, plain
from driftd.model.changes import Change, Edit, Member, Value, tag

_Keyed = dict[str, tuple[Any, ...]]


class _Repeated(Block):
    def reduce(self, raw: Any, context: ReadContext) -> Any:
        return tuple(self.entries(raw, context))

    def all_named(self, value: Any) -> Any:
        return list(map(self.named, value))

    def content(self, value: Any, used: list[Node]) -> Any:
        used += [self] if value else []
        return [self.entry_content(entry, used) for entry in self._in_order(value)] or None

    def _in_order(self, entries: Any) -> Any:
        return entries


@dataclass(frozen=True, kw_only=True)
class Blocks(_Repeated):
    """An ordered list of blocks. Its fields get an index only if there are several."""

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        most = max(len(expected), len(actual))
        for index in range(most):
            want, have = (side[index] if index < len(side) else None for side in (expected, actual))
            changes = super().compare(want, have, f"{path}.{index}" if most > 1 else path)
            yield from (change.below(index) for change in changes)

    def at(self, value: Any, path: str) -> Value:
        head, _, rest = path.partition(".")
        index, path = (int(head), rest) if head.isdigit() else (0, path)
        return super().at(value[index] if index < len(value) else None, path)

    def shown(self, value: Any) -> Value:
        return self.describe(value[0]) if len(value) == 1 else tuple(str(self.describe(entry)) for entry in value)


@dataclass(frozen=True, kw_only=True)
class Members(_Repeated):
    """A set of blocks. Its own field is the set of their keys, and each other field a set of ``key: value``."""

    key: str | None = None
    """This child tells members apart. Without one, a member that changes is removed and another added."""

    @property
    def hides_values(self) -> bool:
        return self.key is not None

    def compare(self, expected: Any, actual: Any, path: str) -> Iterator[Change]:
        wanted, found = self._keyed(expected), self._keyed(actual)
        steps = {key: Member(key, index) for index, key in enumerate(wanted)}
        gone, added = self._unmatched(wanted, found)
        if gone or added:
            edits = [self._listed(self.edit(wanted[key], None), steps[key], (tag(key), None)) for key in sorted(gone)]
            edits += (self._listed(self.edit(None, found[key]), Member(key), (None, tag(key))) for key in sorted(added))
            yield replace(between(path, gone, added), detail=tuple(edits))
        by_field: dict[str, dict[str, Change]] = defaultdict(dict)
        for key in sorted(wanted.keys() & found.keys()):
            for change in super().compare(wanted[key], found[key], "") if wanted[key] != found[key] else ():
                by_field[change.field][key] = change
        for name, changes in by_field.items():
            want, have = ([self._labelled(key, side[key], name) for key in changes] for side in (wanted, found))
            detail = tuple(
                self._listed(edit, steps[key], labels)
                for (key, inner), labels in zip(
                    changes.items(), zip(map(tag, want), map(tag, have), strict=True), strict=True
                )
                for edit in inner.detail
            )
            change = Change(f"{path}.{name}", tuple(want), tuple(have), detail=detail)
            yield change.masked() if any(inner.digests for inner in changes.values()) else change

    def _listed(self, edit: Edit, member: Member, labels: tuple[str | None, str | None]) -> Edit:
        """Turn an edit of one member, or of something in it, into an edit of the set."""
        is_only_a_key = self.hides_values and labels[0] is None
        return replace(edit.below(member), listed_as=labels, is_shown_whole=edit.is_shown_whole and not is_only_a_key)

    def member(self, entries: Any, key: str) -> dict[str, Any]:
        """Return the attributes of the member that has this key."""
        return {name: self._keyed(entries)[key][at] for name, at in self.places.items()}

    def _in_order(self, entries: Any) -> Any:
        keyed = self._keyed(entries)
        return [keyed[key] for key in sorted(keyed)]

    def at(self, value: Any, path: str) -> Value:
        keyed = self._keyed(value)
        return tuple(sorted(self._labelled(key, entry, path) if path else key for key, entry in keyed.items()))

    def _unmatched(self, wanted: _Keyed, found: _Keyed) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the keys that were removed and added.

        An entry with an unknown value, or a link in another spelling, can be the same under another key.
        """
        places = [
            place
            for place, column in enumerate(zip(*wanted.values(), *found.values(), strict=True))
            if not any(map(_has_unknown, column))
        ]

        def is_same(old: str, new: str) -> bool:
            return not any(Block.compare(self, wanted[old], found[new], ""))

        def hint(entry: tuple[Any, ...]) -> Hashable:
            return tuple(_tails(entry[place]) for place in places)

        return unmatched(wanted, found, is_same, (lambda key: hint(wanted[key]), lambda key: hint(found[key])))

    def _labelled(self, key: str, entry: tuple[Any, ...], path: str) -> str:
        return f"{key}: {plain(super().at(entry, path))}"

    def _keyed(self, entries: Any) -> _Keyed:
        keyed: _Keyed = {}
        for entry in entries:
            first = Block.at(self, entry, self.key) if self.key else self.describe(entry)
            key, copies = first if isinstance(first, str) else plain(first), 1
            while key in keyed:
                copies += 1
                key = f"{first} ({copies})"
            keyed[key] = entry
        return keyed


def _has_unknown(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    return value is UNKNOWN or any(map(_has_unknown, inner))


def _tails(value: Any) -> Hashable:
    """Return what two equal values share, whatever their order and the spelling of their links."""
    if isinstance(value, tuple | dict):
        return frozenset(map(_tails, value.values() if isinstance(value, dict) else value))
    return tail(value)
