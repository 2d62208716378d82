"""Reverse one entry of the journal."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime

from driftd.config.schema import Compute, Config
from driftd.engine.clock import Clock
from driftd.engine.live_reads import LiveReads
from driftd.gcp.clients import Clients
from driftd.ledger import journal
from driftd.ledger.database import Database
from driftd.model.actions import Action, Refusal, RefusedError, Result, Step
from driftd.model.errors import LedgerError, WriteError
from driftd.model.reads import Answer, Read
from driftd.repair import calls
from driftd.repair.actions import STEP_KINDS
from driftd.repair.execution import Execution, undo_of
from driftd.repair.revert import CannotRevertError, goals, requests
from driftd.repair.revert.rewrite import Goal
from driftd.repair.session import WriteSession, write_session
from driftd.runtime.deadline import Deadline


def undo(
    config: Config,
    ledger: Database,
    action_id: str,
    confirm: Callable[[Action], bool],
    now: datetime,
    notify: Callable[[Action], None] = lambda _: None,
) -> Action:
    """Undo an action. The lock is not held while ``confirm`` waits, so everything is checked again after it."""
    clock = Clock(now)
    clients, timeout = Clients(_compute_settings(action_id, config, ledger)), config.timeout.total_seconds()

    def read(reads: Iterable[Read]) -> Mapping[Read, Answer]:
        with closing(LiveReads(clients, Deadline(timeout))) as cloud:
            return cloud.read(set(reads))

    with write_session(clients, ledger, Deadline(timeout)) as session:
        shown, _ = _propose(session, action_id, now, read)
    if shown.result is not Result.PLANNED or not confirm(shown):
        return shown
    with write_session(clients, ledger, Deadline(timeout), notify, clock.current) as session:
        action, goal = _propose(session, action_id, now, read)
        action = replace(action, id=shown.id)
        if action.result is not Result.PLANNED:
            return action
        if goal:
            return Execution(session, action, goal=goal).run()
        backup = session.backup(action_id)
        if backup is None and any(STEP_KINDS[step.part].deletes for step in action.steps):
            return action.refused(Refusal(None, "The ledger has no backup of what was deleted."))
        return Execution(session, action, backup).run()


def _compute_settings(action_id: str, config: Config, ledger: Database) -> Compute:
    """Return the settings, with the endpoint at which the action was made."""
    with ledger.transaction() as connection:
        entry = _find(journal.load(connection), action_id)
    endpoint = config.compute.endpoint or entry.endpoint
    if not entry.was_made_at(endpoint):
        raise LedgerError(f"Action {action_id} was made at {entry.endpoint or 'Google'}, not at {endpoint}.")
    return config.compute.model_copy(update={"endpoint": endpoint})


def _find(entries: Sequence[Action], action_id: str) -> Action:
    for entry in entries:
        if entry.id == action_id:
            return entry
    raise LedgerError(f"The journal has no action {action_id}. `driftd journal` lists them; check --ledger.")


def _propose(session: WriteSession, action_id: str, now: datetime, read: goals.Reader) -> tuple[Action, Goal | None]:
    """Return the undo of an action as planned, refused or failed, and its goal if it rewrites a body."""
    entries = session.entries()
    entry = _find(entries, action_id)
    action = undo_of(entry, now)
    undos = [other.result for other in entries if other.undoes == entry.id and not other.changed_nothing]
    if entry.undoes:
        return action.refused(Refusal(None, "That entry is itself an undo. To repair again, run `driftd fix`.")), None
    if Result.DONE in undos:
        return action.refused(Refusal(None, "It has been undone already.")), None
    if entry.changed_nothing:
        return action.refused(Refusal(None, "That action changed nothing, so there is nothing to undo.")), None
    # If the action or an earlier undo stopped part-way, the steps that are still in place are reversed.
    is_whole = entry.result is Result.DONE and not undos
    try:
        if not entry.rewrites_body:
            return replace(action, steps=_steps_left(session, entry, is_whole=is_whole)), None
        goal = goals.of_undo(entry, session.backup(entry.id), read, is_whole=is_whole)
        live = session.writer.fetch(entry.resource.whole)
        requests.writes(entry.resource.whole, live, goal.body(live))
    except RefusedError as error:
        return action.refused(error.refusal), None
    except CannotRevertError as error:
        return action.refused(Refusal("evidence", str(error))), None
    except WriteError as error:
        return action.ended(Result.FAILED, str(error)), None
    return replace(action, steps=tuple(step.reversed() for step in entry.steps)), goal


def _steps_left(session: WriteSession, entry: Action, *, is_whole: bool) -> tuple[Step, ...]:
    groups = calls.reversal(session.writer, entry.steps)
    left = sum(len(group.outstanding) for group in groups)
    if any(group.changed_by_someone_else for group in groups) or (is_whole and left < len(entry.steps)):
        raise RefusedError(goals.CHANGED_SINCE)
    if not (steps := calls.left_to_undo(session.writer, groups)):
        raise RefusedError(goals.NOTHING_LEFT)
    return steps
