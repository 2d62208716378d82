"""How scans use the ledger: what they load beforehand, and what they save for the next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from sqlite3 import Connection

import msgspec

from driftd.catalog.compute.groups import GROUPS
from driftd.checks.compute.attachments import STILL_ATTACHED
from driftd.checks.existence import MISSING
from driftd.compare.members import destroyed_parts
from driftd.compare.shared_sets import destroyed_members
from driftd.engine import known_states
from driftd.engine.scope import ScanScope
from driftd.engine.snapshot import PriorScan, Snapshot
from driftd.engine.states import Input
from driftd.ledger import ended, recall, scans, tables
from driftd.ledger.database import Database
from driftd.model.errors import LedgerError
from driftd.model.findings import Basis, Finding, Severity, Status, finding_id
from driftd.model.memory import FindingChanges, Memory
from driftd.model.refs import Ref
from driftd.model.report import Report, TrendPoint
from driftd.runtime.logs import log


def load_prior(ledger: Database | None, scope: ScanScope, items: Sequence[Input], rows: tables.StateRows) -> PriorScan:
    if ledger is None:
        return PriorScan()
    with ledger.transaction() as connection:
        ours, others = known_states.split(rows.load(connection), scope, {item.key for item in items})
        memory = tables.load_memory(connection, STILL_ATTACHED.name)
        missing = tables.load_memory(connection, MISSING.name).records
    disputed = [(record.finding.resource, each) for record in memory.records for each in record.differences]
    disputed += [
        (each.resource, each.difference) for each in memory.absorbed_values if each.check == STILL_ATTACHED.name
    ]
    lineages = {item.state.lineage for item in items if item.state and item.state.lineage}
    keys = {item.key for item in items} | {state.key for state in (*ours, *others) if state.lineage in lineages}
    return PriorScan(
        ours,
        others,
        drifted_attachments=frozenset((group, each.member) for group, each in disputed if each.member),
        found_missing=frozenset(r.finding.subject for r in missing if r.finding.resource and r.origin in keys),
    )


def save(
    connection: Connection,
    report: Report,
    snapshot: Snapshot,
    retention: timedelta,
    rows: tables.StateRows,
) -> tuple[TrendPoint, ...]:
    """Store what a scan learnt besides its findings, and return the trend up to it."""
    prior, clock = snapshot.prior, snapshot.clock
    missed = {state.key for state in snapshot.vanished}
    displaced = known_states.displaced(prior.states, snapshot.items)
    leaving = [state for state in (*snapshot.ended, *displaced) if state.key not in missed]
    destroyed = [*destroyed_parts(snapshot.evidence), *destroyed_members(snapshot.evidence)]
    read = known_states.to_remember(snapshot.items, leaving, prior.other_states, snapshot.serials, destroyed)
    gone = [state.key for state in snapshot.ended]
    rows.save(connection, [*snapshot.unread, *snapshot.missed, *read], gone, clock.stamp)
    attached = ((group.ref, pool) for group in snapshot.evidence.listed(GROUPS) for pool in group.pools or ())
    tables.save_attachments(connection, attached, clock.stamp)
    scans.add(connection, _trend_point(report))
    scans.forget_before(connection, clock.now - retention)
    ended.forget_before(connection, clock.now - retention)
    # What keeps a template from being deleted is not dropped on the word of this machine's clock alone.
    if clock.is_confirmed:
        tables.forget_sightings_before(connection, clock.now - retention)
    return scans.load_trend(connection)


def _trend_point(report: Report) -> TrendPoint:
    counts = Counter(finding.severity if finding.is_active else finding.status for finding in report.findings)
    critical, warning, info, absorbed = (counts[name] for name in (*Severity, Status.ABSORBED))
    return TrendPoint(report.started_at, critical, warning, info, absorbed, report.complete)


def log_changes(changes: FindingChanges, reported: Sequence[Finding]) -> None:
    """One line for each finding that opened, ended, or moved between open and absorbed."""
    writes = {finding.id: finding.changed_by for finding in reported} if changes.opened or changes.changed else {}
    moved = (*changes.opened, *(new for old, new in changes.changed if old.status is not new.status))
    events = [("finding opened" if each.status is Status.OPEN else "finding absorbed", each) for each in moved]
    for event, finding in (*events, *(("finding ended", each) for each in changes.ended)):
        details = {"id": finding.id, "check": finding.check, "severity": finding.severity, "resource": finding.resource}
        if event != "finding ended":
            details["changed_by"] = msgspec.to_builtins(writes.get(finding.id))
        log.info(event, **details, address=finding.address, summary=finding.message)


def current_findings(ledger: Database, scope: ScanScope) -> list[Finding]:
    """The findings inside a scope, by the ledger alone: no state is read."""
    with ledger.transaction() as connection:
        (states, _), memory = known_states.split(tables.load_states(connection), scope), tables.load_memory(connection)
    keys, checks = {state.key for state in states}, {check.name for check in scope.checks}
    projects = scope.project_filter.only or {
        project for state in states for project in (*state.projects, *(ref.project for ref in state.resources))
    }
    return [
        recall.as_told(record)
        for record in memory.records
        if (finding := record.finding).check in checks
        and finding.project in scope.project_filter
        and (record.origin in keys if record.origin else finding.project in projects)
    ]


def acknowledge(ledger: Database, wanted: str) -> Ref:
    """Accept what state absorbed for a finding as intended, even if the finding has ended or is open again."""
    with ledger.transaction() as connection:
        memory = tables.load_memory(connection)
        record = next((record for record in memory.records if record.finding.id == wanted), None)
        doubts = [each for each in memory.absorbed_values if finding_id(each.check, each.resource) == wanted]
        is_absorbed = record is not None and record.finding.basis is Basis.HISTORY
        if not (is_absorbed or doubts):
            raise LedgerError(
                f"Finding {wanted} is {record.finding.status}, and state has absorbed none of it. Fix it, or ignore it."
                if record
                else f"The ledger {ledger.path} has no finding {wanted}. Check the ID and --ledger."
            )
        records = [each for each in memory.records if each is not record]
        if record and not is_absorbed:
            records.append(replace(record, differences=tuple(d for d in record.differences if not d.absorbed_at)))
        tables.save_memory(
            connection, Memory(tuple(records), tuple(r for r in memory.absorbed_values if r not in doubts))
        )
        ended.note(connection, [record] if record else [], datetime.now(UTC))
    return record.finding.resource if record else doubts[0].resource
