"""Find the state files that a local folder or glob stands for, and the places in it that could not be searched."""

import errno
import glob
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from driftd.model.globs import is_glob

_WORKING_FOLDER = ".terraform"
_NOT_STATES = (".backup", ".lock.info", ".lock.hcl")
_NEVER_HOLD_STATES = (_WORKING_FOLDER, ".git", "lost+found")
_NOT_FOLDERS = (".tf", ".tfvars", ".hcl", ".json", ".md", *_NOT_STATES)


@dataclass(frozen=True)
class Found:
    path: Path
    problem: str | None = None
    """This says why the path cannot be read, if that is known already."""
    is_folder: bool = False
    is_only_locked: bool = False
    """The state has a lock but no file, as at the start of a first apply."""


def find_states(pattern: str) -> Iterator[Found]:
    path = Path(pattern)
    if not is_glob(pattern) or os.path.lexists(path):
        yield from _states_in(path) if path.is_dir() else [Found(path)]
        return
    for match in _glob(pattern):
        if _WORKING_FOLDER not in match.parts and not match.name.endswith(_NOT_STATES):
            yield from _states_in(match) if os.path.isdir(match) else [_file(match)]  # noqa: PTH112 - never raises
    for lock in _glob(str(path.parent / f".{path.name}.lock.info")):
        yield from _if_only_locked(lock)
    yield from _unsearchable_folders(path)


def _glob(pattern: str) -> Iterator[Path]:
    """Expand a glob, hidden files included. The library's ``**`` recurses, and so fails on deep trees."""
    parts = Path(pattern).parts
    matches = [Path()]
    for number, part in enumerate(parts, 1):
        if part == "**":
            matches = [each for folder in matches for each in _below(folder, with_files=number == len(parts))]
        elif is_glob(part):
            # Square brackets are literal in driftd's globs.
            names = part.replace("[", "[[]")
            matches = [f / name for f in matches for name in glob.iglob(names, root_dir=f, include_hidden=True)]  # noqa: PTH207
        else:
            matches = [folder / part for folder in matches if os.path.lexists(folder / part)]
    return (match for match in matches if not (pattern.endswith("/") and not os.path.isdir(match)))  # noqa: PTH112


def _below(top: Path, *, with_files: bool) -> Iterator[Path]:
    errors: list[OSError] = []
    for folder, files in _walk(top, errors, never=()):
        yield folder
        yield from (folder / file for file in files if with_files)
    # A folder that cannot be listed still matches, so that it is reported.
    yield from (Path(error.filename) for error in errors if error.errno not in (errno.ENOENT, errno.ENOTDIR))


def _walk(top: Path, errors: list[OSError], never: Collection[str]) -> Iterator[tuple[Path, list[str]]]:
    """Yield each folder with its files' names. Links are followed, except to a folder that was searched already.

    Before Python 3.12, ``os.walk`` recurses once for each level of folders.
    """
    seen: set[tuple[int, int]] = set()
    waiting = [(top, False)]
    while waiting:
        folder, is_linked = waiting.pop()
        try:
            status = folder.stat()
            if is_linked and (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            errors.append(error)
            continue
        files = []
        for entry in entries:
            if not _is_folder(entry):
                files.append(entry.name)
            elif entry.name not in never:
                waiting.append((folder / entry.name, is_linked or entry.is_symlink()))
        yield folder, files


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def _unsearchable_folders(pattern: Path) -> Iterator[Found]:
    """Yield the folders that a glob could not look into. ``glob`` itself skips them silently."""
    for depth, segment in enumerate(pattern.parts):
        parent = Path(*pattern.parts[:depth])
        for folder in _glob(str(parent)) if is_glob(str(parent)) else [parent]:
            if not set(folder.parts).isdisjoint(_NEVER_HOLD_STATES):
                continue
            try:
                os.scandir(folder).close() if is_glob(segment) else (folder / segment).lstat()
            except OSError as error:
                if error.errno == errno.ENOENT:
                    yield from _if_dangling(folder)
                elif error.errno not in (errno.ENOTDIR, errno.ELOOP):
                    yield _unsearched(folder, error.strerror)


def _states_in(top: Path) -> Iterator[Found]:
    errors: list[OSError] = []
    for folder, files in _walk(top, errors, _NEVER_HOLD_STATES):
        for file in files:
            if file.endswith(".tfstate"):
                yield _file(folder / file)
            elif file.startswith(".") and file.endswith(".tfstate.lock.info"):
                yield from _if_only_locked(folder / file)
            else:
                yield from _if_dangling(folder / file)
    yield from (_unsearched(Path(error.filename), error.strerror) for error in errors)


def _if_only_locked(lock: Path) -> Iterator[Found]:
    state = lock.parent / lock.name[1:].removesuffix(".lock.info")
    if _WORKING_FOLDER not in state.parts and not os.path.lexists(state):
        yield Found(state, is_only_locked=True)


def _file(path: Path) -> Found:
    """Refuse a pipe that a search found, since one that nobody writes to would hold up the scan."""
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 - never raises
        return Found(path, "is a pipe, socket or device, not a state file. Remove it, or add it to exclude_states.")
    return Found(path)


def _if_dangling(path: Path) -> Iterator[Found]:
    """Report a broken link, which may stand for an unmounted folder. ``.#NAME`` is only an editor's lock."""
    is_dangling = os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114 - these never raise
    if is_dangling and not (path.name.endswith(_NOT_FOLDERS) or path.name.startswith(".#")):
        yield _unsearched(path, "it is a link that cannot be followed")


def _unsearched(folder: Path, cause: str | None) -> Found:
    problem = f"cannot be searched for states ({cause}). Mend that or, if it holds none, add it to exclude_states."
    return Found(folder, problem, is_folder=True)
