"""Make one action's steps: journal first, then write, then read back."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial

from driftd.gcp.writes import BusyError, StoppedError, Write
from driftd.model.actions import UNDO, Action, Refusal, RefusedError, Result, Step
from driftd.model.errors import MovedError, StaleError, WriteError
from driftd.model.refs import Ref
from driftd.model.text import count
from driftd.repair import calls
from driftd.repair.actions.repair import Body, StepGroup
from driftd.repair.revert import CannotRevertError, requests, undo_values
from driftd.repair.revert.rewrite import Goal, Rewrite, is_replaced, with_new_id
from driftd.repair.session import WriteSession

_MOST_ATTEMPTS = 4
"""The limit on tries in a row that make no progress, because someone else keeps changing the resource."""
_NOT_SHOWN = "Google accepted the write, but reading back does not show it."
_UNCONFIRMED = "The write may have been made. The next run will find out."


def undo_of(entry: Action, now: datetime) -> Action:
    """Return a planned undo of an action, with no steps yet."""
    planned = entry.ended(Result.PLANNED, f"Undo {entry.action} {entry.id}.")
    return replace(
        planned, id=secrets.token_hex(6), action=UNDO, undoes=entry.id, time=now, steps=(), rejected_by_api=False
    )


@dataclass
class Execution:
    session: WriteSession
    action: Action
    backup: Body | None = None
    """For an undo, the body that the repair saved."""
    last_check: Callable[[Sequence[Step]], Refusal | None] = lambda _: None
    """Return a reason not to write these steps. This is called just before each try."""
    late_steps: Callable[[], Sequence[Step]] = tuple
    """Return any further steps that turn out to be needed once the others are made."""
    undo_if_harmful: Callable[[Action], str | None] = lambda _: None
    """Say what harm the cloud shows, and what was done about it. Raise WriteError if that cannot be read.

    This is called last, if anything may have been written.
    """
    goal: Goal | None = None
    """The body to write, for an action that ``rewrites_body``."""
    _journalled: bool = field(default=False, init=False)
    _saved: Body | None = field(default=None, init=False, repr=False)
    """What an undo will need. It is saved with each update of the entry, in case the ledger is lost part-way."""
    _has_written: bool = field(default=False, init=False)
    _begun: Rewrite | None = field(default=None, init=False)
    """The whole change to a body, once some of it has been made."""

    def run(self) -> Action:
        """Return the action as it ended. It is in the journal if any write was tried."""
        try:
            ended = self._checked(self._attempt())
        except BaseException:
            if self._journalled:
                self.session.notify(self.action.ended(Result.FAILED, f"It was interrupted. {_UNCONFIRMED}"))
            raise
        reported = replace(ended, result=Result.FAILED) if ended.result is Result.PENDING else ended
        # Notify first, since updating the journal may fail.
        if ended.result is not Result.REFUSED:
            self.session.notify(reported)
        if self._journalled:
            self._save(ended)
        return reported

    def _attempt(self) -> Action:
        """Make the steps, and return the action as the journal should have it."""
        try:
            self._rewrite(self.goal) if self.goal else self._make_all()
        except RefusedError as error:
            return self._failed(WriteError(str(error))) if self._has_written else self.action.refused(error.refusal)
        except WriteError as error:
            if self._journalled and error.may_have_landed:
                return self.action.ended(Result.PENDING, f"{error} {_UNCONFIRMED}")
            return self._failed(error)
        return replace(self.action, result=Result.DONE)

    def _checked(self, ended: Action) -> Action:
        """An action that stopped part-way is checked too: one detach is enough for a zonal MIG to empty a pool."""
        if not self._journalled or ended.changed_nothing:
            return ended
        try:
            harm = self.undo_if_harmful(ended)
        except WriteError as error:
            if ended.result is not Result.DONE:
                return ended
            return ended.ended(Result.FAILED, f"It was made. {error} `driftd undo {ended.id}` reverses it.")
        if harm is None:
            return ended
        return ended.ended(Result.PENDING if ended.result is Result.PENDING else Result.FAILED, harm)

    def _failed(self, error: WriteError) -> Action:
        if self._has_written:
            undo = "" if self.action.undoes else f" `driftd undo {self.action.id}` reverses it."
            return self.action.ended(Result.FAILED, f"{error} Part of the change was made.{undo}")
        is_rejected = error.rejected_by_api
        message = f"{error} Nothing was changed." if is_rejected or not self._journalled else str(error)
        return replace(self.action.ended(Result.FAILED, message), rejected_by_api=is_rejected)

    def _save(self, action: Action) -> None:
        self.session.save(action, self._saved)

    def _make_all(self) -> None:
        for steps in calls.grouped(self.action.steps):
            self._make(steps)
        late = self.late_steps()
        self.action = replace(self.action, steps=tuple(dict.fromkeys([*self.action.steps, *late])))
        for steps in calls.grouped(late):
            self._make(steps)

    def _make(self, steps: tuple[Step, ...]) -> None:
        """Read, check and write, and go round again while the resource changes between the read and the write."""
        writer, tries = self.session.writer, 0
        left, stale = len(steps), None

        def attempt() -> None:
            nonlocal left, tries, steps
            group = calls.read(writer, steps)
            if len(group.outstanding) < left:
                left, tries = len(group.outstanding), 0
                self._has_written |= stale is not None and stale.may_have_landed
                if isinstance(stale, MovedError) and left and not self._has_written:
                    steps = self._drop_steps_of_others(group)
                    group = replace(group, steps=steps)
            self._write(group)

        while True:
            try:
                return writer.while_busy(attempt)
            except StaleError as error:
                stale, tries = error, tries + 1
                _stop_if_last(error, tries)

    def _drop_steps_of_others(self, group: StepGroup) -> tuple[Step, ...]:
        """Drop the steps that someone else has made, so that an undo leaves them. Return the other steps."""
        theirs = set(group.steps) - set(group.outstanding)
        message = f"{self.action.message} Someone else moved {count(len(theirs), 'VM')} first."
        ours = tuple(step for step in self.action.steps if step not in theirs)
        self.action = replace(self.action, steps=ours, message=message)
        return tuple(group.outstanding)

    def _write(self, group: StepGroup) -> None:
        # Later steps may have come about through the first: a zonal MIG takes its own VMs out of a pool.
        if self._has_written and not group.outstanding:
            return
        if group.changed_by_someone_else or (not self._has_written and len(group.outstanding) < len(group.steps)):
            message = f"{group.subject.name} has changed since it was read, so it was left alone."
            raise RefusedError(Refusal("evidence", message))
        self._check_and_journal(group.outstanding, group.body if group.kind.deletes else None)
        failure = self._send(lambda: group.kind.write(self.session.writer, replace(group, backup=self.backup)))
        if isinstance(failure, StaleError | BusyError):
            raise failure
        if StepGroup(group.kind, group.steps, self._read_back(group.subject, failure)).outstanding:
            raise failure or WriteError(_NOT_SHOWN)
        self._has_written = True

    def _rewrite(self, goal: Goal) -> None:
        """Make one request at a time. Each is built from the latest read, which also confirms the one before it."""
        writer, whole, tries = self.session.writer, self.action.resource.whole, 0

        def attempt() -> None:
            nonlocal tries
            live = writer.fetch(whole)
            while True:
                rewrite, write = self._next_write(goal, live)
                self._check_and_journal(self.action.steps, rewrite.backup(goal.is_secret))
                failure = self._send(partial(writer.send, whole, write, may_hold_secrets=goal.may_hold_secrets))
                if isinstance(failure, StaleError | BusyError) and not failure.may_have_landed:
                    raise failure
                before, live = rewrite.made(live), self._read_back(whole, failure)
                made = rewrite.made(live)
                if all(swap in before for swap in made):
                    raise failure or WriteError(_NOT_SHOWN)
                self.action, self._has_written, self._begun = with_new_id(self.action, live), True, rewrite
                tries = 0
                if len(made) == len(rewrite.swaps):
                    return
                if any(swap not in made for swap in before):
                    raise WriteError("Someone else changed the same fields meanwhile.")

        while True:
            try:
                return writer.while_busy(attempt)
            except StaleError as error:
                _stop_if_last(error, tries := tries + 1)

    def _next_write(self, goal: Goal, live: Body | None) -> tuple[Rewrite, Write]:
        """Return the whole change, which the first write fixes, and the next request towards it."""
        whole = self.action.resource.whole
        try:
            if rewrite := self._begun:
                if is_replaced(self.action, live):
                    raise RefusedError(Refusal("evidence", "The resource was replaced meanwhile."))
                wanted = rewrite.finished(live)
            else:
                wanted = goal.body(live)
                rewrite = Rewrite(whole, undo_values.swaps(live, wanted), goal.may_hold_secrets)
            writes = requests.writes(whole, live, wanted)
        except CannotRevertError as error:
            raise RefusedError(Refusal("evidence", str(error))) from None
        if not writes:
            raise RefusedError(Refusal("evidence", "The resource already has these values."))
        return rewrite, writes[0]

    def _send(self, write: Callable[[], None]) -> WriteError | None:
        """Make one write. Return its failure if it is worth another try, or if only reading back can tell."""
        try:
            write()
        except (StaleError, BusyError) as error:
            return error
        except WriteError as error:
            if isinstance(error, StoppedError) and not error.may_have_landed:
                raise RefusedError(Refusal("unattended", str(error))) from None
            # If the change is there all the same, someone else made it, and an undo must not take it away.
            if error.rejected_by_api and not self._has_written:
                raise
            return error
        return None

    def _check_and_journal(self, steps: Sequence[Step], backup: Body | None) -> None:
        if refusal := self.last_check(steps):
            raise RefusedError(refusal)
        if not self._has_written:
            self.action = replace(self.action, time=self.session.clock())
        self._saved = backup
        self._save(replace(self.action, result=Result.PENDING))
        self._journalled = True

    def _read_back(self, subject: Ref, failure: WriteError | None) -> Body | None:
        """Read a resource after a write, which may land though its reply is lost, or do nothing."""
        try:
            return self.session.writer.fetch(subject)
        except WriteError as error:
            raise failure or WriteError(str(error), may_have_landed=True) from None


def _stop_if_last(error: StaleError, tries: int) -> None:
    if tries == _MOST_ATTEMPTS:
        message = f"{error} That was the last of {tries} tries, each after a fresh read."
        raise WriteError(message, rejected_by_api=not error.may_have_landed) from None
