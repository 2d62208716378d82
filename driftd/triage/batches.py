"""Say when each finding began to deserve an alert, and which others it is to be notified with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from driftd.model.findings import Finding, Raised, Severity
from driftd.model.memory import Memory, Record


@dataclass(frozen=True)
class Batching:
    """Groups alerts. A batch takes the findings of one urgency that are raised within a set time of its first."""

    critical: timedelta
    other: timedelta

    def applied(self, memory: Memory, earlier: Sequence[Record], now: datetime) -> Memory:
        """Set each finding's ``raised``. It stays while the urgency does, since a change would notify again."""
        before = {record.finding.id: record.finding for record in earlier}
        batches = {
            each.urgency: each.raised.batch for each in before.values() if each.raised and self._takes(each, now)
        }

        def raised(record: Record) -> Record:
            finding = record.finding
            if (old := before.get(finding.id)) and old.urgency == finding.urgency:
                value = old.raised
            else:
                value = Raised(now, batches.get(finding.urgency, now)) if finding.urgency else None
            return record if value == finding.raised else replace(record, finding=replace(finding, raised=value))

        return replace(memory, records=tuple(map(raised, memory.records)))

    def _takes(self, member: Finding, now: datetime) -> bool:
        """Return whether a finding's batch is still open. After a clock was set back, a future one is not."""
        length = self.critical if member.urgency is Severity.CRITICAL else self.other
        return member.raised is not None and timedelta(0) <= now - member.raised.batch < length


def as_raised(findings: Sequence[Finding], memory: Memory) -> tuple[Finding, ...]:
    """Copy each record's ``raised`` to its finding."""
    raised = {record.finding.id: record.finding.raised for record in memory.records}
    return tuple(f if (value := raised.get(f.id)) == f.raised else replace(f, raised=value) for f in findings)
