"""Read states from files, folders, globs and standard input."""

import os
import re
import select
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from driftd.model.errors import UnreadableError
from driftd.model.globs import matches
from driftd.model.resources import Lock, StateVersion
from driftd.model.urls import display_name, is_url, resembles_url
from driftd.runtime.deadline import current_deadline
from driftd.terraform.backends.base import MissingError, NoStateError, Source, may_exist, parse_lock, refuse_if_larger
from driftd.terraform.backends.folders import Found, find_states

_LONGEST_POLL = 86400
_MISSING = "does not exist. Check the path."
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def path_text(path: str | Path) -> str:
    """Return a path as text that can be stored and printed. Bytes that are not UTF-8 are escaped."""
    return os.fsencode(path).decode(errors="backslashreplace")


def stable_path(path: str | Path) -> Path:
    """Resolve a path's links, except one to a folder named after a commit, which git-sync moves at each commit."""
    real, written = Path(os.path.realpath(path)), Path(path).absolute()
    for link in (written, *written.parents) if _COMMIT.search(str(real)) else ():
        target = Path(os.path.realpath(link))
        if _COMMIT.fullmatch(target.name) and os.path.islink(link) and real.is_relative_to(target):  # noqa: PTH114
            return Path(os.path.realpath(link.parent), link.name, real.relative_to(target))
    return real


class File(Found):
    @property
    def name(self) -> str:
        return path_text(self.path)

    @cached_property
    def key(self) -> str:
        return path_text(stable_path(self.path))

    def version(self) -> StateVersion:
        if self.problem:
            raise UnreadableError(self.problem)
        with _as_unreadable():
            try:
                status = self.path.stat()
            except FileNotFoundError:
                raise NoStateError(_MISSING, self._lock()) from None
            if not stat.S_ISREG(status.st_mode):
                return StateVersion(None)
            return StateVersion(f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}", self._lock())

    def read(self, limit: int) -> bytes:
        with _as_unreadable():
            # Without the flag, opening a pipe waits for a writer, however long that takes.
            descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                return _read(descriptor, limit)
            finally:
                os.close(descriptor)

    def _lock(self) -> Lock | None:
        for state in (self.path, self.path.resolve()):
            record = state.with_name(f".{state.name}.lock.info")
            try:
                written = datetime.fromtimestamp(record.stat().st_mtime, UTC)
                return parse_lock(record.read_bytes() if record.is_file() else b"", written)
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
        with _as_unreadable():
            return _read(0, limit)


def locate(pattern: str) -> Sequence[Source]:
    if pattern == "-":
        return [StandardInput()]
    with _as_unreadable():
        found = find_states(os.path.expanduser(pattern))  # noqa: PTH111 - pathlib raises on an unknown user
        files = sorted({File(**vars(each)) for each in found}, key=lambda file: (file.path, file.problem or ""))
    if not (kept := [file for file in files if not file.is_only_locked or may_exist(file)]):
        raise MissingError("matches no state file. Check the path; a folder is searched for *.tfstate.")
    return kept


def is_path(pattern: str) -> bool:
    """Return whether a source is a path. One like a mistyped URL must exist, at least up to its last `@`."""
    if not resembles_url(pattern):
        return not is_url(pattern)
    before, at, after = pattern.rpartition("@")
    if at and "?" not in after and os.path.isdir(before + at + after.partition("/")[0]):  # noqa: PTH112 - never raises
        return True
    try:
        return all(os.path.lexists(source.name) for source in locate(pattern))
    except UnreadableError:
        return False


def source_name(pattern: str) -> str:
    """Return a source's name for display: a path in full, and anything else without its credentials."""
    return pattern if is_path(pattern) else display_name(pattern)


def is_excluded(found: Found, rule: str) -> bool:
    whole = os.path.abspath(found.path)  # noqa: PTH100 - removes `..` without following links
    anchored = rule if rule.startswith("*") else os.path.abspath(rule)  # noqa: PTH100
    names = (whole, f"{whole}/") if found.is_folder else (whole,)
    return any(matches(glob, name) for glob in (anchored, f"{anchored}/*") for name in names)


def _read(descriptor: int, limit: int) -> bytes:
    """Read to the end, or raise at the size limit or the deadline."""
    refuse_if_larger(os.fstat(descriptor).st_size, limit)
    chunks: list[bytes] = []
    size, poll, deadline = 0, select.poll(), current_deadline()
    poll.register(descriptor, select.POLLIN)
    while deadline.remaining and poll.poll(min(deadline.remaining, _LONGEST_POLL) * 1000):
        if not (chunk := os.read(descriptor, 1 << 20)):
            return b"".join(chunks)
        chunks.append(chunk)
        refuse_if_larger(size := size + len(chunk), limit)
    raise UnreadableError("did not end in time. Check what writes to it, or raise --timeout.")


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise MissingError(_MISSING) from None
    except OSError as error:
        raise UnreadableError(f"cannot be read ({error.strerror}). Check the path and its permissions.") from None
