"""Put a VPC firewall rule's ranges back with gcloud, where an apply would not."""

from driftd.advice.commands import gcloud
from driftd.catalog import applies, is_kind, value_of
from driftd.catalog.compute.networks import FIREWALLS
from driftd.catalog.sets import members_of
from driftd.model.changes import Change
from driftd.model.findings import Command, Finding
from driftd.model.resources import Resource

SOURCES, DESTINATIONS = "source_ranges", "destination_ranges"
_OTHER_SOURCES = ("source_tags", "source_service_accounts")


def stays_open(finding: Finding, change: Change, live: Resource | None) -> bool:
    """Whether an apply leaves an added range in the rule. Where the rule was not seen, whether it may."""
    if not is_kind(finding.resource, FIREWALLS) or change.field != SOURCES:
        return False
    if live is None and change.digests:
        return True
    ranges = members_of(value_of(live, SOURCES) if live else change.actual)
    # A masked edit still tells a removal from an addition.
    lost = [edit for edit in change.edits if edit.after is None]
    return len(lost) < len(change.edits) and applies.keeps_lone_range(ranges, declared=len(lost))


def commands_for(finding: Finding, change: Change, live: Resource | None) -> list[Command]:
    """gcloud replaces a whole list, so this needs the live rule, and a change that shows its values."""
    if live is None or change.field not in (SOURCES, DESTINATIONS):
        return []
    # A rule with no source is open to everyone, so its other sources come back in the same write.
    fields = (SOURCES, *_OTHER_SOURCES) if change.field == SOURCES else (DESTINATIONS,)
    changes = {each.field: each for each in finding.changes if each.field in fields}
    if any(each.digests for each in changes.values()):
        return []
    wanted = {field: set(members_of(value_of(live, field))) for field in fields}
    for field, each in changes.items():
        wanted[field] = wanted[field].difference(members_of(each.actual)).union(members_of(each.expected))
    flags = [f"--{field.replace('_', '-')}={','.join(sorted(wanted[field]))}" for field in changes]
    return [gcloud("firewall-rules update", finding.resource, *flags)] if any(wanted.values()) else []
