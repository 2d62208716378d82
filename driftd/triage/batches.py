"""Say when each finding began to deserve an alert, and which others it is to be notified with."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from driftd.model.findings import Finding, Raised, Severity
from driftd.model.memory import Memory, Record


def batched(memory: Memory, earlier: Sequence[Record], now: datetime, critical: timedelta, other: timedelta) -> Memory:
    """Set each finding's ``raised``. It stays while the urgency does, since a change would notify again.

    A batch takes the findings of one urgency that are raised within ``critical`` or ``other`` of its first.
    """
    before = {record.finding.id: record.finding for record in earlier}
    open_batches = {
        each.urgency: each.raised.batch
        for each in before.values()
        # After a clock was set back, a batch may lie in the future.
        if each.raised
        and timedelta(0) <= now - each.raised.batch < (critical if each.urgency is Severity.CRITICAL else other)
    }

    def raised(record: Record) -> Record:
        finding = record.finding
        if (old := before.get(finding.id)) and old.urgency == finding.urgency:
            value = old.raised
        else:
            value = Raised(now, open_batches.get(finding.urgency, now)) if finding.urgency else None
        return record if value == finding.raised else replace(record, finding=replace(finding, raised=value))

    return replace(memory, records=tuple(map(raised, memory.records)))


def as_raised(findings: Sequence[Finding], memory: Memory) -> tuple[Finding, ...]:
    """Copy each record's ``raised`` to its finding."""
    raised = {record.finding.id: record.finding.raised for record in memory.records}
    return tuple(f if (value := raised.get(f.id)) == f.raised else replace(f, raised=value) for f in findings)
