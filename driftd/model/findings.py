"""What a check concludes."""

import dataclasses
import hashlib
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from driftd.model.advice import Advice
from driftd.model.changes import Change
from driftd.model.refs import Ref
from driftd.model.text import without_indices

NO_RESOURCE = Ref("")
"""For a finding on something that is not in Compute Engine. Its address stands in."""
NO_PROJECT = ""
"""The project of such a finding, and where coverage counts its resource."""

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
    ABSORBED = "absorbed"
    IGNORED = "ignored"


class AcceptedBy(StrEnum):
    """What accepted an ignored finding at the values that it had then."""

    BASELINE = "baseline"
    COMMAND = "command"


class Basis(StrEnum):
    STATE = "state"
    PLAN = "plan"
    HISTORY = "history"


@dataclass(frozen=True, slots=True)
class LastWrite:
    """One successful write to a finding's resource. It need not be the one that caused the finding."""

    principal: str | None
    """An email, a federated subject or ``system``. ``None`` where Google names nobody, as for a MIG's repairs."""
    time: datetime
    """When it was asked for."""
    operation: str
    """The API's method, such as ``setLabels``."""
    tool: str | None = None
    """``driftd`` for its own repairs. Any other is known only from audit logs, and is the caller's own claim."""


@dataclass(frozen=True, slots=True)
class Location:
    """Where a block of Terraform configuration starts."""

    file: str
    """Relative to the folder that was given as the repository."""
    line: int
    folder: str = ""
    """That folder, relative to the top of its Git checkout."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def finding_id(check: str | None, subject: str) -> str:
    return hashlib.sha256(f"{check}\n{subject}".encode()).hexdigest()[:12]


@dataclass(frozen=True, slots=True)
class Raised:
    """When a finding took its present urgency."""

    at: datetime
    batch: datetime
    """The same time for the first of the findings that it is notified with."""


@dataclass(frozen=True, slots=True)
class Reopened:
    """What a finding held before an acceptance that no longer covers all of it was applied."""

    message: str
    changes: tuple[Change, ...]
    """The accepted ones too."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    check: str
    severity: Severity
    resource: Ref
    message: str
    advice: str = ""
    advice_parts: Advice = dataclasses.field(default_factory=Advice)
    commands: tuple[Command, ...] = ()
    """What the advice says to run, as argument lists."""
    snippet: str | None = None
    """What the advice says to write, as HCL."""
    status: Status = Status.OPEN
    address: str | None = None
    source: str | None = None
    basis: Basis = Basis.STATE
    changes: tuple[Change, ...] = ()
    related: tuple[Ref, ...] = ()
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    raised: Raised | None = dataclasses.field(default=None, compare=False)
    """``None`` without an urgency or a ledger, and for a finding that a ledger has held since before this field."""
    is_per_source: bool = False
    """Its address identifies it only together with its source, since one scan may read the plans of several roots."""
    changed_by: tuple[LastWrite, ...] | None = None
    """The last five writes to the resource, or to a part's parent, newest first. ``None`` if the feed was not read."""
    location: Location | None = None
    """Of the resource's block or, if that is outside the repository, of the nearest module call inside it."""
    ignored_by: str | None = None
    """What made it ``ignored``, in words."""
    accepted_by: AcceptedBy | None = None
    reopened: Reopened | None = dataclasses.field(default=None, repr=False)
    """Set if it was accepted and is open again. ``changes`` then leaves out those that are still accepted."""
    unmasked: Ref | None = dataclasses.field(default=None, repr=False)
    """The real path, where ``resource`` masks a secret in it. It goes into the ledger, and nowhere else."""

    @property
    def subject(self) -> Ref:
        """The path by which states and the cloud know the resource. It is for look-ups, and is never shown."""
        return self.unmasked or self.resource

    @property
    def all_changes(self) -> tuple[Change, ...]:
        """Its changes, with any that are still accepted."""
        return self.reopened.changes if self.reopened else self.changes

    @property
    def values(self) -> frozenset[str]:
        """Differs whenever its changes do, even in a masked value or inside an added member."""
        return frozenset(edit.identity for change in self.changes for edit in change.edits)

    @property
    def needs_fingerprint(self) -> bool:
        """Whether its ID is not enough to ignore it by: it is critical, or a firewall rule that is more than info."""
        return self.severity is Severity.CRITICAL or (self.severity is Severity.WARNING and "firewall" in self.check)

    @property
    def fingerprint(self) -> str | None:
        """A digest of its values that is safe to show, if it ``needs_fingerprint``."""
        if not self.needs_fingerprint:
            return None
        edits = (edit.publishable(self.resource) for change in self.all_changes for edit in change.edits)
        return hashlib.sha256("\n".join([self.id, *sorted(edit.identity for edit in edits)]).encode()).hexdigest()[:24]

    @property
    def id(self) -> str:
        subject = self.resource or self.address or ""
        return finding_id(self.check, f"{subject}\n{self.source}" if self.is_per_source else subject)

    @property
    def is_active(self) -> bool:
        """Whether it counts at its severity: it is open, or it is critical and state has only absorbed it."""
        return self.status is Status.OPEN or (self.status is Status.ABSORBED and self.severity is Severity.CRITICAL)

    @property
    def urgency(self) -> Severity | Status | None:
        """Its severity if it is active, and ``ABSORBED`` for an absorbed warning. ``None`` if it deserves no alert."""
        if self.severity is Severity.INFO or self.status not in (Status.OPEN, Status.ABSORBED):
            return None
        return self.severity if self.is_active else self.status

    @property
    def block(self) -> str | None:
        """The address without instance keys."""
        return self.address and without_indices(self.address)

    @property
    def project(self) -> str:
        return self.resource.project if self.resource else NO_PROJECT

    @property
    def title(self) -> str:
        if not self.resource:
            return self.address or ""
        whole = self.resource.whole
        return whole.name + self.resource.removeprefix(whole)
