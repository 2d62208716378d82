"""Find the states and plans that a scan's sources lead to, and ask for their versions."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from driftd.config.schema import Config
from driftd.config.sources import Encryption, StateSource
from driftd.model.errors import ConfigError, UnreadableError
from driftd.model.findings import Basis
from driftd.model.gaps import Gap, Reason
from driftd.model.resources import State, StateVersion
from driftd.model.urls import display_name, is_url
from driftd.runtime.deadline import Deadline
from driftd.runtime.workers import Job, Result, run_all
from driftd.terraform import backends
from driftd.terraform.backends.base import MissingError, NoStateError
from driftd.terraform.backends.local import path_text, source_name
from driftd.terraform.backends.remote import OUT_OF_TIME

_ALL_EXCLUDED = "matches only states that exclude_states leaves out. Change one or the other."


@dataclass(frozen=True, eq=False)
class Input:
    """One state or plan, or a pattern that led to none."""

    name: str
    basis: Basis
    patterns: frozenset[str]
    """The keys of the configured sources that led to this input."""
    named_projects: frozenset[str]
    assume_unlocked: bool
    encryption: Encryption | None = None
    source: backends.Source | None = None
    version: StateVersion | None = None
    """The version that the source reported just before the read."""
    state: State | None = None
    problem: str | None = None
    may_be_unapplied: bool = False
    """Whether a missing state here may only mean that its root was never applied."""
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
    def compute_projects(self) -> frozenset[str]:
        return self.named_projects | (self.state.compute_projects if self.state else frozenset())

    @property
    def was_found(self) -> bool:
        return self.version is not None and not self.version.is_missing

    @property
    def is_unapplied(self) -> bool:
        """Whether the root has no state yet, so that nothing went unread."""
        return self.state is None and self.problem is None and bool(self.version and self.version.is_missing)

    @property
    def is_blank(self) -> bool:
        """Whether the state records no resource of any type, so that its next apply is like a first one."""
        return not (self.state.claims or self.state.unclaimed) if self.state else self.is_unapplied

    @property
    def is_being_applied(self) -> bool:
        return bool(self.version and self.version.lock and not self.version.lock.planning)

    def projects_at_risk(self, scanned: frozenset[str]) -> frozenset[str]:
        """Return the projects that an apply may change. A state with no project yet may start in any scanned one."""
        return self.compute_projects or scanned

    @property
    def is_lock_hidden(self) -> bool:
        """Whether Terraform could be applying the state without driftd knowing."""
        return bool(self.version and not self.version.lock_visible)

    @property
    def gap(self) -> Gap | None:
        if self.problem is None:
            return None
        project = next(iter(self.named_projects)) if len(self.named_projects) == 1 else None
        # The local backend empties the file before each write, and a first apply starts with no state.
        reason = Reason.STATE_BUSY if self.state is None and self.is_being_applied else Reason.STATE_UNREADABLE
        return Gap(reason, f"{self.name} {self.problem}", source=self.name, project=project)


def run_per_server(
    work: Callable[[Job], Result], addresses: Mapping[Job, str], deadline: Deadline, if_late: Callable[[Job], Result]
) -> dict[Job, Result]:
    """Run a job for each source, in one queue for each server, so that a server that hangs holds up no other."""
    servers = {job: address.partition("://")[2].partition("/")[0] for job, address in addresses.items()}
    return run_all(work, addresses, deadline, if_late=if_late, queue_of=servers.__getitem__)


def current_versions(items: Iterable[Input], deadline: Deadline) -> dict[Input, StateVersion]:
    """Ask each source for its version now. A source that does not answer has none, and so counts as changed."""

    def ask(item: Input) -> StateVersion:
        try:
            return item.source.version() if item.source else StateVersion(None)
        except NoStateError as error:
            return error.version
        except UnreadableError as error:
            return StateVersion(None, is_missing=isinstance(error, MissingError))

    return run_per_server(ask, {item: item.key for item in items}, deadline, lambda _: StateVersion(None))


def locate(
    config: Config, states: Sequence[StateSource], plans: Sequence[str], locator: backends.Locator, deadline: Deadline
) -> list[Input]:
    """Return every state and plan that the sources lead to, once each, without reading them."""
    return search(config, states, plans, locator, deadline)[0]


def search(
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
    located = run_per_server(
        expand, addresses, deadline, lambda n: [replace(_unlocated(*entries[n]), problem=OUT_OF_TIME)]
    )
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
    """Return the keys by which the ledger knows a configured source. Standard input has none."""
    names = (source_name(pattern) for pattern in (entry.source, entry.workspaces) if pattern and pattern != "-")
    patterns = (name if is_url(name) else os.path.abspath(os.path.expanduser(name)) for name in names)  # noqa: PTH100, PTH111
    # Roots may differ in nothing but their tags or their project.
    project = [f"in {entry.hcp_project}"] if entry.hcp_project else []
    return frozenset(path_text(" ".join([pattern, *entry.tags, *project])) for pattern in patterns)


def _unlocated(entry: StateSource, basis: Basis) -> Input:
    name, projects = path_text(source_name(entry.source)), frozenset(entry.projects)
    return Input(name, basis, pattern_keys(entry), projects, entry.assume_unlocked, entry.encryption)
