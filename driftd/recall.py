"""A scan's dealings with the ledger: what it looks up beforehand, and what it leaves for the next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from sqlite3 import Connection

from driftd.catalog.groups import GROUPS
from driftd.inputs import Input
from driftd.ledger import tables
from driftd.ledger.database import Database
from driftd.logs import log
from driftd.model.errors import LedgerError
from driftd.model.findings import Basis, Finding, Severity, Status
from driftd.model.memory import KnownState, Memory
from driftd.model.report import Report, TrendPoint
from driftd.survey import Survey
from driftd.triage.history import shown


def known_states(ledger: Database | None, items: Sequence[Input]) -> list[KnownState]:
    """The remembered states that this scan's sources should lead to. Other scans may share the ledger."""
    if ledger is None:
        return []
    patterns = {pattern for item in items for pattern in item.patterns}
    with ledger.transaction() as connection:
        return [known for known in tables.load_states(connection) if known.patterns & patterns]


def save(
    connection: Connection, memory: Memory, report: Report, survey: Survey, retention: timedelta
) -> tuple[TrendPoint, ...]:
    """Store what a scan learnt, and return the trend up to it."""
    current = [
        KnownState(
            item.key,
            item.name,
            item.patterns,
            item.state.refs,
            item.state.projects,
        )
        for item in survey.items
        if item.state and item.state.has_compute and item.basis is Basis.STATE
    ]
    ended = [state.key for state in survey.absent]
    tables.save_states(connection, [*current, *survey.unread, *survey.vanished], ended, report.started_at)
    tables.save_memory(connection, memory)
    attached = ((group.ref, pool) for group in survey.evidence.listed(GROUPS) for pool in group.pools or ())
    tables.save_attachments(connection, attached, report.started_at)
    tables.add_scan(connection, _trend_point(report))
    tables.forget_before(connection, report.started_at - retention)
    return tables.load_trend(connection)


def _trend_point(report: Report) -> TrendPoint:
    severities = Counter(finding.severity for finding in report.findings if finding.status is Status.OPEN)
    absorbed = sum(finding.status is Status.ABSORBED for finding in report.findings)
    critical, warning, info = (severities[severity] for severity in Severity)
    return TrendPoint(report.started_at, critical, warning, info, absorbed, report.complete)


def log_changes(before: Mapping[str, Finding], after: Mapping[str, Finding]) -> None:
    for key, finding in {**before, **after}.items():
        was, now = (side[key].status if key in side else None for side in (before, after))
        if was is now:
            continue
        if now in (Status.OPEN, Status.ABSORBED):
            event = "finding opened" if now is Status.OPEN else "finding absorbed"
        elif was in (Status.OPEN, Status.ABSORBED):
            event = "finding ended"
        else:
            continue
        details = {"id": key, "check": finding.check, "severity": finding.severity, "resource": finding.resource}
        log.info(event, **details, address=finding.address, summary=finding.message)


def last_findings(ledger: Database) -> list[Finding]:
    with ledger.transaction() as connection:
        return list(shown(tables.load_memory(connection)).values())


def acknowledge(ledger: Database, finding_id: str) -> Finding:
    with ledger.transaction() as connection:
        memory = tables.load_memory(connection)
        record = next((record for record in memory.records if record.finding.id == finding_id), None)
        if record is None:
            raise LedgerError(f"The ledger {ledger.path} has no finding {finding_id}. Check the ID and --ledger.")
        if record.finding.status is not Status.ABSORBED:
            raise LedgerError(
                f"Finding {finding_id} is {record.finding.status}, and only an absorbed one can be acknowledged. "
                "Fix it, or add an ignore rule."
            )
        tables.save_memory(connection, replace(memory, records=tuple(r for r in memory.records if r is not record)))
    return record.finding
