"""Open the ledger's file safely. One that is damaged, foreign or from a newer driftd is refused, and left as it is."""

import itertools
import math
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import BaseFileLock, FileLock

from driftd.ledger.migrations import MIGRATIONS
from driftd.model.errors import LedgerError
from driftd.model.memory import LEDGER_LOST
from driftd.model.refs import Ref, ref_of, stored
from driftd.runtime.logs import log

Stored = TypeVar("Stored")

_APPLICATION_ID = int.from_bytes(b"drft")
_BUSY_SECONDS = 30
_IDENTITY = "SELECT id, (SELECT coalesce(max(rowid), 0) FROM journal) FROM identity"
_DAMAGED = "Restore it from a backup, or move it aside to start with no history."


class Database:
    def __init__(self, path: Path, *, create: bool = True, read_only: bool = False) -> None:
        """With ``read_only``, the file must exist. It is not changed in any way, and need not be writable."""
        self.path, self._read_only = path, read_only
        self._journal_lengths: dict[str, int] = {}
        """The journal's length in each file that this process has used at the path, by the file's ID."""
        with self._explained():
            if (read_only or not create) and not path.exists():
                raise LedgerError(f"There is no ledger at {path}. Name it with --ledger or --config.")
        with self.transaction() as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")
        # Template backups hold secrets, and Kubernetes widens a file's mode each time that it mounts the volume.
        with self._explained():
            if not read_only and path.stat().st_mode & 0o077:
                path.chmod(0o600)

    def transaction(self) -> AbstractContextManager[sqlite3.Connection]:
        """Start a transaction that excludes other writers. It has its own connection, so any thread may call this."""
        return self._reading() if self._read_only else self._writing()

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        """Give a copy in memory, where an older format can be upgraded without touching the file."""
        with self._explained(), closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
            # `rw` opens a write-protected file too. Under `ro`, SQLite could not roll back what a crash left half done.
            with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=rw", _BUSY_SECONDS, uri=True)) as file:
                # The first read takes the lock, within the timeout. A backup would wait for it for ever.
                file.execute("BEGIN")
                version = self._version(file)
                file.backup(copy)
            _migrate(copy, version)
            copy.execute("PRAGMA query_only = ON")
            yield copy

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._explained():
            # Each time, since SQLite would create a ledger that was moved aside with a mode that anyone can read.
            if not self.path.exists():
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
        with self._explained(), closing(sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            version = self._version(connection)
            # Through SQLite, since closing the file by any other means would drop this process's locks on it.
            older = connection.serialize() if 0 < version < len(MIGRATIONS) else None
            _migrate(connection, version)
            is_lost = self._was_replaced(connection)
            if is_lost:
                connection.execute("UPDATE identity SET replaces_lost = 1")
            yield connection
            identity, length = connection.execute(_IDENTITY).fetchone()
            copy = _keep_copy(self.path, version, older) if older else None
            connection.execute("COMMIT")
            self._journal_lengths[identity] = length
        if copy:
            summary = (
                f"The ledger went from format {version} to {len(MIGRATIONS)}, which an older driftd refuses. "
                f"To go back, put the copy {copy} in its place."
            )
            log.warning("ledger upgraded", ledger=str(self.path), summary=summary)
        if is_lost:
            log.error("ledger lost", ledger=str(self.path), summary=LEDGER_LOST)

    def _was_replaced(self, connection: sqlite3.Connection) -> bool:
        """Whether the file was removed, emptied or swapped for an older copy since this process first used it."""
        if (row := connection.execute(_IDENTITY).fetchone()) is None:
            raise sqlite3.DatabaseError("it has no ID")
        identity, length = row
        return bool(self._journal_lengths) and length < self._journal_lengths.get(identity, math.inf)

    def write_lock(self) -> BaseFileLock:
        """Return the lock that is held for the length of each write to the cloud."""
        return FileLock(f"{self.path.resolve()}.lock", mode=0o600)

    def _version(self, connection: sqlite3.Connection) -> int:
        """Return the file's format version, which is 0 if it is empty. Raise if this driftd cannot use the file."""
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if version > len(MIGRATIONS):
            raise LedgerError(
                f"The ledger {self.path} has format version {version}, and this driftd reads up to "
                f"{len(MIGRATIONS)}. Run the newer driftd that wrote it, or name another file."
            )
        if application != _APPLICATION_ID and (tables or application or version):
            raise LedgerError(f"{self.path} is another program's database, not a ledger. Name another file.")
        return int(version)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            to_write = "Check that it and its folder are writable, and that the disk has room."
            cure = "Check that it is a readable file." if self._read_only else to_write
            raise LedgerError(f"The ledger {self.path} cannot be used ({cause}). {cure}") from None
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            raise LedgerError(f"The ledger {self.path} is corrupt ({error}). {_DAMAGED}") from None


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    for number, steps in enumerate(MIGRATIONS[version:], start=version + 1):
        for step in steps:
            if isinstance(step, str):
                connection.execute(step)
            else:
                step(connection)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {number}")


def encode(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=stored, order="deterministic").decode()


def decode(text: str, kind: type[Stored]) -> Stored:
    return msgspec.json.decode(
        text, type=kind, dec_hook=lambda type_, value: ref_of(value) if type_ is Ref else type_(value)
    )


def _keep_copy(ledger: Path, version: int, content: bytes) -> Path:
    """Copy the ledger for an older driftd, whole or not at all, with mode 0600. An earlier copy is never replaced.

    The caller must be in a write transaction on the ledger, so that no other process picks the same name.
    """
    suffixes = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
    names = (Path(f"{ledger}.format-{version}{suffix}.bak") for suffix in suffixes)
    copy = next(name for name in names if not os.path.lexists(name))
    descriptor, partial = tempfile.mkstemp(dir=copy.parent, prefix=f".{copy.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(descriptor)
        Path(partial).replace(copy)
    finally:
        Path(partial).unlink(missing_ok=True)
    return copy
