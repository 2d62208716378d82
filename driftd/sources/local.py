"""Files, folders, globs and standard input."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from driftd.model.errors import UnreadableError
from driftd.model.globs import matches
from driftd.model.locks import Lock, StateVersion
from driftd.sources.base import Source, parse_lock, refuse_if_larger
from driftd.sources.folders import find_states


@dataclass(frozen=True)
class File:
    path: Path

    @property
    def name(self) -> str:
        return str(self.path)

    @property
    def key(self) -> str:
        return os.path.realpath(self.path)

    def version(self) -> StateVersion:
        with _explained():
            status = self.path.stat()
            if not stat.S_ISREG(status.st_mode):
                return StateVersion(None)
            return StateVersion(f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}", self._lock())

    def read(self, limit: int) -> bytes:
        with _explained(), self.path.open("rb") as stream:
            return _read(stream, limit)

    def _lock(self) -> Lock | None:
        for state in (self.path, Path(self.key)):
            record = state.with_name(f".{state.name}.lock.info")
            try:
                return parse_lock(record.read_bytes(), datetime.fromtimestamp(record.stat().st_mtime, UTC))
            except FileNotFoundError:
                continue
            except PermissionError:
                # Terraform lets only the owner read the record. That it exists says enough.
                return Lock(planning=False, since=None)
        return None


class StandardInput:
    name = key = "-"

    def version(self) -> StateVersion:
        return StateVersion(None)

    def read(self, limit: int) -> bytes:
        # Not sys.stdin: a thread left waiting on it at the deadline would abort Python's shutdown.
        with _explained(), open(0, "rb", closefd=False) as stream:
            return _read(stream, limit)


def locate(pattern: str, exclude: Sequence[str]) -> Sequence[Source]:
    if pattern == "-":
        return [StandardInput()]
    with _explained():
        paths = sorted(find_states(os.path.expanduser(pattern)))  # noqa: PTH111 - pathlib raises on an unknown user
    if not paths:
        raise UnreadableError("matches no state file. Check the path; a folder is searched for *.tfstate.")
    kept = [path for path in paths if not any(_is_excluded(path, rule) for rule in exclude)]
    if not kept:
        raise UnreadableError("matches only states that exclude_states leaves out. Change one or the other.")
    return [File(path) for path in kept]


def _is_excluded(path: Path, rule: str) -> bool:
    whole = os.path.abspath(path)  # noqa: PTH100 - removes `..` without following links
    anchored = rule if rule.startswith("*") else os.path.abspath(rule)  # noqa: PTH100
    return matches(anchored, whole) or matches(f"{anchored}/*", whole)


def _read(stream: BinaryIO, limit: int) -> bytes:
    refuse_if_larger(os.fstat(stream.fileno()).st_size, limit)
    data = bytearray()
    while chunk := stream.read(1 << 20):
        data += chunk
        refuse_if_larger(len(data), limit)
    return bytes(data)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UnreadableError("does not exist. Check the path.") from None
    except OSError as error:
        raise UnreadableError(f"cannot be read ({error.strerror}). Check the path and its permissions.") from None
