"""A change to one resource's body, as the ledger keeps it, and how much of it a live body shows.

A secret that state holds is stored only as a digest, and is found again in the live body. What the write overwrites is
stored as it is, since an undo has no other source for it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from driftd.model.actions import Action, StepTarget
from driftd.model.changes import digest
from driftd.model.errors import WriteError
from driftd.model.refs import Ref
from driftd.repair.revert import Body, undo_values
from driftd.repair.revert.undo_values import Swap

_SEALED = "\0sha256:"


@dataclass(frozen=True)
class Rewrite:
    """The raw values that an action swaps."""

    whole: Ref
    swaps: tuple[Swap, ...] = field(repr=False)
    may_hold_secrets: bool
    """Google's complaints can quote the request, so they are then not shown."""

    @classmethod
    def from_backup(cls, whole: Ref, backup: Body | None, live: Body | None) -> "Rewrite":
        """Return a stored rewrite, with each secret that the live body has in place of its digest."""
        if backup is None:
            raise WriteError("The ledger has no backup of the values that were changed.")
        found = {sealed(text): text for text in texts(live)}
        swaps = msgspec.convert(_mapped(backup["swaps"], lambda text: found.get(text, text)), tuple[Swap, ...])
        return cls(whole, swaps, backup["may_hold_secrets"])

    def backup(self, is_secret: Callable[[str], bool]) -> Body:
        swaps = _mapped(msgspec.to_builtins(self.swaps), lambda text: sealed(text) if is_secret(text) else text)
        return {"swaps": swaps, "may_hold_secrets": self.may_hold_secrets}

    def made(self, live: Body | None) -> list[Swap]:
        """Return the swaps whose new value the body has."""
        return [swap for swap in self.swaps if self._shows(live, swap)]

    def is_disturbed(self, live: Body | None) -> bool:
        """Return whether the body has neither the old nor the new value of some swap."""
        return not all(self._shows(live, swap) for swap in self._reversed_rest(live))

    def finished(self, live: Body | None) -> Body | None:
        """Return the body with the swaps that it still lacks."""
        return undo_values.undone(self.whole, live, self._reversed_rest(live))

    def _shows(self, live: Body | None, swap: Swap) -> bool:
        return not has_sealed(swap.after) and undo_values.is_written(self.whole, live, [swap])

    def _reversed_rest(self, live: Body | None) -> Sequence[Swap]:
        made = self.made(live)
        return [Swap(swap.path, swap.after, swap.before) for swap in self.swaps if swap not in made]


@dataclass(frozen=True)
class Goal:
    """What an action is to make of a resource."""

    body: Callable[[Body | None], Body | None]
    """Return the wanted body, given the one just read, or raise RefusedError. ``None`` means no resource."""
    may_hold_secrets: bool
    is_secret: Callable[[str], bool]
    """Say whether a text is one of state's secrets."""


def sealed(text: str) -> str:
    """Return what a backup has in place of a secret."""
    return f"{_SEALED}{digest(text)}"


def has_sealed(value: Any) -> bool:
    return any(text.startswith(_SEALED) for text in texts(value))


def texts(value: Any) -> Iterator[str]:
    """Yield every text in a value, apart from the keys of its maps."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def is_replaced(action: Action, live: Body | None) -> bool:
    """Return whether the body is that of another resource than the one which the action was for."""
    recorded = action.steps[0].subject_id
    return live is not None and recorded is not None and recorded != str(live.get("id"))


def with_new_id(action: Action, live: Body | None) -> Action:
    """Record the ID of a resource that the action created, so that scans and an undo know it from any other."""
    first = action.steps[0]
    if first.part is not StepTarget.RESOURCE or first.subject_id or not (live and "id" in live):
        return action
    return replace(action, steps=tuple(replace(step, subject_id=str(live["id"])) for step in action.steps))
