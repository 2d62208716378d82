"""Read the states and the cloud. If a state changes meanwhile, read it and its projects once more."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from driftd.catalog.registry import read_for
from driftd.checks.compute.attachments import STILL_ATTACHED
from driftd.checks.existence import MISSING
from driftd.compare.comparisons import Comparisons
from driftd.compare.estate import Estate, assemble
from driftd.compare.evidence import Evidence
from driftd.engine import known_states, refusals
from driftd.engine.clock import Clock
from driftd.engine.live_reads import LiveReads
from driftd.engine.origins import Origin, origins, without_rules
from driftd.engine.scope import ScanScope
from driftd.engine.state_reader import StateReader
from driftd.engine.states import Input, pattern_keys
from driftd.ledger import journal, tables
from driftd.ledger.database import Database
from driftd.model.accepted import IgnoreRule
from driftd.model.code import Code
from driftd.model.errors import ConfigError
from driftd.model.gaps import Gap, Reason
from driftd.model.memory import KnownState
from driftd.model.reads import Answer
from driftd.model.refs import ProjectFilter, Ref
from driftd.model.resources import BusyState
from driftd.model.text import series
from driftd.model.urls import display_name
from driftd.terraform.backends.local import path_text
from driftd.triage import vanished
from driftd.triage.lineages import Lineages, classify
from driftd.triage.visibility import Visibility


@dataclass(frozen=True)
class PriorScan:
    """What the ledger remembers from earlier scans, as far as reading the cloud needs it."""

    states: Sequence[KnownState] = ()
    """The remembered states that this scan's sources led to before."""
    other_states: Sequence[KnownState] = ()
    """The remembered states that only other scans' sources have led to."""
    drifted_attachments: frozenset[tuple[str, str]] = frozenset()
    """MIGs and pools that were found wrongly attached, whatever state may have absorbed since."""
    found_missing: frozenset[Ref] = frozenset()
    """Resources of this scan's states that were found missing."""
    recreated: frozenset[tuple[Ref, str]] = frozenset()
    """The resources that `revert` created again, each with its new numeric ID."""
    accesses: frozenset[tuple[str, str]] = frozenset()
    """Each project and permission with which a service beside Compute has been read."""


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
    lineages: Lineages
    origins: Mapping[str, Origin]

    @property
    def state_notes(self) -> list[tuple[str, str]]:
        """What a reader should know of the states although nothing is wrong, as a state's name or "" and a note."""
        estate = self.evidence.estate
        newest = {state.lineage: state.source for state in sorted(estate.states, key=lambda state: state.serial or 0)}
        empty = (state.source for state in estate.states if not state.has_resources)
        unapplied = (item.name for item in self.items if item.is_unapplied)
        denied = "is the only workspace of its root that was read, since listing the others was denied."
        facts = (
            *((name, "holds no existing resources of a type that driftd compares.") for name in empty),
            *(
                (old.source, f"was not compared: {newest[old.lineage]} has the same lineage and a higher serial.")
                for old in estate.superseded
            ),
            *((name, "is older than a copy that was seen before.") for name in sorted(self.lineages.old_copies)),
            *((n, f"has no state yet, so there is nothing to compare.{self._names_root(n)}") for n in unapplied),
            *((name, denied) for name in estate.unlisted_workspaces),
        )
        on_code = {note: name for name, code in estate.code.items() for note in code().values.notes}
        on_code |= dict.fromkeys(refusals.notes(filter(self._is_tolerated, self.evidence.answers.values())), "")
        return [*((name, f"{name} {fact}") for name, fact in facts), *((name, note) for note, name in on_code.items())]

    @property
    def gaps(self) -> list[Gap]:
        return [
            *(self._with_root(item.gap) for item in self.items if item.gap),
            *self.lineages.gaps,
            *map(vanished.gap, self.vanished),
            *(
                gap
                for answer in self.evidence.answers.values()
                if not self._is_tolerated(answer)
                for gap in answer.gaps
            ),
        ]

    def _is_tolerated(self, answer: Answer) -> bool:
        return not self.scope.project_filter.hosts and refusals.is_new(answer, self.prior.accesses)

    def _with_root(self, gap: Gap) -> Gap:
        is_unreadable = gap.reason is Reason.STATE_UNREADABLE
        return replace(gap, message=gap.message + self._names_root(gap.source or "")) if is_unreadable else gap

    def _names_root(self, name: str) -> str:
        """Return a sentence that names a state's root, since the user never gave that state's path."""
        origin = self.origins.get(name)
        return f" It is the state of {path_text(origin.root.folder)}." if origin and not origin.is_beside else ""

    @cached_property
    def ignore_changes(self) -> list[IgnoreRule]:
        """The `ignore_changes` of the repositories' blocks, as ignore rules that are each limited to one state."""
        roots = ((name, root) for name, origin in self.origins.items() for root in origin.roots)
        return [replace(rule, source=name) for name, root in roots for rule in root.rules]

    @property
    def lock_hidden(self) -> list[BusyState]:
        """The states that show no sign of an apply, but whose lock cannot be seen."""
        scanned = self.evidence.estate.touched_projects
        hidden = (
            BusyState(item.name, item.projects_at_risk(scanned) if item.is_blank else item.compute_projects, None)
            for item in self.items
            if item.is_lock_hidden
        )
        return [state for state in hidden if state not in self.busy]

    @property
    def visibility(self) -> Visibility:
        busy = {state.source for state in self.busy}
        troubled = [item for item in self.items if (item.state is None and not item.is_unapplied) or item.name in busy]
        states = (*self.unread, *self.vanished)
        return Visibility(
            self.evidence,
            self.scope.checks,
            keys={item.name: item.key for item in self.items if item.state},
            blocked_sources=frozenset({*(item.key for item in troubled), *(state.key for state in states)}),
            blocked_projects=self.evidence.estate.uncertain.union(
                *(item.compute_projects for item in troubled),
                *(state.projects for state in states),
                *(state.projects for state in self.busy),
            ),
            project_filter=self.scope.project_filter,
            held_elsewhere=frozenset().union(*(state.resources for state in self.prior.other_states if state.patterns)),
            old_copies=frozenset(self.lineages.old_copies),
            touched=self.scope.touched,
        )


def load_prior(ledger: Database | None, scope: ScanScope, items: Sequence[Input], rows: tables.StateRows) -> PriorScan:
    if ledger is None:
        return PriorScan()
    with ledger.transaction() as connection:
        ours, others = known_states.split(rows.load(connection), scope, {item.key for item in items})
        memory = tables.load_memory(connection, STILL_ATTACHED.name)
        missing = tables.load_memory(connection, MISSING.name).records
        recreated = journal.load_recreated(connection)
        accesses = tables.load_accesses(connection)
    disputed = [(record.finding.resource, each) for record in memory.records for each in record.differences]
    disputed += [
        (each.resource, each.difference) for each in memory.absorbed_values if each.check == STILL_ATTACHED.name
    ]
    lineages = {item.state.lineage for item in items if item.state and item.state.lineage}
    keys = {item.key for item in items} | {state.key for state in (*ours, *others) if state.lineage in lineages}
    return PriorScan(
        ours,
        others,
        drifted_attachments=frozenset((group, each.member) for group, each in disputed if each.member),
        found_missing=frozenset(r.finding.subject for r in missing if r.finding.resource and r.origin in keys),
        recreated=recreated,
        accesses=accesses,
    )


def take_snapshot(
    inputs: StateReader, cloud: LiveReads, scope: ScanScope, prior: PriorScan, clock: Clock, comparisons: Comparisons
) -> Snapshot:
    """Read the cloud for these states, and check afterwards that no state changed meanwhile."""
    checks, project_filter, may_read_again = scope.checks, scope.project_filter, True
    while True:
        inputs.name_projects(cloud.project_ids)
        inputs.allow_unapplied(lambda item: known_states.was_seen(item, prior.states))
        unread, absent = known_states.unread_and_absent(prior.states, inputs.items)
        suspects = vanished.unclaimed(absent, inputs.states, project_filter)
        answers = cloud.read(vanished.reads(suspects))
        clock = clock.checked(cloud.api_offset)
        lost = vanished.confirmed(suspects, answers, clock.stamp)
        lineages = _lineages(inputs.items, cloud, scope, prior)
        roots = origins(scope.roots, inputs.items)
        estate = replace(
            _estate(inputs, project_filter, lost, lineages.split),
            without_rules=without_rules(roots),
            code={name: partial(_code_of, origin) for name, origin in roots.items() if _is_known_code(origin)},
            likely_code={name: partial(_code_of, origin) for name, origin in roots.items() if not origin.is_distant},
            unlisted_workspaces=[item.name for item in inputs.items if item.has_unlisted_workspaces],
            drifted_attachments=prior.drifted_attachments,
            found_missing=frozenset(ref for ref in prior.found_missing if project_filter.covers(ref)),
            recreated=prior.recreated,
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
        # A partial scan makes what any busy state could come to own provisional, wherever that is.
        changed, busy = inputs.check_for_changes(estate.touched_projects if scope.touched is None else frozenset())
        if not (changed and may_read_again and cloud.has_time):
            items, excluded = inputs.items, inputs.excluded
            return Snapshot(evidence, scope, items, busy, unread, absent, lost, prior, clock, excluded, lineages, roots)
        # The new state is newer than what was read of its projects, so they are read again too.
        cloud.forget({project for item in (*changed, *inputs.read(changed)) for project in item.touched_projects})
        may_read_again = False


def _lineages(items: Sequence[Input], cloud: LiveReads, scope: ScanScope, prior: PriorScan) -> Lineages:
    def any_exists(refs: Collection[Ref]) -> bool:
        answers = cloud.read({read_for(ref) for ref in refs})
        return not all(answers[read_for(ref)].rules_out(ref) for ref in refs)

    backends = {key for root in scope.roots if root.states for key in pattern_keys(root.states.source)}
    # `discover` writes a root's backend as a source with one of these two keys.
    backends.update(
        k for entry in scope.states if entry.workspaces or entry.may_be_unapplied for k in pattern_keys(entry)
    )
    beside = {key for root in scope.roots for key, workspace in root.given.items() if workspace}
    of_roots = {item.name for item in items if item.patterns & backends or item.key in beside}
    # A partial scan has to sort the states as the scheduled one did.
    projects = replace(scope.project_filter, narrowed_to=None)
    states = [(item.key, item.state) for item in items if item.state]
    return classify(states, [*prior.states, *prior.other_states], of_roots, projects, any_exists)


def _estate(
    inputs: StateReader, project_filter: ProjectFilter, lost: Sequence[KnownState], split: Collection[str]
) -> Estate:
    # What a lost state held of other services says nothing of who owns Compute's resources.
    lost = [state for state in lost if any(ref.is_compute for ref in state.resources)]
    unread = [*(item.named_projects for item in inputs.items if item.problem), *(state.projects for state in lost)]
    mentioned = {project for state in inputs.states for project in state.mentioned_projects}
    # A partial scan may come just after a project's last resource was destroyed.
    asked_for = project_filter.only if project_filter.narrowed_to is None else frozenset()
    if unknown := [p for p in sorted(asked_for - mentioned) if not any(p in named or not named for named in unread)]:
        raise ConfigError(
            f"No state mentions project {series(map(display_name, unknown))}, so everything in it would look orphaned. "
            f"Check --project, or add its state. The states mention: {series(sorted(mentioned)) or 'no project'}."
        )
    return assemble(inputs.states, project_filter, unread, split)


def _code_of(origin: Origin) -> Code:
    return origin.root.declarations.code


def _is_known_code(origin: Origin) -> bool:
    """Terragrunt's cache holds the code as it was at the last run there, which may be older than the state."""
    return not origin.is_guess and {root.declarations.folder for root in origin.roots} == {origin.root.folder}
