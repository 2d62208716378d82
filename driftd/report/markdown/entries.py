"""The Markdown for one group, gap or repair."""

import shlex
from collections.abc import Iterator
from datetime import datetime

from driftd.model.actions import Action
from driftd.model.changes import Change
from driftd.model.gaps import Gap
from driftd.model.text import count, shortened
from driftd.report import summary, writers
from driftd.report.groups import FindingGroup
from driftd.report.links import links
from driftd.report.markdown.markup import code, fenced, prose, table, text

SHORT_LIST = 10
"""A longer list of resources is folded away."""
_LONGEST_IN_A_LINE = 300


def in_full(group: FindingGroup, now: datetime, most: int | None = None) -> str:
    """Render a group with all its detail, and list at ``most`` that many of its resources."""
    return "\n\n".join(filter(None, _blocks(group, now, len(group.findings) if most is None else most)))


def in_a_line(group: FindingGroup) -> str:
    first = group.first
    name, message = (shortened(each, _LONGEST_IN_A_LINE) for each in (first.title, first.message))
    others = "" if group.is_single else f" and {len(group.findings) - 1:,} more"
    return f"- `{first.check}`{_mark(group)}: {code(name)} (`{first.id}`){others}. {prose(message)}"


def _mark(group: FindingGroup) -> str:
    return group.mark and f" ({group.mark})"


def _blocks(group: FindingGroup, now: datetime, most: int) -> Iterator[str]:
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
    yield group.other_fixes or ""


def _facts(group: FindingGroup, now: datetime) -> Iterator[str]:
    first, facts = group.first, {"Source": group.source, "Location": group.location}
    if group.is_single:
        facts = {"Resource": first.resource, "Address": first.address, **facts, "ID": first.id}
        facts["Fingerprint"] = first.fingerprint
    yield from (f"{label}: {code(value)}" for label, value in facts.items() if value)
    if group.is_single and first.changed_by is not None:
        yield writers.sentence(first.changed_by, code)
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
            is_long = len(listed) > SHORT_LIST
            yield f"<details><summary>IDs and names</summary>\n\n{block}\n\n</details>" if is_long else block
    if most < len(group.findings):
        yield f"Not listed: {count(len(group.findings) - most, 'resource')}."


def gap(each: Gap) -> str:
    return f"- `{each.reason}`{' (accepted)' * each.accepted}: {prose(each.message)}"


def repair(action: Action) -> str:
    guard = f" by `{action.guard}`" if action.guard else ""
    head = f"- `{action.action}` `{action.id}` on {code(action.resource)}, **{action.result}**{guard}."
    lines = [f"{head} {prose(action.message)}"]
    for ref, field, before, after in action.effects:
        sides = summary.effect(Change(field, before, after), ref)
        described = " to ".join(sides.values()) if "before" in sides else "; ".join(map(" ".join, sides.items()))
        lines.append(f"  - {text(f'{field} of {ref.name}: {described}')}")
    return "\n".join(lines)
