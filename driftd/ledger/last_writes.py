"""The last writes to each resource with a finding. They are kept here because Google's operations expire."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection

from driftd.ledger.database import decode, encode
from driftd.model.feed import Event
from driftd.model.refs import Ref, ref_of


@dataclass(frozen=True, slots=True)
class Known:
    read_at: datetime
    events: tuple[Event, ...]


def load(connection: Connection, resources: Collection[Ref]) -> dict[Ref, Known]:
    query = "SELECT * FROM last_writes WHERE resource IN (SELECT value FROM json_each(?))"
    return {
        ref_of(resource): Known(datetime.fromtimestamp(read_at, UTC), decode(events, tuple[Event, ...]))
        for resource, read_at, events in connection.execute(query, (encode(list(map(str, resources))),))
    }


def save(connection: Connection, known: Mapping[Ref, Known]) -> None:
    rows = ((str(ref), each.read_at.timestamp(), encode(each.events)) for ref, each in known.items())
    connection.executemany("INSERT OR REPLACE INTO last_writes VALUES (?, ?, ?)", rows)


def forget_before(connection: Connection, cutoff: datetime, *, keep: Collection[Ref]) -> None:
    query = "DELETE FROM last_writes WHERE read_at < ? AND resource NOT IN (SELECT value FROM json_each(?))"
    connection.execute(query, (cutoff.timestamp(), encode(list(map(str, keep)))))


def load_own(connection: Connection) -> set[str]:
    """Load the names of the operations that this ledger's repairs started. They are never dropped."""
    return {name for (name,) in connection.execute("SELECT name FROM own_operations")}


def save_own(connection: Connection, names: Iterable[str]) -> None:
    connection.executemany("INSERT OR IGNORE INTO own_operations VALUES (?)", ((name,) for name in names))
