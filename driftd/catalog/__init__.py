"""Every kind of resource that driftd reads: where its fields live in state and in the API."""

from driftd.catalog import balancing, groups, images, instances, network, storage, vpc
from driftd.catalog.entry import Kind
from driftd.model.findings import Value
from driftd.model.refs import GLOBAL, Ref
from driftd.model.resources import Resource

KINDS = {
    kind.name: kind
    for family in (balancing, groups, images, instances, network, storage, vpc)
    for kind in vars(family).values()
    if isinstance(kind, Kind)
}
TERRAFORM_TYPES = {
    name: (kind, scope) for kind in KINDS.values() for scope in kind.scopes for name in scope.terraform_types
}
_BY_PLACE = {(kind.collection, scope.type): kind for kind in KINDS.values() for scope in kind.scopes}


def _place(ref: Ref) -> tuple[str, str]:
    """Its collection and type of scope, with one split, since this is asked many times for every resource."""
    parts = ref.split("/")
    return parts[3 if parts[2] == GLOBAL else 4], parts[2]


def is_kind(ref: Ref, kind: Kind) -> bool:
    return _BY_PLACE.get(_place(ref)) is kind


def kind_of(ref: Ref) -> Kind:
    return _BY_PLACE[_place(ref)]


def value_of(resource: Resource, field: str) -> Value:
    """The value of the field that a change names. For a set, all its members."""
    if field == "target_pools":
        return tuple(sorted(resource.pools or ()))
    if field.startswith("labels."):
        return (resource.labels or {}).get(field.removeprefix("labels."))
    block = kind_of(resource.ref).attributes
    return block.at(resource.attributes, field) if block and resource.attributes else None
