"""A change to a set may hold only the members that moved, so its two sides must not be shown as whole values."""

from driftd.model.changes import Change

_WHOLE_VALUES = {"version.instance_template"}
"""Its sides are the templates that a MIG asks for and those that its VMs run. Nobody added or removed any."""


def moves(change: Change) -> dict[str, tuple[str, ...]]:
    """The members that the cloud has added and removed. Empty if this is not a change to a set's members."""
    expected, actual = change.expected, change.actual
    if not (isinstance(expected, tuple) and isinstance(actual, tuple)) or change.field in _WHOLE_VALUES:
        return {}
    sides = {"added": (actual, set(expected)), "removed": (expected, set(actual))}
    found = {word: tuple(each for each in side if each not in other) for word, (side, other) in sides.items()}
    return {word: members for word, members in found.items() if members}
