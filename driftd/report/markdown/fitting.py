"""Choose what of a long report to keep. Room is counted in UTF-8 bytes, which no count of characters exceeds."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from driftd.report.groups import FindingGroup
from driftd.report.markdown import entries

_SHARE_OF_LINES = 2 / 3
"""The share of the room that one-line entries may take. The rest is for the detail of the first findings."""


@dataclass(frozen=True, slots=True)
class Kept:
    text: str
    named: int
    """The number of the group's findings that the text names."""
    has_detail: bool = True


def size(blocks: Iterable[str]) -> int:
    """Count the bytes of the blocks, with a blank line after each."""
    return sum(len(block.encode(errors="backslashreplace")) + 2 for block in blocks)


def blocks_within(room: int, blocks: Iterable[str]) -> list[str]:
    """Keep the blocks that fit. One that is too long is skipped, and later ones may still fit."""
    kept = []
    for block in blocks:
        if (length := size([block])) <= room:
            kept.append(block)
            room -= length
    return kept


def whole_within(room: int, groups: Sequence[FindingGroup], now: datetime) -> list[Kept] | None:
    """Render every group in full, or return ``None`` if they do not all fit."""
    kept = []
    for group in groups:
        kept.append(Kept(entries.in_full(group, now), len(group.findings)))
        if (room := room - size([kept[-1].text])) < 0:
            return None
    return kept


def groups_within(room: int, groups: Sequence[FindingGroup], now: datetime) -> list[Kept]:
    """Fit the first groups: give each a line, then its detail with a short list, and then lengthen the lists."""
    kept, spare = [], room
    for group in groups:
        line = entries.in_a_line(group)
        if spare - size([line]) < room * (1 - _SHARE_OF_LINES):
            break
        kept.append(Kept(line, 1, has_detail=False))
        spare -= size([line])
    for longest in (entries.SHORT_LIST, room):
        for at, old in enumerate(kept):
            if not old.has_detail or old.named < len(groups[at].findings):
                kept[at] = _most_within(spare + size([old.text]), groups[at], longest, now) or old
                spare += size([old.text]) - size([kept[at].text])
    return kept


def _most_within(room: int, group: FindingGroup, longest: int, now: datetime) -> Kept | None:
    # No line of a list is shorter than an ID.
    lengths = range(1, min(longest, len(group.findings), room // len(group.first.id)) + 1)
    most = bisect_right(lengths, room, key=lambda length: size([entries.in_full(group, now, length)]))
    return Kept(entries.in_full(group, now, most), most) if most else None
