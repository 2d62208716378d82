"""Find the members that a change added or removed. A change to a set may hold only those, and not the whole set."""

from driftd.model.changes import Change

_WHOLE_VALUES = {"version.instance_template"}
"""These fields compare two whole lists, such as the templates that a MIG asks for and those that its VMs run."""


def moves(change: Change) -> dict[str, tuple[str, ...]]:
    """Return the members that the cloud has added and removed, or nothing if the change is not to a set."""
    expected, actual = change.expected, change.actual
    if not (isinstance(expected, tuple) and isinstance(actual, tuple)) or change.field in _WHOLE_VALUES:
        return {}
    sides = {"added": (actual, set(expected)), "removed": (expected, set(actual))}
    found = {word: tuple(each for each in side if each not in other) for word, (side, other) in sides.items()}
    return {word: members for word, members in found.items() if members}
