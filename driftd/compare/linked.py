"""Linked fields: state records them on one resource, and the API keeps them on another, their *holder*.

The provider copies them from the holder at each read, so state does not tell whether the configuration sets them.
driftd copies them into the live resource in the same way, and then compares them like any other field.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.compute.marks import users_labels
from driftd.catalog.compute.storage import DISKS
from driftd.catalog.entry import Kind
from driftd.catalog.registry import KINDS, is_kind
from driftd.catalog.sets import members_of
from driftd.catalog.tree import UNKNOWN, Block
from driftd.model.changes import Change
from driftd.model.findings import Finding
from driftd.model.reads import UNASKED, Answer, ListAll, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource

_LABELS = "labels"


@dataclass(frozen=True, eq=False, kw_only=True)
class Link:
    """Declares which fields of a kind the API keeps on a holder in the same project."""

    kind: Kind
    holder: Kind
    noun: str
    """Messages call the holder by this word."""
    source: str
    """This field of ``kind`` has the holder's path."""
    block: str
    """The linked fields lie in this block of ``kind``."""
    fields: frozenset[str]
    """Each has the same name in ``block`` and on the holder."""
    parts: Mapping[str, Kind]
    """These of the ``fields`` list the names of the holder's parts of a kind."""

    def holder_ref(self, resource: Resource) -> Ref | None:
        source = self.kind.attributes.at(resource.attributes, self.source) if resource.attributes else None
        return Ref(source) if isinstance(source, str) else None

    def recorded(self, resources: Iterable[Resource]) -> dict[str, set[str]]:
        """Return, by project, the linked fields for which any of these resources records a value."""
        found: dict[str, set[str]] = defaultdict(set)
        missing: dict[str, dict[str, int]] = defaultdict(self._field_places.copy)
        for resource in resources:
            if (names := missing[project := resource.ref.project]) and (entry := self._entry(resource)):
                for name in [name for name, place in names.items() if entry[place] is not UNKNOWN]:
                    found[project].add(name)
                    del names[name]
        return found

    def joined(self, resource: Resource, holder: Resource, parts: Sequence[Resource]) -> Resource:
        """Return the live resource with its holder's values, as the provider would read it."""
        entry = list(self._entry(resource) or [UNKNOWN] * len(self._path[1].children))
        for name, place in self._field_places.items():
            if name == _LABELS:
                entry[place] = users_labels(holder.labels or {})
            elif kind := self.parts.get(name):
                entry[place] = _names(parts, kind) if parts else ()
            else:
                entry[place] = self.holder.attributes.at(holder.attributes, name)
        return replace(resource, attributes=_replaced(resource.attributes, self._path[0], tuple(entry)))

    def _entry(self, resource: Resource) -> tuple[Any, ...]:
        """Return the values in ``block``, or none if the resource lacks that block."""
        value: Any = resource.attributes
        for place in self._path[0]:
            if not isinstance(value := value[place], tuple):
                return ()
        entry: tuple[Any, ...] = value
        return entry

    @cached_property
    def _path(self) -> tuple[list[int], Block]:
        """The positions that lead to ``block`` in a resource's attributes, and the block itself."""
        block, places = self.kind.attributes, []
        for name in self.block.split("."):
            places.append(block.places[name])
            child = block.children[places[-1]]
            assert isinstance(child, Block)
            block = child
        return places, block

    @cached_property
    def _field_places(self) -> dict[str, int]:
        return {name: self._path[1].places[name] for name in self.fields}


def _names(parts: Iterable[Resource], kind: Kind) -> tuple[str, ...]:
    return tuple(sorted(part.ref.name for part in parts if part.ref.collection == kind.collection))


def _replaced(entry: Any, places: Sequence[int], value: Any) -> tuple[Any, ...]:
    """Return nested tuples with ``value`` at the position that ``places`` leads to."""
    values, place = list(entry), places[0]
    values[place] = _replaced(entry[place], places[1:], value) if len(places) > 1 else value
    return tuple(values)


BOOT_DISK = Link(
    kind=INSTANCES,
    holder=DISKS,
    noun="boot disk",
    source="boot_disk.source",
    block="boot_disk.initialize_params",
    fields=frozenset({_LABELS, "provisioned_iops", "provisioned_throughput", "resource_policies"}),
    parts={"resource_policies": KINDS["diskPolicies"]},
)
LINKS = (BOOT_DISK,)


def link_of(field: str) -> Link | None:
    """Return the link that a change's field belongs to, or ``None`` for a resource's own field."""
    for link in LINKS:
        if field.startswith(f"{link.block}.") and field[len(link.block) + 1 :].partition(".")[0] in link.fields:
            return link
    return None


def holder_field(field: str) -> str:
    """Return the name that a field has on the resource where the API keeps it."""
    return field.removeprefix(f"{link.block}.") if (link := link_of(field)) else field


def holder_of(finding: Finding, change: Change) -> Ref | None:
    """Return the resource where the API keeps a changed field, or ``None`` if the finding does not name it."""
    if (link := link_of(change.field)) is None:
        return finding.resource
    return next((ref for ref in finding.related if is_kind(ref, link.holder)), None)


def named_holder(finding: Finding) -> Ref | None:
    """Return the related resource that may hold some of a finding's fields."""
    return next((ref for ref in finding.related for link in LINKS if is_kind(ref, link.holder)), None)


def _includes(fields: Iterable[str], *, labels: bool) -> bool:
    return any((name.partition(".")[0] == _LABELS) == labels for name in fields)


@dataclass(frozen=True)
class LinkedFields:
    """Says what one scan can tell of linked fields.

    Labels and attributes belong to different checks, so ``labels`` chooses the former or else the latter.
    """

    recorded: Mapping[Link, Mapping[str, set[str]]]
    """These are the linked fields for which a managed resource records a value, by link and project."""
    managed: Container[Ref]
    uncertain: Container[str]
    """In these projects, a state that was not read may manage a holder."""
    answers: Mapping[Read, Answer]

    def reads(self, *, labels: bool, kind: Kind | None = None) -> set[ListAll]:
        """Return the lists of holders that the recorded fields need, of all kinds or of one."""
        return {
            ListAll(project, link.holder.name)
            for link, by_project in self.recorded.items()
            for project, fields in by_project.items()
            if kind in (None, link.kind) and _includes(fields, labels=labels)
        }

    def listed(self, link: Link, project: str) -> Mapping[Ref, Resource]:
        return self.answers.get(ListAll(project, link.holder.name), UNASKED).resources

    def is_hidden(self, link: Link, live: Resource) -> bool:
        """Return whether the holders were asked for, and this resource's was not among them."""
        project, holder = live.ref.project, link.holder_ref(live)
        was_asked = ListAll(project, link.holder.name) in self.answers
        return was_asked and bool(holder) and holder not in self.listed(link, project)

    def may_hide_drift(self, declared: Resource, live: Resource, *, labels: bool) -> bool:
        """Return whether a linked field could differ and not be reported."""
        project = declared.ref.project
        return any(
            _includes(link.recorded([declared]).get(project, ()), labels=labels)
            and (self.is_hidden(link, live) or project in self.uncertain)
            for link in LINKS
            if is_kind(declared.ref, link.kind)
        )

    def unexcused(self, live: Resource, changes: Iterable[Change], *, labels: bool) -> Iterator[Change]:
        """Yield the changes to linked fields, less what another Terraform resource manages or may manage."""
        for change in changes if live.ref.project not in self.uncertain else ():
            link, name = link_of(change.field), holder_field(change.field)
            holder = link.holder_ref(live) if link else None
            if not (link and holder) or holder in self.managed or not _includes([name], labels=labels):
                continue
            if not (kind := link.parts.get(name)):
                yield change
                continue
            gone, added = (
                tuple(key for key in members_of(side) if holder.part(kind.collection, key) not in self.managed)
                for side in (change.expected, change.actual)
            )
            if gone or added:
                yield Change(change.field, gone, added)
