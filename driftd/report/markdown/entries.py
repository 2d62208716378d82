"""The Markdown for one edit, gap or repair."""

import shlex
from collections.abc import Iterator
from datetime import datetime

from driftd.model.actions import Action
from driftd.model.changes import Change
from driftd.model.gaps import Gap
from driftd.model.text import count, shortened
from driftd.report import summary, writers
from driftd.report.edits import Edit
from driftd.report.links import links
from driftd.report.markdown.markup import code, fenced, prose, table, text
from driftd.report.sets import moves

SHORT_LIST = 10
"""A longer list of resources is folded away."""
_LONGEST_IN_A_LINE = 300


def in_full(edit: Edit, now: datetime, most: int | None = None) -> str:
    """It lists at ``most`` so many resources."""
    return "\n\n".join(filter(None, _blocks(edit, now, len(edit.findings) if most is None else most)))


def in_a_line(edit: Edit) -> str:
    first = edit.first
    name, message = (shortened(each, _LONGEST_IN_A_LINE) for each in (first.title, first.message))
    others = "" if edit.is_single else f" and {len(edit.findings) - 1:,} more"
    return f"- `{first.check}`{_mark(edit)}: {code(name)} (`{first.id}`){others}. {prose(message)}"


def _mark(edit: Edit) -> str:
    return edit.mark and f" ({edit.mark})"


def _blocks(edit: Edit, now: datetime, most: int) -> Iterator[str]:
    first = edit.first
    subject = code(first.title) if edit.is_single else count(len(edit.findings), "resource")
    yield f"#### `{first.check}`{_mark(edit)}: {subject}"
    yield prose(first.message)
    yield "\n".join(f"- {item}" for item in _facts(edit, now))
    yield from _changes(edit)
    yield from () if edit.is_single else _resources(edit, most)
    if edit.warning:
        yield f"**Warning:** {prose(edit.warning)}"
    for option in edit.options:
        yield f"**{option.label}:** {prose(option.text)}"
        yield from (fenced("hcl", snippet.split("\n")) for snippet in option.snippets)
        if option.commands:
            yield fenced("sh", map(shlex.join, option.commands))
    yield edit.other_fixes or ""


def _facts(edit: Edit, now: datetime) -> Iterator[str]:
    first, facts = edit.first, {"Source": edit.source, "Location": edit.location}
    if edit.is_single:
        facts = {"Resource": first.resource, "Address": first.address, **facts, "ID": first.id}
        facts["Fingerprint"] = first.fingerprint
    yield from (f"{label}: {code(value)}" for label, value in facts.items() if value)
    if edit.is_single and first.changed_by is not None:
        yield writers.sentence(first.changed_by, code)
    if edit.is_single and (urls := links(first, now)).console:
        yield f"Open in: [Cloud console]({urls.console}), [Logs Explorer]({urls.logs})"


def _changes(edit: Edit) -> Iterator[str]:
    for words, is_set in ((("expected", "actual"), False), (("added", "removed"), True)):
        sides = [(c.field, summary.sides(c, edit.first.resource)) for c in edit.changes if bool(moves(c)) == is_set]
        if sides:
            rows = ([field, *(side.get(word, "") for word in words)] for field, side in sides)
            yield table(["Field", *map(str.capitalize, words)], rows)


def _resources(edit: Edit, most: int) -> Iterator[str]:
    left = most
    for findings in edit.by_writer:
        if listed := findings[:left]:
            left -= len(listed)
            yield f"Resources: {writers.of_several(findings, code)}"
            block = fenced("text", ("  ".join([finding.id, *edit.names(finding)]) for finding in listed))
            is_long = len(listed) > SHORT_LIST
            yield f"<details><summary>IDs and names</summary>\n\n{block}\n\n</details>" if is_long else block
    if most < len(edit.findings):
        yield f"Not listed: {count(len(edit.findings) - most, 'resource')}."


def gap(each: Gap) -> str:
    return f"- `{each.reason}`{' (accepted)' * each.accepted}: {prose(each.message)}"


def note(words: str) -> str:
    return f"Note: {prose(words)}"


def repair(action: Action) -> str:
    guard = f" by `{action.guard}`" if action.guard else ""
    head = f"- `{action.action}` `{action.id}` on {code(action.resource)}, **{action.result}**{guard}."
    lines = [f"{head} {prose(action.message)}"]
    for ref, field, before, after in action.effects:
        sides = summary.effect(Change(field, before, after), ref)
        told = " to ".join(sides.values()) if "before" in sides else "; ".join(map(" ".join, sides.items()))
        lines.append(f"  - {text(f'{field} of {ref.name}: {told}')}")
    return "\n".join(lines)
