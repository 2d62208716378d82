"""Group an action's steps by API call, and read each group's resource as it is now."""

from collections.abc import Sequence
from itertools import groupby

from driftd.gcp.writes import ComputeWriter
from driftd.model.actions import Step
from driftd.repair.actions import STEP_KINDS
from driftd.repair.actions.repair import StepGroup


def grouped(steps: Sequence[Step]) -> list[tuple[Step, ...]]:
    return [tuple(group) for _, group in groupby(steps, key=lambda step: (step.part, step.subject))]


def read(writer: ComputeWriter, steps: tuple[Step, ...]) -> StepGroup:
    return StepGroup(STEP_KINDS[steps[0].part], steps, writer.fetch(steps[0].subject))


def read_all(writer: ComputeWriter, steps: Sequence[Step]) -> list[StepGroup]:
    return [read(writer, group) for group in grouped(steps)]


def reversal(writer: ComputeWriter, steps: Sequence[Step]) -> list[StepGroup]:
    """Return the groups that would undo these steps."""
    return read_all(writer, [STEP_KINDS[step.part].reverse(step) for step in steps])


def left_to_undo(writer: ComputeWriter, reversing: Sequence[StepGroup]) -> tuple[Step, ...]:
    """Return the steps of a ``reversal`` that are outstanding, and can still be made."""
    return tuple(step for group in reversing for step in group.outstanding if group.kind.can_undo(writer, step))
