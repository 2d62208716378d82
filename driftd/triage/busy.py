"""A state that Terraform is working on must raise no alarm, and must not pass for clean either."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from driftd.checks import CHECKS
from driftd.checks.estate import Estate
from driftd.model.findings import Finding, Status
from driftd.model.gaps import Gap, Reason
from driftd.model.locks import Busy
from driftd.model.text import count

_STUCK_AFTER = timedelta(hours=1)


def hold_back(
    findings: Iterable[Finding], busy: Sequence[Busy], estate: Estate, now: datetime
) -> tuple[list[Finding], list[Gap]]:
    """Make a busy state's findings provisional, and withhold those that it could overturn by owning more."""
    held: dict[str, Counter[str]] = defaultdict(Counter)
    kept = []
    for finding in findings:
        withhold = CHECKS[finding.check].needs_every_state
        if withhold:
            causes = [state for state in busy if finding.project in state.projects]
        else:
            owners = (claim for ref in (finding.resource, *finding.related) for claim in estate.owners.get(ref, ()))
            sources = {finding.source, *(claim.source for claim in owners)}
            causes = [state for state in busy if state.source in sources]
        if not causes or finding.status is not Status.OPEN:
            kept.append(finding)
            continue
        for state in causes:
            held[state.source][finding.project] += 1
        if not withhold:
            kept.append(replace(finding, status=Status.PROVISIONAL))
    return kept, [gap for state in busy if (gap := _gap(state, held[state.source], now))]


def _gap(state: Busy, held: Counter[str], now: datetime) -> Gap | None:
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
            f"{count(held.total(), 'finding')}. Scan again when Terraform has finished."
        )
    else:
        return None
    return Gap(Reason.STATE_BUSY, message, source=state.source, project=project)
