"""What a check concludes."""

import dataclasses
import hashlib
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from driftd.model.addresses import without_indices
from driftd.model.advice import Advice, Command
from driftd.model.changes import Change
from driftd.model.refs import Ref

NO_RESOURCE = Ref("")
"""The resource of a finding on something outside Compute Engine, which its address identifies instead."""
NO_PROJECT = ""
"""The project of such a finding, and where coverage counts its resource."""

_ABSORBED = "State was changed to match the cloud, so Terraform's state no longer shows this."
_CHANGED = "It has changed since it was accepted."
_VALUES_UNRECORDED = "An older driftd accepted it without recording all its values, so check it and accept it again."


class Severity(StrEnum):
    CRITICAL = "critical"
    WARNING = "warning"
    INFO = "info"

    @property
    def rank(self) -> int:
        """The position among the severities, with 0 for the most severe."""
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
    """When the write was requested."""
    operation: str
    """The API's method, such as ``setLabels``."""
    tool: str | None = None
    """``driftd`` for its own repairs. Any other is known only from audit logs, and is the caller's own claim."""


@dataclass(frozen=True, slots=True)
class Location:
    """Where a block of Terraform configuration starts."""

    file: str
    """The path, relative to the folder that was given as the repository."""
    line: int
    folder: str = ""
    """The repository's folder, relative to the top of its Git checkout."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def finding_id(check: str | None, subject: str) -> str:
    return hashlib.sha256(f"{check}\n{subject}".encode()).hexdigest()[:12]


@dataclass(frozen=True, slots=True)
class Raised:
    """When a finding took its present urgency."""

    at: datetime
    batch: datetime
    """When the first finding of the same notification was raised."""


@dataclass(frozen=True, slots=True)
class Reopened:
    """The whole of a finding that was accepted and has changed since."""

    summary: str
    changes: tuple[Change, ...]
    """All its changes, including those that are still accepted."""
    values_unrecorded: bool = False
    """The finding looks as it did, but the acceptance recorded too little to prove that it is the same."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    check: str
    severity: Severity
    resource: Ref
    summary: str
    """What the check found. ``message`` adds what triage made of it."""
    advice_parts: Advice = dataclasses.field(default_factory=Advice)
    """What to do about it. This is empty until the scan's last step."""
    status: Status = Status.OPEN
    address: str | None = None
    source: str | None = None
    basis: Basis = Basis.STATE
    changes: tuple[Change, ...] = ()
    related: tuple[Ref, ...] = ()
    is_partial: bool = dataclasses.field(default=False, compare=False)
    """Some of what the check found was ignored, accepted or masked, so ``changes`` and ``related`` lack it."""
    first_seen: datetime | None = None
    last_seen: datetime | None = None
    raised: Raised | None = dataclasses.field(default=None, compare=False)
    """This is ``None`` without an urgency or a ledger, and in a finding that an older driftd stored."""
    is_per_source: bool = False
    """Its address identifies it only together with its source, since one scan may read the plans of several roots."""
    changed_by: tuple[LastWrite, ...] | None = None
    """The last five writes to the resource, or to a part's parent, newest first. ``None`` if the feed was not read."""
    location: Location | None = None
    """Where the resource's block is or, if that is outside the repository, the nearest module call inside it."""
    ignored_by: str | None = None
    """What made it ``ignored``, in words."""
    accepted_by: AcceptedBy | None = None
    reopened: Reopened | None = dataclasses.field(default=None, repr=False)
    """Set if it was accepted and is open again. ``changes`` then leaves out those that are still accepted."""
    unmasked: Ref | None = dataclasses.field(default=None, repr=False)
    """The real path, where ``resource`` masks a secret in it. It goes into the ledger, and nowhere else."""

    @property
    def message(self) -> str:
        """The summary, and whether state has absorbed the finding or it has changed since it was accepted."""
        if self.basis is Basis.HISTORY:
            return f"{self.summary} {_ABSORBED}"
        if self.reopened:
            return f"{self.summary} {_VALUES_UNRECORDED if self.reopened.values_unrecorded else _CHANGED}"
        return self.summary

    @property
    def advice(self) -> str:
        """The advice as text, with one labelled line for each part, and without commands or HCL."""
        return "\n".join(self.advice_parts.lines(with_code=False))

    @property
    def commands(self) -> tuple[Command, ...]:
        """The commands that undo the change, then those that keep it. ``advice_parts`` tells them apart."""
        return self.advice_parts.commands

    @property
    def snippet(self) -> str | None:
        """The HCL of the advice. If undoing and keeping both have some, a comment says which is which."""
        undo, keep = self.advice_parts.undo.hcl, self.advice_parts.keep.hcl
        return f"# To put it back:\n{undo}\n\n# Or, to keep the change:\n{keep}" if undo and keep else undo or keep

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
        """The identities of its edits. They differ even for a change in a masked value or inside an added member."""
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
    def is_in_module(self) -> bool:
        return (self.address or "").startswith("module.")

    @property
    def block_type(self) -> str:
        """The Terraform type of its block, or an empty text if it has no address."""
        return (self.block or "").rpartition(".")[0].rpartition(".")[2]

    @property
    def project(self) -> str:
        return self.resource.project if self.resource else NO_PROJECT

    @property
    def title(self) -> str:
        if not self.resource:
            return self.address or ""
        whole = self.resource.whole
        return whole.name + self.resource.removeprefix(whole)
