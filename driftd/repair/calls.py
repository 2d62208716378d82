"""Group an action's steps into calls, and compare each group with its resource as it is now."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from driftd.catalog import kind_of
from driftd.gcp.writes import Writer
from driftd.model.actions import Step
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.repair.actions import STEP_KINDS
from driftd.repair.actions.repair import Body, StepKind, Write


@dataclass(frozen=True)
class Batch:
    """Steps that one call can make, and their resource as it was just read."""

    steps: tuple[Step, ...]
    body: Body | None
    """``None`` if the resource does not exist."""

    @property
    def subject(self) -> Ref:
        return self.steps[0].subject

    @property
    def kind(self) -> StepKind:
        return STEP_KINDS[self.steps[0].part]

    @cached_property
    def _live(self) -> Resource | None:
        return None if self.body is None else kind_of(self.subject).from_api(self.subject, self.body)

    @cached_property
    def _values(self) -> dict[Step, str | None]:
        return {step: self.kind.value(self._live, step.key) if self._live else None for step in self.steps}

    @property
    def outstanding(self) -> list[Step]:
        """The steps whose result the resource does not show."""
        return [step for step, value in self._values.items() if value != step.after]

    @property
    def changed_by_someone_else(self) -> bool:
        """Whether someone deleted or replaced the resource, or gave a step's key a third value."""
        if self._live is None:
            return not self.kind.deletes
        is_replaced = self.steps[0].subject_id not in (None, self._live.numeric_id)
        return is_replaced or any(value not in (step.before, step.after) for step, value in self._values.items())

    def write(self, writer: Writer, backup: Body | None) -> None:
        """Make the outstanding steps."""
        live = self._live or Resource(self.subject)
        self.kind.write(writer, Write(self.subject, self.outstanding, live, self.body or {}, backup))


def grouped(steps: Sequence[Step]) -> list[tuple[Step, ...]]:
    return [tuple(group) for _, group in groupby(steps, key=lambda step: (step.part, step.subject))]


def read(writer: Writer, steps: tuple[Step, ...]) -> Batch:
    return Batch(steps, writer.fetch(steps[0].subject))


def reversal(writer: Writer, steps: Sequence[Step]) -> list[Batch]:
    """The batches that would undo these steps."""
    return read_all(writer, [STEP_KINDS[step.part].reverse(step) for step in steps])


def left_to_undo(writer: Writer, reversing: Sequence[Batch]) -> tuple[Step, ...]:
    """The steps of a ``reversal`` that are outstanding, and can still be made."""
    return tuple(step for batch in reversing for step in batch.outstanding if batch.kind.can_undo(writer, step))


def read_all(writer: Writer, steps: Sequence[Step]) -> list[Batch]:
    return [read(writer, group) for group in grouped(steps)]
