"""The states and plans of one scan: fetch them, and notice when Terraform is at work on one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from driftd import sources, terraform
from driftd.config.schema import Config, StateSource
from driftd.deadline import Deadline
from driftd.logs import log
from driftd.model.errors import ConfigError, UnreadableError
from driftd.model.findings import Basis
from driftd.model.gaps import Gap, Reason
from driftd.model.locks import Busy, Stamp
from driftd.model.resources import State
from driftd.model.text import series

_DEFAULT_STATE = "terraform.tfstate"
_WORKERS = 8
_TOO_SLOW = "was not read before the scan's time ran out. Raise --timeout."


@dataclass(frozen=True, eq=False)
class Input:
    """One state or plan, or a pattern that led to none."""

    name: str
    basis: Basis
    named_projects: frozenset[str]
    source: sources.Source | None = None
    stamp: Stamp | None = None
    """Taken just before the read."""
    state: State | None = None
    problem: str | None = None

    @property
    def projects(self) -> frozenset[str]:
        return self.named_projects | (self.state.projects if self.state else frozenset())

    @property
    def gap(self) -> Gap | None:
        if self.problem is None:
            return None
        project = next(iter(self.named_projects)) if len(self.named_projects) == 1 else None
        return Gap(Reason.STATE_UNREADABLE, f"{self.name} {self.problem}", source=self.name, project=project)


class Inputs:
    def __init__(self, config: Config, plans: Sequence[str], deadline: Deadline) -> None:
        self._config = config
        self._deadline = deadline
        states = config.states or ([] if plans else [StateSource(source=_DEFAULT_STATE)])
        if "-" in plans and any(entry.source == "-" for entry in states):
            raise ConfigError("Standard input can hold a state or a plan, not both. Give one of them as a file.")
        if "" in plans:
            raise ConfigError("--plan was given an empty path.")
        found: dict[tuple[str, Basis], Input] = {}
        for basis, entries in ((Basis.STATE, states), (Basis.PLAN, [StateSource(source=plan) for plan in plans])):
            for item in (item for entry in entries for item in self._locate(entry, basis)):
                key = (item.source.key if item.source else item.name, basis)
                first = found.get(key, item)
                found[key] = replace(first, named_projects=first.named_projects | item.named_projects)
        self.items = sorted(found.values(), key=lambda item: item.name)
        self.read(self.items)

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
        stamps = dict(self._deadline.run(_stamp, watched, _WORKERS))
        changed, busy = [], []
        for item in watched:
            before, after = item.stamp or Stamp(None), stamps.get(item, Stamp(None))
            locks = [lock for lock in (after.lock, before.lock) if lock and not lock.planning]
            if before.version != after.version:
                changed.append(item)
            if item.state and (locks or before.version != after.version):
                busy.append(Busy(item.name, item.projects, next(iter(locks), None)))
        return changed, busy

    def _locate(self, entry: StateSource, basis: Basis) -> Iterable[Input]:
        projects = frozenset(entry.projects)
        try:
            found = sources.locate(entry.source, self._config.exclude_states if basis is Basis.STATE else ())
        except UnreadableError as error:
            return [Input(sources.display_name(entry.source), basis, projects, problem=str(error))]
        return [Input(source.name, basis, projects, source) for source in found]

    def _read(self, item: Input) -> Input:
        assert item.source is not None
        stamp = None
        try:
            stamp = item.source.stamp()
            state = terraform.parse(item.source.read(self._config.max_state_size), item.name, item.basis)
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


def _stamp(item: Input) -> Stamp:
    assert item.source is not None
    try:
        return item.source.stamp()
    except UnreadableError:
        return Stamp(None)
