"""Read the states and the cloud. If a state changes meanwhile, read it and its projects once more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from driftd.checks.estate import Estate, assemble
from driftd.checks.evidence import Evidence
from driftd.engine.live_reads import LiveReads
from driftd.engine.scope import ScanScope
from driftd.engine.states import Input, StateReader
from driftd.model.errors import ConfigError
from driftd.model.gaps import Gap
from driftd.model.locks import BusyState
from driftd.model.memory import KnownState
from driftd.model.projects import ProjectFilter
from driftd.model.resources import State
from driftd.model.text import series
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

    @cached_property
    def serials(self) -> dict[str | None, int]:
        """The highest serial seen for each lineage."""
        highest: dict[str | None, int] = {}
        seen: Sequence[KnownState | State] = (*self.prior.states, *self.evidence.estate.states)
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
            *(item.gap for item in self.items if item.gap),
            *map(vanished.gap, self.vanished),
            *(gap for answer in self.evidence.answers.values() for gap in answer.gaps),
        ]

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
                *(item.projects for item in troubled), *(state.projects for state in states)
            ),
            project_filter=self.scope.project_filter,
            held_elsewhere=frozenset().union(*(state.resources for state in self.prior.other_states)),
        )


def take_snapshot(inputs: StateReader, cloud: LiveReads, scope: ScanScope, prior: PriorScan, now: datetime) -> Snapshot:
    checks, project_filter, may_read_again = scope.checks, scope.project_filter, True
    while True:
        unread, absent = _unread_and_absent(prior.states, inputs.items)
        suspects = vanished.unclaimed(absent, inputs.states, project_filter, now)
        lost = vanished.confirmed(suspects, cloud.read(vanished.reads(suspects)))
        estate = replace(_estate(inputs, project_filter, lost), drifted_attachments=prior.drifted_attachments)
        evidence = cloud.gather(checks, Evidence(estate, {}, now, frozenset(check.name for check in checks)))
        changed, busy = inputs.check_for_changes()
        if not (changed and may_read_again and cloud.has_time):
            return Snapshot(evidence, scope, inputs.items, busy, unread, absent, lost, prior)
        # The new state is newer than what was read of its projects, so they are read again too.
        cloud.forget({project for item in (*changed, *inputs.read(changed)) for project in item.projects})
        may_read_again = False


def _unread_and_absent(
    known: Sequence[KnownState], items: Sequence[Input]
) -> tuple[list[KnownState], list[KnownState]]:
    by_key = {item.key: item for item in items}
    unlisted = {pattern for item in items if item.source is None for pattern in item.patterns}
    unread, absent = [], []
    for state in known:
        item = by_key.get(state.key)
        if item.state is None if item else state.patterns & unlisted:
            unread.append(state)
        elif not (item and item.state and item.state.has_compute):
            absent.append(state)
    return unread, absent


def _estate(inputs: StateReader, project_filter: ProjectFilter, lost: Sequence[KnownState]) -> Estate:
    unread = [*(item.named_projects for item in inputs.items if item.problem), *(state.projects for state in lost)]
    mentioned = {project for state in inputs.states for project in state.mentioned_projects}
    if unknown := [
        p for p in sorted(project_filter.only - mentioned) if not any(p in named or not named for named in unread)
    ]:
        raise ConfigError(
            f"No state mentions project {series(unknown)}, so everything in it would look orphaned. "
            f"Check --project, or add its state. The states mention: {series(sorted(mentioned)) or 'no project'}."
        )
    return assemble(inputs.states, project_filter, unread)
