"""Who last wrote to the resources whose outside changes a plan undoes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from driftd.checks.plan.reverts import REVERTS_DRIFT
from driftd.engine.attribution import HISTORY
from driftd.engine.feed import ChangeFeed, FeedRead
from driftd.model.findings import Finding, Status
from driftd.model.plans import PlannedChanges
from driftd.model.refs import ORGANIZATION
from driftd.triage.writers import last_events


def with_writers(
    findings: Sequence[Finding], plan: PlannedChanges, feed: ChangeFeed, now: datetime, seconds: float
) -> tuple[list[Finding], FeedRead]:
    """What an organisation owns is in no project's feed."""
    asked = {f for f in findings if f.check == REVERTS_DRIFT.name and f.status is Status.OPEN}
    resources = {finding.resource.whole for finding in asked if finding.project != ORGANIZATION}
    if not (feed.is_on and resources):
        return list(findings), FeedRead()
    read = feed.of_resources(dict.fromkeys(resources, now - HISTORY), seconds)
    numbers = {edit.claim.ref: (edit.found or edit.stored).numeric_id for edit in plan.outside_edits}

    def attributed(finding: Finding) -> Finding:
        ref = finding.resource.whole
        if finding not in asked or ref not in resources or ref in read.unread:
            return finding
        own = read.events_on(ref, numbers.get(ref))
        return replace(finding, changed_by=tuple(event.write for event in last_events(own, None)))

    return list(map(attributed, findings)), read
