"""Open the ledger's file safely. One that is damaged, foreign or from a newer driftd is refused, and left as it is."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from filelock import BaseFileLock, FileLock

from driftd.ledger.migrations import MIGRATIONS
from driftd.model.errors import LedgerError
from driftd.model.memory import LEDGER_LOST
from driftd.runtime.logs import log

Stored = TypeVar("Stored")

_APPLICATION_ID = int.from_bytes(b"drft")
_BUSY_SECONDS = 30
_IDENTITY = "SELECT id, (SELECT coalesce(max(rowid), 0) FROM journal) FROM identity"
_DAMAGED = "Restore it from a backup, or move it aside to start with no history."


class Database:
    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path = path
        self._journal_lengths: dict[str, int] = {}
        """For each file that this process has used at the path, by its ID."""
        with self._explained():
            if not (create or path.exists()):
                raise LedgerError(f"There is no ledger at {path}. Name it with --ledger or --config.")
        with self.transaction() as connection:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")
        # Template backups hold secrets, and Kubernetes widens a file's mode each time that it mounts the volume.
        with self._explained():
            if path.stat().st_mode & 0o077:
                path.chmod(0o600)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and exclusive of other writers. Connections are short, so any thread may call this."""
        with self._explained():
            # Each time, since SQLite would create a ledger that was moved aside with a mode that anyone can read.
            if not self.path.exists():
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.path.touch(mode=0o600)
        with self._explained(), closing(sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            self._migrate(connection)
            is_lost = self._was_replaced(connection)
            if is_lost:
                connection.execute("UPDATE identity SET replaces_lost = 1")
            yield connection
            identity, length = connection.execute(_IDENTITY).fetchone()
            connection.execute("COMMIT")
            self._journal_lengths[identity] = length
        if is_lost:
            log.error("ledger lost", ledger=str(self.path), summary=LEDGER_LOST)

    def _was_replaced(self, connection: sqlite3.Connection) -> bool:
        """Whether the file was removed, emptied or swapped for an older copy since this process first used it."""
        if (row := connection.execute(_IDENTITY).fetchone()) is None:
            raise sqlite3.DatabaseError("it has no ID")
        identity, length = row
        return bool(self._journal_lengths) and length < self._journal_lengths.get(identity, math.inf)

    def write_lock(self) -> BaseFileLock:
        """Held for the length of each write to the cloud."""
        return FileLock(f"{self.path.resolve()}.lock", mode=0o600)

    def _migrate(self, connection: sqlite3.Connection) -> None:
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
        for number, statements in enumerate(MIGRATIONS[version:], start=version + 1):
            for statement in statements:
                connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {number}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            cure = "Check that it and its folder are writable, and that the disk has room."
            raise LedgerError(f"The ledger {self.path} cannot be used ({cause}). {cure}") from None
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            raise LedgerError(f"The ledger {self.path} is corrupt ({error}). {_DAMAGED}") from None


def encode(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=str, order="deterministic").decode()


def decode(text: str, kind: type[Stored]) -> Stored:
    return msgspec.json.decode(text, type=kind, dec_hook=_as_subclass)


def _as_subclass(kind: type, value: Any) -> Any:
    return kind(value)
