"""Put the report together, short enough for a comment on a pull request.

Room is counted in UTF-8 bytes, which no count of characters exceeds.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest

from driftd.model.actions import Result
from driftd.model.report import Report
from driftd.model.text import count, series, shortened
from driftd.report import groups, summary
from driftd.report.groups import FindingGroup
from driftd.report.markdown import entries
from driftd.report.markdown.markup import prose, text

LIMIT = 60_000
"""GitHub takes 65,536 characters in a comment, which leaves some for a job's own words."""
_FRAME = 2_000
"""The bytes kept for the headings, the counts and the notice of what was cut."""
_LONGEST_FOOTER = 1_000
_SHARE_OF_LINES = 2 / 3
"""The share of the room that one-line entries may take. The rest is for the detail of the first findings."""
_FIRST_RESULTS = (Result.FAILED, Result.PENDING, Result.DONE, Result.PLANNED, Result.REFUSED)

_Sections = Sequence[tuple[str, Sequence[FindingGroup]]]


@dataclass(frozen=True, slots=True)
class _Kept:
    text: str
    named: int
    """The number of the group's findings that the text names."""
    has_detail: bool = True


@dataclass(frozen=True)
class _Body:
    gaps: list[str]
    repairs: list[str]
    notes: list[str]
    groups: list[_Kept]
    """The text of the groups that fit, in the report's order."""


def render(report: Report) -> str:
    sections = list(groups.sections(report))
    footer = prose(shortened(summary.coverage(report), _LONGEST_FOOTER))
    body = _body(report, [group for _, section in sections for group in section], LIMIT - _FRAME - _size([footer]))
    return "\n\n".join(filter(None, [*_blocks(report, sections, body), footer])) + "\n"


def _body(report: Report, every: Sequence[FindingGroup], room: int) -> _Body:
    gaps = [entries.gap(gap) for gap in sorted(report.gaps, key=lambda gap: gap.accepted)]
    actions = sorted(report.actions or (), key=lambda action: _FIRST_RESULTS.index(action.result))
    repairs, notes = list(map(entries.repair, actions)), [f"Note: {prose(note)}" for note in report.notes]
    # Gaps, repairs and notes each get a share of the room first, and later whatever the findings leave.
    lists = [(gaps, room // 6), (repairs, room // 3), (notes, room // 12)]
    kept = [_blocks_within(share, blocks) for blocks, share in lists]
    spare = room - sum(map(_size, kept))
    found = _whole_within(spare, every, report.started_at)
    found = _groups_within(spare, every, report.started_at) if found is None else found
    spare -= _size(each.text for each in found)
    for at, (blocks, _) in enumerate(lists):
        spare += _size(kept[at])
        kept[at] = _blocks_within(spare, blocks)
        spare -= _size(kept[at])
    return _Body(kept[0], kept[1], kept[2], found)


def _blocks(report: Report, sections: _Sections, body: _Body) -> Iterator[str]:
    yield "## driftd"
    yield f"**{text(summary.verdict(report))}**"
    yield _notice(report, sections, body)
    if report.gaps:
        yield f"### Gaps ({len(report.gaps):,})"
        yield "\n".join(body.gaps)
    if report.actions is not None:
        yield "### Repairs"
        yield prose(summary.repairs(report.actions))
        yield from body.repairs
    rest = iter(body.groups)
    for name, section in sections:
        kept = [each for _, each in zip(section, rest, strict=False)]
        yield f"### {name.capitalize()} ({groups.total(section):,})"
        yield from (each.text for each in kept if each.has_detail)
        if lines := [each.text for each in kept if not each.has_detail]:
            yield "#### In short"
            yield "\n".join(lines)
        if left := groups.total(section[len(kept) :]):
            yield f"Left out: {count(left, 'finding')}."
    yield from body.notes


def _notice(report: Report, sections: _Sections, body: _Body) -> str:
    """Say what was cut from the report, or return an empty text if nothing was."""
    unnamed: Counter[str] = Counter()
    every = [(name, group) for name, section in sections for group in section]
    for (name, group), kept in zip_longest(every, body.groups):
        unnamed[f"{name} finding"] += len(group.findings) - (kept.named if kept else 0)
    unnamed["gap"] = len(report.gaps) - len(body.gaps)
    unnamed["repair"] = len(report.actions or ()) - len(body.repairs)
    unnamed["note"] = len(report.notes) - len(body.notes)
    cut = [count(number, noun) for noun, number in unnamed.items() if number]
    if short := sum(not each.has_detail for each in body.groups):
        cut.append(f"the detail of {count(short, 'finding')}")
    if not cut:
        return ""
    return (
        f"**Cut to stay under {LIMIT:,} characters.** Left out: {series(cut, most=len(cut))}. "
        "`--format json` and `--format html` have everything."
    )


def _size(blocks: Iterable[str]) -> int:
    """Count the bytes of the blocks, with a blank line after each."""
    return sum(len(block.encode(errors="backslashreplace")) + 2 for block in blocks)


def _blocks_within(room: int, blocks: Iterable[str]) -> list[str]:
    """Keep the blocks that fit. One that is too long is skipped, and later ones may still fit."""
    kept = []
    for block in blocks:
        if (length := _size([block])) <= room:
            kept.append(block)
            room -= length
    return kept


def _whole_within(room: int, groups: Sequence[FindingGroup], now: datetime) -> list[_Kept] | None:
    """Render every group in full, or return ``None`` if they do not all fit."""
    kept = []
    for group in groups:
        kept.append(_Kept(entries.in_full(group, now), len(group.findings)))
        if (room := room - _size([kept[-1].text])) < 0:
            return None
    return kept


def _groups_within(room: int, groups: Sequence[FindingGroup], now: datetime) -> list[_Kept]:
    """Fit the first groups: give each a line, then its detail with a short list, and then lengthen the lists."""
    kept, spare = [], room
    for group in groups:
        line = entries.in_a_line(group)
        if spare - _size([line]) < room * (1 - _SHARE_OF_LINES):
            break
        kept.append(_Kept(line, 1, has_detail=False))
        spare -= _size([line])
    for longest in (entries.SHORT_LIST, room):
        for at, old in enumerate(kept):
            if not old.has_detail or old.named < len(groups[at].findings):
                kept[at] = _most_within(spare + _size([old.text]), groups[at], longest, now) or old
                spare += _size([old.text]) - _size([kept[at].text])
    return kept


def _most_within(room: int, group: FindingGroup, longest: int, now: datetime) -> _Kept | None:
    # No line of a list is shorter than an ID.
    lengths = range(1, min(longest, len(group.findings), room // len(group.first.id)) + 1)
    most = bisect_right(lengths, room, key=lambda length: _size([entries.in_full(group, now, length)]))
    return _Kept(entries.in_full(group, now, most), most) if most else None
