"""What a check concludes."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from driftd.model.refs import Ref

SENSITIVE = "(sensitive)"

Value = str | tuple[str, ...] | None
Command = tuple[str, ...]


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"

    @property
    def rank(self) -> int:
        """0 for the most severe."""
        return list(Severity).index(self)


class Status(StrEnum):
    OPEN = "open"
    PROVISIONAL = "provisional"
    IGNORED = "ignored"


class Basis(StrEnum):
    STATE = "state"
    PLAN = "plan"


@dataclass(frozen=True, slots=True)
class Change:
    """One field that differs. ``None`` means absent."""

    field: str
    expected: Value
    actual: Value


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    check: str
    severity: Severity
    resource: Ref
    message: str
    advice: str
    commands: tuple[Command, ...] = ()
    """What the advice says to run, as argument lists."""
    status: Status = Status.OPEN
    address: str | None = None
    source: str | None = None
    basis: Basis = Basis.STATE
    changes: tuple[Change, ...] = ()
    related: tuple[Ref, ...] = ()
    first_seen: datetime | None = None
    last_seen: datetime | None = None

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.check}\n{self.resource}".encode()).hexdigest()[:12]

    @property
    def project(self) -> str:
        return self.resource.project
