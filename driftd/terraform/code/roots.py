"""A root: one folder of configuration with one backend, and what is known of its states and blocks."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from driftd.config.sources import StateSource
from driftd.model.accepted import IgnoreRule
from driftd.model.findings import Location
from driftd.model.urls import is_url
from driftd.terraform.code.backends import States
from driftd.terraform.code.blocks import Declarations
from driftd.terraform.code.variables import Variables

_MOST_NOTES = 20


@dataclass(frozen=True)
class Root:
    folder: Path
    states: States | None = None
    problem: str | None = None
    """This says why the root's states cannot be located. The text follows the folder's name."""
    is_remote: bool = False
    """The root is known not to use the local backend."""
    is_terragrunt: bool = False
    backend_file: Path | None = None
    """This file of settings gives the backend. A folder is a root once for each of its backends."""
    data_folder: Path | None = None
    """This `TF_DATA_DIR` holds the backend. It is ``None`` for the usual one."""
    needs_init: bool = False
    """A command must select this backend first."""
    has_code: bool = False
    files: Collection[Path] = ()
    """The configuration files of the root and of the modules that it calls."""
    may_be_unapplied: bool = False
    """If its remote backend has no state, nothing suggests that there is one elsewhere."""
    local_workspaces: Sequence[str] = ()
    """These name a local backend's workspaces besides the default, whether or not the scan reads them."""
    variables: Variables = field(default_factory=Variables)
    given: Mapping[str, str | None] = field(default_factory=dict)
    """If the root was read only because local files lie near it, this maps their real paths to their workspaces.

    The workspace is ``None`` for a file that the backend does not lead to, such as a plan or a pulled state.
    The root in the current folder also has one key for all the inputs that are no files.
    """
    locations: Mapping[str, Location] = field(default_factory=dict)
    rules: Sequence[IgnoreRule] = ()
    notes: Sequence[str] = ()
    without_rules: Collection[str] = ()
    """The addresses of the Cloud Armor policies whose block writes no rule of its own."""
    declarations: Declarations = field(default_factory=Declarations)

    @property
    def source(self) -> StateSource | None:
        """Return the root's states as an entry of the settings, with what the code says of them."""
        known = {"ignore_changes_known": self.has_code, "may_be_unapplied": self.may_be_unapplied}
        return self.states.source.model_copy(update=known) if self.states else None

    @property
    def selector(self) -> Path | None:
        """Return the path that tells this backend from the folder's others."""
        return self.backend_file or self.data_folder

    def location(self, block: str) -> Location | None:
        """Return the location of the block, or else of the nearest module call that leads to it."""
        steps = block.split(".")
        nearest_first = (".".join(steps[:length]) for length in range(len(steps), -1, -2))
        return next((self.locations[address] for address in nearest_first if address in self.locations), None)

    def workspace(self, state: str) -> str | None:
        """Return the workspace of the named state, or ``None`` if the backend has only one."""
        if not (self.states and self.states.workspace_pattern):
            return None
        return match[1] if (match := re.search(self.states.workspace_pattern, state)) else "default"


def notes_of(roots: Iterable[Root]) -> list[str]:
    return capped(list(dict.fromkeys(note for root in roots for note in root.notes)))


def capped(notes: list[str]) -> list[str]:
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more notes on unread configuration are left out."]
    return notes


def local_workspaces(roots: Iterable[Root], files: Iterable[Path]) -> dict[Path, list[tuple[Root, str]]]:
    """Map each file that a local backend leads to, to those roots and its workspace in each."""
    defaults: dict[str, list[Root]] = defaultdict(list)
    others: dict[str, list[Root]] = defaultdict(list)
    for root in roots:
        if root.states and (source := root.states.source).workspaces and not is_url(source.source):
            defaults[os.path.realpath(source.source)].append(root)
            others[os.path.realpath(Path(source.workspaces).parents[1])].append(root)
    found = {}
    for file in files:
        own = [(root, "default") for root in defaults.get(os.path.realpath(file), ())]
        for path in (file.absolute(), Path(os.path.realpath(file))) if file.name == "terraform.tfstate" else ():
            own = own or [(root, path.parent.name) for root in others.get(os.path.realpath(path.parent.parent), ())]
        if own:
            found[file] = own
    return found
