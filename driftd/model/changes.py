"""What differs between state and the cloud.

An ``Edit`` is one value that differs, with its place and its whole content. Ignoring, accepting and masking work on
edits. A ``Change`` gathers the edits of one field, and its ``field``, ``expected`` and ``actual`` are how reports show
them. The ledger stores both under their field names.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

SENSITIVE = "(sensitive)"

Value = str | bool | int | float | tuple[str, ...] | None

_SLOW = "scrypt:"
_LONGEST_TAG = 256


@dataclass(frozen=True, slots=True)
class Member:
    """A step to one member of a set."""

    key: str
    index: int | None = dataclasses.field(default=None, compare=False)
    """The member's position in state, if it is a block that state has."""


Step = str | int | Member
"""An attribute's name or a map's key, a list's index, or a member. A block that cannot be repeated has no index."""


@dataclass(frozen=True, slots=True)
class Edit:
    """One value that differs. Its two sides are as in JSON, with a block as a map, and ``None`` means absent."""

    path: tuple[Step, ...]
    before: Any
    after: Any
    listed_as: tuple[str | None, str | None] = (None, None)
    """For an edit inside a set, the ``tag`` of its member in ``expected`` and in ``actual``, or digests if masked."""
    is_shown_whole: bool = True
    """The change shows this edit in full. That is false for an added member that is shown only by its key."""
    digest: str | None = None
    """A digest that replaces the path and values of a masked edit."""

    @property
    def member(self) -> Member | None:
        """The outermost member on its path."""
        return next((step for step in self.path if isinstance(step, Member)), None)

    @property
    def identity(self) -> str:
        """A text that is the same for the same path and values."""
        path = [[step.key] if isinstance(step, Member) else step for step in self.path]
        return self.digest or json.dumps([path, self.before, self.after], sort_keys=True)

    def scalars(self) -> Iterator[object]:
        """Yield every member key, text, number and flag in the edit."""
        yield from (step.key for step in self.path if isinstance(step, Member))
        yield from _scalars([self.before, self.after])

    def below(self, step: Step) -> "Edit":
        """Return the edit with one more step at the start of its path."""
        longer = self.digest and digest((str(step.key if isinstance(step, Member) else step), self.digest))
        return Edit((step, *self.path), self.before, self.after, self.listed_as, self.is_shown_whole, longer)

    def masked(self) -> "Edit":
        """Return the edit with a digest in place of its values and its members' keys."""
        path = tuple(replace(step, key=SENSITIVE) if isinstance(step, Member) else step for step in self.path)
        before, after = (None if side is None else SENSITIVE for side in (self.before, self.after))
        return replace(self, path=path, before=before, after=after, digest=self.digest or digest(self.identity))

    def publishable(self, resource: str) -> "Edit":
        """Return the edit in a form that is safe to commit or show. A secret's digest is salted and slow to guess."""
        if self.digest is None or self.digest.startswith(_SLOW):
            return self
        return replace(self, listed_as=(None, None), digest=_slow_digest(self.digest, resource))


@dataclass(frozen=True, slots=True)
class Change:
    """One field that differs. ``None`` means absent."""

    field: str
    expected: Value
    actual: Value
    digests: tuple[str | None, str | None] | None = dataclasses.field(default=None, repr=False, compare=False)
    """Digests of the two values, if they may be secret. Only the ledger uses them, to follow the change."""
    detail: tuple[Edit, ...] = dataclasses.field(default=(), repr=False, compare=False)
    """The change's edits. They may be left out if the field is a plain path and the two values are whole."""

    @property
    def attribute(self) -> str:
        """The top-level attribute or block that the field is in."""
        return self.field.partition(".")[0]

    @property
    def is_set(self) -> bool:
        return isinstance(self.expected, tuple) and isinstance(self.actual, tuple)

    @property
    def edits(self) -> tuple[Edit, ...]:
        if self.detail:
            return self.detail
        path = tuple(int(step) if step.isdecimal() else step for step in self.field.split("."))
        if not (isinstance(self.expected, tuple) and isinstance(self.actual, tuple)):
            return (Edit(path, self.expected, self.actual),)
        return member_edits(path, {*self.expected} - {*self.actual}, {*self.actual} - {*self.expected})

    def only(self, is_kept: Callable[[Edit], object]) -> "Change | None":
        """Return the change with only the edits that ``is_kept`` accepts, or ``None`` if none is left."""
        edits = self.edits
        if not (kept := tuple(filter(is_kept, edits))):
            return None
        return self if len(kept) == len(edits) else self.divided([kept])[0]

    def divided(self, groups: Iterable[Iterable[Edit]]) -> "list[Change]":
        """Return a change for each group of edits. For a set, each lists its own members and the unchanged ones."""
        if not (isinstance(self.expected, tuple) and isinstance(self.actual, tuple)):
            return [replace(self, detail=tuple(edits)) for edits in groups]
        common, members = {*self.expected} & {*self.actual}, {tag(each): each for each in self.expected + self.actual}

        def part(edits: tuple[Edit, ...]) -> Change:
            expected, actual = (tuple(sorted(common.union(map(members.__getitem__, side)))) for side in listed(edits))
            return Change(self.field, expected, actual, detail=edits)

        return [part(tuple(edits)) for edits in groups]

    def below(self, step: Step) -> "Change":
        """Return the change with one more step at the start of its edits' paths."""
        return Change(self.field, self.expected, self.actual, self.digests, tuple(e.below(step) for e in self.detail))

    def masked(self) -> "Change":
        """Return the change with digests in place of all its values."""
        expected, actual = (None if value is None else SENSITIVE for value in (self.expected, self.actual))
        if self.digests:
            return replace(self, expected=expected, actual=actual, detail=tuple(edit.masked() for edit in self.detail))
        edits = tuple(
            replace(e.masked(), listed_as=(digest(e.listed_as[0]), digest(e.listed_as[1]))) for e in self.edits
        )
        return Change(self.field, expected, actual, (digest(self.expected), digest(self.actual)), edits)

    def publishable(self, resource: str) -> "Change":
        """Return the change in a form that is safe to commit. Edits that its two values already imply are dropped."""
        if (shown := Change(self.field, self.expected, self.actual)).edits == self.edits:
            return shown
        return replace(shown, detail=tuple(edit.publishable(resource) for edit in self.edits))


def member_edits(path: tuple[Step, ...], gone: Iterable[str], added: Iterable[str]) -> tuple[Edit, ...]:
    """Return an edit for each text that was removed from a set or added to it."""
    return (
        *(Edit((*path, Member(member)), member, None, (tag(member), None)) for member in sorted(gone)),
        *(Edit((*path, Member(member)), None, member, (None, tag(member))) for member in sorted(added)),
    )


def tag(member: str) -> str:
    """Return a set's member, or its digest if it is long. A thousand edits of a nested set may each hold the tag."""
    return member if len(member) <= _LONGEST_TAG else hashlib.sha256(member.encode(errors="replace")).hexdigest()


def listed(edits: Iterable[Edit]) -> tuple[set[str], set[str]]:
    """Return the tags of these edits' members in ``expected`` and in ``actual``."""
    pairs = [edit.listed_as for edit in edits]
    return {gone for gone, _ in pairs if gone}, {added for _, added in pairs if added}


def digest(value: Value) -> str | None:
    """Return a fast digest of a value, or ``None`` if the value is absent or empty."""
    return None if value in (None, "", ()) else hashlib.sha256(json.dumps(value).encode()).hexdigest()


def short_slow_digest(secret: str, resource: str) -> str:
    """Return a stand-in for a secret that is safe to show, and short enough for a path."""
    return _slow_digest(str(digest(secret)), resource).removeprefix(_SLOW)[:16]


@lru_cache(maxsize=65536)
def _slow_digest(fast: str, resource: str) -> str:
    """Salt and stretch a digest, in 8 MiB and about 20 ms. Baselines and rules store it, so never change the recipe."""
    salt = f"driftd {resource}".encode(errors="replace")
    return _SLOW + hashlib.scrypt(fast.encode(), salt=salt, n=2**13, r=8, p=1, dklen=16).hex()


def _scalars(value: Any) -> Iterator[object]:
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _scalars(each)
    elif value is not None:
        yield value
