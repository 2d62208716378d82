"""What is remembered between scans.

The ledger stores these values, with Finding and Change, as JSON under their field names. A new field needs a
default, and any other change needs a migration.
"""

from dataclasses import dataclass
from datetime import datetime

from driftd.model.findings import Change, Finding
from driftd.model.refs import Ref


@dataclass(frozen=True, slots=True)
class Difference:
    """The smallest thing that can drift: one field, or one member of a set."""

    change: Change
    member: str | None = None
    absorbed_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Record:
    finding: Finding
    """As it was last reported."""
    origin: str | None
    """The key of the source that it came from."""
    unchanged_since: datetime
    differences: tuple[Difference, ...] = ()
    dormant: bool = False
    """The last scan did not include its state, project or check."""


@dataclass(frozen=True, slots=True)
class Reversal:
    """A drifted value that state has taken up. Until state lets go of it, or it is acknowledged, it is not enforced."""

    resource: Ref
    difference: Difference
    last_seen: datetime
    corrected: bool = True
    """The cloud has since left that value, so that state is the stale side."""
    check: str | None = None


@dataclass(frozen=True, slots=True)
class Memory:
    records: tuple[Record, ...] = ()
    reversals: tuple[Reversal, ...] = ()


@dataclass(frozen=True, slots=True)
class KnownState:
    """A state as it was when it last held compute resources."""

    key: str
    name: str
    patterns: frozenset[str]
    """The keys of the configured sources that led to it."""
    resources: frozenset[Ref]
    projects: frozenset[str]
    vanished_at: datetime | None = None
    lineage: str | None = None
    serial: int = 0
    """The highest that its lineage has been seen at."""
