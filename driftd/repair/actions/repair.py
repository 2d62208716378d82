"""What every repair declares, and what its guards are given."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from driftd.checks.check import Check
from driftd.compare.evidence import Evidence
from driftd.config.schema import Remediation
from driftd.model.actions import Action, ActionName, Part, Step
from driftd.model.changes import Change
from driftd.model.findings import Finding
from driftd.model.globs import matches
from driftd.model.locks import StateVersion
from driftd.model.memory import Record
from driftd.model.reads import Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource

if TYPE_CHECKING:
    from driftd.gcp.writes import Writer

Body = dict[str, Any]
Guard = Callable[["Case", "Context"], str | None]
"""Returns its reason to refuse, or ``None``."""
JointGuard = Callable[["Case", "Context", Sequence["Case"]], str | None]
"""A guard that is also given every action in the project that has passed the guards before it."""


class UnrepairableError(Exception):
    """No setting would make this finding repairable. The text says why."""


@dataclass(frozen=True)
class Write:
    """One call to make."""

    subject: Ref
    steps: Sequence[Step]
    live: Resource
    body: Body
    """The resource as it was just read. Empty if it does not exist."""
    backup: Body | None
    """For an undo, what the repair saved."""


@dataclass(frozen=True, kw_only=True)
class StepKind:
    """How the steps on one part of a resource are read, written and undone."""

    part: Part
    value: Callable[[Resource, str], str | None]
    """The value that a live resource has for a step's key."""
    write: Callable[["Writer", Write], None]
    """Make the steps in one call. All else that the resource has must stay as it was read."""
    deletes: bool = False
    """The step deletes its resource. So the journal keeps a backup, and the resource's absence is expected."""
    reverse: Callable[[Step], Step] = Step.reversed
    can_undo: Callable[["Writer", Step], bool] = lambda *_: True
    """Given the reversed step. One that cannot be undone is left out of the undo."""
    identity: Callable[[Step], Hashable] = lambda step: (step.part, step.subject, step.key)
    """Steps with the same identity are the same repair, which the daemon never makes again after an undo."""


@dataclass(frozen=True, kw_only=True)
class Repair:
    name: ActionName
    check: Check
    reads: Callable[[Finding, Evidence], Iterable[Read]]
    """The reads that must be complete before the repair runs."""
    steps: Callable[[Finding, Evidence], Iterable[Step]]
    """Builds the steps from the changes that are not ignored. May raise UnrepairableError."""
    step_kinds: tuple[StepKind, ...]
    summary: Callable[[tuple[Step, ...]], str]
    covers: Callable[[Change], bool] = lambda _: True
    """Whether a change is one that it repairs. ``steps`` is given no other."""
    guards: Mapping[str, Guard] = field(default_factory=dict)
    joint_guards: Mapping[str, JointGuard] = field(default_factory=dict)
    guard_reads: Callable[[Finding, Remediation], Iterable[Read]] = lambda *_: ()
    """What its own guards need. If one fails, the guard decides what that means."""
    last_reads: Callable[[Finding, Remediation], Iterable[Read]] = lambda *_: ()
    """Made just before each write, since Terraform or a driftd with another ledger may be at work."""
    objection: Callable[[Finding, Evidence, Sequence[Step]], str | None] = lambda *_: None
    """What in its reads speaks against it, as part of the ``evidence`` guard. Given the steps about to be written."""
    unattended: Guard = lambda *_: None
    """A further condition for the daemon, as part of the ``unattended`` guard."""
    grace_setting: str = "grace"
    """The key under ``remediation`` that says how long the daemon waits."""
    checks_match_itself: bool = False
    """Its own guard checks ``match``. So a finding outside ``--match`` is listed as refused, and not left out."""
    rereads: bool = True
    """Its ``reads`` are made again just before the write. Not needed where the steps are the whole finding."""
    late_steps: Callable[[Finding, Evidence], Iterable[Step]] | None = None
    """Steps that may turn out to be needed once the others are made. It is given fresh ``reads``."""

    def part_of(self, finding: Finding) -> Finding:
        """The finding with only the changes that this repair covers."""
        return replace(finding, changes=tuple(filter(self.covers, finding.changes)))

    def steps_for(self, finding: Finding, evidence: Evidence) -> tuple[Step, ...]:
        finding = self.part_of(finding)
        if any(change.digests for change in finding.changes):
            raise UnrepairableError(
                "State marks the value as sensitive, so driftd does not keep it. Run `terraform apply`."
            )
        return tuple(self.steps(finding, evidence))

    def all_reads(self, finding: Finding, evidence: Evidence, policy: Remediation) -> set[Read]:
        return {*self.reads(finding, evidence), *self.guard_reads(finding, policy)}


@dataclass(frozen=True)
class Case:
    """One proposed action, as the guards see it."""

    repair: Repair
    record: Record
    steps: tuple[Step, ...]
    versions: Mapping[str, StateVersion]
    """The version and lock of each state behind the finding, by name."""
    named: bool = False
    """The user asked for this finding by its ID."""
    rests_on_plan: bool = False
    unread_code: str | None = None
    """Why the `ignore_changes` of its block could not be read, if it could not."""
    knows_ignore_changes: bool = False
    """Code, a rule or its source's settings give the `ignore_changes` of its block, or it has no block."""

    @property
    def finding(self) -> Finding:
        return self.record.finding


@dataclass(frozen=True)
class Context:
    """What the guards know beyond the action itself."""

    evidence: Evidence
    policy: Remediation
    unattended: bool
    changing: Collection[str] = ()
    """States that changed during the scan."""
    assumed_unlocked: Collection[str] = ()
    journal: Sequence[Action] = ()
    attachments: Collection[tuple[str, str]] = ()
    """Each MIG and pool that the ledger has seen attached."""
    absorbed: Collection[tuple[str, str, str | None]] = ()
    """Each resource, field and member whose value in state came from drift, and was not acknowledged."""
    rolled_back: Collection[str] = ()
    """States whose serial is lower than one seen before."""
    ledger_lost: bool = False


def is_matched(ref: Ref, globs: Sequence[str]) -> bool:
    """A glob is held against the bare name, unless it has a slash in it."""
    return any(matches(glob, ref if "/" in glob else ref.name) for glob in globs)


def numeric_id(evidence: Evidence, ref: Ref) -> str | None:
    live = evidence.live(ref)
    return live.numeric_id if live else None
