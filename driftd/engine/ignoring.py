"""``driftd ignore``: set a finding aside in the ledger, and bring a report up to date with that between scans."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from driftd.config.schema import Alerts
from driftd.engine.memory import log_changes
from driftd.engine.snapshot import Snapshot
from driftd.ledger import ignores, journal, tables
from driftd.ledger.database import Database
from driftd.model.accepted import TimedIgnore
from driftd.model.actions import Result
from driftd.model.errors import LedgerError
from driftd.model.findings import Finding, Status
from driftd.model.memory import LEDGER_LOST
from driftd.model.report import Report
from driftd.triage.accepted import Acceptances, covers, entry_of, key, pin
from driftd.triage.batches import Batching, as_raised
from driftd.triage.history import compare, restated
from driftd.triage.unused import EXPIRED_SHOWN_FOR


class Standing(StrEnum):
    ACTIVE = "active"
    CHANGED = "changed"
    UNMATCHED = "unmatched"
    EXPIRED = "expired"


@dataclass(frozen=True)
class Added:
    ignore: TimedIgnore
    repairs_under_way: list[str]
    """The IDs of the finding's repairs that were being written, and so could not be stopped."""


def add(ledger: Database, finding_id: str, span: timedelta, note: str | None, now: datetime) -> Added:
    """Ignore a finding at the values that the last scan saw. This takes the place of any earlier ignore of it."""
    with ledger.transaction() as connection:
        record = next((r for r in tables.load_memory(connection).records if r.finding.id == finding_id), None)
        if record is None:
            cure = (
                "It replaces a lost one, so scan again." if tables.is_lost(connection) else "Check the ID and --ledger."
            )
            raise LedgerError(f"The ledger {ledger.path} has no finding {finding_id}. {cure}")
        lineages = (state.lineage for state in tables.load_states(connection) if state.key == record.origin)
        ignore = TimedIgnore(
            finding_id=finding_id,
            accepted=replace(pin(record.finding), lineage=next(lineages, None)),
            since=now,
            until=now + span,
            note=note,
            absorbed=tuple(each for each in record.differences if each.absorbed_at),
        )
        ignores.delete(connection, [each for each in ignores.load(connection) if now - each.until > EXPIRED_SHOWN_FOR])
        ignores.save(connection, ignore)
        pending = (entry for entry in journal.load(connection) if entry.result is Result.PENDING)
        return Added(ignore, [entry.id for entry in pending if entry.finding_id == finding_id])


def remove(ledger: Database, finding_id: str) -> TimedIgnore:
    with ledger.transaction() as connection:
        ignore = next((each for each in ignores.load(connection) if each.finding_id == finding_id), None)
        if ignore is None:
            raise LedgerError(f"The ledger {ledger.path} has no ignore for {finding_id}. `driftd ignore` lists them.")
        ignores.delete(connection, [ignore])
    return ignore


def listed(ledger: Database, now: datetime) -> list[tuple[TimedIgnore, Standing]]:
    """Each with how it stands against the ledger's current findings."""
    with ledger.transaction() as connection:
        entries, records = ignores.load(connection), tables.load_memory(connection).records
    current = [pin(record.finding) for record in records]
    by_key = {key(each): each for each in current}
    by_id = {record.finding.id: each for record, each in zip(records, current, strict=True)}

    def standing(ignore: TimedIgnore) -> Standing:
        if ignore.until <= now:
            return Standing.EXPIRED
        if (found := by_id.get(ignore.finding_id) or by_key.get(key(ignore.accepted))) is None:
            return Standing.UNMATCHED
        return Standing.ACTIVE if covers([entry_of(ignore, found)], found) else Standing.CHANGED

    return [(each, standing(each)) for each in entries if now - each.until <= EXPIRED_SHOWN_FOR]


def refreshed(report: Report, ledger: Database, scanned: Snapshot, alerts: Alerts, now: datetime) -> Report:
    """The report, and the ledger, with the ignores that were added, removed or have expired since. Nothing is read."""
    clock = scanned.clock
    elapsed = now - clock.local
    with ledger.transaction() as connection:
        accepted = Acceptances(scanned.scope.baseline, ignores.load(connection), clock.now + elapsed)
        before = {f.id: f for f in report.findings if accepted.applied(f) != f}
        after = {name: _reapplied(finding, accepted) for name, finding in before.items()}
        if after:
            memory, stamp = tables.load_memory(connection), clock.stamp + elapsed
            records = (
                restated(record, accepted.applied(record.finding), stamp) if record.finding.id in after else record
                for record in memory.records
            )
            batching = Batching(alerts.critical_batch, alerts.warning_batch)
            memory = batching.applied(replace(memory, records=tuple(records)), memory.records, stamp)
            tables.save_memory(connection, memory)
            after = {finding.id: finding for finding in as_raised(list(after.values()), memory)}
        # Its ignores went with it, which would otherwise open their findings with no word of why.
        if tables.is_lost(connection) and LEDGER_LOST not in report.notes:
            report = replace(report, ledger_lost=True, notes=(LEDGER_LOST, *report.notes))
    if not after:
        return report
    log_changes(compare(before, after), list(after.values()))
    return replace(report, findings=tuple(after.get(finding.id, finding) for finding in report.findings))


def _reapplied(finding: Finding, accepted: Acceptances) -> Finding:
    """Only a scan can fit commands and HCL to another set of changes, so it has none until the next."""
    judged = accepted.applied(finding)
    is_same = judged.values == finding.values or judged.status is Status.IGNORED
    return judged if is_same else replace(judged, commands=(), snippet=None)
