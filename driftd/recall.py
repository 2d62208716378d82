"""A scan's dealings with the ledger: what it looks up beforehand, and what it leaves for the next."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from sqlite3 import Connection

from driftd.catalog.groups import GROUPS
from driftd.checks.attachments import STILL_ATTACHED
from driftd.inputs import Input
from driftd.ledger import tables
from driftd.ledger.database import Database
from driftd.logs import log
from driftd.model.errors import LedgerError
from driftd.model.findings import Basis, Finding, Severity, Status, finding_id
from driftd.model.memory import KnownState, Memory
from driftd.model.refs import Ref
from driftd.model.report import Report, TrendPoint
from driftd.survey import Recollection, Survey
from driftd.triage.history import shown


def recollect(ledger: Database | None, items: Sequence[Input]) -> Recollection:
    if ledger is None:
        return Recollection()
    # Scans of other sources may share the ledger.
    patterns = {pattern for item in items for pattern in item.patterns}
    with ledger.transaction() as connection:
        states = [known for known in tables.load_states(connection) if known.patterns & patterns]
        memory = tables.load_memory(connection, STILL_ATTACHED.name)
    disputed = [(record.finding.resource, each) for record in memory.records for each in record.differences]
    disputed += [(each.resource, each.difference) for each in memory.reversals if each.check == STILL_ATTACHED.name]
    return Recollection(states, frozenset((group, each.member) for group, each in disputed if each.member))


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
            lineage=item.state.lineage,
            serial=survey.serials.get(item.state.lineage, 0),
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


def acknowledge(ledger: Database, wanted: str) -> Ref:
    """Take what state has absorbed as meant. That works too if the finding has ended, or is open for a new reason."""
    with ledger.transaction() as connection:
        memory = tables.load_memory(connection)
        record = next((record for record in memory.records if record.finding.id == wanted), None)
        doubts = [each for each in memory.reversals if finding_id(each.check, each.resource) == wanted]
        is_absorbed = record is not None and record.finding.status is Status.ABSORBED
        if not (is_absorbed or doubts):
            raise LedgerError(
                f"Finding {wanted} is {record.finding.status}, and state has absorbed none of it. Fix it, or ignore it."
                if record
                else f"The ledger {ledger.path} has no finding {wanted}. Check the ID and --ledger."
            )
        records = [each for each in memory.records if each is not record]
        if record and not is_absorbed:
            records.append(replace(record, differences=tuple(d for d in record.differences if not d.absorbed_at)))
        tables.save_memory(connection, Memory(tuple(records), tuple(r for r in memory.reversals if r not in doubts)))
    return record.finding.resource if record else doubts[0].resource
