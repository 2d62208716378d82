"""Read a repository's files within limits. A configuration file is parsed again only when it has changed."""

import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from driftd.model.errors import UnreadableError
from driftd.terraform.code.syntax import FILE, Block, Shape

LARGEST_FILE = 4 << 20


def read_file(path: Path, shape: Shape = FILE) -> Block:
    """Parse a configuration file. Raises UnreadableError, whose text follows the file's name and never quotes it."""
    with _as_unreadable():
        status = path.stat()
        return _parse(path.absolute(), shape, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def read_json(path: Path) -> Any:
    """Raises UnreadableError."""
    with _as_unreadable():
        return json.loads(read_text(path))


def read_text(path: Path, *, newline: str | None = None) -> str:
    """Raises UnreadableError. ``newline`` is that of `open`."""
    with _as_unreadable():
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("is not a regular file")
        if status.st_size > LARGEST_FILE:
            raise UnreadableError(f"is larger than the limit of {LARGEST_FILE >> 20} MiB")
        with path.open(encoding="utf-8-sig", newline=newline) as file:
            return file.read()


def text_or_empty(path: Path) -> str:
    try:
        return read_text(path)
    except UnreadableError:
        return ""


def walk(
    top: Path, on_error: Callable[[Path, OSError], None] = lambda *_: None
) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Yield each folder with the sorted names of its subfolders and files. Hidden subfolders come last.

    A subfolder that the caller takes off the list is not entered, and neither is a link.
    `os.walk` is not used because it recurses before Python 3.12, and so fails on deep trees.
    """
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            names = sorted(os.listdir(folder), key=lambda name: (name.startswith("."), name))  # noqa: PTH208
        except OSError as error:
            on_error(folder, error)
            continue
        is_folder = {name: os.path.isdir(f"{folder}/{name}") for name in names}  # noqa: PTH112 - never raises
        subfolders = [name for name in names if is_folder[name]]
        yield folder, subfolders, [name for name in names if not is_folder[name]]
        waiting += (each for each in map(folder.joinpath, reversed(subfolders)) if not os.path.islink(each))  # noqa: PTH114


@lru_cache(maxsize=50_000)
def _parse(path: Path, shape: Shape, _version: object) -> Block:
    # Imported here, so that a folder of states alone does not wait for tree-sitter.
    from driftd.terraform.code import hcl, hcl_json

    # A heredoc's value includes its line ends, so they are kept as they are.
    parse = hcl_json.parse if path.suffix == ".json" else hcl.parse
    return parse(read_text(path, newline=""), shape, os.path.realpath(path))


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreadableError(f"cannot be read ({error.strerror})") from None
    except UnicodeError:
        raise UnreadableError("is not UTF-8 text") from None
    except RecursionError:
        raise UnreadableError("is nested too deeply") from None
    except ValueError:
        raise UnreadableError("is not valid JSON") from None
