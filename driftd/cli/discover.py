"""``driftd discover``"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import print_note, writing

Folders = Annotated[list[Path] | None, typer.Argument(metavar="[DIR]...", help="Default: the current folder.")]


@options.setting_flags("trust_host")
def discover(*, folders: Folders = None, configure: options.Configure) -> None:
    """Print a repository's states and ignore_changes as settings.

    Exits 2 if the state of a root cannot be located. Notes go to stderr.
    """
    import yaml

    from driftd.terraform.code import discovery

    settings = configure({"repos": folders})
    if not settings.repos:
        settings = configure({"repos": [Path()]})
    found = discovery.discover(settings)
    for note in found.notes:
        print_note(note)
    with writing(is_needed=True):
        yaml.safe_dump(found.settings, sys.stdout, sort_keys=False)
    raise typer.Exit(0 if found.is_complete else 2)
