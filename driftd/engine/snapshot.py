"""Read the states and the cloud. If a state changes meanwhile, read it and its projects once more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from driftd.checks.comparisons import Comparisons
from driftd.checks.estate import Estate, assemble
from driftd.checks.evidence import Evidence
from driftd.engine import known_states
from driftd.engine.clock import Clock
from driftd.engine.live_reads import LiveReads
from driftd.engine.origins import Origin, origins, rules_of
from driftd.engine.scope import ScanScope
from driftd.engine.states import Input, StateReader
from driftd.model.errors import ConfigError
from driftd.model.gaps import Gap, Reason
from driftd.model.locks import BusyState
from driftd.model.memory import KnownState
from driftd.model.projects import ProjectFilter
from driftd.model.refs import Ref
from driftd.model.resources import State
from driftd.model.rules import IgnoreRule
from driftd.model.text import series
from driftd.model.urls import display_name
from driftd.sources.local import path_text
from driftd.triage import vanished
from driftd.triage.visibility import Visibility


@dataclass(frozen=True)
class PriorScan:
    """What the ledger remembers from earlier scans, as far as reading the cloud needs it."""

    states: Sequence[KnownState] = ()
    """Those that this scan's sources led to before."""
    other_states: Sequence[KnownState] = ()
    """Those that only other sources have led to."""
    drifted_attachments: frozenset[tuple[str, str]] = frozenset()
    """MIGs and pools that were found wrongly attached, whatever state may have absorbed since."""
    found_missing: frozenset[Ref] = frozenset()
    """Resources of this scan's states that were found missing."""


@dataclass(frozen=True)
class Snapshot:
    """Everything that one scan read."""

    evidence: Evidence
    scope: ScanScope
    items: Sequence[Input]
    busy: Sequence[BusyState]
    unread: Sequence[KnownState]
    """Remembered states that could not be read."""
    absent: Sequence[KnownState]
    """Remembered states that are gone or empty."""
    vanished: Sequence[KnownState]
    """The absent states whose resources still exist."""
    prior: PriorScan
    clock: Clock
    excluded: tuple[str, ...]
    """The names of the states and roots that ``exclude_states`` left out."""

    @property
    def missed(self) -> list[KnownState]:
        """The vanished states as the ledger should keep them, with what they held outside this scan's projects."""
        outside = {state.key: self._outside_scope(state) for state in self.absent}
        return [replace(state, resources=state.resources | outside[state.key]) for state in self.vanished]

    @property
    def ended(self) -> list[KnownState]:
        """The absent states that need not be looked for again, since this scan covered all their projects."""
        return [state for state in self.absent if not self._outside_scope(state)]

    def _outside_scope(self, state: KnownState) -> frozenset[Ref]:
        return frozenset(ref for ref in state.resources if ref.project not in self.scope.project_filter)

    @cached_property
    def serials(self) -> dict[str | None, int]:
        """The highest serial seen for each lineage."""
        highest: dict[str | None, int] = {}
        seen: Sequence[KnownState | State] = (
            *self.prior.states,
            *self.prior.other_states,
            *self.evidence.estate.states,
        )
        for state in seen:
            highest[state.lineage] = max(highest.get(state.lineage, 0), state.serial or 0)
        return highest

    @property
    def rolled_back(self) -> list[str]:
        """The names of states whose serial is lower than one seen before."""
        states = self.evidence.estate.states
        return [state.source for state in states if state.lineage and (state.serial or 0) < self.serials[state.lineage]]

    @property
    def gaps(self) -> list[Gap]:
        return [
            *(self._with_root(item.gap) for item in self.items if item.gap),
            *map(vanished.gap, self.vanished),
            *(gap for answer in self.evidence.answers.values() for gap in answer.gaps),
        ]

    def _with_root(self, gap: Gap) -> Gap:
        """The user gave no path for a root's state, so its gap says where that came from."""
        if not (origin := self.origins.get(gap.source or "")) or gap.reason is not Reason.STATE_UNREADABLE:
            return gap
        folder = path_text(origin.root.folder)
        hint = f"It is the state of {folder}. If that has none yet, add the folder to exclude_states."
        return replace(gap, message=f"{gap.message} {hint}")

    @cached_property
    def origins(self) -> dict[str, Origin]:
        return origins(self.scope.roots, self.items)

    @cached_property
    def ignore_changes(self) -> list[IgnoreRule]:
        """What the repositories' blocks ignore, as rules."""
        return rules_of(self.origins)

    @property
    def maybe_busy(self) -> list[BusyState]:
        """The busy states, and those whose lock cannot be seen."""
        hidden = (BusyState(item.name, item.touched_projects, None) for item in self.items if item.is_lock_hidden)
        return [*self.busy, *hidden]

    @property
    def visibility(self) -> Visibility:
        busy = {state.source for state in self.busy}
        troubled = [item for item in self.items if item.state is None or item.name in busy]
        states = (*self.unread, *self.vanished)
        return Visibility(
            self.evidence,
            self.scope.checks,
            keys={item.name: item.key for item in self.items if item.state},
            blocked_sources=frozenset({*(item.key for item in troubled), *(state.key for state in states)}),
            blocked_projects=self.evidence.estate.uncertain.union(
                *(item.touched_projects for item in troubled), *(state.projects for state in states)
            ),
            project_filter=self.scope.project_filter,
            held_elsewhere=frozenset().union(*(state.resources for state in self.prior.other_states if state.patterns)),
            old_copies=frozenset(self.rolled_back),
            touched=self.scope.touched,
        )


def take_snapshot(
    inputs: StateReader, cloud: LiveReads, scope: ScanScope, prior: PriorScan, clock: Clock, comparisons: Comparisons
) -> Snapshot:
    checks, project_filter, may_read_again = scope.checks, scope.project_filter, True
    while True:
        inputs.name_projects(cloud.project_ids)
        unread, absent = known_states.unread_and_absent(prior.states, inputs.items)
        suspects = vanished.unclaimed(absent, inputs.states, project_filter)
        answers = cloud.read(vanished.reads(suspects))
        clock = clock.checked(cloud.api_offset)
        lost = vanished.confirmed(suspects, answers, clock.stamp, clock.now if clock.is_confirmed else None)
        estate = replace(
            _estate(inputs, project_filter, lost),
            drifted_attachments=prior.drifted_attachments,
            found_missing=frozenset(ref for ref in prior.found_missing if ref.project in project_filter),
            remembered_states=[*prior.states, *prior.other_states],
            unread_states=[
                *unread,
                *known_states.displaced(prior.states, inputs.items),
                *known_states.not_superseded(prior.other_states, inputs.states),
            ],
        )
        names = frozenset(check.name for check in checks)
        evidence = cloud.gather(checks, Evidence(estate, {}, clock.now, names, comparisons=comparisons))
        clock = clock.checked(cloud.api_offset)
        if clock.now != evidence.now:
            evidence = cloud.gather(checks, replace(evidence, now=clock.now))
        changed, busy = inputs.check_for_changes()
        if not (changed and may_read_again and cloud.has_time):
            return Snapshot(evidence, scope, inputs.items, busy, unread, absent, lost, prior, clock, inputs.excluded)
        # The new state is newer than what was read of its projects, so they are read again too.
        cloud.forget({project for item in (*changed, *inputs.read(changed)) for project in item.touched_projects})
        may_read_again = False


def _estate(inputs: StateReader, project_filter: ProjectFilter, lost: Sequence[KnownState]) -> Estate:
    unread = [*(item.named_projects for item in inputs.items if item.problem), *(state.projects for state in lost)]
    mentioned = {project for state in inputs.states for project in state.mentioned_projects}
    # A partial scan may come just after a project's last resource was destroyed.
    asked_for = project_filter.only if project_filter.narrowed_to is None else frozenset()
    if unknown := [p for p in sorted(asked_for - mentioned) if not any(p in named or not named for named in unread)]:
        raise ConfigError(
            f"No state mentions project {series(map(display_name, unknown))}, so everything in it would look orphaned. "
            f"Check --project, or add its state. The states mention: {series(sorted(mentioned)) or 'no project'}."
        )
    return assemble(inputs.states, project_filter, unread)
