"""Hold back the new or changed findings that may be no more than work in progress."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from driftd.checks import CHECKS
from driftd.model.findings import Finding, Status
from driftd.model.locks import BusyState
from driftd.model.memory import Memory
from driftd.triage.applies import Applies, causes


@dataclass(frozen=True)
class Doubts:
    """Says which findings are provisional, and which open ones stay as they were meanwhile."""

    findings: Sequence[Finding]
    """With the user's rules applied."""
    busy: Sequence[BusyState]
    applies: Applies
    memory: Memory
    is_partial: bool

    @cached_property
    def _open(self) -> dict[str, Finding]:
        return {r.finding.id: r.finding for r in self.memory.records if r.finding.status is Status.OPEN}

    @cached_property
    def _doubted(self) -> dict[str, Finding]:
        return {
            finding.id: finding
            for finding in self.findings
            if finding.status is Status.OPEN
            and not ((old := self._open.get(finding.id)) and old.values == finding.values)
            and self._may_pass(finding)
        }

    def _may_pass(self, finding: Finding) -> bool:
        if self.applies.wait_ends(finding):
            return True
        # A poll follows each write within seconds, so it also meets what Google has yet to finish.
        settles_late = CHECKS[finding.check].settles_late
        return self.is_partial and bool(settles_late or causes(finding, self.busy, self.applies.evidence))

    def waiting(self, findings: Sequence[Finding]) -> list[Finding]:
        """Return those of the findings that are held back on account of their last writer."""
        return [f for f in findings if f.status is Status.OPEN and f.id in self._doubted and self.applies.wait_ends(f)]

    @cached_property
    def left_alone(self) -> frozenset[str]:
        """The IDs of the open findings on their resources.

        One that took up an apply's values would be absorbed when the apply ends. One that gave way to a provisional
        finding, as `attribute-drift` does to `firewall-widened`, would end its alert just as things got worse.
        """
        resources = {finding.resource for finding in self._doubted.values()}
        return frozenset(key for key, finding in self._open.items() if finding.resource in resources)

    def applied(self, findings: Sequence[Finding]) -> list[Finding]:
        return [
            replace(finding, status=Status.PROVISIONAL) if finding.id in self._doubted else finding
            for finding in findings
            if finding.id not in self.left_alone
        ]
