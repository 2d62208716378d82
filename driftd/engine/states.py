"""The declared side of a scan: find and read its states and plans, and notice when Terraform is at work on one."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from driftd.compare.copies import disagreeing_copies
from driftd.config.schema import Config
from driftd.config.sources import Encryption, StateSource
from driftd.engine.scope import ScanScope
from driftd.model.errors import ConfigError, UnreadableError
from driftd.model.findings import Basis
from driftd.model.gaps import Gap, Reason
from driftd.model.locks import BusyState, StateVersion
from driftd.model.resources import State
from driftd.model.text import series
from driftd.model.urls import display_name, is_url
from driftd.runtime.deadline import Deadline
from driftd.runtime.logs import log
from driftd.runtime.workers import DECODE_LOCK, Job, Result, run_all
from driftd.terraform import backends
from driftd.terraform import state as terraform
from driftd.terraform.backends.base import MissingError, NoStateError
from driftd.terraform.backends.decryption import decrypt
from driftd.terraform.backends.local import path_text, source_name
from driftd.terraform.backends.remote import OUT_OF_TIME
from driftd.terraform.state import project_numbers

_ALL_EXCLUDED = "matches only states that exclude_states leaves out. Change one or the other."
_FIRST_APPLY = (
    "is locked, and has no state yet. Scan again when Terraform has finished or, if it is no longer running, "
    "release the lock with `terraform force-unlock`."
)


@dataclass(frozen=True, eq=False)
class Input:
    """One state or plan, or a pattern that led to none."""

    name: str
    basis: Basis
    patterns: frozenset[str]
    """The configured sources that led to it, as keys."""
    named_projects: frozenset[str]
    assume_unlocked: bool
    encryption: Encryption | None = None
    source: backends.Source | None = None
    version: StateVersion | None = None
    """Taken just before the read."""
    state: State | None = None
    problem: str | None = None
    may_be_unapplied: bool = False
    """It is the only place where its root could have a state, and that root may never have been applied."""
    has_unlisted_workspaces: bool = False

    @property
    def key(self) -> str:
        return self.source.key if self.source else self.name

    @property
    def projects(self) -> frozenset[str]:
        return self.named_projects | (self.state.projects if self.state else frozenset())

    @property
    def touched_projects(self) -> frozenset[str]:
        return self.named_projects | (self.state.touched_projects if self.state else frozenset())

    @property
    def was_found(self) -> bool:
        return self.version is not None and not self.version.is_missing

    @property
    def is_unapplied(self) -> bool:
        """Whether its root has no state yet, so that nothing went unread."""
        return self.state is None and self.problem is None and bool(self.version and self.version.is_missing)

    @property
    def is_blank(self) -> bool:
        """Whether it records no resource of any type, so that its next apply is as good as its first."""
        return not (self.state.claims or self.state.unclaimed) if self.state else self.is_unapplied

    @property
    def is_being_applied(self) -> bool:
        return bool(self.version and self.version.lock and not self.version.lock.planning)

    def reach(self, scanned: frozenset[str]) -> frozenset[str]:
        """The projects that an apply of it may change. One that manages nothing there yet may start in any."""
        return self.touched_projects or scanned

    @property
    def is_lock_hidden(self) -> bool:
        """Whether Terraform could be applying it without driftd knowing."""
        return bool(self.version and not self.version.lock_visible)

    @property
    def gap(self) -> Gap | None:
        if self.problem is None:
            return None
        project = next(iter(self.named_projects)) if len(self.named_projects) == 1 else None
        # The local backend empties the file before each write, and a first apply starts with no state.
        reason = Reason.STATE_BUSY if self.state is None and self.is_being_applied else Reason.STATE_UNREADABLE
        return Gap(reason, f"{self.name} {self.problem}", source=self.name, project=project)


class StateReader:
    """Reads a scan's states and plans when it is made, and again on request."""

    def __init__(
        self,
        config: Config,
        scope: ScanScope,
        locator: backends.Locator,
        deadline: Deadline,
        earlier: Sequence[Input],
        only: Collection[str] | None = None,
    ) -> None:
        """A state in ``earlier`` whose version is unchanged is neither downloaded nor parsed again.

        Given ``only``, the sources with other keys are not even asked, and count as they were in ``earlier``.
        """
        self._config, self._scope, self._locator, self._deadline = config, scope, locator, deadline
        known = {(item.key, item.name, item.basis): item for item in earlier if item.source}
        located, excluded = _search(config, scope.states, scope.plans, locator, deadline)
        self.excluded = tuple(sorted({*excluded, *scope.left_out}))
        self.as_read = [
            replace(item, version=old.version, state=old.state, problem=old.problem)
            if item.source and (old := known.get((item.key, item.name, item.basis)))
            else item
            for item in located
        ]
        self.as_read += [
            Input(path_text(root.folder), Basis.STATE, frozenset(), frozenset(), False, problem=root.problem)
            for root in scope.roots
            if root.problem
        ]
        self.items: list[Input] = []
        self._asked: set[str] = set()
        self.read([item for item in self.as_read if only is None or item.key in only or not item.was_found])

    @property
    def states(self) -> list[State]:
        return [item.state for item in self.items if item.state]

    def read(self, items: Sequence[Input]) -> list[Input]:
        """Read these inputs now, and return them as read."""
        wanted = {(item.key, item.basis) for item in items if item.source}
        self._asked.update(key for key, _ in wanted)
        jobs = {item: item.key for item in self.as_read if (item.key, item.basis) in wanted}
        read = _run(self._read, jobs, self._deadline, lambda item: replace(item, state=None, problem=OUT_OF_TIME))
        self.as_read = [read.get(item, item) for item in self.as_read]
        self.items = _without_disagreeing_copies(self.as_read)
        return list(read.values())

    def read_owners_in(self, projects: Collection[str]) -> None:
        """Read the states that manage something in these projects, unless that has been done."""
        unasked = (item for item in self.items if item.key not in self._asked)
        self.read([item for item in unasked if not item.touched_projects.isdisjoint(projects)])

    def read_the_rest(self) -> None:
        self.read([item for item in self.items if item.key not in self._asked])

    def name_projects(self, look_up: Callable[[set[str]], Mapping[str, str]]) -> None:
        """Give each project that a state knows only by number its ID, from another state or from ``look_up``.

        If neither can name it, the state counts as unread, since it could own anything in any project.
        """
        if numbers := {number for state in self.states for number in project_numbers.numbers_in(state)}:
            ids = {number: id_ for state in self.states for number, id_ in state.project_ids.items()}
            ids |= look_up(numbers - ids.keys())
            self.items = [_with_project_ids(item, ids) for item in self.items]

    def excuse_unapplied(self, was_seen: Callable[[Input], bool]) -> None:
        """Clear the problem of each root that has no state, unless it had one before or is being applied."""
        self.items = [
            replace(item, problem=None)
            if item.may_be_unapplied
            and item.version
            and item.version.is_missing
            and not (item.is_being_applied or was_seen(item))
            else item
            for item in self.items
        ]

    def check_for_changes(self, scanned: frozenset[str]) -> tuple[list[Input], list[BusyState]]:
        """The inputs that changed since they were read, and those that are busy, which includes them."""
        asked = (item for item in self.items if item.key in self._asked)
        states = (item for item in asked if item.source and item.basis is Basis.STATE)
        watched = [item for item in states if item.is_unapplied or (item.version and item.version.id)]
        versions = current_versions(watched, self._deadline)
        changed, busy = [], []
        for item in watched:
            before, after = item.version or StateVersion(None), versions[item]
            locks = [lock for lock in (after.lock, before.lock) if lock and not lock.planning]
            if before.id != after.id:
                changed.append(item)
            if (item.state or item.is_unapplied) and (locks or before.id != after.id):
                busy.append(BusyState(item.name, item.reach(scanned), next(iter(locks), None)))
        return changed, [*busy, *(BusyState(item.name, item.reach(scanned), None) for item in self._begun())]

    def _begun(self) -> list[Input]:
        """The roots whose glob matched nothing when the scan began, and now leads to a state or a lock."""
        unapplied = {item.patterns: item for item in self.items if item.is_unapplied and item.source is None}
        entries = [entry for entry in self._scope.states if unapplied and pattern_keys(entry) in unapplied]
        found = locate(self._config, entries, (), self._locator, self._deadline)
        return [
            item for item in unapplied.values() if any(new.source and new.patterns & item.patterns for new in found)
        ]

    def _read(self, item: Input) -> Input:
        assert item.source is not None
        version = None
        try:
            version = item.source.version()
            if item.state and item.version and version.id and version.id == item.version.id:
                return replace(item, version=version)
            data = item.source.read(self._config.max_state_size)
            decrypted = decrypt(data, item.encryption, self._config.compute) if item.encryption else None
            with DECODE_LOCK:
                state = terraform.parse(data if decrypted is None else decrypted, item.name, item.basis)
            if decrypted is not None:
                state = replace(state, is_opentofu=True)
        except NoStateError as error:
            item = replace(item, version=error.version, state=None)
            return replace(item, problem=_FIRST_APPLY if item.is_being_applied else str(error))
        except UnreadableError as error:
            return replace(item, version=version, state=None, problem=str(error))
        log.debug("state read", source=item.name, serial=state.serial, resources=len(state.claims))
        problem = None
        if state.unidentified:
            problem = (
                f"records no link, or project, location and name, for {series(state.unidentified)}. "
                "Refresh the state, or remove the entry."
            )
        return replace(item, version=version, state=state, problem=problem)


def _with_project_ids(item: Input, ids: Mapping[str, str]) -> Input:
    if item.state is None or not (numbers := project_numbers.numbers_in(item.state)):
        return item
    if unnamed := sorted(numbers - ids.keys()):
        problem = f"knows project {series(unnamed)} only by number, and its ID could not be looked up."
        return replace(item, state=None, problem=problem)
    return replace(item, state=project_numbers.with_project_ids(item.state, ids))


def _without_disagreeing_copies(items: Sequence[Input]) -> list[Input]:
    """Copies of one state that disagree count as unread, since nothing says which is right."""
    others = disagreeing_copies([item.state for item in items if item.state])
    return [
        replace(
            item,
            state=None,
            named_projects=item.projects,
            problem=(
                f"disagrees with {series(sorted(others[item.name]))}, and no serial says which copy is the newer. "
                "Remove the wrong one, or add it to exclude_states."
            ),
        )
        if item.state and item.name in others
        else item
        for item in items
    ]


def _run(
    work: Callable[[Job], Result], addresses: Mapping[Job, str], deadline: Deadline, if_late: Callable[[Job], Result]
) -> dict[Job, Result]:
    """Run a job for each source. One that hangs holds up no other server's."""
    servers = {job: address.partition("://")[2].partition("/")[0] for job, address in addresses.items()}
    return run_all(work, addresses, deadline, if_late=if_late, queue_of=servers.__getitem__)


def current_versions(items: Iterable[Input], deadline: Deadline) -> dict[Input, StateVersion]:
    """Ask each source for its version now. One that does not answer has none, and so counts as changed."""

    def ask(item: Input) -> StateVersion:
        try:
            return item.source.version() if item.source else StateVersion(None)
        except NoStateError as error:
            return error.version
        except UnreadableError as error:
            return StateVersion(None, is_missing=isinstance(error, MissingError))

    return _run(ask, {item: item.key for item in items}, deadline, lambda _: StateVersion(None))


def new_locator(config: Config) -> backends.Locator:
    return backends.Locator(
        request_timeout=config.compute.request_timeout.total_seconds(),
        retries=config.compute.retries,
        backoff=config.compute.backoff.total_seconds(),
        limit=config.max_state_size,
        quota_project=config.compute.quota_project,
    )


def locate(
    config: Config, states: Sequence[StateSource], plans: Sequence[str], locator: backends.Locator, deadline: Deadline
) -> list[Input]:
    """Every state and plan that the sources lead to, once each, unread."""
    return _search(config, states, plans, locator, deadline)[0]


def _search(
    config: Config, states: Sequence[StateSource], plans: Sequence[str], locator: backends.Locator, deadline: Deadline
) -> tuple[list[Input], list[str]]:
    """Return what ``locate`` does, and the names of the states that ``exclude_states`` left out."""
    entries = _entries(states, plans)
    excluded: list[str] = []

    def expand(number: int) -> list[Input]:
        entry, basis = entries[number]
        blank, exclude = _unlocated(entry, basis), config.exclude_states if basis is Basis.STATE else ()
        try:
            found = locator.locate_all(entry, exclude)
        except NoStateError as error:
            return [replace(blank, problem=str(error), version=error.version, may_be_unapplied=entry.may_be_unapplied)]
        except UnreadableError as error:
            return [replace(blank, problem=str(error))]
        excluded.extend(found.excluded)
        if found.excluded and not found.sources:
            return [replace(blank, problem=_ALL_EXCLUDED)]
        blank = replace(
            blank, may_be_unapplied=found.may_be_unapplied, has_unlisted_workspaces=found.has_unlisted_workspaces
        )
        return [replace(blank, name=source.name, source=source) for source in found.sources]

    addresses = {number: entry.source for number, (entry, _) in enumerate(entries)}
    located = _run(expand, addresses, deadline, lambda n: [replace(_unlocated(*entries[n]), problem=OUT_OF_TIME)])
    found: dict[tuple[str, Basis], Input] = {}
    for number, (_, basis) in enumerate(entries):
        for item in located[number]:
            first = found.get((item.key, basis), item)
            found[item.key, basis] = replace(
                first,
                named_projects=first.named_projects | item.named_projects,
                patterns=first.patterns | item.patterns,
                assume_unlocked=first.assume_unlocked or item.assume_unlocked,
                may_be_unapplied=first.may_be_unapplied and item.may_be_unapplied,
                has_unlisted_workspaces=first.has_unlisted_workspaces or item.has_unlisted_workspaces,
                encryption=first.encryption or item.encryption,
            )
    return sorted(found.values(), key=lambda item: item.name), list(excluded)


def _entries(states: Sequence[StateSource], plans: Sequence[str]) -> list[tuple[StateSource, Basis]]:
    given = [*(entry.source for entry in states), *plans]
    if "-" in plans and any(entry.source == "-" for entry in states):
        raise ConfigError("Standard input can hold a state or a plan, not both. Give one of them as a file.")
    if misnamed := [path_text(display_name(plan)) for plan in plans if path_text(plan) != plan]:
        raise ConfigError(f"The name of the plan {misnamed[0]} is not UTF-8. Rename it, or pipe it in.")
    if "" in plans:
        raise ConfigError("--plan was given an empty path.")
    if any(text.lstrip("\ufeff \r\n").startswith("{") and '"' in text for text in given):
        raise ConfigError("A state or plan was given as JSON text, not as a path. Pipe it in, and give - as the path.")
    return [*((entry, Basis.STATE) for entry in states), *((StateSource(source=plan), Basis.PLAN) for plan in plans)]


def pattern_keys(entry: StateSource) -> frozenset[str]:
    """How the ledger names a configured source. Standard input has no name there."""
    names = (source_name(pattern) for pattern in (entry.source, entry.workspaces) if pattern and pattern != "-")
    patterns = (name if is_url(name) else os.path.abspath(os.path.expanduser(name)) for name in names)  # noqa: PTH100, PTH111
    # Roots may differ in nothing but their tags or their project.
    project = [f"in {entry.hcp_project}"] if entry.hcp_project else []
    return frozenset(path_text(" ".join([pattern, *entry.tags, *project])) for pattern in patterns)


def _unlocated(entry: StateSource, basis: Basis) -> Input:
    return Input(
        path_text(source_name(entry.source)),
        basis,
        pattern_keys(entry),
        frozenset(entry.projects),
        entry.assume_unlocked,
        entry.encryption,
    )
