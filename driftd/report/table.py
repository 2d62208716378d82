"""The report for a terminal, within 80 columns. Text goes in as ``Text``, so none of it is read as markup."""

import io
import shlex
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from driftd.model.findings import Basis, Command, Finding
from driftd.model.report import Report
from driftd.model.text import printable
from driftd.report import summary

WIDTH = 80
_LABEL = 12
_STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "bold blue"}
_MEASURE = Console(file=io.StringIO(), width=WIDTH)


def render(report: Report) -> str:
    return "".join(f"{line.plain}\n" for line in lines(report))


def lines(report: Report) -> Iterator[Text]:
    for name, findings in summary.sections(report):
        yield _heading(name, len(findings), _STYLES.get(name, "bold"))
        for finding in findings:
            yield from _finding(finding)
    if report.gaps:
        yield _heading("gaps", len(report.gaps), "bold magenta")
        for gap in report.gaps:
            yield Text(f"{gap.reason}{' (accepted)' if gap.accepted else ''}", "bold")
            yield from wrapped(gap.message, "  ")
            yield Text()
    for note in report.notes:
        yield from wrapped(note)
    yield from wrapped(summary.verdict(report), style="bold")
    yield from wrapped(summary.coverage(report))


def _heading(name: str, number: int, style: str) -> Text:
    return Text(f"{name.upper()} ({number:,}) ".ljust(WIDTH, "-"), style)


def _finding(finding: Finding) -> Iterator[Text]:
    yield Text.assemble((finding.check, "bold"), (finding.id.rjust(WIDTH - len(finding.check)), "dim"))
    yield from wrapped(finding.message, "  ")
    yield from _row("resource", finding.resource)
    if finding.address and finding.source:
        yield from _row("address", finding.address)
        yield from _row("plan" if finding.basis is Basis.PLAN else "state", finding.source)
    if finding.first_seen and finding.last_seen:
        yield from _row("seen", f"{finding.first_seen:%Y-%m-%d %H:%M} to {finding.last_seen:%Y-%m-%d %H:%M %Z}")
    for change in finding.changes:
        yield from _row("field", change.field)
        yield from _row("  expected", summary.shown(change.expected, finding.resource), "green")
        yield from _row("  actual", summary.shown(change.actual, finding.resource), "red")
    yield from _row("fix", finding.advice)
    for command in finding.commands:
        yield from (Text(line, "cyan") for line in _shell_lines(command))
    yield Text()


def _row(label: str, text: str, style: str = "") -> Iterator[Text]:
    return wrapped(text, f"  {label}".ljust(_LABEL + 2), style)


def wrapped(text: str, lead: str = "", style: str = "") -> Iterator[Text]:
    """``lead`` starts the first line, and the others are indented as far."""
    for number, line in enumerate(Text(printable(text)).wrap(_MEASURE, WIDTH - len(lead), overflow="fold")):
        yield Text.assemble((" " * len(lead) if number else lead, "dim"), (line.plain.rstrip(), style))


def _shell_lines(command: Command) -> Iterator[str]:
    """Break a command with backslashes, so that pasting it gives the same arguments."""
    room = WIDTH - 2
    line = " " * 3
    for argument in map(printable, command):
        if line.strip() and cell_len(f"{line} {shlex.quote(argument)}") > room:
            yield f"{line} \\"
            line = " " * 5
        line += " "
        # An argument too long for a line goes on at column 0, where the shell joins the quoted pieces.
        while cell_len(line + shlex.quote(argument)) > room:
            piece = chop_cells(argument, room)[0]
            while cell_len(line + shlex.quote(piece)) > room:
                piece = piece[:-1]
            yield f"{line}{shlex.quote(piece)}\\"
            line, argument = "", argument[len(piece) :]
        line += shlex.quote(argument)
    yield line
