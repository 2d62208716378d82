"""Reports and the journal, for a terminal or a pipe."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.style import Style
from rich.text import Text

from driftd.model.actions import Action, Result
from driftd.model.changes import Change
from driftd.model.findings import Basis, Finding
from driftd.model.refs import Ref
from driftd.model.report import Report
from driftd.model.text import count
from driftd.report import groups, summary, writers
from driftd.report.groups import FindingGroup
from driftd.report.layout import PIPE, Layout
from driftd.report.links import links
from driftd.runtime.escaping import printable

_COLOURS = {
    "critical": "red",
    "warning": "yellow",
    "info": "blue",
    "failed": "red",
    "refused": "yellow",
    "done": "green",
}


def render(report: Report) -> str:
    return "".join(f"{line.plain}\n" for line in lines(report))


def lines(report: Report, layout: Layout = PIPE) -> Iterator[Text]:
    """Lay out a report. If it has repairs, they are shown in place of its findings."""
    for name, section in groups.sections(report) if report.actions is None else ():
        yield _heading(name, groups.total(section), layout)
        for group in section:
            yield from group_lines(group, report.started_at, layout)
    for result in Result:
        if actions := [action for action in report.actions or () if action.result is result]:
            yield _heading(result, len(actions), layout)
            for action in actions:
                yield from _action(action, layout)
    if report.gaps:
        yield layout.heading("gaps", len(report.gaps), "bold magenta")
        for gap in report.gaps:
            yield Text(f"{gap.reason}{' (accepted)' if gap.accepted else ''}", "bold")
            yield from layout.wrapped(gap.message, "  ")
            yield Text()
    for note in report.notes:
        yield from layout.wrapped(note)
    yield from layout.wrapped(summary.verdict(report), style="bold")
    if report.actions is not None:
        yield from layout.wrapped(summary.repairs(report.actions), style="bold")
    yield from layout.wrapped(summary.coverage(report))


def _heading(name: str, number: int, layout: Layout) -> Text:
    return layout.heading(name, number, f"bold {_COLOURS.get(name, '')}")


def group_lines(group: FindingGroup, now: datetime, layout: Layout) -> Iterator[Text]:
    first = group.first
    # A link is a style, so it reaches a terminal and never a pipe.
    urls = links(first, now)
    yield layout.title(first.check, first.id if group.is_single else count(len(group.findings), "resource"), group.mark)
    yield from layout.wrapped(first.message, "  ")
    if group.is_single and first.resource:
        yield from layout.name_row("resource", first.resource, Style(link=urls.console))
    if group.is_single and first.address and first.source:
        yield from layout.name_row("address", first.address)
    if first.address and group.source:
        yield from layout.name_row("plan" if first.basis is Basis.PLAN else "state", group.source)
    if group.location:
        yield from layout.name_row("location", group.location)
    if group.is_single and first.fingerprint:
        yield from layout.name_row("fingerprint", first.fingerprint)
    if seen := [time for each in group.findings for time in (each.first_seen, each.last_seen) if time]:
        yield from layout.row("seen", f"{min(seen):%Y-%m-%d %H:%M} to {max(seen):%Y-%m-%d %H:%M %Z}")
    if group.is_single and first.changed_by is not None:
        yield from layout.row("writes", writers.sentence(first.changed_by), Style(link=urls.logs))
    for change in group.changes:
        yield from change_rows(change, first.resource, layout)
    for findings in () if group.is_single else group.by_writer:
        yield from _listed(group, findings, layout)
    yield from _advice(group, layout)
    yield Text()


def _listed(group: FindingGroup, findings: Sequence[Finding], layout: Layout) -> Iterator[Text]:
    yield from layout.row("resources", writers.of_several(findings))
    for finding in findings:
        yield from layout.entry(finding.id, group.names(finding))


def _advice(group: FindingGroup, layout: Layout) -> Iterator[Text]:
    if group.warning:
        yield from layout.row("warning", group.warning, "bold yellow")
    for option in group.options:
        yield from layout.row(option.label.lower(), option.text)
        # HCL cannot be broken just anywhere, so the terminal wraps a long line.
        yield from (Text(f"    {printable(line)}", "cyan") for hcl in option.snippets for line in hcl.splitlines())
        yield from (Text(line, "cyan") for command in option.commands for line in layout.shell_lines(command))
    if more := group.other_fixes:
        yield from layout.row("more", more)


def change_rows(change: Change, resource: Ref, layout: Layout) -> Iterator[Text]:
    yield from layout.name_row("field", change.field)
    for word, text in summary.sides(change, resource).items():
        yield from layout.row(f"  {word}", text, "green" if word in ("expected", "removed") else "red")


def journal_lines(entries: Sequence[Action], layout: Layout = PIPE) -> Iterator[Text]:
    for entry in entries:
        yield from _action(entry, layout, f"{entry.result}, {entry.time:%Y-%m-%d %H:%M:%S %Z}")


def _action(action: Action, layout: Layout, status: str = "") -> Iterator[Text]:
    yield layout.title(action.action, f"action ID {action.id}")
    yield from layout.wrapped(action.message, "  ")
    facts = {"result": status, "guard": action.guard, "resource": action.resource, "finding": action.finding_id}
    for label, value in facts.items():
        yield from layout.name_row(label, value) if value else ()
    for subject, field, before, after in action.effects:
        yield from layout.row("field", field if subject == action.resource else f"{field} of {subject.name}")
        for word, text in summary.effect(Change(field, before, after), subject).items():
            yield from layout.row(f"  {word}", text, "green" if word in ("after", "adds") else "red")
    yield Text()
