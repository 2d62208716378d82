"""Repairs, as planned and as journalled. The ledger stores these under their field names, as it does ``memory``."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from driftd.model.changes import Value
from driftd.model.refs import Ref

PRESENT = "present"
UNDO = "undo"


class ActionName(StrEnum):
    DETACH_POOL = "detach-pool"
    REMOVE_POOL_MEMBER = "remove-pool-member"
    RESTORE_LABELS = "restore-labels"
    DELETE_TEMPLATE = "delete-template"
    REVERT = "revert"


class Result(StrEnum):
    PLANNED = "planned"
    DONE = "done"
    REFUSED = "refused"
    FAILED = "failed"
    PENDING = "pending"
    """The write may or may not have been made. Only the journal has this result."""

    @property
    def exit_code(self) -> int:
        return {Result.DONE: 0, Result.PLANNED: 1, Result.REFUSED: 1}.get(self, 2)


class StepTarget(StrEnum):
    """What a step changes in its resource."""

    LABEL = "labels"
    ATTACHMENT = "target_pools"
    MEMBER = "instances"
    TEMPLATE = "template"
    FIELD = "field"
    RESOURCE = "resource"
    """The resource exists, or does not."""


_FIELDS = {
    StepTarget.LABEL: "labels.{key}",
    StepTarget.TEMPLATE: "template",
    StepTarget.FIELD: "{key}",
    StepTarget.RESOURCE: "resource",
    StepTarget.ATTACHMENT: None,
    StepTarget.MEMBER: None,
}
"""The field that reports show for each target. A set has ``None``, since its steps are shown together."""


@dataclass(frozen=True, slots=True)
class Step:
    """One fact about one resource, and its value before and after. Every repair is a list of these."""

    part: StepTarget
    subject: Ref
    key: str
    """A label's key, a pool, a VM, a template's numeric ID, or a field."""
    before: Value
    after: Value
    subject_id: str | None = None
    """The numeric ID of the subject or, for a part, of its parent."""

    def reversed(self) -> "Step":
        return replace(self, before=self.after, after=self.before)


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why an action is not made."""

    guard: str | None
    """``None`` if no guard is the cause, and so no setting would allow it."""
    reason: str


class RefusedError(Exception):
    """A check just before a write found a reason not to make it."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.refusal = refusal


@dataclass(frozen=True, slots=True, kw_only=True)
class Action:
    """One repair of one finding, or the undo of one."""

    id: str
    finding_id: str
    action: str
    resource: Ref
    result: Result
    message: str
    time: datetime
    guard: str | None = None
    steps: tuple[Step, ...] = ()
    undoes: str | None = None
    endpoint: str | None = None
    """The API endpoint that got the write, so that the undo of a write to a simulator never goes to Google."""
    rejected_by_api: bool = False
    """The action failed at its first write, which Google certainly did not act on."""

    @property
    def changed_nothing(self) -> bool:
        return self.rejected_by_api or self.result is Result.REFUSED

    @property
    def rewrites_body(self) -> bool:
        """Whether it is a revert, or the undo of one. Its steps then only show the change, and its backup holds it."""
        return any(step.part in (StepTarget.FIELD, StepTarget.RESOURCE) for step in self.steps)

    @property
    def created(self) -> list[tuple[Ref, str]]:
        """Each resource that the action created again, with its new numeric ID."""
        steps = (step for step in self.steps if step.part is StepTarget.RESOURCE and step.after)
        return [(step.subject, step.subject_id) for step in steps if step.subject_id]

    def was_made_at(self, endpoint: str | None) -> bool:
        """Return whether the action went to this cloud. Any HTTPS endpoint is Google, and each HTTP one is separate."""
        return len({url if url and url.startswith("http://") else None for url in (self.endpoint, endpoint)}) == 1

    def ended(self, result: Result, message: str) -> "Action":
        return replace(self, result=result, message=message, guard=None)

    def refused(self, refusal: Refusal) -> "Action":
        return replace(self, result=Result.REFUSED, message=refusal.reason, guard=refusal.guard)

    @property
    def effects(self) -> list[tuple[Ref, str, Value, Value]]:
        """Each resource and field that the action changes, before and after. A set shows only the members that move."""
        effects: list[tuple[Ref, str, Value, Value]] = []
        sets: dict[tuple[Ref, StepTarget], list[Step]] = defaultdict(list)
        for step in self.steps:
            if field := _FIELDS[step.part]:
                effects.append((step.subject, field.format(key=step.key), step.before, step.after))
            else:
                sets[step.subject, step.part].append(step)
        for (subject, part), steps in sets.items():
            before = tuple(Ref(step.key) for step in steps if step.before)
            effects.append((subject, part, before, tuple(Ref(step.key) for step in steps if step.after)))
        return effects
