"""The journal of writes, and the backups that their undos need. ``retention`` never drops either."""

from sqlite3 import Connection
from typing import Any

from driftd.ledger.database import decode, encode
from driftd.model.actions import Action, StepTarget
from driftd.model.refs import Ref


def load(connection: Connection, last: int = -1) -> list[Action]:
    """Load all the actions or the ``last`` few, oldest first and without their backups."""
    rows = connection.execute("SELECT action FROM journal ORDER BY rowid DESC LIMIT ?", (last,)).fetchall()
    return [decode(text, Action) for (text,) in reversed(rows)]


def load_recreated(connection: Connection) -> frozenset[tuple[Ref, str]]:
    """Load each resource that an action created again, with its new numeric ID."""
    query = "SELECT action FROM journal WHERE json_extract(action, '$.steps[0].part') = ?"
    rows = connection.execute(query, (StepTarget.RESOURCE,))
    return frozenset(each for (text,) in rows for each in decode(text, Action).created)


def save(connection: Connection, action: Action, backup: dict[str, Any] | None = None) -> None:
    connection.execute(
        "INSERT INTO journal VALUES (?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET action = excluded.action, backup = coalesce(excluded.backup, backup)",
        (action.id, encode(action), backup and encode(backup)),
    )


def load_backup(connection: Connection, action_id: str) -> dict[str, Any] | None:
    (text,) = connection.execute("SELECT backup FROM journal WHERE id = ?", (action_id,)).fetchone()
    return decode(text, dict[str, Any]) if text else None
