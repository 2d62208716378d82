"""The states and plans of one scan: fetch them, and notice when Terraform is at work on one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from driftd import sources, terraform
from driftd.config.schema import Config, StateSource
from driftd.deadline import ONE_AT_A_TIME, Deadline
from driftd.logs import log
from driftd.model.errors import ConfigError, UnreadableError
from driftd.model.findings import Basis
from driftd.model.gaps import Gap, Reason
from driftd.model.locks import Busy, Stamp
from driftd.model.resources import State
from driftd.model.text import series

_DEFAULT_STATE = "terraform.tfstate"
_WORKERS = 16
_TOO_SLOW = "was not read before the scan's time ran out. Raise --timeout."


@dataclass(frozen=True, eq=False)
class Input:
    """One state or plan, or a pattern that led to none."""

    name: str
    basis: Basis
    patterns: frozenset[str]
    """The configured sources that led to it, as keys."""
    named_projects: frozenset[str]
    assume_unlocked: bool
    source: sources.Source | None = None
    stamp: Stamp | None = None
    """Taken just before the read."""
    state: State | None = None
    problem: str | None = None

    @property
    def key(self) -> str:
        return self.source.key if self.source else self.name

    @property
    def projects(self) -> frozenset[str]:
        return self.named_projects | (self.state.projects if self.state else frozenset())

    @property
    def gap(self) -> Gap | None:
        if self.problem is None:
            return None
        project = next(iter(self.named_projects)) if len(self.named_projects) == 1 else None
        # The local backend empties the file before each write, and leaves it so for the start of a first apply.
        is_being_written = self.state is None and self.stamp and self.stamp.lock and not self.stamp.lock.planning
        reason = Reason.STATE_BUSY if is_being_written else Reason.STATE_UNREADABLE
        return Gap(reason, f"{self.name} {self.problem}", source=self.name, project=project)

    def fresh_stamp(self) -> Stamp:
        """A source that can no longer be reached has no version, and so counts as changed."""
        try:
            return self.source.stamp() if self.source else Stamp(None)
        except UnreadableError:
            return Stamp(None)


class Inputs:
    def __init__(
        self,
        config: Config,
        plans: Sequence[str],
        locator: sources.Locator,
        deadline: Deadline,
        earlier: Sequence[Input],
    ) -> None:
        """A state in ``earlier`` whose version is unchanged is neither downloaded nor parsed again."""
        self._config, self._deadline = config, deadline
        self._earlier = {(item.key, item.name, item.basis): item for item in earlier}
        self.items = locate(config, plans, locator, deadline)
        self.read(self.items)
        self._earlier = {}

    @property
    def states(self) -> list[State]:
        return [item.state for item in self.items if item.state]

    def read(self, items: Sequence[Input]) -> list[Input]:
        """Read these afresh, and return what they have become."""
        read = {item: replace(item, state=None, problem=_TOO_SLOW) for item in items if item.source}
        read.update(self._deadline.run(self._read, list(read), _WORKERS))
        self.items = [read.get(item, item) for item in self.items]
        return list(read.values())

    def look_again(self) -> tuple[list[Input], list[Busy]]:
        """The inputs that changed since they were read, and those that are busy, which includes them."""
        watched = [item for item in self.items if item.stamp and item.stamp.version and item.basis is Basis.STATE]
        stamps = dict(self._deadline.run(Input.fresh_stamp, watched, _WORKERS))
        changed, busy = [], []
        for item in watched:
            before, after = item.stamp or Stamp(None), stamps.get(item, Stamp(None))
            locks = [lock for lock in (after.lock, before.lock) if lock and not lock.planning]
            if before.version != after.version:
                changed.append(item)
            if item.state and (locks or before.version != after.version):
                busy.append(Busy(item.name, item.projects, next(iter(locks), None)))
        return changed, busy

    def _read(self, item: Input) -> Input:
        assert item.source is not None
        stamp = None
        earlier = self._earlier.get((item.key, item.name, item.basis))
        try:
            stamp = item.source.stamp()
            if earlier and earlier.state and earlier.stamp and stamp.version and stamp.version == earlier.stamp.version:
                return replace(item, stamp=stamp, state=earlier.state, problem=earlier.problem)
            data = item.source.read(self._config.max_state_size)
            with ONE_AT_A_TIME:
                state = terraform.parse(data, item.name, item.basis)
        except UnreadableError as error:
            return replace(item, stamp=stamp, state=None, problem=str(error))
        log.debug("state read", source=item.name, serial=state.serial, resources=len(state.claims))
        problem = None
        if state.unidentified:
            problem = (
                f"records no link, or project, location and name, for {series(state.unidentified)}. "
                "Refresh the state, or remove the entry."
            )
        return replace(item, stamp=stamp, state=state, problem=problem)


def new_locator(config: Config) -> sources.Locator:
    return sources.Locator(
        request_timeout=config.compute.request_timeout.total_seconds(),
        retries=config.compute.retries,
        backoff=config.compute.backoff.total_seconds(),
        limit=config.max_state_size,
    )


def locate(config: Config, plans: Sequence[str], locator: sources.Locator, deadline: Deadline) -> list[Input]:
    """Every state and plan that the sources lead to, once each, unread."""
    entries = _entries(config, plans)

    def expand(number: int) -> list[Input]:
        entry, basis = entries[number]
        blank, exclude = _unlocated(entry, basis), config.exclude_states if basis is Basis.STATE else ()
        try:
            found = locator.locate(entry.source, exclude=exclude, headers_from_env=entry.headers_from_env)
        except UnreadableError as error:
            return [replace(blank, problem=str(error))]
        return [replace(blank, name=source.name, source=source) for source in found]

    located = dict(deadline.run(expand, range(len(entries)), _WORKERS))
    found: dict[tuple[str, Basis], Input] = {}
    for number, (entry, basis) in enumerate(entries):
        for item in located.get(number, [replace(_unlocated(entry, basis), problem=_TOO_SLOW)]):
            first = found.get((item.key, basis), item)
            found[item.key, basis] = replace(
                first,
                named_projects=first.named_projects | item.named_projects,
                patterns=first.patterns | item.patterns,
                assume_unlocked=first.assume_unlocked or item.assume_unlocked,
            )
    return sorted(found.values(), key=lambda item: item.name)


def _entries(config: Config, plans: Sequence[str]) -> list[tuple[StateSource, Basis]]:
    states = config.states or ([] if plans else [StateSource(source=_DEFAULT_STATE)])
    given = [*(entry.source for entry in states), *plans]
    if "-" in plans and any(entry.source == "-" for entry in states):
        raise ConfigError("Standard input can hold a state or a plan, not both. Give one of them as a file.")
    if "" in plans:
        raise ConfigError("--plan was given an empty path.")
    if any(text.lstrip("\ufeff \r\n").startswith("{") and '"' in text for text in given):
        raise ConfigError("A state or plan was given as JSON text, not as a path. Pipe it in, and give - as the path.")
    return [*((entry, Basis.STATE) for entry in states), *((StateSource(source=plan), Basis.PLAN) for plan in plans)]


def _unlocated(entry: StateSource, basis: Basis) -> Input:
    name = sources.display_name(entry.source)
    pattern = name if sources.is_url(name) else os.path.abspath(name)  # noqa: PTH100 - may be a glob
    return Input(
        name, basis, frozenset({pattern} if name != "-" else ()), frozenset(entry.projects), entry.assume_unlocked
    )
