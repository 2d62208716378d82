"""Read what a plan would do to one object, of any type."""

import json
from collections.abc import Iterator
from typing import Any

from driftd.model.changes import Change

_LABELS = ("terraform_labels", "effective_labels")


def changed_attributes(before: Any, after: Any, unknown: Any, *marks: Any) -> tuple[Change, ...]:
    """Return a change for each top-level attribute that gets another value.

    An attribute that is unknown until the apply counts only if no other changes, since most of those follow from the
    others. Any text may be a secret that nothing marks, so only numbers and flags are shown.
    """
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return ()
    unknown = unknown if isinstance(unknown, dict) else {}
    names = sorted({*before, *after, *unknown})
    differing = [name for name in names if _differs(before.get(name), after.get(name), unknown.get(name))]
    differing = differing or [name for name in names if any(_flags(unknown.get(name)))]
    changes: dict[str, Change] = {}
    for name in differing:
        sides = after.get(name), before.get(name)
        is_marked = any(each is True or (isinstance(each, dict) and any(_flags(each.get(name)))) for each in marks)
        is_plain = not (is_marked or unknown.get(name)) and all(isinstance(s, int | float | None) for s in sides)
        field = "labels" if name in _LABELS else name
        texts = (json.dumps(side, sort_keys=True) for side in sides)
        changes[field] = Change(field, *sides) if is_plain else Change(field, next(texts), next(texts)).masked()
    return tuple(changes.values())


def _differs(before: Any, after: Any, unknown: Any) -> bool:
    """Return whether a known part of a value changes. State has null and an empty value for the same thing."""
    if unknown is True or not (before or after):
        return False
    if isinstance(before, dict) and isinstance(after, dict):
        marks = unknown if isinstance(unknown, dict) else {}
        return any(_differs(before.get(key), after.get(key), marks.get(key)) for key in {*before, *after})
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        each = unknown if isinstance(unknown, list) and len(unknown) == len(after) else [None] * len(after)
        return any(map(_differs, before, after, each))
    return bool(before != after)


def _flags(marks: Any) -> Iterator[bool]:
    if isinstance(marks, dict | list):
        for each in marks.values() if isinstance(marks, dict) else marks:
            yield from _flags(each)
    else:
        yield marks is True
