"""The findings that have ended, so that a link to one can still say what became of it."""

from collections.abc import Iterable
from datetime import datetime
from sqlite3 import Connection

from driftd.ledger.database import decode, encode
from driftd.model.findings import Finding, Status
from driftd.model.memory import Ended, Record

Stamp = tuple[int, float]


def note(connection: Connection, before: Iterable[Record], now: datetime, *, acknowledged: bool = False) -> None:
    """Record which of ``before`` have ended, and forget those that are back. Save the current findings first."""
    current = {key for (key,) in connection.execute("SELECT id FROM findings")}
    shown = (record.finding for record in before if record.finding.status is not Status.PROVISIONAL)
    gone = (_ended(each, now, acknowledged) for each in shown if each.id not in current)
    rows = ((each.id, now.timestamp(), encode(each)) for each in gone)
    connection.executemany("INSERT OR REPLACE INTO ended VALUES (?, ?, ?)", rows)
    connection.execute(
        "DELETE FROM ended WHERE EXISTS (SELECT 1 FROM findings WHERE findings.id = ended.id"
        " AND json_extract(record, '$.finding.status') != ?)",
        (Status.PROVISIONAL.value,),
    )


def _ended(was: Finding, now: datetime, acknowledged: bool) -> Ended:
    facts = was.check, was.severity, was.title, was.project, was.address, was.message, was.resource
    return Ended(was.id, now, *facts, acknowledged)


def load(connection: Connection) -> list[Ended]:
    """Load the ended findings, newest first."""
    return [decode(text, Ended) for (text,) in connection.execute("SELECT finding FROM ended ORDER BY time DESC")]


def ids(connection: Connection) -> set[str]:
    return {key for (key,) in connection.execute("SELECT id FROM ended")}


def find(connection: Connection, finding_id: str) -> Ended | None:
    row = connection.execute("SELECT finding FROM ended WHERE id = ?", (finding_id,)).fetchone()
    return decode(row[0], Ended) if row else None


def stamp(connection: Connection) -> Stamp:
    """Return a value that changes whenever the result of ``load`` would, and costs far less."""
    number, times = connection.execute("SELECT count(*), total(time) FROM ended").fetchone()
    return number, times
