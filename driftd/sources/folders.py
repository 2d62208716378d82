"""Find the state files that a local folder or glob stands for."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from driftd.model.globs import is_glob, matches

_WORKING_FOLDER = ".terraform"
_NOT_STATES = (".backup", ".lock.info", ".lock.hcl")


def find_states(pattern: str) -> Iterator[Path]:
    path = Path(pattern)
    if not is_glob(pattern) or path.exists():
        yield from _states_in(path)
        return
    for match in _glob(Path(path.anchor), path.relative_to(path.anchor).parts):
        is_wanted = match.is_dir() or not pattern.endswith("/")
        if is_wanted and _WORKING_FOLDER not in match.parts and not match.name.endswith(_NOT_STATES):
            yield from _states_in(match)


def _glob(path: Path, segments: Sequence[str]) -> Iterator[Path]:
    if not segments:
        yield from [path] * os.path.lexists(path)
        return
    segment, *rest = segments
    if not is_glob(segment):
        yield from _glob(path / segment, rest)
    elif segment == "**":
        for folder, _ in _walk(path, [], skipped=()):
            yield from _glob(folder, rest or ["*"])
    elif os.path.isdir(path) and os.access(path, os.R_OK):  # noqa: PTH112 - pathlib raises if access is denied
        for child in path.iterdir():
            yield from _glob(child, rest) if matches(segment, child.name) else ()


def _states_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    unlisted: list[OSError] = []
    for folder, files in _walk(path, unlisted, skipped=(_WORKING_FOLDER, ".git")):
        yield from (folder / name for name in files if name.endswith(".tfstate"))
    # A folder that cannot be listed may hold states. Reading it fails too, which reports it.
    yield from (Path(error.filename) for error in unlisted)


def _walk(top: Path, errors: list[OSError], skipped: Sequence[str]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder from ``top`` down, with its files. Links are followed, and each folder is visited once."""
    seen: set[str] = set()
    for folder, subfolders, files in os.walk(top, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if name not in skipped)
        yield Path(folder), files
