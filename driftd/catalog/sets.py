"""What differs between two sets."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable

from driftd.model.changes import Change, Value


def members_of(value: Value) -> tuple[str, ...]:
    """Return the members of a set, or none if the value is unknown."""
    return value if isinstance(value, tuple) else ()


def between(path: str, expected: tuple[str, ...], actual: tuple[str, ...]) -> Change:
    """Return the change between two sets, which holds only the members that were removed and added."""
    return Change(path, tuple(sorted({*expected} - {*actual})), tuple(sorted({*actual} - {*expected})))


def unmatched(
    expected: Collection[str],
    actual: Collection[str],
    is_same: Callable[[str, str], bool],
    hints: tuple[Callable[[str], Hashable], Callable[[str], Hashable]],
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return each side's members that have no counterpart on the other. Two spellings can be the same member.

    ``hints`` give, for a member of each side, something that its counterpart shares. That saves trying every pair.
    """
    common = set(expected) & set(actual)
    candidates: dict[Hashable, list[str]] = defaultdict(list)
    for member in (member for member in actual if member not in common):
        candidates[hints[1](member)].append(member)
    gone = []
    for member in (member for member in expected if member not in common):
        others = candidates[hints[0](member)]
        if (counterpart := next((other for other in others if is_same(member, other)), None)) is None:
            gone.append(member)
        else:
            others.remove(counterpart)
    return tuple(gone), tuple(member for others in candidates.values() for member in others)


def tail(value: object) -> str:
    """Return the last segment of a link, which all its spellings share."""
    return str(value).rpartition("/")[2]
