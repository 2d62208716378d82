"""Find the state files that a local folder or glob stands for, and the places in it that could not be searched."""

import errno
import glob
import os
from collections.abc import Iterator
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
    """Why it cannot be read, if that is known already."""
    is_folder: bool = False


def find_states(pattern: str) -> Iterator[Found]:
    path = Path(pattern)
    if not is_glob(pattern) or os.path.lexists(path):
        yield from _states_in(path) if path.is_dir() else [Found(path)]
        return
    for match in _glob(pattern):
        if _WORKING_FOLDER not in match.parts and not match.name.endswith(_NOT_STATES):
            yield from _states_in(match) if os.path.isdir(match) else [_file(match)]  # noqa: PTH112 - never raises
    yield from _passed_over(path)


def _glob(pattern: str) -> Iterator[Path]:
    # pathlib's glob takes no absolute pattern before Python 3.13.
    return map(Path, glob.iglob(pattern.replace("[", "[[]"), recursive=True, include_hidden=True))  # noqa: PTH207


def _passed_over(pattern: Path) -> Iterator[Found]:
    """The folders that a glob had to look into and could not. ``glob`` itself skips them in silence."""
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
    """Links are followed, but not to a folder that has been searched already."""
    errors: list[OSError] = []
    seen: set[Path] = set()
    root = top.resolve()
    for name, subfolders, files in os.walk(top, onerror=errors.append, followlinks=True):
        folder, real = Path(name), Path(name).resolve()
        if real in seen and real != root / folder.relative_to(top):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(each for each in subfolders if each not in _NEVER_HOLD_STATES)
        for file in files:
            yield from [_file(folder / file)] if file.endswith(".tfstate") else _if_dangling(folder / file)
    yield from (_unsearched(Path(error.filename), error.strerror) for error in errors)


def _file(path: Path) -> Found:
    """A pipe is read only where it is named outright: one that nobody writes to would hold up the scan."""
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 - never raises
        return Found(path, "is a pipe, socket or device, not a state file. Remove it, or add it to exclude_states.")
    return Found(path)


def _if_dangling(path: Path) -> Iterator[Found]:
    """A link that leads nowhere may stand for a folder that is not mounted. ``.#NAME`` is an editor's lock."""
    is_dangling = os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114 - these never raise
    if is_dangling and not (path.name.endswith(_NOT_FOLDERS) or path.name.startswith(".#")):
        yield _unsearched(path, "it is a link that cannot be followed")


def _unsearched(folder: Path, cause: str | None) -> Found:
    problem = f"cannot be searched for states ({cause}). Mend that or, if it holds none, add it to exclude_states."
    return Found(folder, problem, is_folder=True)
