"""Read a scan's states and plans, and notice when Terraform is at work on one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from driftd.config.schema import Config
from driftd.engine.scope import ScanScope
from driftd.engine.states import Input, current_versions, locate, pattern_keys, run_per_server, search
from driftd.model.errors import UnreadableError
from driftd.model.findings import Basis
from driftd.model.refs import ORGANIZATION
from driftd.model.resources import BusyState, State, StateVersion
from driftd.model.text import series
from driftd.runtime.deadline import Deadline
from driftd.runtime.logs import log
from driftd.runtime.workers import DECODE_LOCK
from driftd.terraform import backends
from driftd.terraform import state as terraform
from driftd.terraform.backends.base import NoStateError
from driftd.terraform.backends.decryption import decrypt
from driftd.terraform.backends.local import path_text
from driftd.terraform.backends.remote import OUT_OF_TIME
from driftd.terraform.state.claims import homes_in, numbers_in, with_homes, with_project_ids
from driftd.triage.lineages import disagreeing_copies

_FIRST_APPLY = (
    "is locked, and has no state yet. Scan again when Terraform has finished or, if it is no longer running, "
    "release the lock with `terraform force-unlock`."
)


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
        located, excluded = search(config, scope.states, scope.plans, locator, deadline)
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
        wanted = {(item.key, item.basis) for item in items if item.source}
        self._asked.update(key for key, _ in wanted)
        jobs = {item: item.key for item in self.as_read if (item.key, item.basis) in wanted}
        read = run_per_server(
            self._read, jobs, self._deadline, lambda item: replace(item, state=None, problem=OUT_OF_TIME)
        )
        self.as_read = [read.get(item, item) for item in self.as_read]
        self.items = _without_disagreeing_copies(self.as_read)
        return list(read.values())

    def read_owners_in(self, projects: Collection[str]) -> None:
        """Read the states that manage something in these projects, unless that has been done."""
        unasked = (item for item in self.items if item.key not in self._asked)
        self.read([item for item in unasked if not item.touched_projects.isdisjoint(projects)])

    def read_the_rest(self) -> None:
        self.read([item for item in self.items if item.key not in self._asked])

    def name_projects(self, look_up: Callable[[set[str], set[str]], Mapping[str, str]]) -> None:
        """Give each project that a state knows only by number its ID, from another state or from ``look_up``.

        If neither can name it, the state counts as unread, since it could own anything in any project. Where
        it has nothing of Compute's, the number stays. A grant also gets its parent's project from any state.
        """
        if numbers := {number for state in self.states for number in state.touched_projects if number.isdigit()}:
            ids = {number: id_ for state in self.states for number, id_ in state.project_ids.items()}
            needed = {number for state in self.states for number in numbers_in(state)}
            ids |= look_up(needed - ids.keys(), numbers - needed - ids.keys())
            self.items = [_with_project_ids(item, ids) for item in self.items]
        if homes := {
            ref: home for state in self.states for ref, home in homes_in(state).items() if home != ORGANIZATION
        }:
            self.items = [
                replace(item, state=with_homes(item.state, homes)) if item.state else item for item in self.items
            ]

    def allow_unapplied(self, was_seen: Callable[[Input], bool]) -> None:
        """Stop counting a missing state as a problem, unless its root had one before or is being applied."""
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
        """Return the inputs that changed since they were read, and the states that changed or are locked."""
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
                busy.append(BusyState(item.name, item.projects_at_risk(scanned), next(iter(locks), None)))
        busy += (BusyState(item.name, item.projects_at_risk(scanned), None) for item in self._first_applies())
        return changed, busy

    def _first_applies(self) -> list[Input]:
        """Return the roots whose glob matched nothing when the scan began, and now leads to a state or a lock."""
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
    if item.state is None or not any(map(str.isdigit, item.state.touched_projects)):
        return item
    if unnamed := sorted(numbers_in(item.state) - ids.keys()):
        problem = f"knows project {series(unnamed)} only by number, and its ID could not be looked up."
        return replace(item, state=None, problem=problem)
    return replace(item, state=with_project_ids(item.state, ids))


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
