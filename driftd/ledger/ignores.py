"""The findings that ``driftd ignore`` has set aside."""

from collections.abc import Iterable
from sqlite3 import Connection

from driftd.ledger.database import decode, encode
from driftd.model.accepted import TimedIgnore


def load(connection: Connection) -> tuple[TimedIgnore, ...]:
    """Load every timed ignore, expired or not, in the order in which they end."""
    ignores = (decode(text, TimedIgnore) for (text,) in connection.execute("SELECT entry FROM ignores"))
    return tuple(sorted(ignores, key=lambda each: (each.until, each.finding_id)))


def save(connection: Connection, ignore: TimedIgnore) -> None:
    connection.execute("INSERT OR REPLACE INTO ignores VALUES (?, ?)", (ignore.finding_id, encode(ignore)))


def delete(connection: Connection, ignores: Iterable[TimedIgnore]) -> None:
    connection.executemany("DELETE FROM ignores WHERE finding_id = ?", ((each.finding_id,) for each in ignores))
