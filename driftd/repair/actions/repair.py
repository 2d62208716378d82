"""What every repair declares, and what its guards are given."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from driftd.catalog.registry import kind_of
from driftd.checks.check import Check
from driftd.compare.evidence import Evidence
from driftd.config.schema import Remediation
from driftd.model.actions import Action, ActionName, Step, StepTarget
from driftd.model.changes import Change
from driftd.model.findings import Finding
from driftd.model.memory import Record
from driftd.model.reads import Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.triage.risks import Risks

if TYPE_CHECKING:
    from driftd.gcp.writes import ComputeWriter

Body = dict[str, Any]
Guard = Callable[["Candidate", "GuardContext"], str | None]
"""A guard returns its reason to refuse, or ``None``."""
JointGuard = Callable[["Candidate", "GuardContext", Sequence["Candidate"]], str | None]
"""A guard that is also given every action in the project that has passed the guards before it."""


@dataclass(frozen=True)
class StepGroup:
    """Steps that one API call can make, and their resource as it was just read."""

    kind: "StepKind"
    steps: tuple[Step, ...]
    body: Body | None
    """``None`` if the resource does not exist."""
    backup: Body | None = None
    """For an undo, the body that the repair saved."""

    @property
    def subject(self) -> Ref:
        return self.steps[0].subject

    @cached_property
    def live(self) -> Resource:
        return Resource(self.subject) if self.body is None else kind_of(self.subject).from_api(self.subject, self.body)

    @cached_property
    def _values(self) -> dict[Step, str | None]:
        return {step: None if self.body is None else self.kind.value(self.live, step.key) for step in self.steps}

    @property
    def outstanding(self) -> list[Step]:
        """The steps whose result the resource does not show."""
        return [step for step, value in self._values.items() if value != step.after]

    @property
    def changed_by_someone_else(self) -> bool:
        """Whether someone deleted or replaced the resource, or gave a step's key a third value."""
        if self.body is None:
            return not self.kind.deletes
        is_replaced = self.steps[0].subject_id not in (None, self.live.numeric_id)
        return is_replaced or any(value not in (step.before, step.after) for step, value in self._values.items())


@dataclass(frozen=True, kw_only=True)
class StepKind:
    """How the steps with one target are read, written and undone."""

    part: StepTarget
    value: Callable[[Resource, str], str | None]
    """Return the value that a live resource has for a step's key."""
    write: Callable[["ComputeWriter", StepGroup], None]
    """Make the outstanding steps in one call, and leave the rest of the resource as it was read."""
    deletes: bool = False
    """The step deletes its resource. So the journal keeps a backup, and the resource's absence is expected."""
    reverse: Callable[[Step], Step] = Step.reversed
    can_undo: Callable[["ComputeWriter", Step], bool] = lambda *_: True
    """Say whether a reversed step can still be made. A step that cannot is left out of the undo."""
    identity: Callable[[Step], Hashable] = lambda step: (step.part, step.subject, step.key)
    """Steps with the same identity are the same repair, which the daemon never makes again after an undo."""


@dataclass(frozen=True, kw_only=True)
class Repair:
    name: ActionName
    check: Check
    reads: Callable[[Finding, Evidence], Iterable[Read]]
    """The reads that must be complete before the repair runs."""
    steps: Callable[[Finding, Evidence], Iterable[Step]]
    """Build the steps from the changes that are not ignored. The finding has no ``repairable.obstacle``."""
    step_kinds: tuple[StepKind, ...]
    """How its steps are written. A repair that rewrites a resource's body has none."""
    summary: Callable[[tuple[Step, ...]], str]
    covers: Callable[[Change], bool] = lambda _: True
    """Say whether this repair handles a change. ``steps`` is given only the changes that it handles."""
    chosen: Callable[[Finding, Evidence, Sequence[str]], Finding] = lambda finding, *_: finding
    """Return the finding with only the changes to repair, given the globs for the fields that are allowed."""
    leaves: Callable[[Finding, Evidence, Sequence[Step]], str] = lambda *_: ""
    """Say what these steps leave of the finding."""
    guards: Mapping[str, Guard] = field(default_factory=dict)
    joint_guards: Mapping[str, JointGuard] = field(default_factory=dict)
    guard_reads: Callable[[Finding, Remediation], Iterable[Read]] = lambda *_: ()
    """The reads that this repair's own guards need. If a read fails, the guard decides what that means."""
    last_reads: Callable[[Finding, Remediation], Iterable[Read]] = lambda *_: ()
    """The reads to repeat just before each write, since Terraform or a driftd with another ledger may be at work."""
    objection: Callable[[Finding, Evidence, Sequence[Step]], str | None] = lambda *_: None
    """Return a reason for the ``evidence`` guard to refuse, given the reads and the steps about to be written."""
    unattended: Guard = lambda *_: None
    """A further condition for the daemon, as part of the ``unattended`` guard."""
    grace_setting: str = "grace"
    """The key under ``remediation`` that says how long the daemon waits."""
    checks_match_itself: bool = False
    """The repair's guard checks ``match``, so a finding outside ``--match`` is listed as refused, and not left out."""
    rereads: bool = True
    """Whether ``reads`` are repeated before the write. That is needless if the steps cover the whole finding."""
    late_steps: Callable[[Finding, Evidence], Iterable[Step]] | None = None
    """Return any steps that turn out to be needed once the others are made, given fresh ``reads``."""

    def covered(self, finding: Finding) -> Finding:
        """Return the finding with only the changes that this repair covers."""
        return replace(finding, changes=tuple(filter(self.covers, finding.changes)))

    def steps_for(self, finding: Finding, evidence: Evidence) -> tuple[Step, ...]:
        return tuple(self.steps(self.covered(finding), evidence))

    def all_reads(self, finding: Finding, evidence: Evidence, policy: Remediation) -> set[Read]:
        return {*self.reads(finding, evidence), *self.guard_reads(finding, policy)}


@dataclass(frozen=True)
class Candidate:
    """One proposed action, as the guards see it."""

    repair: Repair
    record: Record
    steps: tuple[Step, ...]
    named: bool = False
    """The user asked for this finding by its ID."""
    knows_ignore_changes: bool = False
    """Code, a rule or its source's settings give the `ignore_changes` of its block, or it has no block."""

    @property
    def finding(self) -> Finding:
        return self.record.finding


@dataclass(frozen=True)
class GuardContext:
    """What the guards know beyond the action itself."""

    risks: Risks
    policy: Remediation
    unattended: bool
    assumed_unlocked: Collection[str] = ()
    journal: Sequence[Action] = ()
    attachments: Collection[tuple[str, str]] = ()
    """Each MIG and pool that the ledger has seen attached."""
    ledger_lost: bool = False

    @property
    def evidence(self) -> Evidence:
        return self.risks.evidence

    def with_evidence(self, evidence: Evidence) -> "GuardContext":
        return replace(self, risks=replace(self.risks, evidence=evidence))

    def risk(self, guard: str, finding: Finding) -> str | None:
        """Return the refusal for the first of the finding's risks that this guard refuses."""
        return next((risk.refusal for risk in self.risks.of(finding) if risk.guard == guard), None)


def numeric_id(evidence: Evidence, ref: Ref) -> str | None:
    live = evidence.live(ref)
    return live.numeric_id if live else None
