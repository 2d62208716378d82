"""Signs that Terraform is at work on a state."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Lock:
    planning: bool
    """Whether the lock is for a plan, which changes nothing."""
    since: datetime | None


@dataclass(frozen=True, slots=True)
class StateVersion:
    """A state's version and lock, as its source reports them without the state being downloaded."""

    id: str | None
    """A value that changes with the content. ``None`` for a stream, which can be read only once."""
    lock: Lock | None = None
    lock_visible: bool = True
    """Whether driftd would see a lock that Terraform held."""
    is_missing: bool = False
    """The source says that there is no such state."""


@dataclass(frozen=True, slots=True)
class BusyState:
    """A state that may not describe the cloud as it was read."""

    source: str
    projects: frozenset[str]
    lock: Lock | None
    """The lock, or ``None`` if the state was not locked but kept changing."""
