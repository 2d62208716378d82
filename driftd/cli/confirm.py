"""Ask for confirmation before writing to the cloud."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

from driftd.cli.output import fail

if TYPE_CHECKING:
    from rich.text import Text


def require_terminal_or_yes(yes: bool) -> None:
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        fail("There is no terminal to ask on. To write without being asked, add --yes.")


def confirmed(yes: bool, lines: Iterable["Text"]) -> bool:
    """The question goes to stderr, so that stdout holds only the result."""
    if yes:
        return True
    typer.echo("\n".join(line.plain for line in lines), err=True)
    typer.echo("Write this to the cloud? [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
