"""Read and write the ledger's tables, inside a transaction that the caller holds."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from sqlite3 import Connection

import msgspec

from driftd.ledger.database import decode, encode
from driftd.model.memory import AbsorbedValue, KnownState, Memory, Record, Reported


def load_memory(connection: Connection, only_check: str | None = None) -> Memory:
    """Load the current findings, and the absorbed values from the table ``reversals``."""
    query = "SELECT record FROM findings WHERE :name IS NULL OR json_extract(record, '$.finding.check') = :name"
    return Memory(
        tuple(decode(text, Record) for (text,) in connection.execute(query, {"name": only_check})),
        tuple(decode(text, AbsorbedValue) for (text,) in connection.execute("SELECT reversal FROM reversals")),
    )


def save_memory(connection: Connection, memory: Memory) -> None:
    connection.execute("DELETE FROM findings")
    connection.executemany("INSERT INTO findings VALUES (?, ?)", ((r.finding.id, encode(r)) for r in memory.records))
    connection.execute("DELETE FROM reversals")
    connection.executemany("INSERT INTO reversals VALUES (?)", ((encode(r),) for r in memory.absorbed_values))


def load_record(connection: Connection, finding_id: str) -> Record | None:
    row = connection.execute("SELECT record FROM findings WHERE id = ?", (finding_id,)).fetchone()
    return decode(row[0], Record) if row else None


def save_reported(connection: Connection, reported: Mapping[str, Reported]) -> None:
    """Add to each record, by its finding's ID. Bytes in a file's name that are not UTF-8 are replaced."""
    texts = (json.dumps(msgspec.to_builtins(each, enc_hook=str), ensure_ascii=False) for each in reported.values())
    rows = zip((text.encode(errors="replace").decode() for text in texts), reported, strict=True)
    connection.executemany("UPDATE findings SET record = json_set(record, '$.reported', json(?)) WHERE id = ?", rows)


class StateRows:
    """Reads and writes the table of states. A row that is as this object last saw it is not converted again."""

    def __init__(self) -> None:
        self._rows: dict[str, tuple[str, KnownState]] = {}

    def load(self, connection: Connection) -> list[KnownState]:
        self._rows = {
            key: row if (row := self._rows.get(key)) and row[0] == text else (text, decode(text, KnownState))
            for key, text in connection.execute("SELECT key, state FROM states")
        }
        return [state for _, state in self._rows.values()]

    def save(self, connection: Connection, states: Iterable[KnownState], forget: Iterable[str], now: datetime) -> None:
        connection.executemany("DELETE FROM states WHERE key = ?", ((key,) for key in forget))
        rows = ((state.key, now.timestamp(), self._text_of(state)) for state in states)
        # An update in place writes only the pages that change.
        update = "ON CONFLICT (key) DO UPDATE SET last_seen = excluded.last_seen, state = excluded.state"
        connection.executemany(f"INSERT INTO states VALUES (?, ?, ?) {update}", rows)

    def _text_of(self, state: KnownState) -> str:
        row = self._rows.get(state.key)
        text = row[0] if row and row[1] == state else encode(state)
        self._rows[state.key] = text, state
        return text


def load_states(connection: Connection) -> list[KnownState]:
    return StateRows().load(connection)


def load_attachments(connection: Connection) -> set[tuple[str, str]]:
    return set(connection.execute("SELECT mig, pool FROM attachments"))


def save_attachments(connection: Connection, attached: Iterable[tuple[str, str]], now: datetime) -> None:
    rows = ((str(group), str(pool), now.timestamp()) for group, pool in attached)
    connection.executemany("INSERT OR REPLACE INTO attachments VALUES (?, ?, ?)", rows)


def load_accesses(connection: Connection) -> frozenset[tuple[str, str]]:
    """Return each project and permission with which a scan has read a service beside Compute."""
    return frozenset(connection.execute("SELECT project, permission FROM accesses"))


def save_accesses(connection: Connection, accesses: Iterable[tuple[str, str]]) -> None:
    connection.executemany("INSERT OR IGNORE INTO accesses VALUES (?, ?)", accesses)


def forget_before(connection: Connection, cutoff: datetime, *, sightings: bool) -> None:
    """Drop the older scans and ended findings. With ``sightings``, drop states and attachments not seen since too."""
    connection.execute("DELETE FROM scans WHERE time < ?", (cutoff.timestamp(),))
    connection.execute("DELETE FROM ended WHERE time < ?", (cutoff.timestamp(),))
    if sightings:
        connection.execute("DELETE FROM states WHERE last_seen < ?", (cutoff.timestamp(),))
        connection.execute("DELETE FROM attachments WHERE last_seen < ?", (cutoff.timestamp(),))


def is_empty(connection: Connection) -> bool:
    """Whether the ledger holds no scan, write or ignore."""
    query = "SELECT 1 FROM scans UNION ALL SELECT 1 FROM journal UNION ALL SELECT 1 FROM ignores LIMIT 1"
    return connection.execute(query).fetchone() is None


def is_lost(connection: Connection) -> bool:
    """Whether this file took the place of a ledger that was in use, and nobody has acknowledged that."""
    return bool(connection.execute("SELECT replaces_lost FROM identity").fetchone()[0])


def acknowledge_loss(connection: Connection) -> None:
    connection.execute("UPDATE identity SET replaces_lost = 0")
