"""Read both sides of a scan until they describe the same moment, as nearly as can be told."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from driftd.checks.check import Check
from driftd.checks.estate import Estate, assemble
from driftd.checks.evidence import Evidence
from driftd.cloud import Cloud
from driftd.inputs import Input, Inputs
from driftd.model.errors import ConfigError
from driftd.model.gaps import Gap
from driftd.model.locks import Busy
from driftd.model.memory import KnownState
from driftd.model.resources import State
from driftd.model.territory import Territory
from driftd.model.text import series
from driftd.triage import vanished
from driftd.triage.sight import Sight


@dataclass(frozen=True)
class Recollection:
    """What the ledger has to say before a scan."""

    states: Sequence[KnownState] = ()
    disowned: frozenset[tuple[str, str]] = frozenset()
    """MIGs and pools that were found wrongly attached, whatever state may have absorbed since."""


@dataclass(frozen=True)
class Survey:
    evidence: Evidence
    checks: Sequence[Check]
    territory: Territory
    items: Sequence[Input]
    busy: Sequence[Busy]
    unread: Sequence[KnownState]
    """Remembered states that could not be read."""
    absent: Sequence[KnownState]
    """Remembered states that are gone or empty."""
    vanished: Sequence[KnownState]
    """Those of them whose resources are still there."""
    known: Sequence[KnownState]

    @cached_property
    def serials(self) -> dict[str | None, int]:
        """The highest that each lineage has been seen at."""
        highest: dict[str | None, int] = {}
        seen: Sequence[KnownState | State] = (*self.known, *self.evidence.estate.states)
        for state in seen:
            highest[state.lineage] = max(highest.get(state.lineage, 0), state.serial or 0)
        return highest

    @property
    def rolled_back(self) -> list[str]:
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
    def sight(self) -> Sight:
        busy = {state.source for state in self.busy}
        troubled = [item for item in self.items if item.state is None or item.name in busy]
        states = (*self.unread, *self.vanished)
        return Sight(
            self.evidence,
            self.checks,
            keys={item.name: item.key for item in self.items if item.state},
            blocked_sources=frozenset({*(item.key for item in troubled), *(state.key for state in states)}),
            blocked_projects=self.evidence.estate.uncertain.union(
                *(item.projects for item in troubled), *(state.projects for state in states)
            ),
            territory=self.territory,
        )


def take_survey(
    inputs: Inputs,
    cloud: Cloud,
    checks: Sequence[Check],
    recalled: Recollection,
    territory: Territory,
    now: datetime,
) -> Survey:
    may_read_again = True
    while True:
        unread, absent = _sort_out(recalled.states, inputs.items)
        suspects = vanished.unclaimed(absent, inputs.states, territory, now)
        lost = vanished.confirmed(suspects, cloud.read(vanished.reads(suspects)))
        estate = replace(_estate(inputs, territory, lost), disowned=recalled.disowned)
        evidence = cloud.gather(checks, Evidence(estate, {}, now, frozenset(check.name for check in checks)))
        changed, busy = inputs.look_again()
        if not (changed and may_read_again and cloud.has_time):
            return Survey(evidence, checks, territory, inputs.items, busy, unread, absent, lost, recalled.states)
        # The new state is newer than what was read of its projects, so they are read again too.
        cloud.forget({project for item in (*changed, *inputs.read(changed)) for project in item.projects})
        may_read_again = False


def _sort_out(known: Sequence[KnownState], items: Sequence[Input]) -> tuple[list[KnownState], list[KnownState]]:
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


def _estate(inputs: Inputs, territory: Territory, lost: Sequence[KnownState]) -> Estate:
    unread = [*(item.named_projects for item in inputs.items if item.problem), *(state.projects for state in lost)]
    mentioned = {project for state in inputs.states for project in state.mentioned_projects}
    if strangers := [
        p for p in sorted(territory.only - mentioned) if not any(p in named or not named for named in unread)
    ]:
        raise ConfigError(
            f"No state mentions project {series(strangers)}, so everything in it would look orphaned. "
            f"Check --project, or add its state. The states mention: {series(sorted(mentioned)) or 'no project'}."
        )
    return assemble(inputs.states, territory, unread)
