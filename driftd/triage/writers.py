"""Pick a resource's last writes from the change feed's events."""

from collections.abc import Iterable

from driftd.compare.linked import holder_of
from driftd.model.feed import Event
from driftd.model.findings import Finding
from driftd.model.refs import PROJECTS, Ref

MOST_WRITES = 5


def written(finding: Finding) -> tuple[Ref, ...]:
    """Return a finding's whole resource, and any other resource on which the API keeps its changed fields."""
    holders = filter(None, (holder_of(finding, change) for change in finding.changes))
    return tuple(dict.fromkeys(ref.whole for ref in (finding.resource, *holders)))


def last_events(events: Iterable[Event], live_id: str | None) -> tuple[Event, ...]:
    """Return the newest writes, less those on an earlier resource of the same name.

    ``live_id`` is ``None`` if the resource was not seen. Where an event is given twice, the fuller account counts.
    """
    writes = (event for event in events if event.is_write)
    by_id = {event.id: event for event in sorted(writes, key=lambda e: (bool(e.write.principal), bool(e.write.tool)))}
    ordered = sorted(by_id.values(), key=lambda event: (event.write.time, event.ended, event.id), reverse=True)
    # A project is never created again, and the feed gives its number where the API gives another ID.
    if ordered and ordered[0].target.scope_type == PROJECTS:
        return tuple(ordered[:MOST_WRITES])
    wanted = live_id or next((event.target_id for event in ordered if event.target_id), None)
    kept: list[Event] = []
    for event in ordered:
        if event.target_id not in (None, wanted):
            continue
        if event.write.operation == "delete" and (kept or live_id) and not event.target_id:
            break
        kept.append(event)
        if event.write.operation == "insert":
            break
    return tuple(kept[:MOST_WRITES])
