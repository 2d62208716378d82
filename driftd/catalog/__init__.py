"""Every kind of resource that driftd reads: where its fields live in state and in the API."""

from driftd.catalog import groups, images, instances, network, storage
from driftd.catalog.entry import Kind
from driftd.model.refs import Ref

KINDS = {
    kind.name: kind
    for family in (groups, images, instances, network, storage)
    for kind in vars(family).values()
    if isinstance(kind, Kind)
}
TERRAFORM_TYPES = {
    name: (kind, scope) for kind in KINDS.values() for scope in kind.scopes for name in scope.terraform_types
}
_BY_PLACE = {(kind.collection, scope.type): kind for kind in KINDS.values() for scope in kind.scopes}


def is_kind(ref: Ref, kind: Kind) -> bool:
    return _BY_PLACE.get((ref.collection, ref.scope_type)) is kind


def kind_of(ref: Ref) -> Kind:
    return _BY_PLACE[ref.collection, ref.scope_type]
