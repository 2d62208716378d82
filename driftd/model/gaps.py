"""What a scan could not see."""

from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    STATE_UNREADABLE = "state-unreadable"
    STATE_BUSY = "state-busy"
    STATE_VANISHED = "state-vanished"
    PERMISSION_DENIED = "permission-denied"
    API_DISABLED = "api-disabled"
    API_ERROR = "api-error"
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"


@dataclass(frozen=True, slots=True)
class Gap:
    reason: Reason
    message: str
    """What went wrong, and how to fix it."""
    source: str | None = None
    project: str | None = None
    collection: str | None = None
    accepted: bool = False
