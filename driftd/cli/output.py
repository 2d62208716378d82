"""A command's output: the report to stdout or a file, and progress, errors and questions to stderr."""

import errno
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from driftd.cli.options import ListFormat
from driftd.model.actions import Action, Result
from driftd.model.report import Report
from driftd.model.urls import display_name
from driftd.report import Format, render
from driftd.runtime.escaping import printable

if TYPE_CHECKING:
    from rich.text import Text

    from driftd.config.schema import Config
    from driftd.report.layout import Layout

_NARROWEST = 40


def print_note(message: str) -> None:
    """Write to stderr, if it can be written to."""
    with suppress(OSError):
        typer.echo(f"driftd: {printable(message)}", err=True)


def fail(message: str) -> NoReturn:
    print_note(message)
    sys.exit(2)


@contextmanager
def writing(output: Path | None = None, *, is_needed: bool = False, actions: Sequence[Action] = ()) -> Iterator[None]:
    """Handle a failure to write a command's result, and then list on stderr the ``actions`` that were made.

    A closed pipe is a failure only if the result ``is_needed``.
    """
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        for action in (made := _made(actions)):
            print_note(f"{action.action} {action.id} on {action.resource}: {action.result}. {action.message}")
        if (is_needed and not made) or error.errno not in (errno.EPIPE, errno.EBADF):
            fail(f"The report could not be written to {output or 'stdout'} ({error.strerror}).")


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield status.update


def screen(*, is_stderr: bool = False) -> "Layout":
    """Return the layout for the stream: a terminal's whole width, or a fixed width for a pipe or file."""
    from driftd.report.layout import PIPE, Layout

    stream = sys.stderr if is_stderr else sys.stdout
    if not stream.isatty():
        return PIPE
    # A terminal that was never given a size, as in a container, has 0 columns.
    width = os.get_terminal_size(stream.fileno()).columns or PIPE.width
    return Layout(max(width, _NARROWEST), is_terminal=True)


def show(lines: Iterable["Text"]) -> None:
    from rich.console import Console
    from rich.text import Text

    if sys.stdout.isatty():
        Console().print(Text("\n").join(lines), soft_wrap=True)
    else:
        sys.stdout.writelines(f"{line.plain}\n" for line in lines)


def log_only_problems(settings: "Config") -> None:
    """Drop the log's line for each finding, which would repeat the report, unless the user chose a level."""
    from driftd.runtime import logs

    if "log_level" not in settings.model_fields_set:
        logs.configure("warning")


def emit(report: Report, form: Format, output: Path | None = None, *, details: bool = False) -> None:
    from driftd.runtime.logs import log

    if output or form is Format.PROMETHEUS:
        # Otherwise nothing on the screen would say why the exit code is 2.
        for gap in report.gaps:
            if not gap.accepted:
                log.warning(gap.message, reason=str(gap.reason))
    if not _made(report.actions or ()):
        check_output(output, report)
    with writing(output, is_needed=True, actions=report.actions or ()):
        if form is Format.TABLE:
            from driftd.report import table

            if output:
                write_atomically(output, table.render(report, details=details))
            else:
                show(table.lines(report, screen(), details=details))
        elif output:
            write_atomically(output, render(report, form))
        else:
            sys.stdout.write(render(report, form))


def emit_actions(entries: Sequence[Action], form: ListFormat, *, are_new: bool = False) -> None:
    from driftd.report import json, repairs

    with writing(actions=entries if are_new else ()):
        if form is ListFormat.JSON:
            sys.stdout.write(json.render_actions(entries))
        else:
            show(repairs.journal_lines(entries, screen()))


def _made(actions: Sequence[Action]) -> list[Action]:
    return [action for action in actions if action.result in (Result.DONE, Result.FAILED)]


def check_output(path: Path | None, report: Report | None = None) -> None:
    """Refuse an output path that is a state or plan, or has no folder. Call this before any write to the cloud."""
    if path is None:
        return
    inputs = [each.source or "" for listed in (report.states, report.gaps) for each in listed] if report else []
    if path.suffix == ".tfstate" or os.path.realpath(path) in map(os.path.realpath, inputs):
        fail(f"{path} is a Terraform state or plan. Give --output another file.")
    if not path.parent.is_dir():
        fail(f"The report could not be written to {display_name(str(path))}, since there is no such folder.")


def write_atomically(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    if path.exists() and not path.is_file():
        # A rename would replace /dev/null or a pipe with a file.
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def require_terminal_or_yes(yes: bool) -> None:
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        fail("There is no terminal to ask on. To write without being asked, add --yes.")


def confirmed(yes: bool, lines: Iterable["Text"]) -> bool:
    """Show the lines and ask whether to write. Both go to stderr, so that stdout holds only the result."""
    if yes:
        return True
    typer.echo("\n".join(line.plain for line in lines), err=True)
    typer.echo("Write this to the cloud? [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def standard_streams() -> Iterator[None]:
    """Stand in for a stream that is closed, and keep one that is broken from changing the exit code."""
    # The stand-in is read-only, so that a report written there fails as it should.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    # A path or label that the terminal's encoding lacks must not end the report.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                # Python flushes again on its way out, and would exit 120.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Make SIGTERM and SIGHUP raise SystemExit, so that a command can still say what it wrote."""
    fatal = [number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
