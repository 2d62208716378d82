"""Combine the states of one scan, to say which state owns each resource and where that cannot be known."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.entry import Kind
from driftd.catalog.registry import KINDS, TERRAFORM_TYPES, kind_of
from driftd.catalog.tree import UNKNOWN
from driftd.compare.boot_disks import recorded_fields
from driftd.model.addresses import without_indices
from driftd.model.code import Code, Source
from driftd.model.findings import Basis
from driftd.model.memory import KnownState
from driftd.model.reads import Read
from driftd.model.refs import COMPUTE_HOST, ORGANIZATION, ProjectFilter, Ref
from driftd.model.resources import Claim, Deletion, Role, State, once_per_state

_SHAREABLE = ("_iam_member", "_vpc_host_project")
"""The types with these endings set no value that two states could disagree on."""


@dataclass(frozen=True)
class Estate:
    states: tuple[State, ...]
    """The newest copy of each state. Only these are compared."""
    superseded: tuple[State, ...]
    """Copies with a lower serial. They only keep what they hold from looking orphaned."""
    projects: frozenset[str]
    """The projects to scan. In any other, only the few things that states manage there are compared."""
    elsewhere: frozenset[str]
    """The projects that other shards scan."""
    touched_elsewhere: frozenset[str]
    """The projects in which only other shards scan or compare something."""
    uncertain: frozenset[str]
    """The projects in which a state that was not read could own anything."""
    owners: Mapping[Ref, tuple[Claim, ...]]
    """Each managed resource in scope has one claim here from each state that manages it."""
    shown_on_parents: Mapping[Ref, Claim]
    """The parts whose drift is a finding on their managed parent. They are not among the ``owners``."""
    has_unread_state: bool
    deletions: Sequence[Deletion] = ()
    """The objects without a claim that plans found deleted, and that this scan reports."""
    deletions_elsewhere: Sequence[Deletion] = ()
    """The deleted objects that another shard reports."""
    drifted_attachments: frozenset[tuple[str, str]] = frozenset()
    """The pairs of MIG and pool whose attachment is in state only because a refresh copied drift."""
    found_missing: frozenset[Ref] = frozenset()
    """Resources that earlier scans found missing. A refresh may have dropped them from state since."""
    recreated: frozenset[tuple[Ref, str]] = frozenset()
    """The resources that `revert` created again, each with its new numeric ID."""
    unread_states: Sequence[KnownState] = ()
    """States that the ledger remembers, and that this scan was not given or could not read."""
    remembered_states: Sequence[KnownState] = ()
    """Every state that the ledger remembers, as it was before this scan."""
    without_rules: frozenset[tuple[str, str]] = frozenset()
    """The policies whose block is known to write no rule, each as its state's name and its block's address."""
    unlisted_workspaces: Sequence[str] = ()
    """The states whose root may have other workspaces, which the credentials may not list."""
    code: Mapping[str, Callable[[], Code]] = field(default_factory=dict)
    """Each function evaluates, once, the code that is known to be behind the state with that name."""
    likely_code: Mapping[str, Callable[[], Code]] = field(default_factory=dict)
    """This also has the code that is probably behind a state or plan. It may inform advice, but no finding."""

    @cached_property
    def all_projects(self) -> frozenset[str]:
        """Every project that is scanned or that a state manages, whatever ``--project`` and the shard leave out."""
        return self.projects.union(self.elsewhere, *(state.projects for state in (*self.states, *self.superseded)))

    @cached_property
    def touched_projects(self) -> frozenset[str]:
        """The projects that are scanned, and any other in which something is compared."""
        return self.projects.union(*self.projects_by_kind.values())

    @cached_property
    def project_ids(self) -> dict[str, str]:
        """The ID of each project whose number a state records or a look-up gave, by that number."""
        return {number: id_ for state in self.states for number, id_ in state.project_ids.items() if not id_.isdigit()}

    def code_of(self, state: str, *, or_likely: bool = False) -> Code | None:
        evaluate = (self.likely_code if or_likely else self.code).get(state)
        return evaluate() if evaluate else None

    def users_of(self, source: Source) -> set[tuple[str, str]]:
        """Return the resources that depend on a value in the code, each as its state's name and its address.

        An address with ``ANY_KEY`` may stand for several resources.
        """
        return {(state, user) for state, code in self.likely_code.items() for user in code().values.users(source)}

    def was_managed(self, ref: Ref) -> bool:
        return any(ref in state.resources for state in self.remembered_states)

    def holds_only_copies(self, policy: Claim) -> bool:
        """Return whether the code shows that a policy's block writes no rule, so its rules came from a refresh."""
        return (policy.source, without_indices(policy.address)) in self.without_rules

    def is_uncertain(self, project: str) -> bool:
        """Return whether an unread state could own something in a project. Outside ``projects``, any of them could."""
        return project in self.uncertain or (self.has_unread_state and project not in self.projects)

    @cached_property
    def managed(self) -> dict[Ref, Claim]:
        """The resources that have exactly one owner."""
        return {ref: claims[0] for ref, claims in self.owners.items() if len(claims) == 1}

    def claims(self, kind: Kind) -> Sequence[Claim]:
        return self._by_kind.get(kind.name, ())

    def refs(self, kind: Kind) -> Sequence[Ref]:
        """Return the managed resources of a kind, in the order of ``claims``."""
        return self._refs_by_kind.get(kind.name, ())

    def reads_for(self, kind: Kind) -> Collection[Read]:
        """Return the reads that show the managed resources of a kind. Many may share one, as a policy's grants do."""
        if kind not in self._reads:
            self._reads[kind] = dict.fromkeys(map(kind.read_for, self.refs(kind)))
        return self._reads[kind]

    @cached_property
    def _reads(self) -> dict[Kind, Collection[Read]]:
        return {}

    @property
    def kinds(self) -> list[Kind]:
        """The kinds that have a managed resource."""
        return [KINDS[name] for name in self._by_kind]

    @cached_property
    def deposed(self) -> dict[Ref, Claim]:
        return {
            claim.ref: claim
            for state in sorted(self.states, key=lambda state: state.basis is Basis.PLAN)
            for claim in _deposed_in(state)
            if claim.ref.project in self.projects and claim.ref not in self.owners
        }

    @cached_property
    def iam_claims(self) -> Mapping[Ref, Sequence[Claim]]:
        """The objects of IAM types in all states, in scope or not, by the resource that each is or is a part of."""
        by_whole = defaultdict(list)
        for claim in (claim for state in self.states for claim in _of_iam_in(state)):
            by_whole[claim.ref.whole].append(claim)
        return by_whole

    @cached_property
    def known(self) -> frozenset[Ref]:
        """The resources that any state holds or refers to, in any role. A superseded copy counts too."""
        return frozenset().union(*map(_known_to, (*self.states, *self.superseded)))

    @cached_property
    def shared_fields(self) -> Mapping[Ref, Mapping[str, list[str | None]]]:
        """The members that other Terraform resources add, by resource and field."""
        shared_fields: dict[Ref, dict[str, list[str | None]]] = {}
        for share in (share for state in self.states for share in state.shared_fields):
            shared_fields.setdefault(share.subject, {}).setdefault(share.field, []).append(share.member)
        return shared_fields

    @cached_property
    def projects_by_kind(self) -> dict[str, set[str]]:
        return {name: {ref.project for ref in refs} for name, refs in self._refs_by_kind.items()}

    @cached_property
    def _refs_by_kind(self) -> dict[str, list[Ref]]:
        return {name: [claim.resource.ref for claim in claims] for name, claims in self._by_kind.items()}

    @cached_property
    def boot_disk_fields(self) -> dict[str, set[str]]:
        return recorded_fields(claim.resource for claim in self.claims(INSTANCES))

    @cached_property
    def _by_kind(self) -> dict[str, list[Claim]]:
        by_kind: dict[str, list[Claim]] = defaultdict(list)
        for claim in self.managed.values():
            by_kind[TERRAFORM_TYPES[claim.type][0].name].append(claim)
        return by_kind


@once_per_state
def _of_iam_in(state: State) -> list[Claim]:
    return [claim for claim in state.claims if "_iam_" in claim.type and claim.role is not Role.DATA]


@once_per_state
def _deposed_in(state: State) -> list[Claim]:
    return [claim for claim in state.claims if claim.role is Role.DEPOSED]


@once_per_state
def _known_to(state: State) -> tuple[Ref, ...]:
    return tuple(state.templates.union(claim.ref for claim in state.claims))


def assemble(
    read: Sequence[State], project_filter: ProjectFilter, unread: Sequence[Collection[str]], split: Collection[str] = ()
) -> Estate:
    """Build the estate from the states that were read.

    ``unread`` has the projects of each source that could not be read in full, or none if it could be any.
    ``split`` names the states that are no copies of the others with their lineage.
    """
    newest: dict[str | None, int] = {}
    for state in read:
        newest[state.lineage] = max(newest.get(state.lineage, 0), state.serial or 0)
    states: list[State] = []
    superseded: list[State] = []
    for state in read:
        is_behind = state.lineage and (state.serial or 0) < newest[state.lineage]
        (superseded if is_behind and state.source not in split else states).append(state)

    everywhere = project_filter.only or frozenset(project for state in states for project in state.projects)
    everywhere = everywhere - {ORGANIZATION} if project_filter.has_service(COMPUTE_HOST) else frozenset()
    scanned = frozenset(project for project in everywhere if project in project_filter)
    touched = frozenset(project for state in states for project in state.touched_projects)
    in_scope = frozenset(project for project in touched if project in project_filter)
    owners, on_parents = _ownership(states, in_scope, project_filter.hosts)
    unsharded = ProjectFilter(project_filter.only)
    deletions = [each for state in states for each in state.unclaimed_deletions if _covers(unsharded, each)]
    return Estate(
        states=tuple(states),
        superseded=tuple(superseded),
        projects=scanned,
        elsewhere=everywhere - scanned,
        touched_elsewhere=(project_filter.only or touched) - scanned - in_scope,
        uncertain=frozenset(project for named in unread for project in named or scanned),
        owners=owners,
        shown_on_parents=on_parents,
        has_unread_state=bool(unread),
        deletions=[each for each in deletions if _covers(project_filter, each)],
        deletions_elsewhere=[each for each in deletions if not _covers(project_filter, each)],
    )


def _ownership(
    states: Sequence[State], projects: frozenset[str], hosts: frozenset[str]
) -> tuple[dict[Ref, tuple[Claim, ...]], dict[Ref, Claim]]:
    """Return an estate's ``owners`` and ``shown_on_parents``."""
    groups = [
        (state, [claim for claim in claims if claim.role is Role.MANAGED and (not hosts or claim.ref.host in hosts)])
        for state in states
        for project, claims in state.claims_by_project.items()
        if project in projects
    ]
    owners: dict[Ref, tuple[Claim, ...]] = {}
    shared: dict[Ref, list[tuple[State, Claim]]] = {}
    parts: list[Claim] = []
    for _, claims in groups:
        for claim in claims:
            if (ref := claim.resource.ref) in owners:
                shared[ref] = []
                continue
            owners[ref] = (claim,)
            if claim.shown_on:
                parts.append(claim)
    for state, claims in groups if shared else ():
        for claim in claims:
            if claim.ref in shared:
                shared[claim.ref].append((state, claim))
    on_parents = {claim.ref: claim for claim in parts if any(parent in owners for parent in claim.shown_on)}
    owners |= {ref: _owners(claimants) for ref, claimants in shared.items()}
    for ref in on_parents:
        del owners[ref]
    return owners, on_parents


def _covers(project_filter: ProjectFilter, deletion: Deletion) -> bool:
    """An object in no project is the organisation's: shard 0 reports it, and a scan of named projects does not."""
    return (deletion.project or ORGANIZATION) in project_filter


def _is_shareable(claim: Claim) -> bool:
    return claim.type.endswith(_SHAREABLE) or kind_of(claim.ref).is_shareable


def _owners(claimants: list[tuple[State, Claim]]) -> tuple[Claim, ...]:
    """Return the claims on one resource. Objects of types that set different fields are joined into one claim."""
    by_fields: dict[str, list[tuple[State, Claim]]] = defaultdict(list)
    for state, claim in claimants:
        by_fields[claim.type if claim.is_partial else ""].append((state, claim))
    setters = [_distinct_claims(each) for _, each in sorted(by_fields.items())]
    setters = [each[:1] if _is_shareable(each[0]) else each for each in setters]
    if len(setters) == 1 or max(map(len, setters)) > 1:
        return max(setters, key=len)
    return (_joined([claim for (claim,) in setters]),)


def _joined(claims: Sequence[Claim]) -> Claim:
    """Merge claims into one. Where two record a field, the later one wins."""
    columns = zip(*(claim.resource.attributes for claim in reversed(claims)), strict=True)
    attributes = tuple(next((value for value in column if value is not UNKNOWN), UNKNOWN) for column in columns)
    return replace(claims[0], resource=replace(claims[0].resource, attributes=attributes), joined=tuple(claims))


def setter_of(claim: Claim, name: str) -> Claim | None:
    """Return the one of a joined claim's objects whose value of an attribute counts."""
    if (place := kind_of(claim.ref).attributes.places.get(name)) is None:
        return None
    return next((each for each in reversed(claim.joined) if each.resource.attributes[place] is not UNKNOWN), None)


def _distinct_claims(claimants: list[tuple[State, Claim]]) -> tuple[Claim, ...]:
    """Return one claim from each distinct state. A plan replaces one state's claim, but not those of two states."""
    distinct: list[tuple[State, Claim]] = []
    for state, claim in sorted(claimants, key=lambda pair: (pair[0].lineage is None, pair[0].source)):
        if state.basis is Basis.STATE and not any(_is_copy(state, claim, *other) for other in distinct):
            distinct.append((state, claim))
    planned = [claim for _, claim in claimants if claim.basis is Basis.PLAN]
    return (planned[0],) if planned and len(distinct) < 2 else tuple(claim for _, claim in distinct)


def _is_copy(state: State, claim: Claim, other_state: State, other_claim: Claim) -> bool:
    if state.lineage:
        return state.lineage == other_state.lineage
    # `show -json` records no lineage, so the address is all there is to go by.
    return state is other_state or claim.address == other_claim.address
