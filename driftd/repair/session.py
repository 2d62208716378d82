"""Hold a ledger's write lock, keep its journal, and settle the entries that a crash left pending."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from filelock import Timeout

from driftd.gcp.clients import Clients
from driftd.gcp.writes import ComputeWriter
from driftd.ledger import journal, last_writes
from driftd.ledger.database import Database
from driftd.model.actions import Action, Result
from driftd.model.errors import LedgerError, WriteError
from driftd.repair import calls
from driftd.repair.actions.repair import Body
from driftd.repair.revert.rewrite import Rewrite, with_new_id
from driftd.runtime.deadline import Deadline
from driftd.runtime.logs import log


@dataclass(frozen=True)
class WriteSession:
    ledger: Database
    writer: ComputeWriter
    notify: Callable[[Action], None]
    """This is called with each action as soon as it is done or has failed."""
    clock: Callable[[], datetime]
    """The clock that dates each write."""

    def entries(self) -> list[Action]:
        with self.ledger.transaction() as connection:
            return journal.load(connection)

    def backup(self, action_id: str) -> Body | None:
        with self.ledger.transaction() as connection:
            return journal.load_backup(connection, action_id)

    def save(self, action: Action, backup: Body | None = None) -> Action:
        with self.ledger.transaction() as connection:
            journal.save(connection, action, backup)
            last_writes.save_own(connection, self.writer.operations)
        return action


@contextmanager
def write_session(
    clients: Clients,
    ledger: Database,
    deadline: Deadline,
    notify: Callable[[Action], None] = lambda _: None,
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    stop_reason: Callable[[], str | None] = lambda: None,
) -> Iterator[WriteSession]:
    """Hold the ledger's write lock. An entry that is pending by then belongs to no live process, and is settled."""
    lock = ledger.write_lock()
    try:
        lock.acquire(timeout=deadline.remaining)
    except Timeout:
        raise LedgerError(f"Another driftd is writing from {ledger.path}. Try again later.") from None
    try:
        session = WriteSession(ledger, ComputeWriter(clients, deadline, stop_reason), notify, clock)
        for entry in session.entries():
            if entry.result is Result.PENDING and entry.was_made_at(clients.settings.endpoint):
                _settle(session, entry)
        yield session
    finally:
        lock.release()
        clients.drop_connections()


def _settle(session: WriteSession, entry: Action) -> None:
    """Record an interrupted action as done or failed, by what the cloud shows."""
    try:
        if entry.rewrites_body:
            live = session.writer.fetch(entry.resource.whole)
            rewrite = Rewrite.from_backup(entry.resource.whole, session.backup(entry.id), live)
            made, changing = rewrite.made(live), [swap for swap in rewrite.swaps if swap.before != swap.after]
            total, left = len(changing), sum(swap not in made for swap in changing)
            entry = entry if left else with_new_id(entry, live)
        else:
            total = len(entry.steps)
            left = sum(len(group.outstanding) for group in calls.read_all(session.writer, entry.steps))
    except WriteError as error:
        log.warning("journal entry not settled", id=entry.id, cause=str(error))
        return
    shown = "none" if left == total else "only part" if left else "all"
    message = f"It was interrupted, and the cloud afterwards showed {shown} of the change."
    session.notify(session.save(entry.ended(Result.FAILED if left else Result.DONE, message)))
