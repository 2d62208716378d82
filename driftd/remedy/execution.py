"""Make one action's steps: journal first, then write, then read back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from driftd.model.actions import Action, Refusal, Result, Step
from driftd.model.errors import StaleError, WriteError
from driftd.remedy import batches
from driftd.remedy.batches import Batch
from driftd.remedy.repairs.repair import Body
from driftd.remedy.session import WriteSession

_MOST_ATTEMPTS = 4
"""Reads and writes of one resource, when someone else keeps changing its fingerprint."""


class _RefusedError(Exception):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.refusal = refusal


@dataclass
class Execution:
    session: WriteSession
    action: Action
    backup: Body | None = None
    """For an undo, what the repair saved."""
    last_check: Callable[[], Refusal | None] = lambda: None
    """Asked just before each try at the first write."""
    late_steps: Callable[[], Sequence[Step]] = tuple
    """Any further steps that turn out to be needed once the others are made."""
    _journalled: tuple[Step, ...] = field(default=(), init=False)
    _batches_made: int = field(default=0, init=False)

    def run(self) -> Action:
        """Returns the action as it ended. It is in the journal if any write was tried."""
        try:
            self._make_all()
        except _RefusedError as error:
            ended = self.action.refused(error.refusal)
        except WriteError as error:
            if self._journalled and error.may_have_landed:
                return self._leave_pending(f"{error} The write may have been made. The next run will find out.")
            is_rejected = error.rejected_by_api and not self._batches_made
            ended = replace(self.action.ended(Result.FAILED, str(error)), rejected_by_api=is_rejected)
        else:
            ended = replace(self.action, result=Result.DONE)
        if ended.result is not Result.REFUSED:
            self.session.notify(ended)
        return self.session.save(ended) if self._journalled else ended

    def _leave_pending(self, message: str) -> Action:
        self.session.save(self.action.ended(Result.PENDING, message))
        self.session.notify(failed := self.action.ended(Result.FAILED, message))
        return failed

    def _make_all(self) -> None:
        for steps in batches.grouped(self.action.steps):
            self._make(steps)
            self._batches_made += 1
        late = self.late_steps()
        self.action = replace(self.action, steps=tuple(dict.fromkeys([*self.action.steps, *late])))
        for steps in batches.grouped(late):
            self._make(steps)

    def _make(self, steps: tuple[Step, ...]) -> None:
        is_first = not self._batches_made
        # Later steps may have come about through the first: a zonal MIG takes its own VMs out of a pool.
        is_ours = not is_first
        for _ in range(_MOST_ATTEMPTS):
            batch = batches.read(self.session.writer, steps)
            if not batch.outstanding and is_ours:
                return None
            if batch.is_disturbed or (is_first and len(batch.outstanding) < len(steps)):
                message = f"{batch.subject.name} has changed since it was read, so it was left alone."
                raise (
                    _RefusedError(Refusal("evidence", message))
                    if is_first
                    else WriteError(f"{message} The rest was done.")
                )
            self._check_and_journal(batch)
            try:
                batch.write(self.session.writer, self.backup)
            except StaleError as stale:
                is_ours |= stale.may_have_landed
                continue
            except WriteError as error:
                # If the change is there all the same, someone else made it, and an undo must not take it away.
                if error.rejected_by_api and not is_ours:
                    raise
                return self._read_back(steps, error)
            return self._read_back(steps, None)
        raise WriteError(
            f"{steps[0].subject.name} was changed by someone else during each of {_MOST_ATTEMPTS} tries.",
            rejected_by_api=not is_ours,
        )

    def _check_and_journal(self, batch: Batch) -> None:
        if not self._batches_made and (refusal := self.last_check()):
            raise _RefusedError(refusal)
        if self._journalled != self.action.steps:
            self.session.save(replace(self.action, result=Result.PENDING), batch.body if batch.kind.deletes else None)
            self._journalled = self.action.steps

    def _read_back(self, steps: tuple[Step, ...], failure: WriteError | None) -> None:
        """Raise unless the cloud shows the steps. A write may land though its reply is lost, or do nothing."""
        try:
            outstanding = batches.read(self.session.writer, steps).outstanding
        except WriteError as error:
            raise failure or WriteError(str(error), may_have_landed=True) from None
        if outstanding:
            raise failure or WriteError("Google accepted the write, but reading back does not show it.")
