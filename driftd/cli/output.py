"""A command's output: the report to stdout or a file, progress and errors to stderr."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from driftd.model.actions import Action
from driftd.model.report import Report
from driftd.report import Format, render
from driftd.runtime.escaping import printable

if TYPE_CHECKING:
    from rich.text import Text


def fail(message: str) -> NoReturn:
    typer.echo(f"driftd: {printable(message)}", err=True)
    sys.exit(2)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield status.update


def show(lines: Iterable["Text"]) -> None:
    from rich.console import Console
    from rich.text import Text

    if sys.stdout.isatty():
        Console().print(Text("\n").join(lines), soft_wrap=True)
    else:
        sys.stdout.writelines(f"{line.plain}\n" for line in lines)


def emit(report: Report, form: Format, output: Path | None = None) -> None:
    from driftd.report import table
    from driftd.runtime.logs import log

    if output or form is Format.PROMETHEUS:
        # Otherwise nothing on the screen would say why the exit code is 2.
        for gap in report.gaps:
            if not gap.accepted:
                log.warning(gap.message, reason=str(gap.reason))
    check_output(output, [*(state.source for state in report.states), *(gap.source or "" for gap in report.gaps)])
    try:
        if output:
            _write_atomically(output, render(report, form))
        elif form is Format.TABLE:
            show(table.lines(report))
        else:
            sys.stdout.write(render(report, form))
        sys.stdout.flush()
    except OSError as error:
        fail(f"The report could not be written to {output or 'stdout'} ({error.strerror}).")


def emit_actions(entries: Sequence[Action], *, as_json: bool) -> None:
    from driftd.report import json, table

    if as_json:
        sys.stdout.write(json.render_actions(entries))
    else:
        show(table.journal_lines(entries))


def check_output(path: Path | None, inputs: Iterable[str] = ()) -> None:
    if path is None:
        return
    if path.suffix == ".tfstate" or os.path.realpath(path) in map(os.path.realpath, inputs):
        fail(f"{path} is a Terraform state or plan. Give --output another file.")
    if not path.parent.is_dir():
        fail(f"The report could not be written to {path}, since there is no such folder.")


def _write_atomically(path: Path, text: str) -> None:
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
