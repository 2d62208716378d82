"""The report as JSON. report.schema.json describes it."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from driftd.model.actions import Action
from driftd.model.findings import Finding, LastWrite
from driftd.model.report import Report
from driftd.report import summary
from driftd.report.links import links

SCHEMA_VERSION = 1


def render(report: Report) -> str:
    return json.dumps(as_data(report), indent=2) + "\n"


def as_data(report: Report) -> dict[str, Any]:
    return {
        "schema_version": SCHEMA_VERSION,
        "started_at": timestamp(report.started_at),
        "duration_seconds": round(report.duration_seconds, 3),
        "complete": report.complete,
        "verdict": summary.verdict(report),
        "states": [asdict(state) for state in report.states],
        "coverage": {
            "compared": report.planned_changes or report.coverage.compared,
            "not_compared": report.coverage.not_compared,
            "attributes_not_compared": report.coverage.attributes_not_compared,
            "code": report.coverage.code and asdict(report.coverage.code),
            "disabled_checks": report.disabled_checks,
            "excluded_states": report.excluded,
        },
        "findings": [_finding(finding, report.started_at) for finding in report.findings],
        "gaps": [asdict(gap) for gap in report.gaps],
        "notes": report.notes,
    } | ({} if report.actions is None else {"actions": [_action(action) for action in report.actions]})


def render_actions(actions: Iterable[Action]) -> str:
    return json.dumps({"actions": [_action(action) for action in actions]}, indent=2) + "\n"


def _action(action: Action) -> dict[str, Any]:
    return {
        "id": action.id,
        "finding_id": action.finding_id,
        "action": action.action,
        "resource": action.resource,
        "result": action.result,
        "guard": action.guard,
        "message": action.message,
        "time": timestamp(action.time),
        "undoes": action.undoes,
        "changes": [dict(zip(("resource", "field", "before", "after"), each, strict=True)) for each in action.effects],
    }


def timestamp(time: datetime | None) -> str | None:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else None


def _finding(finding: Finding, now: datetime) -> dict[str, Any]:
    urls = links(finding, now)
    return {
        "id": finding.id,
        "fingerprint": finding.fingerprint,
        "check": finding.check,
        "severity": finding.severity,
        "status": finding.status,
        "ignored_by": finding.ignored_by,
        "resource": finding.resource or None,
        "address": finding.address,
        "source": finding.source,
        "location": finding.location and {"file": finding.location.file, "line": finding.location.line},
        "basis": finding.basis,
        "changes": [{"field": c.field, "expected": c.expected, "actual": c.actual} for c in finding.changes],
        "related": finding.related,
        "message": finding.message,
        "advice": str(finding.advice_parts),
        "first_seen": timestamp(finding.first_seen),
        "last_seen": timestamp(finding.last_seen),
        "changed_by": None if finding.changed_by is None else [_write(write) for write in finding.changed_by],
        "links": {"console": urls.console, "logs": urls.logs},
    }


def _write(write: LastWrite) -> dict[str, Any]:
    return {
        "principal": write.principal,
        "time": timestamp(write.time),
        "operation": write.operation,
        "tool": write.tool,
    }
