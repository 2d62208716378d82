"""Make an action's steps: journal first, then write, then read back. And settle what a crash left unfinished."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from filelock import Timeout

from driftd.config.schema import Config
from driftd.deadline import Deadline
from driftd.gce.writes import Body, Writer
from driftd.ledger import journal
from driftd.ledger.database import Database
from driftd.logs import log
from driftd.model.actions import Action, Part, Result, Step
from driftd.model.errors import LedgerError, StaleError, WriteError
from driftd.remedy import parts

_MOST_ATTEMPTS = 4
"""Reads and writes of one resource, when someone else keeps changing its fingerprint."""

Refusal = tuple[str, str]


class _RefusedError(Exception):
    """Its arguments are a Refusal."""


class Executor:
    def __init__(
        self, config: Config, ledger: Database, deadline: Deadline, notify: Callable[[Action], None] = lambda _: None
    ) -> None:
        """``notify`` hears of each action as soon as it is done or has failed."""
        self._notify = notify
        self._config, self._ledger, self._deadline = config, ledger, deadline

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Writes from one ledger are made one at a time. So an entry found pending here belongs to no live process."""
        lock = self._ledger.write_lock()
        try:
            lock.acquire(timeout=self._deadline.remaining)
        except Timeout:
            raise LedgerError(f"Another driftd is writing from {self._ledger.path}. Try again later.") from None
        try:
            for entry in self.entries():
                if entry.result is Result.PENDING and entry.was_made_at(self._config.compute.endpoint):
                    self._settle(entry)
            yield
        finally:
            lock.release()

    def entries(self) -> list[Action]:
        with self._ledger.transaction() as connection:
            return journal.load(connection)

    def writer(self) -> closing[Writer]:
        return closing(Writer(self._config.compute, self._deadline))

    def execute(
        self,
        action: Action,
        *,
        backup: Body | None = None,
        objection: Callable[[], Refusal | None] = lambda: None,
        stragglers: Callable[[], Sequence[Step]] = tuple,
    ) -> Action:
        """Call inside ``exclusive``.

        ``objection`` is asked just before each try at the first write. ``stragglers`` gives any further steps that turn
        out to be needed once the others are made.
        """
        entry: Action | None = None
        made = 0
        with self.writer() as writer:

            def before_writing(batch: parts.Batch) -> None:
                nonlocal entry
                if batch.steps[0] == action.steps[0] and (refusal := objection()):
                    raise _RefusedError(*refusal)
                if entry is None or entry.steps != action.steps:
                    saved = batch.body if batch.steps[0].part is Part.TEMPLATE else None
                    entry = self._save(replace(action, result=Result.PENDING), saved)

            try:
                for steps in parts.grouped(action.steps):
                    _make(writer, steps, backup, before_writing, is_first=made == 0)
                    made += 1
                late = stragglers()
                action = replace(action, steps=tuple(dict.fromkeys([*action.steps, *late])))
                for steps in parts.grouped(late):
                    _make(writer, steps, backup, before_writing, is_first=False)
            except _RefusedError as refused:
                ended = action.ended(Result.REFUSED, refused.args[1], refused.args[0])
            except WriteError as error:
                message = str(error)
                if entry and error.may_have_landed:
                    message = f"{error} The write may have been made. The next run will find out."
                    self._save(action.ended(Result.PENDING, message))
                    entry = None
                ended = replace(action.ended(Result.FAILED, message), turned_down=error.turned_down and made == 0)
            else:
                ended = replace(action, result=Result.DONE)
        if ended.result is not Result.REFUSED:
            self._notify(ended)
        return self._save(ended) if entry else ended

    def _settle(self, entry: Action) -> None:
        try:
            with self.writer() as writer:
                left = sum(len(batch.outstanding) for batch in parts.read_all(writer, entry.steps))
        except WriteError as error:
            log.warning("journal entry not settled", id=entry.id, cause=str(error))
            return
        shown = "none" if left == len(entry.steps) else "only part" if left else "all"
        message = f"It was interrupted, and the cloud afterwards showed {shown} of the change."
        self._notify(self._save(entry.ended(Result.FAILED if left else Result.DONE, message)))

    def _save(self, action: Action, backup: Body | None = None) -> Action:
        with self._ledger.transaction() as connection:
            journal.save(connection, action, backup)
        return action


def _make(
    writer: Writer,
    steps: tuple[Step, ...],
    backup: Body | None,
    before_writing: Callable[[parts.Batch], None],
    *,
    is_first: bool,
) -> None:
    """Later steps may have come about through the first: a zonal MIG takes its own VMs out of a pool."""
    is_ours = not is_first
    for _ in range(_MOST_ATTEMPTS):
        batch = parts.read(writer, steps)
        if not batch.outstanding and is_ours:
            return
        if batch.is_disturbed or (is_first and len(batch.outstanding) < len(steps)):
            message = f"{batch.subject.name} has changed since it was read, so it was left alone."
            raise _RefusedError("evidence", message) if is_first else WriteError(f"{message} The rest was done.")
        before_writing(batch)
        failure = None
        try:
            batch.write(writer, backup)
        except StaleError as stale:
            is_ours |= stale.may_have_landed
            continue
        except WriteError as error:
            # If the change is there all the same, someone else made it, and an undo must not take it away.
            if error.turned_down and not is_ours:
                raise
            failure = error
        # Only the cloud can say: a write may land though its reply is lost, or be accepted and do nothing.
        try:
            if not parts.read(writer, steps).outstanding:
                return
        except WriteError as error:
            raise failure or WriteError(str(error), may_have_landed=True) from None
        raise failure or WriteError("Google accepted the write, but reading back does not show it.")
    raise WriteError(
        f"{steps[0].subject.name} was changed by someone else during each of {_MOST_ATTEMPTS} tries.",
        turned_down=not is_ours,
    )
