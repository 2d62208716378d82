"""What differs between two sets."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import replace

from driftd.model.changes import Change, Member, Value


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


def with_contents(change: Change, most: int | None = None) -> Change:
    """Spell out each block that is added or removed whole, where a change shows only its key, such as a priority.

    With ``most``, the text is brief: the key is not repeated, and settings past that number are only counted. A masked
    block stays masked.
    """
    if change.digests or not (isinstance(change.expected, tuple) and isinstance(change.actual, tuple)):
        return change
    spelled = {}
    for edit in change.detail:
        member, block = edit.path[-1] if edit.path else None, edit.before or edit.after
        if isinstance(member, Member) and isinstance(block, dict) and member.key in map(str, block.values()):
            keys = [name for name, each in block.items() if str(each) == member.key]
            # If several settings have the key's value, it is not known which one is the key.
            omitted = keys if most and len(keys) == 1 < len(block) else ()
            listed = list(settings({name: each for name, each in block.items() if name not in omitted}))
            if most and len(listed) > most:
                listed[most:] = [f"and {len(listed) - most:,} more"]
            spelled[member.key] = f"{member.key} ({', '.join(listed)})"
    expected, actual = (tuple(spelled.get(key, key) for key in side) for side in (change.expected, change.actual))
    return replace(change, expected=expected, actual=actual) if spelled else change


def settings(value: object, name: str = "") -> Iterator[str]:
    """Yield ``name=value`` for each value in a block, at any depth."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from settings(each, key)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from settings(each, name)
    else:
        yield f"{name}={str(value).lower() if isinstance(value, bool) else value}"


def tail(value: object) -> str:
    """Return the last segment of a link, which all its spellings share."""
    return str(value).rpartition("/")[2]
