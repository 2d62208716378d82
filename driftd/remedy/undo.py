"""Reverse one entry of the journal."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from driftd.config.schema import Config
from driftd.deadline import Deadline
from driftd.gce.writes import Writer
from driftd.ledger import journal
from driftd.ledger.database import Database
from driftd.model.actions import UNDO, Action, Part, Result, Step
from driftd.model.errors import LedgerError, WriteError
from driftd.model.refs import Ref
from driftd.remedy import parts
from driftd.remedy.execution import Executor


def undo(config: Config, ledger: Database, action_id: str, confirm: Callable[[Action], bool], now: datetime) -> Action:
    """The lock is not held while ``confirm`` waits, so everything is judged again after it."""
    config = _aimed_at(action_id, config, ledger)
    executor = Executor(config, ledger, Deadline(config.timeout.total_seconds()))
    with executor.exclusive():
        shown = _propose(executor, action_id, now)
    if shown.result is not Result.PLANNED or not confirm(shown):
        return shown
    executor = Executor(config, ledger, Deadline(config.timeout.total_seconds()))
    with executor.exclusive():
        action = replace(_propose(executor, action_id, now), id=shown.id)
        if action.result is not Result.PLANNED:
            return action
        with ledger.transaction() as connection:
            backup = journal.load_backup(connection, action_id)
        return executor.execute(action, backup=backup)


def _aimed_at(action_id: str, config: Config, ledger: Database) -> Config:
    with ledger.transaction() as connection:
        entry = next((entry for entry in journal.load(connection) if entry.id == action_id), None)
    if entry is None:
        raise LedgerError(f"The journal has no action {action_id}. `driftd journal` lists them; check --ledger.")
    endpoint = config.compute.endpoint or entry.endpoint
    if not entry.was_made_at(endpoint):
        raise LedgerError(f"Action {action_id} was made at {entry.endpoint or 'Google'}, not at {endpoint}.")
    return config.model_copy(update={"compute": config.compute.model_copy(update={"endpoint": endpoint})})


def _propose(executor: Executor, action_id: str, now: datetime) -> Action:
    entries = executor.entries()
    entry = next(entry for entry in entries if entry.id == action_id)
    action = replace(
        entry, id=secrets.token_hex(6), action=UNDO, undoes=entry.id, time=now, steps=(), turned_down=False
    )
    undos = [other.result for other in entries if other.undoes == entry.id and not other.changed_nothing]
    if entry.undoes:
        return action.ended(Result.REFUSED, "That entry is itself an undo. To repair again, run `driftd fix`.")
    if Result.DONE in undos or entry.changed_nothing:
        return action.ended(Result.REFUSED, "It has been undone already, or was never made.")
    # Of an action that stopped part-way, or whose undo did, whatever is in place is reversed.
    is_whole = entry.result is Result.DONE and not undos
    try:
        with executor.writer() as writer:
            batches = parts.read_all(writer, [_reversed(step) for step in entry.steps])
            steps = [step for batch in batches for step in batch.outstanding]
            if any(batch.is_disturbed for batch in batches) or (is_whole and len(steps) < len(entry.steps)):
                return action.ended(Result.REFUSED, "The resource has changed since, so it was left alone.", "evidence")
            steps = [step for step in steps if _is_possible(writer, step)]
    except WriteError as error:
        return action.ended(Result.FAILED, str(error))
    if not steps:
        return action.ended(Result.REFUSED, "Nothing of it is left to undo.", "evidence")
    return replace(action.ended(Result.PLANNED, f"Undo {entry.action} {entry.id}."), steps=tuple(steps))


def _reversed(step: Step) -> Step:
    """A template comes back under a new ID."""
    return replace(step.reversed(), subject_id=None) if step.part is Part.TEMPLATE else step.reversed()


def _is_possible(writer: Writer, step: Step) -> bool:
    """A MIG replaces its VMs, and one that is gone cannot go back in the pool."""
    return step.part is not Part.MEMBER or writer.fetch(Ref(step.key)) is not None
