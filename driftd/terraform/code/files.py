"""Read a repository's files within limits. A configuration file is parsed again only when it has changed."""

import json
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from driftd.model.errors import UnreadableError
from driftd.terraform.code.syntax import FILE, Block, Shape

LARGEST_FILE = 4 << 20


def read_file(path: Path, shape: Shape = FILE) -> Block:
    """Raises UnreadableError, whose text follows the file's name and never quotes it."""
    with _explained():
        status = path.stat()
        return _parse(path.absolute(), shape, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def read_json(path: Path) -> Any:
    """Raises UnreadableError."""
    with _explained():
        return json.loads(read_text(path))


def read_text(path: Path) -> str:
    """Raises UnreadableError."""
    with _explained():
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("is not a regular file")
        if status.st_size > LARGEST_FILE:
            raise UnreadableError(f"is larger than the limit of {LARGEST_FILE >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")


@lru_cache(maxsize=50_000)
def _parse(path: Path, shape: Shape, _version: object) -> Block:
    # Imported here, so that a folder of states alone does not wait for tree-sitter.
    from driftd.terraform.code import hcl, hcl_json

    return (hcl_json.parse if path.suffix == ".json" else hcl.parse)(read_text(path), shape)


@contextmanager
def _explained() -> Iterator[None]:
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
