"""Add, remove and list the timed ignores that ``driftd ignore`` keeps in the ledger."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from sqlite3 import Connection

from driftd.ledger import journal, tables
from driftd.ledger.database import Database, decode, encode
from driftd.model.accepted import Accepted, TimedIgnore
from driftd.model.actions import Result
from driftd.model.errors import LedgerError
from driftd.model.findings import Basis
from driftd.model.memory import Difference, Record
from driftd.triage.accepted import covers, entry_of, key, not_accepted, pin
from driftd.triage.unused import EXPIRED_SHOWN_FOR


class IgnoreStatus(StrEnum):
    ACTIVE = "active"
    CHANGED = "changed"
    UNMATCHED = "unmatched"
    EXPIRED = "expired"


@dataclass(frozen=True)
class Added:
    ignore: TimedIgnore
    repairs_under_way: list[str]
    """The IDs of the finding's repairs that were being written, and so could not be stopped."""


def load(connection: Connection) -> tuple[TimedIgnore, ...]:
    """Load every timed ignore, expired or not, in the order in which they end."""
    ignores = (decode(text, TimedIgnore) for (text,) in connection.execute("SELECT entry FROM ignores"))
    return tuple(sorted(ignores, key=lambda each: (each.until, each.finding_id)))


def save(connection: Connection, ignore: TimedIgnore) -> None:
    connection.execute("INSERT OR REPLACE INTO ignores VALUES (?, ?)", (ignore.finding_id, encode(ignore)))


def add(ledger: Database, finding_id: str, span: timedelta, note: str | None, now: datetime) -> Added:
    """Ignore a finding at the values that the last scan saw. This renews any earlier ignore of it."""
    with ledger.transaction() as connection:
        if (record := tables.load_record(connection, finding_id)) is None:
            is_lost = tables.is_lost(connection)
            cure = "It replaces a lost one, so scan again." if is_lost else "Check the ID and --ledger."
            raise LedgerError(f"The ledger {ledger.path} has no finding {finding_id}. {cure}")
        lineages = (state.lineage for state in tables.load_states(connection) if state.key == record.origin)
        earlier = next((each for each in load(connection) if each.finding_id == finding_id and now < each.until), None)
        accepted, absorbed = _to_accept(record, earlier)
        ignore = TimedIgnore(
            finding_id=finding_id,
            accepted=replace(accepted, lineage=next(lineages, None)),
            since=now,
            until=now + span,
            note=note,
            absorbed=absorbed,
        )
        expired = [(each.finding_id,) for each in load(connection) if now - each.until > EXPIRED_SHOWN_FOR]
        connection.executemany("DELETE FROM ignores WHERE finding_id = ?", expired)
        save(connection, ignore)
        pending = (entry for entry in journal.load(connection) if entry.result is Result.PENDING)
        return Added(ignore, [entry.id for entry in pending if entry.finding_id == finding_id])


def _to_accept(record: Record, earlier: TimedIgnore | None) -> tuple[Accepted, tuple[Difference, ...]]:
    """A finding shows either its open changes or its absorbed ones. The others count only if they are ignored now."""
    shown = pin(record.finding)
    seen = [shown, *([entry_of(earlier, replace(shown, basis=Basis.HISTORY))] if earlier else ())]
    absorbed = tuple(each for each in record.differences if each.absorbed_at and not not_accepted([each.change], seen))
    hides_open = shown.basis is Basis.HISTORY and not all(each.absorbed_at for each in record.differences)
    return earlier.accepted if earlier and hides_open else shown, absorbed


def remove(ledger: Database, finding_id: str) -> TimedIgnore:
    with ledger.transaction() as connection:
        ignore = next((each for each in load(connection) if each.finding_id == finding_id), None)
        if ignore is None:
            raise LedgerError(f"The ledger {ledger.path} has no ignore for {finding_id}. `driftd ignore` lists them.")
        connection.execute("DELETE FROM ignores WHERE finding_id = ?", (finding_id,))
    return ignore


def listed(ledger: Database, now: datetime) -> list[tuple[TimedIgnore, IgnoreStatus]]:
    """Return each timed ignore, with its status against the ledger's current findings."""
    with ledger.transaction() as connection:
        entries, records = load(connection), tables.load_memory(connection).records
    by_id = {record.finding.id: pin(record.finding) for record in records}
    by_key = {key(each): each for each in by_id.values()}

    def status(ignore: TimedIgnore) -> IgnoreStatus:
        if ignore.until <= now:
            return IgnoreStatus.EXPIRED
        if (found := by_id.get(ignore.finding_id) or by_key.get(key(ignore.accepted))) is None:
            return IgnoreStatus.UNMATCHED
        return IgnoreStatus.ACTIVE if covers([entry_of(ignore, found)], found) else IgnoreStatus.CHANGED

    return [(each, status(each)) for each in entries if now - each.until <= EXPIRED_SHOWN_FOR]
