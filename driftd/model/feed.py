"""The change feed: who wrote to what, and when. The ledger stores events under their field names."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from driftd.model.findings import LastWrite
from driftd.model.refs import Ref

LATE = "The feed did not answer in time. Try again later."
OWN_TOOL = "driftd"
TERRAFORM_TOOL = "terraform"
OWN_REQUEST_PREFIX = "d71f7d00"
"""The start of the ID of each request that driftd sends, which Google repeats in the feed."""

_LEAVE_TARGET_UNCHANGED = frozenset(
    {
        # Copies, probes and reports.
        *("createSnapshot", "ScheduledSnapshots", "invalidateCache", "sendDiagnosticInterrupt"),
        *("getHealth", "getVersion", "testIamPermissions", "reportFaulty", "reportHostAsFaulty"),
        # A VM restarts or moves to another host, with the settings that it had.
        *("reset", "automaticRestart", "migrateOnHostMaintenance", "upcomingMaintenance"),
        *("performMaintenance", "simulateMaintenanceEvent"),
    }
)


def is_deletion(operation: str) -> bool:
    """Return whether a method of a service beside Compute deletes, as ``delete`` and ``DeleteTopic`` do."""
    return operation.lower().startswith("delete")


@dataclass(frozen=True, slots=True)
class Event:
    """An operation that has succeeded or, in ``FeedAnswer.under_way``, has begun."""

    id: str
    """The operation's name, which is the same in operations and audit logs."""
    target: Ref
    """The resource that was written to. It is a whole resource or, beside Compute, a policy or a grant in one."""
    target_id: str | None
    """The target's numeric ID, which tells it from an earlier resource of the same name."""
    ended: datetime
    write: LastWrite

    @property
    def is_write(self) -> bool:
        """Whether the operation can have changed its target. A snapshot names its disk but leaves it as it was."""
        return self.write.operation not in _LEAVE_TARGET_UNCHANGED


@dataclass(frozen=True, slots=True)
class FeedAnswer:
    events: Sequence[Event] = ()
    pages: int = 0
    problem: str | None = None
    """Why events may be missing, with the cure."""
    under_way: Sequence[Event] = ()
    """Operations that have not ended. The cloud may already show what they change."""
    is_whole: bool = False
    """The feed was read to its end."""
    has_holes: bool = False
    """Newer events may be missing. Otherwise a target's events are its newest, even if the read was cut short."""
    is_too_long: bool = False
    """The feed answered, but has more than can be read in the time and pages allowed."""

    @property
    def written(self) -> set[Ref]:
        """The resources whose last write the answer holds."""
        return set() if self.has_holes else {event.target for event in self.events if event.is_write}


@dataclass(frozen=True, slots=True)
class Touched:
    """What a partial scan has read again, and so may judge."""

    projects: frozenset[str]
    """The projects that were read again in full."""
    resources: frozenset[Ref]

    def __contains__(self, ref: Ref) -> bool:
        return bool(ref) and (ref.project in self.projects or ref.whole in self.resources)
