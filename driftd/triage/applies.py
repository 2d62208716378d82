"""Tell an apply from drift by the last writer, where a state's lock cannot be seen.

A write by Terraform only earns a short wait for state to catch up. The user agent can be forged, and a service account
can run a script, so the finding opens when the wait is over, and the scan has a gap until then.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cached_property

from driftd.checks import CHECKS
from driftd.compare.evidence import Evidence
from driftd.model.feed import OWN_TOOL, TERRAFORM_TOOL
from driftd.model.findings import Finding, LastWrite, Severity
from driftd.model.gaps import Gap, Reason
from driftd.model.locks import BusyState
from driftd.model.memory import Memory
from driftd.model.refs import Ref
from driftd.model.text import count, series
from driftd.triage.busy import possible_causes
from driftd.triage.writers import written

LONGEST_WAIT = timedelta(minutes=10)
"""How long state has to catch up with a write. Terraform saves it during an apply as well as at the end."""


def causes(finding: Finding, states: Sequence[BusyState], evidence: Evidence) -> list[str]:
    """Return the states whose apply could explain a finding. Any may be adding its first resource to a project."""
    if not (states and finding.resource):
        return []
    anyone = [state.source for state in states] if CHECKS[finding.check].needs_every_state else []
    return possible_causes(finding, states, evidence) or anyone


def asked_about(findings: Iterable[Finding], hidden: Sequence[BusyState], evidence: Evidence) -> set[Ref]:
    """Return the resources whose last writers decide whether these findings come from an apply."""
    return {ref for f in findings if causes(f, hidden, evidence) for ref in (*written(f), *_rests_on(f))}


def _rests_on(finding: Finding) -> list[Ref]:
    """A write to another resource can cause some findings, as moving a MIG orphans its template."""
    return [ref.whole for ref in finding.related] if CHECKS[finding.check].relational else []


@dataclass(frozen=True)
class Applies:
    """Decides which findings wait for a state whose lock cannot be seen."""

    hidden: Sequence[BusyState]
    writes: Mapping[Ref, LastWrite]
    """Each resource's newest write, where this scan could read the feed."""
    principals: Sequence[str]
    """Globs for the accounts that run Terraform."""
    evidence: Evidence
    memory: Memory
    now: datetime

    def wait_ends(self, finding: Finding) -> datetime | None:
        """Return until when a finding may be an unfinished apply, or ``None`` if it is drift."""
        if not causes(finding, self.hidden, self.evidence):
            return None
        write = self._recent(written(finding)) or self._recent(_rests_on(finding))
        if write is None or not self._is_terraforms(write):
            return None
        # Further writes do not prolong a wait, or a script that kept writing would never be reported.
        end = min(write.time, self._held_since.get(finding.resource, self.now)) + LONGEST_WAIT
        return end if self.now < end else None

    def gaps(self, waiting: Iterable[Finding], fail_on: Severity | None) -> Iterator[Gap]:
        """Yield a gap for each state that holds back a finding. As under a lock, info findings rarely count."""
        by_state: dict[str, list[Finding]] = defaultdict(list)
        for finding in waiting:
            if finding.severity is not Severity.INFO or fail_on is Severity.INFO:
                by_state[causes(finding, self.hidden, self.evidence)[0]].append(finding)
        for source, held in by_state.items():
            states = sorted({name for finding in held for name in causes(finding, self.hidden, self.evidence)})
            projects, end = {finding.project for finding in held}, max(filter(None, map(self.wait_ends, held)))
            message = (
                f"Terraform may be applying {series(states)}, where a lock cannot be seen, which held back "
                f"{count(len(held), 'finding')}. Scan again when it has finished. What state still lacks at "
                f"{end.astimezone(UTC):%H:%M:%S} UTC is drift."
            )
            yield Gap(Reason.STATE_BUSY, message, source=source, project=projects.pop() if len(projects) == 1 else None)

    def next_looks(self, waiting: Iterable[Finding]) -> dict[str, datetime]:
        """Return, by state, when the first of its waits ends."""
        ends = ((end, causes(f, self.hidden, self.evidence)[0]) for f in waiting if (end := self.wait_ends(f)))
        return {source: end for end, source in sorted(ends, reverse=True)}

    def noted(self, memory: Memory, waiting: Iterable[Finding]) -> Memory:
        """Record when each wait began. A record that a scan judges anew starts without that."""
        since = {finding.resource: self._held_since.get(finding.resource, self.now) for finding in waiting}
        records = (
            replace(record, held_since=since[record.finding.resource]) if record.finding.resource in since else record
            for record in memory.records
        )
        return replace(memory, records=tuple(records)) if since else memory

    @cached_property
    def _held_since(self) -> dict[Ref, datetime]:
        return {record.finding.resource: record.held_since for record in self.memory.records if record.held_since}

    def _recent(self, resources: Iterable[Ref]) -> LastWrite | None:
        writes = (self.writes[ref] for ref in resources if ref in self.writes)
        return max((w for w in writes if self.now - w.time < LONGEST_WAIT), key=lambda w: w.time, default=None)

    def _is_terraforms(self, write: LastWrite) -> bool:
        if write.tool in (TERRAFORM_TOOL, OWN_TOOL):
            return write.tool == TERRAFORM_TOOL
        principal = (write.principal or "").lower()
        return bool(principal) and any(fnmatchcase(principal, glob.lower()) for glob in self.principals)
