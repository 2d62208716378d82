"""The journal of writes, and template backups. ``retention`` never drops either."""

from sqlite3 import Connection
from typing import Any

from driftd.ledger.database import decode, encode
from driftd.model.actions import Action


def load(connection: Connection) -> list[Action]:
    """Oldest first, without the backups."""
    return [decode(text, Action) for (text,) in connection.execute("SELECT action FROM journal ORDER BY rowid")]


def save(connection: Connection, action: Action, backup: dict[str, Any] | None = None) -> None:
    connection.execute(
        "INSERT INTO journal VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET action = excluded.action",
        (action.id, encode(action), backup and encode(backup)),
    )


def load_backup(connection: Connection, action_id: str) -> dict[str, Any] | None:
    (text,) = connection.execute("SELECT backup FROM journal WHERE id = ?", (action_id,)).fetchone()
    return decode(text, dict[str, Any]) if text else None
