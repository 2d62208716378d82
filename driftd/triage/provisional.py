"""Hold back the new or changed findings that may be no more than work in progress.

There are three reasons to make a finding provisional:

- Its state is busy: Terraform holds the lock, or the state kept changing during the scan. A gap says so.
- Its state's lock cannot be seen, and Terraform wrote to its resource last. That earns only a short wait, with a gap,
  since a user agent can be forged and a service account can run a script.
- A partial scan, which comes seconds after a write, found something that Google may not have finished.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cached_property

from driftd.checks import CHECKS
from driftd.compare.evidence import Evidence
from driftd.model.feed import OWN_TOOL, TERRAFORM_TOOL
from driftd.model.findings import Finding, LastWrite, Severity, Status
from driftd.model.gaps import Gap, Reason
from driftd.model.memory import Memory
from driftd.model.refs import ORGANIZATION, Ref
from driftd.model.resources import BusyState
from driftd.model.text import count, series
from driftd.triage.differences import written

_STUCK_AFTER = timedelta(hours=1)
LONGEST_WAIT = timedelta(minutes=10)
"""How long state has to catch up with a write. Terraform saves it during an apply as well as at the end."""


def _likely_causes(finding: Finding, states: Sequence[BusyState], evidence: Evidence) -> list[str]:
    """Return the names of the states that own the finding's resources or, for an unowned one, use its project."""
    if CHECKS[finding.check].needs_every_state:
        # Any state could be adding its first resource to an organisation.
        return [state.source for state in states if finding.project in (*state.projects, ORGANIZATION)]
    owners = (c for ref in (finding.subject, *finding.related) for c in evidence.estate.owners.get(ref, ()))
    return sorted({state.source for state in states} & {finding.source, *(claim.source for claim in owners)})


def _possible_causes(finding: Finding, states: Sequence[BusyState], evidence: Evidence) -> list[str]:
    """Return the likely causes or else, for an unowned resource, all states. Any may be starting in its project."""
    if not (states and finding.resource):
        return []
    anyone = [state.source for state in states] if CHECKS[finding.check].needs_every_state else []
    return _likely_causes(finding, states, evidence) or anyone


def writers_needed(findings: Iterable[Finding], hidden: Sequence[BusyState], evidence: Evidence) -> set[Ref]:
    """Return the resources whose last writers decide whether these findings come from an apply."""
    return {ref for f in findings if _possible_causes(f, hidden, evidence) for ref in (*written(f), *_rests_on(f))}


def _rests_on(finding: Finding) -> list[Ref]:
    """Return the other resources whose change can cause a finding, as moving a MIG orphans its template."""
    return [ref.whole for ref in finding.related] if CHECKS[finding.check].relational else []


@dataclass(frozen=True)
class ApplyWaits:
    """Decides which findings wait for a state whose lock cannot be seen."""

    hidden: Sequence[BusyState]
    writes: Mapping[Ref, LastWrite]
    """Each resource's newest write, where this scan could read the feed."""
    principals: Sequence[str]
    """The globs of the accounts that run Terraform."""
    evidence: Evidence
    memory: Memory
    now: datetime

    def wait_ends(self, finding: Finding) -> datetime | None:
        """Return until when a finding may be an unfinished apply, or ``None`` if it is drift."""
        if not self._causes(finding):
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
            if _deserves_gap(finding, fail_on):
                by_state[self._causes(finding)[0]].append(finding)
        for source, held in by_state.items():
            states = sorted({name for finding in held for name in self._causes(finding)})
            projects, end = {finding.project for finding in held}, max(filter(None, map(self.wait_ends, held)))
            message = (
                f"Terraform may be applying {series(states)}, whose lock driftd cannot see, so it held back "
                f"{count(len(held), 'finding')}. Scan again when the apply has finished. Any difference that is left "
                f"at {end.astimezone(UTC):%H:%M:%S} UTC counts as drift."
            )
            yield Gap(Reason.STATE_BUSY, message, source=source, project=projects.pop() if len(projects) == 1 else None)

    def first_ends(self, waiting: Iterable[Finding]) -> dict[str, datetime]:
        """Return, by state, when the first of its waits ends."""
        ends = ((end, self._causes(f)[0]) for f in waiting if (end := self.wait_ends(f)))
        return {source: end for end, source in sorted(ends, reverse=True)}

    def with_start_times(self, memory: Memory, waiting: Iterable[Finding]) -> Memory:
        """Record in the ledger's memory when each wait began. A finding that no longer waits has no such time."""
        since = {finding.resource: self._held_since.get(finding.resource, self.now) for finding in waiting}
        records = (
            replace(record, held_since=since[record.finding.resource]) if record.finding.resource in since else record
            for record in memory.records
        )
        return replace(memory, records=tuple(records)) if since else memory

    @cached_property
    def _held_since(self) -> dict[Ref, datetime]:
        return {record.finding.resource: record.held_since for record in self.memory.records if record.held_since}

    def _causes(self, finding: Finding) -> list[str]:
        return _possible_causes(finding, self.hidden, self.evidence)

    def _recent(self, resources: Iterable[Ref]) -> LastWrite | None:
        writes = (self.writes[ref] for ref in resources if ref in self.writes)
        return max((w for w in writes if self.now - w.time < LONGEST_WAIT), key=lambda w: w.time, default=None)

    def _is_terraforms(self, write: LastWrite) -> bool:
        if write.tool in (TERRAFORM_TOOL, OWN_TOOL):
            return write.tool == TERRAFORM_TOOL
        principal = (write.principal or "").lower()
        return bool(principal) and any(fnmatchcase(principal, glob.lower()) for glob in self.principals)


@dataclass(frozen=True)
class WorkInProgress:
    """Decides which findings are provisional, and which open ones stay as they were meanwhile."""

    findings: Sequence[Finding]
    """The findings with the user's rules applied. A full scan that read no last writer need pass none."""
    busy: Sequence[BusyState]
    waits: ApplyWaits
    memory: Memory
    fail_on: Severity | None
    is_partial: bool

    @cached_property
    def _open(self) -> dict[str, Finding]:
        return {r.finding.id: r.finding for r in self.memory.records if r.finding.status is Status.OPEN}

    @cached_property
    def _unsettled(self) -> dict[str, Finding]:
        return {
            finding.id: finding
            for finding in self.findings
            if finding.status is Status.OPEN
            and not ((old := self._open.get(finding.id)) and old.values == finding.values)
            and self._may_be_temporary(finding)
        }

    def _may_be_temporary(self, finding: Finding) -> bool:
        if self.waits.wait_ends(finding):
            return True
        # A poll follows each write within seconds, so it also meets what Google has yet to finish.
        settles_late = CHECKS[finding.check].settles_late
        return self.is_partial and bool(settles_late or _possible_causes(finding, self.busy, self.waits.evidence))

    @cached_property
    def left_alone(self) -> frozenset[str]:
        """The IDs of the open findings that stay unchanged, since work on their resources may be unfinished.

        A finding that took up an apply's values would be absorbed when the apply ends. One that gave way to a
        provisional finding, as `attribute-drift` does to `firewall-widened`, would end its alert just as things got
        worse.
        """
        resources = {finding.resource for finding in self._unsettled.values()}
        return frozenset(key for key, finding in self._open.items() if finding.resource in resources)

    def hold_back(self, findings: Iterable[Finding]) -> tuple[list[Finding], list[Finding], list[Gap]]:
        """Return the findings with their new status, those of them that wait for a hidden apply, and the gaps.

        A finding that a busy state could overturn by owning more is left out altogether.
        """
        evidence, kept = self.waits.evidence, []
        held: Counter[str] = Counter()
        for finding in findings:
            states = _likely_causes(finding, self.busy, evidence) if self.busy else []
            is_new = bool(states) and finding.status is Status.OPEN and finding.id not in self._open
            if is_new and _deserves_gap(finding, self.fail_on):
                held.update(states)
            if not (states and CHECKS[finding.check].needs_every_state):
                kept.append(replace(finding, status=Status.PROVISIONAL) if is_new else finding)
        waiting = [f for f in kept if f.status is Status.OPEN and f.id in self._unsettled and self.waits.wait_ends(f)]
        gaps = [gap for state in self.busy if (gap := _busy_gap(state, held[state.source], evidence.now))]
        judged = [
            replace(finding, status=Status.PROVISIONAL) if finding.id in self._unsettled else finding
            for finding in kept
            if finding.id not in self.left_alone
        ]
        return judged, waiting, [*gaps, *self.waits.gaps(waiting, self.fail_on)]


def _deserves_gap(finding: Finding, fail_on: Severity | None) -> bool:
    """Return whether holding a finding back makes a gap. Every rollout has info findings, which fail few scans."""
    return finding.severity is not Severity.INFO or fail_on is Severity.INFO


def _busy_gap(state: BusyState, held: int, now: datetime) -> Gap | None:
    since = state.lock and state.lock.since
    project = next(iter(state.projects)) if len(state.projects) == 1 else None
    if since and now - since > _STUCK_AFTER:
        message = (
            f"{state.source} has been locked since {since.isoformat(timespec='minutes')}. "
            "If Terraform is no longer running, release the lock with `terraform force-unlock`."
        )
    elif held:
        message = (
            f"{state.source} {'is locked' if state.lock else 'kept changing during the scan'}, so driftd held back "
            f"{count(held, 'finding')}. Scan again when Terraform has finished."
        )
    else:
        return None
    return Gap(Reason.STATE_BUSY, message, source=state.source, project=project)
