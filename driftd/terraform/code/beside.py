"""Find the roots whose code lies beside local states and plans."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from driftd.config.schema import Config
from driftd.config.sources import Repo
from driftd.terraform.backends.folders import find_states
from driftd.terraform.backends.local import is_excluded, path_text
from driftd.terraform.code import terragrunt
from driftd.terraform.code.modules import is_configuration
from driftd.terraform.code.repository import Repository
from driftd.terraform.code.roots import Root, local_workspaces

_MOST_FOLDERS_UP = 4


def roots_beside(patterns: Sequence[str], others: Sequence[str], read: Sequence[Root], config: Config) -> list[Root]:
    """Return the roots whose backend leads to one of these files, or else that lie near one.

    They are looked for among those ``read`` already, in the folders at and above each file, and in the current one.
    ``others`` are the keys of the sources that are no files. Only the current folder is near those.
    """
    files = list(dict.fromkeys(file for pattern in patterns for file in _files(pattern, config)))
    by_folder: dict[str, list[Root]] = defaultdict(list)
    for root in read:
        by_folder[os.path.realpath(root.folder)].append(root)
    for folder in dict.fromkeys([*(folder for file in files for folder in _folders_near(file)), Path()]):
        if (real := os.path.realpath(folder)) not in by_folder:
            found = (
                Repository(Repo(path=folder), config, is_deep=False, is_root=True).roots if _has_code(folder) else []
            )
            by_folder[real] = found
    roots = [root for found in by_folder.values() for root in found if root.has_code]
    owners = local_workspaces(roots, files)
    given: dict[int, dict[str, str | None]] = defaultdict(dict)
    for file in files:
        real = os.path.realpath(file)
        nearby = (root for folder in _folders_near(file) for root in by_folder[os.path.realpath(folder)])
        for root, workspace in owners.get(file, ()):
            given[id(root)][path_text(real)] = workspace
        for root in () if file in owners else nearby:
            given[id(root)].setdefault(path_text(real), None)
    for root in by_folder[os.path.realpath(Path())] if others else ():
        given[id(root)].update(dict.fromkeys(others))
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
