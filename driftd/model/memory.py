"""What the ledger remembers between scans.

The ledger stores these values, with Finding and Change, as JSON under their field names. A new field needs a
default, and any other change needs a migration.
"""

from dataclasses import dataclass, field
from datetime import datetime

from driftd.model.advice import Advice
from driftd.model.changes import Change, Edit
from driftd.model.findings import NO_RESOURCE, Finding, LastWrite, Location, Severity
from driftd.model.refs import Ref

LEDGER_LOST = (
    "The ledger was removed or replaced while driftd was using it, and its journal and backups with it. Repairs have "
    "stopped. Put it back, or run `driftd ack ledger` to go on without it."
)


@dataclass(frozen=True, slots=True)
class Difference:
    """The smallest thing that can drift: one field, or one member of a set."""

    change: Change
    member: str | None = None
    absorbed_at: datetime | None = None
    is_from_old_copy: bool = False
    """Only an old copy of a state has shown it, so it may be no more than a later apply."""


@dataclass(frozen=True, slots=True)
class Reported:
    """What the last report added to a finding after triage."""

    advice: Advice
    location: Location | None
    changed_by: tuple[LastWrite, ...] | None


@dataclass(frozen=True, slots=True)
class Record:
    """A current finding, with what later scans need to decide its status."""

    finding: Finding
    """The finding as triage last left it."""
    origin: str | None
    """The key of the source that it came from."""
    unchanged_since: datetime
    differences: tuple[Difference, ...] = ()
    reported: Reported | None = field(default=None, compare=False)
    """This is shown by ``driftd explain``, after a restart, and while scans cannot see the finding."""
    held_since: datetime | None = None
    """When scans began to wait for an apply on its resource to reach state. ``None`` if they are not waiting."""
    is_from_old_copy: bool = False
    """Only an old copy of a state has shown the finding."""
    declared: tuple[Edit, ...] = ()
    """For a widening, each attribute without a secret as state held it before any refresh, as an edit's ``before``."""


@dataclass(frozen=True, slots=True)
class AbsorbedValue:
    """A drifted value that a refresh copied into state. It is not enforced until acknowledged or changed."""

    resource: Ref
    difference: Difference
    last_seen: datetime
    corrected: bool = True
    """The cloud has since left that value, so that state is the stale side."""
    check: str | None = None


@dataclass(frozen=True, slots=True)
class Memory:
    """The current findings of every scan that shares a ledger."""

    records: tuple[Record, ...] = ()
    absorbed_values: tuple[AbsorbedValue, ...] = ()


@dataclass(frozen=True, slots=True)
class FindingChanges:
    """What one scan did to the findings that can alert: those that are open or absorbed."""

    opened: tuple[Finding, ...] = ()
    """Findings that became open or absorbed."""
    changed: tuple[tuple[Finding, Finding], ...] = ()
    """Findings whose status, severity or values changed, each as it was and as it is."""
    ended: tuple[Finding, ...] = ()
    """Findings that were resolved, as last seen, and those that are now ignored."""


@dataclass(frozen=True, slots=True)
class Ended:
    """What is kept of a finding that has left the current ones."""

    id: str
    time: datetime
    check: str
    severity: Severity
    title: str
    project: str
    address: str | None
    message: str
    resource: Ref = NO_RESOURCE
    is_acknowledged: bool = False
    """It was absorbed, and ``driftd ack`` ended it."""


@dataclass(frozen=True, slots=True)
class KnownState:
    """A state as it was last seen. For one that has vanished, as it was when it last held compute resources."""

    key: str
    name: str
    patterns: frozenset[str]
    """The keys of the configured sources that led to it."""
    resources: frozenset[Ref]
    projects: frozenset[str]
    vanished_at: datetime | None = None
    lineage: str | None = None
    serial: int = 0
    """The highest serial seen at its path."""
    templates: frozenset[Ref] = frozenset()
    """The templates that it used or read as a data source, without managing them."""
    has_own_serial: bool = False
    """This is false in a row of an older ledger, whose serial is the highest of any state with its lineage."""
