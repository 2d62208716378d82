"""The journal of writes, and template backups. ``retention`` never drops either."""

from sqlite3 import Connection
from typing import Any

from driftd.ledger.database import decode, encode
from driftd.model.actions import Action


def load(connection: Connection, last: int = -1) -> list[Action]:
    """Load all the actions or the ``last`` few, oldest first and without their backups."""
    rows = connection.execute("SELECT action FROM journal ORDER BY rowid DESC LIMIT ?", (last,)).fetchall()
    return [decode(text, Action) for (text,) in reversed(rows)]


def save(connection: Connection, action: Action, backup: dict[str, Any] | None = None) -> None:
    connection.execute(
        "INSERT INTO journal VALUES (?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET action = excluded.action, backup = coalesce(excluded.backup, backup)",
        (action.id, encode(action), backup and encode(backup)),
    )


def load_backup(connection: Connection, action_id: str) -> dict[str, Any] | None:
    (text,) = connection.execute("SELECT backup FROM journal WHERE id = ?", (action_id,)).fetchone()
    return decode(text, dict[str, Any]) if text else None
