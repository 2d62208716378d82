"""Hold back the findings of a state that Terraform is working on, and report a gap in their place."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from driftd.checks import CHECKS
from driftd.compare.evidence import Evidence
from driftd.model.findings import Finding, Severity, Status
from driftd.model.gaps import Gap, Reason
from driftd.model.locks import BusyState
from driftd.model.refs import ORGANIZATION
from driftd.model.text import count

_STUCK_AFTER = timedelta(hours=1)


def hold_back(
    findings: Iterable[Finding],
    busy: Sequence[BusyState],
    evidence: Evidence,
    already_open: Container[str],
    fail_on: Severity | None,
) -> tuple[list[Finding], list[Gap]]:
    """Make a busy state's new findings provisional, and withhold those that it could overturn by owning more."""
    held: Counter[str] = Counter()
    kept = []
    for finding in findings:
        withhold = CHECKS[finding.check].needs_every_state
        causes = possible_causes(finding, busy, evidence) if busy else []
        is_new = bool(causes) and finding.status is Status.OPEN and finding.id not in already_open
        # Every rollout has its info findings, and they would not have failed the scan.
        if is_new and (finding.severity is not Severity.INFO or fail_on is Severity.INFO):
            held.update(causes)
        if not (withhold and causes):
            kept.append(replace(finding, status=Status.PROVISIONAL) if is_new else finding)
    return kept, [gap for state in busy if (gap := _gap(state, held[state.source], evidence.now))]


def possible_causes(finding: Finding, states: Sequence[BusyState], evidence: Evidence) -> list[str]:
    """The names of those states whose apply could make this finding appear."""
    if CHECKS[finding.check].needs_every_state:
        # Any state could be adding its first resource to an organisation.
        return [state.source for state in states if finding.project in (*state.projects, ORGANIZATION)]
    owners = (c for ref in (finding.subject, *finding.related) for c in evidence.estate.owners.get(ref, ()))
    return sorted({state.source for state in states} & {finding.source, *(claim.source for claim in owners)})


def _gap(state: BusyState, held: int, now: datetime) -> Gap | None:
    since = state.lock and state.lock.since
    project = next(iter(state.projects)) if len(state.projects) == 1 else None
    if since and now - since > _STUCK_AFTER:
        message = (
            f"{state.source} has been locked since {since.isoformat(timespec='minutes')}. "
            "If Terraform is no longer running, release the lock with `terraform force-unlock`."
        )
    elif held:
        message = (
            f"{state.source} {'is locked' if state.lock else 'kept changing during the scan'}, which held back "
            f"{count(held, 'finding')}. Scan again when Terraform has finished."
        )
    else:
        return None
    return Gap(Reason.STATE_BUSY, message, source=state.source, project=project)
