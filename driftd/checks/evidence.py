"""What checks reason from: the states, and whatever has been read of the cloud so far."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from driftd.catalog import kind_of
from driftd.catalog.entry import Kind
from driftd.catalog.instances import INSTANCES
from driftd.checks.estate import Estate
from driftd.model.findings import Change
from driftd.model.plans import PlannedChanges
from driftd.model.reads import UNASKED, Answer, Get, ListAll, ListMembers, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource

MOST_CONFIRMATIONS = 20
"""Past this many absences from one list, the list is trusted."""


@dataclass(frozen=True)
class Evidence:
    estate: Estate
    answers: Mapping[Read, Answer]
    now: datetime
    checks: frozenset[str]
    """The names of the checks that run. A check leaves a finding to another only if that one runs."""
    plan_changes: PlannedChanges | None = None
    _differences: dict[Ref, tuple[Resource, list[Change]]] = field(default_factory=dict, repr=False)
    """Kept from one round of reads to the next, since comparing is the costly part."""

    def listing(self, project: str, kind: Kind) -> Answer:
        return self.answers.get(ListAll(project, kind.name), UNASKED)

    def lookup(self, ref: Ref) -> Answer:
        return self.answers.get(Get(ref), UNASKED)

    def members(self, group: Ref) -> Answer:
        return self.answers.get(ListMembers(group), UNASKED)

    def listed(self, kind: Kind) -> Iterator[Resource]:
        """Every resource of a kind, from all the lists that were read."""
        for read, answer in self.answers.items():
            if isinstance(read, ListAll) and read.kind == kind.name:
                yield from answer.resources.values()

    def live(self, ref: Ref) -> Resource | None:
        """The resource if it was seen. ``None`` does not mean that it is gone."""
        return self._listed.get(ref) or next(iter(self.lookup(ref).resources.values()), None)

    def pairs(self, kind: Kind) -> Iterator[tuple[Claim, Resource]]:
        """Each managed resource of a kind that was seen, with its claim."""
        for claim in self.estate.claims(kind):
            if live := self.live(claim.ref):
                yield claim, live

    def differences(self, claim: Claim, live: Resource) -> list[Change]:
        """The attributes that differ, before ``allowances`` excuses any."""
        if claim.resource.attributes == live.attributes:
            return []
        compared, changes = self._differences.get(claim.ref, (None, []))
        if compared is not live and (block := kind_of(claim.ref).attributes):
            changes = list(block.compare(claim.resource.attributes, live.attributes, ""))
            self._differences[claim.ref] = live, changes
        return changes

    def made_by(self, group: Ref) -> list[Resource]:
        """The VMs that say that a MIG made them. Only ``members`` tells whether it still has them."""
        return self._made_by.get(group, [])

    def unlisted(self, refs: Iterable[Ref]) -> "Absences":
        """Which of these resources a complete list lacks."""
        by_list: dict[tuple[str, str], set[Ref]] = defaultdict(set)
        for ref in refs:
            if ref not in self._listed and self.listing(ref.project, kind := kind_of(ref)).rules_out(ref):
                by_list[ref.project, kind.name].add(ref)
        doubted = {ref for absent in by_list.values() if len(absent) <= MOST_CONFIRMATIONS for ref in absent}
        refuted = {ref for ref in doubted if not self.is_gone(ref)}
        return Absences([Get(ref) for ref in doubted], set().union(*by_list.values()) - refuted)

    def is_gone(self, ref: Ref) -> bool:
        answer = self.lookup(ref)
        return answer.complete and not answer.resources

    @cached_property
    def _listed(self) -> dict[Ref, Resource]:
        lists = (answer for read, answer in self.answers.items() if isinstance(read, ListAll))
        return {ref: resource for answer in lists for ref, resource in answer.resources.items()}

    @cached_property
    def _made_by(self) -> dict[Ref | None, list[Resource]]:
        by_group: dict[Ref | None, list[Resource]] = defaultdict(list)
        for vm in self.listed(INSTANCES):
            by_group[vm.group].append(vm)
        return by_group

    def lists_for(self, kind: Kind, *wanted: Kind) -> Iterator[ListAll]:
        """The lists of ``wanted``, in each project where a resource of ``kind`` is managed."""
        for project in self.estate.projects_by_kind.get(kind.name, ()):
            yield from (ListAll(project, each.name) for each in wanted)


@dataclass(frozen=True)
class Absences:
    confirmations: list[Get]
    """GETs that confirm that each missing resource is gone."""
    certain: set[Ref]
    """The resources that are known not to exist."""
