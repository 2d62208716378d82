"""Bring what the daemon shows up to date from the ledger alone, without reading a state or the cloud."""

from dataclasses import replace
from datetime import datetime

from driftd.config.schema import Alerts
from driftd.engine import known_states
from driftd.engine.outcome import log_changes
from driftd.engine.scope import ScanScope
from driftd.engine.snapshot import Snapshot
from driftd.ledger import ended, ignores, recall, tables
from driftd.ledger.database import Database
from driftd.model.findings import Basis, Finding, Status
from driftd.model.memory import Record
from driftd.model.report import Report
from driftd.triage.accepted import Acceptances
from driftd.triage.batches import as_raised, batched
from driftd.triage.history import compare, restated


def current_findings(ledger: Database, scope: ScanScope) -> list[Finding]:
    """Return the ledger's findings inside a scope, for the daemon to show before its first scan."""
    with ledger.transaction() as connection:
        (states, _), memory = known_states.split(tables.load_states(connection), scope), tables.load_memory(connection)
    keys, checks = {state.key for state in states}, {check.name for check in scope.checks}
    projects = scope.project_filter.only or {
        project for state in states for project in (*state.projects, *(ref.project for ref in state.resources))
    }
    return [
        recall.as_reported(record)
        for record in memory.records
        if (finding := record.finding).check in checks
        and finding.project in scope.project_filter
        and (record.origin in keys if record.origin else finding.project in projects)
    ]


def with_acknowledgements(report: Report, ledger: Database) -> Report:
    """Update the report for what ``driftd ack`` has ended since the scan: absorbed findings, or the ledger's loss."""
    absorbed = {finding.id: finding for finding in report.findings if finding.basis is Basis.HISTORY}
    with ledger.transaction() as connection:
        gone = absorbed.keys() & ended.ids(connection) if absorbed else set()
        # Ignores are lost with the ledger, so the report must say why their findings opened.
        report = report.with_ledger_lost(tables.is_lost(connection))
    if not gone:
        return report
    log_changes(compare({key: absorbed[key] for key in gone}, {}), ())
    return replace(report, findings=tuple(finding for finding in report.findings if finding.id not in gone))


def with_current_ignores(report: Report, ledger: Database, scanned: Snapshot, alerts: Alerts, now: datetime) -> Report:
    """Update the report and the ledger for the timed ignores that were added, removed or expired since the scan."""
    clock = scanned.clock
    elapsed = now - clock.local
    with ledger.transaction() as connection:
        accepted = Acceptances(scanned.scope.baseline, ignores.load(connection), clock.now + elapsed)
        before = {f.id: f for f in report.findings if accepted.applied(f) != f}
        if not before:
            return report
        memory, stamp = tables.load_memory(connection), clock.stamp + elapsed
        records = {record.finding.id: record for record in memory.records}
        reapplied = [_reapplied(finding, accepted, records.get(name)) for name, finding in before.items()]
        for name in before.keys() & records.keys():
            records[name] = restated(records[name], accepted.applied(records[name].finding), stamp)
        updated = replace(memory, records=tuple(records.values()))
        memory = batched(updated, memory.records, stamp, alerts.critical_batch, alerts.warning_batch)
        tables.save_memory(connection, memory)
    after = {finding.id: finding for finding in as_raised(reapplied, memory)}
    log_changes(compare(before, after), list(after.values()))
    return replace(report, findings=tuple(after.get(finding.id, finding) for finding in report.findings))


def _reapplied(finding: Finding, accepted: Acceptances, record: Record | None) -> Finding:
    """Apply the acceptances again. If the finding's changes differ, drop its commands and HCL until a scan runs."""
    judged = accepted.applied(finding)
    if judged.status is Status.IGNORED:
        return replace(judged, advice_parts=judged.advice_parts.without_fix())
    if record and record.reported and finding.status is Status.IGNORED:
        judged = replace(judged, advice_parts=replace(judged.advice_parts, fix=record.reported.advice.fix))
    is_same = judged.values == finding.values
    return judged if is_same else replace(judged, advice_parts=judged.advice_parts.without_code())
