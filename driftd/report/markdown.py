"""The report for a pull request, short enough for a comment. Whatever comes from state or the cloud is escaped.

Room is counted in UTF-8 bytes, which no count of characters exceeds.
"""

import re
import shlex
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest

from driftd.model.actions import Action, Result
from driftd.model.changes import Change
from driftd.model.gaps import Gap
from driftd.model.report import Report
from driftd.model.text import count, series, shortened
from driftd.report import groups, summary, writers
from driftd.report.groups import FindingGroup
from driftd.report.links import links
from driftd.runtime.escaping import printable

LIMIT = 60_000
"""GitHub takes 65,536 characters in a comment, which leaves some for a job's own words."""
_FRAME = 2_000
"""The bytes kept for the headings, the counts and the notice of what was cut."""
_LONGEST_FOOTER = 1_000
_SHARE_OF_LINES = 2 / 3
"""The share of the room that one-line entries may take. The rest is for the detail of the first findings."""
_FIRST_RESULTS = (Result.FAILED, Result.PENDING, Result.DONE, Result.PLANNED, Result.REFUSED)

_Sections = Sequence[tuple[str, Sequence[FindingGroup]]]
_SHORT_LIST = 10
"""A longer list of resources is folded away."""
_LONGEST_IN_A_LINE = 300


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
    gaps = [_gap(gap) for gap in sorted(report.gaps, key=lambda gap: gap.accepted)]
    actions = sorted(report.actions or (), key=lambda action: _FIRST_RESULTS.index(action.result))
    repairs, notes = list(map(_repair, actions)), [f"Note: {prose(note)}" for note in report.notes]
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
    yield f"**{text(summary.verdict_before_repairs(report))}**"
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
        kept.append(_Kept(_in_full(group, now), len(group.findings)))
        if (room := room - _size([kept[-1].text])) < 0:
            return None
    return kept


def _groups_within(room: int, groups: Sequence[FindingGroup], now: datetime) -> list[_Kept]:
    """Fit the first groups: give each a line, then its detail with a short list, and then lengthen the lists."""
    kept, spare = [], room
    for group in groups:
        line = _in_a_line(group)
        if spare - _size([line]) < room * (1 - _SHARE_OF_LINES):
            break
        kept.append(_Kept(line, 1, has_detail=False))
        spare -= _size([line])
    for longest in (_SHORT_LIST, room):
        for at, old in enumerate(kept):
            if not old.has_detail or old.named < len(groups[at].findings):
                kept[at] = _most_within(spare + _size([old.text]), groups[at], longest, now) or old
                spare += _size([old.text]) - _size([kept[at].text])
    return kept


def _most_within(room: int, group: FindingGroup, longest: int, now: datetime) -> _Kept | None:
    # No line of a list is shorter than an ID.
    lengths = range(1, min(longest, len(group.findings), room // len(group.first.id)) + 1)
    most = bisect_right(lengths, room, key=lambda length: _size([_in_full(group, now, length)]))
    return _Kept(_in_full(group, now, most), most) if most else None


def _in_full(group: FindingGroup, now: datetime, most: int | None = None) -> str:
    """Render a group with all its detail, and list at ``most`` that many of its resources."""
    return "\n\n".join(filter(None, _group_blocks(group, now, len(group.findings) if most is None else most)))


def _in_a_line(group: FindingGroup) -> str:
    first = group.first
    name, message = (shortened(each, _LONGEST_IN_A_LINE) for each in (first.title, first.message))
    others = "" if group.is_single else f" and {len(group.findings) - 1:,} more"
    return f"- `{first.check}`{_mark(group)}: {code(name)} (`{first.id}`){others}. {prose(message)}"


def _mark(group: FindingGroup) -> str:
    return group.mark and f" ({group.mark})"


def _group_blocks(group: FindingGroup, now: datetime, most: int) -> Iterator[str]:
    first = group.first
    subject = code(first.title) if group.is_single else count(len(group.findings), "resource")
    yield f"#### `{first.check}`{_mark(group)}: {subject}"
    yield prose(first.message)
    yield "\n".join(f"- {item}" for item in _facts(group, now))
    yield from _changes(group)
    yield from () if group.is_single else _resources(group, most)
    if group.warning:
        yield f"**Warning:** {prose(group.warning)}"
    for option in group.options:
        yield f"**{option.label}:** {prose(option.text)}"
        yield from (fenced("hcl", snippet.split("\n")) for snippet in option.snippets)
        if option.commands:
            yield fenced("sh", map(shlex.join, option.commands))
        yield option.rest
    yield group.other_fixes or ""


def _facts(group: FindingGroup, now: datetime) -> Iterator[str]:
    first, facts = group.first, {"Source": group.source, "Location": group.location}
    if group.is_single:
        facts = {"Resource": first.resource, "Address": first.address, **facts, "ID": first.id}
        facts["Fingerprint"] = first.fingerprint
    yield from (f"{label}: {code(value)}" for label, value in facts.items() if value)
    if group.is_single and first.changed_by is not None:
        yield writers.sentence(writers.fitting_first(first), code)
    if group.is_single and (urls := links(first, now)).console:
        yield f"Open in: [Cloud console]({urls.console}), [Logs Explorer]({urls.logs})"


def _changes(group: FindingGroup) -> Iterator[str]:
    for words, is_set in ((("expected", "actual"), False), (("added", "removed"), True)):
        sides = [
            (c.field, summary.sides(c, group.first.resource)) for c in group.changes if bool(summary.moves(c)) == is_set
        ]
        if sides:
            rows = ([field, *(side.get(word, "") for word in words)] for field, side in sides)
            yield table(["Field", *map(str.capitalize, words)], rows)


def _resources(group: FindingGroup, most: int) -> Iterator[str]:
    left = most
    for findings in group.by_writer:
        if listed := findings[:left]:
            left -= len(listed)
            yield f"Resources: {writers.of_several(findings, code)}"
            block = fenced("text", ("  ".join([finding.id, *group.names(finding)]) for finding in listed))
            is_long = len(listed) > _SHORT_LIST
            yield f"<details><summary>IDs and names</summary>\n\n{block}\n\n</details>" if is_long else block
    if most < len(group.findings):
        yield f"Not listed: {count(len(group.findings) - most, 'resource')}."


def _gap(each: Gap) -> str:
    return f"- `{each.reason}`{' (accepted)' * each.accepted}: {prose(each.message)}"


def _repair(action: Action) -> str:
    guard = f" by `{action.guard}`" if action.guard else ""
    head = f"- `{action.action}` `{action.id}` on {code(action.resource)}, **{action.result}**{guard}."
    lines = [f"{head} {prose(action.message)}"]
    for ref, field, before, after in action.effects:
        sides = summary.effect(Change(field, before, after), ref)
        described = " to ".join(sides.values()) if "before" in sides else "; ".join(map(" ".join, sides.items()))
        lines.append(f"  - {text(f'{field} of {ref.name}: {described}')}")
    return "\n".join(lines)


def text(words: str) -> str:
    """Escape markup, and break up what GitHub would turn into a link, a mention or an issue reference."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(words))
    return re.sub(r"[@#]", r"\g<0>&#8203;", escaped)


def prose(words: str) -> str:
    """Escape a sentence, and keep what is between backticks as code. In a table cell, use ``text`` instead."""
    parts = re.split(r"(?<![^ (])`([^`]+)`(?!`)", words)
    return "".join(code(part) if number % 2 else text(part) for number, part in enumerate(parts))


def code(words: str) -> str:
    words = printable(words)
    ticks, pad = _ticks(words, 1), " " * ("`" in words)
    return f"{ticks}{pad}{words}{pad}{ticks}"


def fenced(language: str, lines: Iterable[str]) -> str:
    body = "\n".join(map(printable, lines))
    fence = _ticks(body, 3)
    return f"{fence}{language}\n{body}\n{fence}"


def table(columns: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(columns)
    body = (f"| {' | '.join(map(text, row))} |" for row in rows)
    return "\n".join([f"| {' | '.join(head)} |", "|" + "---|" * len(head), *body])


def _ticks(words: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])
