"""Work out which states the settings name, and the roots of Terraform configuration that they belong to."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from driftd.config.schema import Config
from driftd.config.sources import Repo, StateSource
from driftd.model.accepted import UNKNOWN, IgnoreRule
from driftd.model.urls import is_url
from driftd.terraform.backends.folders import find_states
from driftd.terraform.backends.local import is_excluded, path_text, source_name, stable_path
from driftd.terraform.code import terragrunt
from driftd.terraform.code.modules import is_configuration
from driftd.terraform.code.repository import Repository
from driftd.terraform.code.revisions import is_behind, revision_of
from driftd.terraform.code.roots import Root, local_workspaces, notes_of

NO_FILE = "-"
"""The key in ``Root.given`` that stands for every remote state and for standard input."""
_DEFAULT_STATE = "terraform.tfstate"
_NO_ROOT = "holds no Terraform root: no folder with a backend, a provider block or a state. Check --repo."
_UNSCANNED = "is a root whose state is in a remote backend, and no remote source is given. Give the folder as --repo."
_UNSETTLED = "changed each time that it was read. Scan again when nothing is writing to it."
_BEHIND = "may be out of date, since its sync_error_file exists. See the log of the tool that updates it."
_MOST_FOLDERS_UP = 4
_MOST_READINGS = 3


@dataclass(frozen=True)
class Sources:
    rootless: Sequence[StateSource]
    """The sources that no root's backend gave."""
    roots: Sequence[Root] = ()
    notes: Sequence[str] = ()
    left_out: Sequence[str] = ()
    """The folders and state files that ``exclude_states`` kept out of a search for roots."""
    read: Sequence[Root] = ()
    """All roots that were read are here, whether or not they give a state or a gap."""

    @property
    def states(self) -> list[StateSource]:
        return [*self.rootless, *filter(None, (root.source for root in self.roots))]


def sources_of(config: Config, *, has_plans: bool) -> Sources:
    if config.repos:
        return _with_roots(config, [(repo, _read_whole(repo, config)) for repo in config.repos])
    if config.states or has_plans:
        folders = (os.path.expanduser(entry.source) for entry in config.states)  # noqa: PTH111 - never raises
        read = [Repository(Repo(path=Path(folder)), config) for folder in filter(os.path.isdir, folders)]
        roots = [root for found in read for root in found.roots]
        return Sources(config.states, _unscanned_roots(roots, config), read=roots)
    # Moving a state to a remote backend leaves an empty file behind.
    if not (os.path.isfile(_DEFAULT_STATE) and os.path.getsize(_DEFAULT_STATE)):  # noqa: PTH113, PTH202
        here = Repository(repo := Repo(path=Path()), config, is_deep=False)
        if here.roots:
            return _with_roots(config, [(repo, here)])
    return Sources([StateSource(source=_DEFAULT_STATE)])


def with_code_beside(found: Sources, config: Config, plans: Sequence[str] = ()) -> Sources:
    """Add the roots whose code lies near the states and plans. They add no state and no gap."""
    patterns = [
        *(pattern for entry in found.rootless for pattern in (entry.source, entry.workspaces) if pattern),
        *plans,
    ]
    if not patterns:
        return found
    local = [pattern for pattern in patterns if pattern != "-" and not is_url(pattern)]
    beside = _roots_beside(local, found.read, config, has_others=len(local) < len(patterns))
    notes = list(dict.fromkeys([*found.notes, *notes_of(beside)]))
    return replace(found, roots=[*found.roots, *beside], notes=notes)


def _read_whole(repo: Repo, config: Config) -> Repository:
    """Read a repository, again if it changes meanwhile. Code that may be mixed or old is a gap, and stops repairs."""
    after = revision_of([repo])
    for _ in range(_MOST_READINGS):
        before, found, after = after, Repository(repo, config), revision_of([repo])
        if before == after:
            break
    if problem := _UNSETTLED if before != after else _BEHIND if is_behind(repo) else None:
        unknown = IgnoreRule(block="*", ignore_changes=UNKNOWN, note="the checkout may be out of date")
        doubted = (replace(root, rules=[*root.rules, unknown]) for root in found.roots)
        found.roots = [*doubted, Root(repo.path, problem=problem)]
    return found


def _with_roots(config: Config, read: Sequence[tuple[Repo, Repository]]) -> Sources:
    roots: list[Root] = []
    states = list(config.states)
    for repo, found in read:
        loose = found.loose_states
        roots += found.roots if found.roots or loose else [Root(repo.path, problem=_NO_ROOT)]
        states += loose
    # A repository that is not on the disk may be a URL with a token.
    absent = {repo.path: Path(source_name(str(repo.path))) for repo, _ in read if not os.path.lexists(repo.path)}
    roots = [replace(root, folder=absent[root.folder]) if root.folder in absent else root for root in roots]
    notes = [note for _, found in read for note in found.notes]
    return Sources(states, roots, notes, [name for _, found in read for name in found.left_out], roots)


def _unscanned_roots(roots: Sequence[Root], config: Config) -> list[Root]:
    """Of the roots in folders that were given for their state files, return those whose states are elsewhere."""
    if any(is_url(entry.source) for entry in config.states):
        return []
    remote = (root for root in roots if root.is_remote and not any(root.folder.glob("*.tfstate")))
    return [replace(root, states=None, problem=_UNSCANNED) for root in remote]


def _roots_beside(patterns: Sequence[str], read: Sequence[Root], config: Config, *, has_others: bool) -> list[Root]:
    """Return the roots whose backend leads to one of these files, or else that lie near one.

    They are looked for among those ``read`` already, in the folders at and above each file, and in the current one.
    ``has_others`` means that some inputs are not files. Only the current folder is near those.
    """
    files = list(dict.fromkeys(file for pattern in patterns for file in _files(pattern, config)))
    by_folder: dict[str, list[Root]] = defaultdict(list)
    for root in read:
        by_folder[os.path.realpath(root.folder)].append(root)
    for folder in dict.fromkeys([*(folder for file in files for folder in _folders_near(file)), Path()]):
        if (real := os.path.realpath(folder)) not in by_folder:
            repo = Repo(path=folder)
            by_folder[real] = Repository(repo, config, is_deep=False, is_root=True).roots if _has_code(folder) else []
    roots = [root for found in by_folder.values() for root in found if root.has_code]
    owners = local_workspaces(roots, files)
    given: dict[int, dict[str, str | None]] = defaultdict(dict)
    for file in files:
        real = str(stable_path(file))
        nearby = (root for folder in _folders_near(file) for root in by_folder[os.path.realpath(folder)])
        for root, workspace in owners.get(file, ()):
            given[id(root)][path_text(real)] = workspace
        for root in () if file in owners else nearby:
            given[id(root)].setdefault(path_text(real), None)
    for root in by_folder[os.path.realpath(Path())] if has_others else ():
        given[id(root)][NO_FILE] = None
    return [replace(root, states=None, problem=None, given=given[id(root)]) for root in roots if id(root) in given]


def _files(pattern: str, config: Config) -> Iterator[Path]:
    """Yield the files that match. A folder that cannot be searched becomes a gap when the states are read."""
    with suppress(OSError, ValueError):
        for found in find_states(os.path.expanduser(pattern)):  # noqa: PTH111 - never raises
            if os.path.isfile(found.path) and not any(is_excluded(found, rule) for rule in config.exclude_states):  # noqa: PTH113
                yield found.path


def _folders_near(file: Path) -> Iterator[Path]:
    """Yield the folders that may hold a file's code. For a file in Terragrunt's cache, start at its unit."""
    for path in (file, Path(os.path.realpath(file))):
        steps = path.parent.parts
        folder = Path(*steps[: steps.index(terragrunt.CACHE)]) if terragrunt.CACHE in steps else path.parent
        yield from (Path(os.path.normpath(folder.joinpath(*[".."] * up))) for up in range(_MOST_FOLDERS_UP))
    yield Path()


def _has_code(folder: Path) -> bool:
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208
        return bool(terragrunt.unit_file(names)) or any(map(is_configuration, names))
    return False
