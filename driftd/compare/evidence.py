"""Give checks the states and whatever has been read of the cloud so far."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import compress, filterfalse

from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.entry import Kind
from driftd.catalog.registry import kind_of, read_for
from driftd.compare.boot_disks import BootDisks, boot_disk_of, is_on_disk
from driftd.compare.comparisons import Comparisons
from driftd.compare.estate import Estate
from driftd.compare.secrets import Secrets, collect, marked_claims
from driftd.model.changes import Change
from driftd.model.plans import PlannedChanges
from driftd.model.reads import UNASKED, Answer, Get, ListAll, ListMembers, ListParts, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource

_MAX_CONFIRMATIONS = 20
"""If a list lacks more resources than this, it is trusted without a GET for each."""


@dataclass(frozen=True)
class Evidence:
    estate: Estate
    answers: Mapping[Read, Answer]
    now: datetime
    checks: frozenset[str]
    """The names of the checks that run. A check leaves a finding to another only if that one runs."""
    plan_changes: PlannedChanges | None = None
    comparisons: Comparisons = field(default_factory=Comparisons, repr=False, compare=False)
    """This cache lasts from one round of reads to the next, and from one scan to the next."""
    _pairs: dict[Kind, tuple[list[Claim], list[Resource]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    _differing: dict[Kind, list[tuple[Claim, Resource]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    _secrets: dict[Ref, Secrets] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def boot_disks(self) -> BootDisks:
        return BootDisks(self.estate.boot_disk_fields, self.estate.owners, self.estate.uncertain, self.answers)

    def listing(self, project: str, kind: Kind) -> Answer:
        return self.answers.get(ListAll(project, kind.name), UNASKED)

    def lookup(self, ref: Ref) -> Answer:
        return self.answers.get(Get(ref), UNASKED)

    def members(self, group: Ref) -> Answer:
        return self.answers.get(ListMembers(group), UNASKED)

    def listed(self, kind: Kind) -> Iterator[Resource]:
        """Yield every resource of a kind, from all the lists that were read."""
        for read, answer in self.answers.items():
            if isinstance(read, ListAll) and read.kind == kind.name:
                yield from answer.resources.values()

    def live(self, ref: Ref) -> Resource | None:
        """Return the resource if it was seen. ``None`` does not mean that it is gone."""
        return self._with_disks.get(ref) or self._seen(ref)

    def owners(self, ref: Ref) -> Sequence[Claim]:
        return self.estate.owners.get(ref, ())

    def added_to(self, ref: Ref, name: str) -> set[str]:
        """Return the members that other Terraform resources add to a field of a resource."""
        return set(filter(None, self.estate.shared_fields.get(ref, {}).get(name, ())))

    def is_left_out(self, claim: Claim, name: str) -> bool:
        """Return whether a plan or the code shows that an object's block does not set a top-level attribute."""
        if claim.written is not None:
            return claim.written.get(name) is False
        instance = code.instance(claim.address) if (code := self.estate.code_of(claim.source)) else None
        return instance is not None and not instance.attributes.get(name)

    def _seen(self, ref: Ref) -> Resource | None:
        if found := self._listed.get(ref):
            return found
        if ref.project not in self._projects_read:
            return None
        if ref.whole is ref:
            return next(iter(self.lookup(ref).resources.values()), None)
        return self._fetched_part(ref) or self._emptied(ref)

    def _fetched_part(self, ref: Ref) -> Resource | None:
        """Find a part in the GET of its parent. State may give the parent's numeric ID where the API gives its name."""
        answer = self.lookup(ref.whole)
        return next((answer.parts.get(parent.part(ref.collection, ref.name)) for parent in answer.resources), None)

    def _emptied(self, ref: Ref) -> Resource | None:
        """Return an empty part in place of one that the API omits because it has nothing in it."""
        kind = kind_of(ref)
        has_parent = kind.part and kind.part.may_be_empty and self.answers.get(read_for(ref), UNASKED).parts
        return kind.from_api(ref, {}) if has_parent else None

    def parts(self, whole: Ref) -> list[Resource]:
        """Return the parts that were seen in a resource's own body."""
        return self._parts.get(whole, [])

    def pairs(self, kind: Kind) -> Iterator[tuple[Claim, Resource]]:
        """Yield the claim and the live resource for each managed resource of a kind that was seen."""
        if kind not in self._pairs:
            refs = self.estate.refs(kind) if self.answers else ()
            lives = [listed or self._seen(ref) for ref, listed in zip(refs, map(self._listed.get, refs), strict=True)]
            if kind is INSTANCES and self._with_disks:
                lives = list(map(self._with_disks.get, refs, lives))
            self._pairs[kind] = list(compress(self.estate.claims(kind), lives)), list(filter(None, lives))
        return zip(*self._pairs[kind], strict=True)

    def differing(self, kind: Kind) -> list[tuple[Claim, Resource]]:
        """Return the ``pairs`` that differ in some attribute, before anything is excused."""
        if kind not in self._differing:
            self._differing[kind] = [(claim, live) for claim, live in self.pairs(kind) if self._changes(claim, live)]
        return self._differing[kind]

    def _changes(self, claim: Claim, live: Resource) -> tuple[Change, ...]:
        return self.comparisons.changes(claim.resource, live, self.estate.project_ids)

    def differences(self, claim: Claim, live: Resource) -> Sequence[Change]:
        """Return the attributes that differ, before ``allowances`` excuses any. A boot disk's labels are left out."""
        changes = self._changes(claim, live)
        own = [change for change in changes if not is_on_disk(change.field)]
        return changes if len(own) == len(changes) else [*own, *self.boot_disks.unexcused(live, changes, labels=False)]

    def boot_disk_label_changes(self) -> dict[Ref, list[Change]]:
        """Return the changes to the labels of boot disks, by VM."""
        return {
            claim.ref: list(self.boot_disks.unexcused(live, self._changes(claim, live), labels=True))
            for claim, live in (self.differing(INSTANCES) if self._with_disks else ())
            if claim.ref in self._with_disks
        }

    def hides(self, ref: Ref, name: str) -> bool:
        """Return whether a resource was seen, but this field of it was not."""
        return bool(is_on_disk(name) and (live := self.live(ref)) and self.boot_disks.is_hidden(live))

    def secrets(self, ref: Ref) -> Secrets:
        """Return the values that any state marks sensitive in a resource, in its parent, or in a part of either."""
        if not ref or (whole := ref.whole) not in self._marked:
            return Secrets()
        if whole not in self._secrets:
            declared = self._marked[whole]
            live = [(claim, seen) for claim, _ in declared if (seen := self.live(claim.ref))]
            self._secrets[whole] = collect(whole, declared, live, self.live(whole))
        return self._secrets[whole]

    @cached_property
    def _marked(self) -> dict[Ref, list[tuple[Claim, Resource]]]:
        """The claims with sensitive marks, by whole resource, each with every version of its values."""
        marked: dict[Ref, list[tuple[Claim, Resource]]] = defaultdict(list)
        for state in (*self.estate.states, *self.estate.superseded):
            for whole, claims in marked_claims(state).items():
                marked[whole] += ((claim, claim.resource) for claim in claims)
        for edit in self.plan_changes.outside_edits if self.plan_changes else ():
            versions = filter(None, (edit.stored, edit.found, edit.claim.resource))
            marked[edit.claim.ref.whole] += ((edit.claim, version) for version in versions)
        return marked

    def unlisted(self, refs: Iterable[Ref]) -> "Absences":
        """Find which of these resources a complete read lacks."""
        by_read: dict[Read, set[Ref]] = defaultdict(set)
        listed, projects = self._listed, self._projects_read
        for ref in [ref for ref in refs if ref not in listed and ref.project in projects] if projects else ():
            if self.answers.get(read := read_for(ref), UNASKED).rules_out(ref) and not self._emptied(ref):
                by_read[read].add(ref)
        lists = (absent for read, absent in by_read.items() if isinstance(read, ListAll))
        to_confirm = {ref for absent in lists if len({r.whole for r in absent}) <= _MAX_CONFIRMATIONS for ref in absent}
        unconfirmed = {ref for ref in to_confirm if not self.is_gone(ref)}
        return Absences([Get(ref.whole) for ref in to_confirm], set().union(*by_read.values()) - unconfirmed)

    @cached_property
    def missing(self) -> "Absences":
        """The managed resources that a complete read lacks."""
        return self.unlisted(self.not_in_lists if self.answers else ())

    @cached_property
    def not_in_lists(self) -> list[Ref]:
        """The managed resources that no list has shown."""
        return list(filterfalse(self._listed.__contains__, self.estate.managed))

    def is_gone(self, ref: Ref) -> bool:
        """Return whether a GET of the resource, or of its parent, showed that it does not exist."""
        answer = self.lookup(ref.whole)
        return answer.complete and not (answer.resources if ref.whole is ref else self._fetched_part(ref))

    @cached_property
    def _projects_read(self) -> set[str]:
        return {read.project for read in self.answers}

    @cached_property
    def _listed(self) -> dict[Ref, Resource]:
        listed: dict[Ref, Resource] = {}
        for read, answer in self.answers.items():
            if isinstance(read, ListAll | ListParts):
                listed.update(answer.resources)
                listed.update(answer.parts)
        for kind in self.estate.kinds:
            for claim in self.estate.claims(kind) if kind.confirms else ():
                if (live := listed.get(claim.ref)) and self._is_in_doubt(claim, live):
                    del listed[claim.ref]
        return listed

    def _is_in_doubt(self, claim: Claim, item: Resource) -> bool:
        """Return whether a list's item differs from state. Only a GET of the resource then counts as seeing it."""
        labels = claim.resource.labels
        return bool(self._changes(claim, item)) or labels not in (None, item.labels)

    @cached_property
    def _with_disks(self) -> dict[Ref, Resource]:
        """The managed VMs whose boot disk was listed, each with that disk's values."""
        vms: dict[Ref, Resource] = {}
        disks = {project: self.boot_disks.listed(project) for project in self.boot_disks.recorded}
        for ref in self.estate.refs(INSTANCES) if any(disks.values()) else ():
            listed = disks.get(ref.project)
            if listed and (vm := self._seen(ref)) and (disk := boot_disk_of(vm)) and disk in listed:
                vms[ref] = self.comparisons.with_disk(vm, listed[disk], self.parts(disk))
        return vms

    @cached_property
    def _parts(self) -> dict[Ref, list[Resource]]:
        seen = {ref: part for answer in self.answers.values() for ref, part in answer.parts.items()}
        by_whole: dict[Ref, list[Resource]] = defaultdict(list)
        for ref, part in seen.items():
            by_whole[ref.whole].append(part)
        return by_whole

    @cached_property
    def vms_by_group(self) -> Mapping[Ref | None, list[Resource]]:
        """The VMs, by the MIG that their metadata says made them. Only ``members`` tells if it still has them."""
        by_group: dict[Ref | None, list[Resource]] = defaultdict(list)
        for vm in self.listed(INSTANCES):
            by_group[vm.group].append(vm)
        return by_group

    def reads_of(self, kinds: Iterable[Kind]) -> Iterator[Read]:
        """Yield the reads that show every attribute of the managed resources of these kinds."""
        for kind in kinds:
            yield from self.reads_to_find([kind])
            yield from self.boot_disks.reads(labels=False) if kind is INSTANCES else ()

    def reads_to_find(self, kinds: Iterable[Kind]) -> Iterator[Read]:
        """Yield the reads that show whether the managed resources of these kinds exist."""
        for kind in kinds:
            if kind.is_listed and kind.is_compute:
                yield from self.lists_for(kind, kind)
                continue
            reads = self.estate.reads_for(kind)
            yield from reads
            if kind.confirms:
                seen = {ref for read in reads for ref in self.answers.get(read, UNASKED).resources}
                yield from (Get(ref) for ref in self.estate.refs(kind) if ref in seen and ref not in self._listed)

    def lists_for(self, kind: Kind, *wanted: Kind) -> Iterator[ListAll]:
        """Yield the lists of ``wanted``, in each project where a resource of ``kind`` is managed."""
        for project in self.estate.projects_by_kind.get(kind.name, ()):
            yield from (ListAll(project, each.name) for each in wanted)


@dataclass(frozen=True)
class Absences:
    confirmations: list[Get]
    """GETs that confirm that each missing resource is gone."""
    certain: set[Ref]
    """The resources that are known not to exist."""
