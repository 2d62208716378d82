"""A kind of resource, and how it turns a state object or API body into a Resource."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat
from operator import ne
from typing import Any

from driftd.catalog.assembly import tree_of
from driftd.catalog.index import INDEX, Scope
from driftd.catalog.overrides import Table
from driftd.catalog.parts import PartLayout
from driftd.catalog.sets import tail
from driftd.catalog.tree import UNKNOWN, Block, Document, LeftOut, ReadContext, pick, walk
from driftd.model.changes import Change, Value
from driftd.model.reads import Get, ListAll, ListParts, Read
from driftd.model.refs import COMPUTE_HOST, GLOBAL, PROJECTS, Ref
from driftd.model.resources import Resource


@dataclass(frozen=True)
class Field:
    """A field says where one slot of a Resource comes from. Its paths are dotted, and pass through lists."""

    slot: str
    read: Callable[[list[Any], Ref], object]
    """This makes the slot's value from everything found at the paths. It may raise on the wrong shape."""
    state: tuple[str, ...] = ()
    api: tuple[str, ...] = ()
    uses_name: bool = False
    """The value depends on the resource's name, so the previous resource's cannot be reused."""


class _Slots:
    """Reads a kind's fields from state or from the API, and reuses values as ``ReadContext`` describes."""

    def __init__(self, fields: Iterable[Field], *, is_state: bool) -> None:
        self._is_state = is_state
        self._fields = [(field, paths) for field in fields if (paths := field.state if is_state else field.api)]
        self._keys_of = [[path.partition(".")[0] for path in paths] for _, paths in self._fields]
        self.keys = [key for keys in self._keys_of for key in keys]
        self._place_of_key = [place for place, keys in enumerate(self._keys_of) for _ in keys]
        self._by_name = [place for place, (field, _) in enumerate(self._fields) if field.uses_name]
        self._names = [field.slot for field, _ in self._fields]

    def read(self, document: Document, ref: Ref, context: ReadContext) -> dict[str, Any]:
        """Return each slot's value. Where several fields fill one slot, the first that has a value wins."""
        raws = list(map(document.get, self.keys, repeat(UNKNOWN)))
        places: Iterable[int]
        if last := context.last.get(id(self)):
            values, places = last[1].copy(), (*compress(self._place_of_key, map(ne, raws, last[0])), *self._by_name)
        else:
            values, places = [UNKNOWN] * len(self._fields), range(len(self._fields))
        for place in places:
            field, paths = self._fields[place]
            found = []
            for path in paths:
                found += pick(document, path)
            is_recorded = found or not self._is_state or any(key in document for key in self._keys_of[place])
            values[place] = field.read(found, ref) if is_recorded else UNKNOWN
        context.last[id(self)] = raws, values
        slots: dict[str, Any] = {}
        for name, value in zip(self._names, values, strict=True):
            if value is not UNKNOWN and not slots.get(name):
                slots[name] = value
        return slots


@dataclass(frozen=True)
class GrantCommand:
    """This says how gcloud gives or takes one role on a resource of some kind."""

    group: str
    arguments: str = "{name} --project={project}"
    """These name the resource. They are templates of the variables in its path."""
    flags: str = ""
    """These further templates say where in its project the resource is."""
    takes_condition: bool = True


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind is the resources that one API call lists, or one sort of part of such a resource."""

    service: str
    """The service's name starts each of its permissions."""
    name: str
    noun: str
    """Messages call one of its resources by this word."""
    collection: str
    """This segment comes before the name in a resource's path."""
    scopes: tuple[Scope, ...]
    """The client of the first scope lists the resources of all of them."""
    argument: str = ""
    """The client's ``get`` takes the resource's name under this keyword."""
    is_listed: bool = False
    """A project has a list of these that is worth context. Any other kind is asked for by its own path."""
    fields: tuple[Field, ...] = ()
    overrides: Table = dataclasses.field(default_factory=dict)
    derived_values: Mapping[str, Callable[[Resource], Value]] = dataclasses.field(default_factory=dict)
    """Each function gives the value of a field that changes name, but that ``attributes`` leaves out."""
    details: Callable[[Resource, Document], Resource] = lambda resource, _: resource
    """This adds what only advice needs, from the reply to a GET. A list's many resources are spared that work."""
    parent: "Kind | None" = None
    part: PartLayout | None = None
    """A kind has this if, and only if, it has a parent."""
    aliases: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """This maps a Terraform type that the generator cannot probe to the probed type that it behaves like."""
    inherits_labels: tuple[str, ...] = ()
    """The resources of these Terraform types start with labels that the configuration does not name."""
    is_permanent: bool = False
    """`terraform destroy` leaves the resource in place."""
    labels_attribute: str = "labels"
    """A configuration sets the labels in this attribute. A change to one is named ``labels.KEY`` all the same."""
    confirms: bool = False
    """A list's item may hold less than a GET returns, so a GET has to confirm any difference."""
    is_shareable: bool = False
    """It has no value that two states could disagree on, so several may manage one."""
    default_grants: tuple[str, ...] = ()
    """Google gives each new one these grants, written as ``ROLE/MEMBER``. ``{project}`` stands for its project."""
    gcloud: str | None = None
    """This names the gcloud command group, if its ``update`` command can set labels."""
    grant_command: GrantCommand | None = None
    console_pages: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """This maps a type of scope to a page of the Cloud console. Google does not promise these URLs."""
    host: str = COMPUTE_HOST

    @property
    def is_compute(self) -> bool:
        return self.host == COMPUTE_HOST

    @cached_property
    def aggregated(self) -> bool:
        return any(scope.type != GLOBAL for scope in self.scopes)

    @cached_property
    def has_labels(self) -> bool:
        return any(field.slot == "labels" for field in self.fields)

    def scope_of(self, ref: Ref) -> Scope:
        return next(scope for scope in self.scopes if scope.type == ref.scope_type)

    def permission(self, method: str, scope: Scope | None = None) -> str:
        return (
            method if "." in method else f"{self.service}.{(scope or self.scopes[0]).permission or self.name}.{method}"
        )

    @cached_property
    def attributes(self) -> Block:
        """`attribute-drift` compares this tree. It is built on first use, so a scan pays only for its own kinds."""
        if not self.scopes[0].terraform_types:
            return Block(children=())
        return tree_of(self.name, self.overrides, labels=self.labels_attribute if self.has_labels else None)

    def variables(self, ref: Ref) -> dict[str, str]:
        """Return the parts of a whole resource's path, by name."""
        return {"project": ref.project, "location": ref.location, "name": ref.name}

    @cached_property
    def named_by(self) -> Mapping[str, str]:
        """This maps each attribute that says which resource an object is, or is a part of, to one of ``variables``."""
        if self.part:
            return {scope.parent_attribute: "name" for scope in self.scopes if scope.parent_attribute}
        return {"name": "name", "project": "project", "zone": "location", "region": "location"}

    def moves(self, ref: Ref, written: Document) -> Iterator[Change]:
        """Yield where a block certainly names another resource than this one, or than this part's parent."""
        whole = ref.whole
        if not whole.startswith(f"{PROJECTS}/") or whole.count("/") < 2:
            return
        for name, variable in self.named_by.items():
            own, held = (
                tail(value) if isinstance(value := written.get(name), str) else "",
                self.variables(whole)[variable],
            )
            is_its_scope = variable != "location" or whole.scope_type == f"{name}s"
            # A number can stand for a project, or for a name.
            if own and held and is_its_scope and own != held and not (own.isdigit() or held.isdigit()):
                yield Change(name, own, held)

    def outlives_destroy(self, attributes: Document) -> bool:
        """Return whether the resource with these attributes in state is still there after `terraform destroy`."""
        return self.is_permanent

    def read_for(self, ref: Ref) -> Read:
        """Return the read that shows a resource of this kind, or shows that it is gone."""
        if self.part and (request := self.part.request):
            return ListParts(ref.whole, request.method, ref.name if request.key_parameter else "")
        whole = self.parent or self
        return ListAll(ref.project, whole.name) if whole.is_listed else Get(ref.whole)

    def value_of(self, resource: Resource, name: str) -> Value:
        if name in self.derived_values:
            return self.derived_values[name](resource)
        if name.startswith("labels.") and "labels" not in self.attributes.places:
            return (resource.labels or {}).get(name.removeprefix("labels."))
        return self.attributes.at(resource.attributes, name) if resource.attributes else None

    @cached_property
    def state_keys(self) -> frozenset[str]:
        compared = (node.name for node in self.attributes.children)
        return frozenset({*self._state_slots.keys, *compared})

    @cached_property
    def left_out(self) -> frozenset[str]:
        return frozenset(path for path, entry in walk(self.attributes) if isinstance(entry, LeftOut))

    @cached_property
    def api_keys(self) -> frozenset[str]:
        return frozenset({*self._api_slots.keys, *self.attributes.api_keys})

    def from_state(
        self, ref: Ref, attributes: Document, *, is_compared: bool = True, neighbours: "Neighbours | None" = None
    ) -> Resource:
        """A field that this provider version does not record stays unknown. A data source is never compared."""
        context = self._context(ref, neighbours, is_state=True)
        return self._reduce(ref, attributes, self._state_slots, context, is_compared=is_compared)

    def from_api(self, ref: Ref, body: Document, neighbours: "Neighbours | None" = None) -> Resource:
        """The API omits what is empty, so an absent field reads as empty."""
        return self._reduce(ref, body, self._api_slots, self._context(ref, neighbours, is_state=False))

    @cached_property
    def _state_slots(self) -> _Slots:
        return _Slots(self.fields, is_state=True)

    @cached_property
    def _api_slots(self) -> _Slots:
        return _Slots(self.fields, is_state=False)

    def _context(self, ref: Ref, neighbours: "Neighbours | None", *, is_state: bool) -> ReadContext:
        if neighbours is None:
            return ReadContext(ref, is_state)
        # The path up to the name holds the project and scope, except where a project itself is the resource.
        folder = ref.rpartition("/")[0]
        if (key := (self, is_state, ref if folder == PROJECTS else folder)) not in neighbours:
            neighbours[key] = ReadContext(ref, is_state)
        return neighbours[key]

    def parts_in(self, parent: Ref, body: Document) -> list[Resource]:
        """Return this kind's parts in a parent's body, or in the reply to their own request."""
        assert self.part is not None
        try:
            entries = list(self.part.entries(body))
        except (TypeError, AttributeError, LookupError):
            raise ValueError("A part has the wrong type") from None
        return [self.from_api(parent.part(self.collection, key), entry) for key, entry in entries]

    def _reduce(
        self, ref: Ref, document: Document, slots: _Slots, context: ReadContext, *, is_compared: bool = True
    ) -> Resource:
        try:
            values = slots.read(document, ref, context)
            attributes = self.attributes.read(document, context) if is_compared else ()
        except (TypeError, AttributeError, LookupError, ValueError, OverflowError):
            # The error's own text is dropped, because it can quote a secret value.
            raise ValueError("An attribute has the wrong type") from None
        return Resource(ref, attributes=attributes, **values)


Neighbours = dict[tuple[Kind, bool, str], ReadContext]
"""The resources of one state or page share this cache, which starts empty. It holds raw secrets, so do not keep it."""


class KindSet:
    """A set of kinds, such as one service's, indexed for look-up."""

    def __init__(self, kinds: Iterable[Kind]) -> None:
        """Link each kind of part to the parent that the generated index names. Parts come last in ``by_name``."""
        self.by_name = {kind.name: kind for kind in sorted(kinds, key=lambda kind: (bool(kind.part), kind.name))}
        for name, kind in self.by_name.items():
            if kind.part and not kind.parent:
                self.by_name[name] = dataclasses.replace(kind, parent=self.by_name[str(INDEX[name].parent)])
        self.by_place = {
            (scope.type, whole.collection, kind.collection if kind.parent else ""): kind
            for kind in self.by_name.values()
            for whole in [kind.parent or kind]
            for scope in whole.scopes
        }
        """The keys are values of ``Ref.place``."""
