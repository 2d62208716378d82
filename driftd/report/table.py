"""Reports for a terminal or a pipe."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.style import Style
from rich.text import Text

from driftd.model.actions import Result
from driftd.model.findings import Basis
from driftd.model.report import Report
from driftd.model.text import count
from driftd.report import groups, summary, writers
from driftd.report.groups import FindingGroup, GroupOption
from driftd.report.layout import PIPE, Layout
from driftd.report.links import links
from driftd.report.repairs import repair_lines
from driftd.runtime.escaping import printable

_MOST_LISTED = 10
_COLOURS = {
    "critical": "red",
    "warning": "yellow",
    "info": "blue",
    "failed": "red",
    "refused": "yellow",
    "done": "green",
}


def render(report: Report, *, details: bool = False) -> str:
    return "".join(f"{line.plain}\n" for line in lines(report, details=details))


def lines(report: Report, layout: Layout = PIPE, *, details: bool = False) -> Iterator[Text]:
    """Lay out a report. If it has repairs, they are shown in place of its findings."""
    sections = list(groups.sections(report)) if report.actions is None else []
    for name, section in sections:
        yield _heading(name, groups.total(section), layout)
        for group in section:
            yield from group_lines(group, report.started_at, layout, details=details, one_state=len(report.states) < 2)
    for result in Result:
        if actions := [action for action in report.actions or () if action.result is result]:
            yield _heading(result, len(actions), layout)
            yield from repair_lines(actions, layout, details=details)
    if report.gaps:
        yield layout.heading("gaps", len(report.gaps), "bold magenta")
        for gap in report.gaps:
            yield Text(f"{gap.reason}{' (accepted)' if gap.accepted else ''}", "bold")
            yield from layout.wrapped(gap.message, "  ")
            yield Text()
    if sections and not details:
        yield from layout.wrapped(" ".join(_said_once([group for _, section in sections for group in section])))
        yield Text()
    for note in report.notes:
        yield from layout.wrapped(note)
    yield from layout.wrapped(summary.verdict_before_repairs(report), style="bold")
    if report.actions is not None:
        yield from layout.wrapped(summary.repairs(report.actions), style="bold")
    yield from layout.wrapped(summary.coverage(report))


def _heading(name: str, number: int, layout: Layout) -> Text:
    return layout.heading(name, number, f"bold {_COLOURS.get(name, '')}")


def _said_once(shown: Sequence[FindingGroup]) -> Iterator[str]:
    """Yield what the short form leaves out of each finding."""
    if any(group.first.advice_parts.fix for group in shown):
        yield "`driftd fix` shows each change and asks before it writes."
    yield from dict.fromkeys(reason for group in shown for reason in group.reasons)
    if unwritten := sum(group.is_single and group.first.changed_by == () for group in shown):
        yield f"The change feed shows no write for {count(unwritten, 'finding')}."
    yield "Add --details for every way to undo or keep a change."


def group_lines(
    group: FindingGroup, now: datetime, layout: Layout, *, details: bool = True, one_state: bool = False
) -> Iterator[Text]:
    """Lay out a finding or a mass edit. Without ``details``, it has only what a person needs to decide."""
    first = group.first
    # A link is a style, so it reaches a terminal and never a pipe.
    urls = links(first, now)
    yield layout.title(first.check, first.id if group.is_single else count(len(group.findings), "resource"), group.mark)
    yield from layout.wrapped(first.message, "  ")
    if group.is_single and first.resource:
        yield from layout.name_row("resource", first.resource, Style(link=urls.console))
    yield from _where(group, layout, details=details, one_state=one_state)
    if details and group.is_single and first.fingerprint:
        yield from layout.name_row("fingerprint", first.fingerprint)
    if details and (seen := [time for each in group.findings for time in (each.first_seen, each.last_seen) if time]):
        yield from layout.row("seen", f"{min(seen):%Y-%m-%d %H:%M} to {max(seen):%Y-%m-%d %H:%M %Z}")
    if group.is_single and (first.changed_by or (details and first.changed_by is not None)):
        yield from layout.row("writes", writers.sentence(writers.fitting_first(first)), Style(link=urls.logs))
    for change in group.changes:
        yield from layout.change(change.field, summary.sides_in(first, change), is_short=not details)
    for findings in () if group.is_single else group.by_writer:
        yield from layout.row("resources", writers.of_several(findings))
        # A pipe gets every name, so that grep finds it. On a screen they would scroll the worst findings away.
        shown = findings[:_MOST_LISTED] if layout.is_terminal and not details else findings
        for finding in shown:
            yield from layout.entry(finding.id, group.names(finding))
        if rest := len(findings) - len(shown):
            yield from layout.wrapped(f"Add --details for the other {count(rest, 'resource')}.", "    ")
    yield from _advice(group, layout, details=details)
    yield Text()


def _where(group: FindingGroup, layout: Layout, *, details: bool, one_state: bool) -> Iterator[Text]:
    """Say where the code is. The short form names the state only where nothing else tells which it is."""
    first, location = group.first, group.location
    if group.is_single and first.address and first.source:
        if location and not details and layout.fits(both := f"{first.address} at {location}"):
            yield from layout.name_row("address", both)
            return
        yield from layout.name_row("address", first.address)
    if first.address and group.source and (details or not (one_state or location)):
        yield from layout.name_row("plan" if first.basis is Basis.PLAN else "state", group.source)
    if location:
        yield from layout.name_row("location", location)


def _advice(group: FindingGroup, layout: Layout, *, details: bool) -> Iterator[Text]:
    if group.warning:
        yield from layout.row("warning", group.warning if details else group.brief_warning, "bold yellow")
    options = group.options if details else _needed(group)
    for option in options:
        label = option.label.lower()
        if not details and option.label == "Fix" and group.first.advice_parts.fix.is_plain:
            yield from (line for command in option.commands for line in layout.command(command, label))
        else:
            yield from layout.row(label, option.text)
            # HCL cannot be broken just anywhere, so the terminal wraps a long line.
            yield from (Text(f"    {printable(line)}", "cyan") for hcl in option.snippets for line in hcl.splitlines())
            yield from (line for command in option.commands for line in layout.command(command))
        if option.rest:
            yield from layout.row("others", option.rest)
    if group.other_fixes and any(option.commands or option.snippets for option in options if option.label != "Fix"):
        yield from layout.row("more", group.other_fixes)


def _needed(group: FindingGroup) -> list[GroupOption]:
    """Return the one way to undo a finding, and more only where that is not enough to decide.

    A fix with a condition or an exception needs the undo too. Keeping is an equal choice for a change that a plan
    would make, or that state has absorbed.
    """
    first = group.first
    is_wanted = {
        "Fix": True,
        "Undo": not first.advice_parts.fix.is_plain,
        "Keep": first.basis is not Basis.STATE or len(group.options) == 1,
    }
    return [option for option in group.options if is_wanted[option.label]]
