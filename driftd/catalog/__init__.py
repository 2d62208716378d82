"""Every kind of resource that driftd reads: where its fields live in state and in the API."""

from functools import cache

from driftd.catalog.compute import balancers, groups, instances, networks, storage
from driftd.catalog.entry import Kind
from driftd.catalog.index import INDEX
from driftd.catalog.kinds import kind
from driftd.model.changes import Value
from driftd.model.reads import Get, ListAll, ListParts, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource

# Every Kind in these modules counts, whether or not anything imports it.
_NAMED = {
    each.name: each
    for family in (groups, instances, balancers, storage, networks)
    for each in vars(family).values()
    if isinstance(each, Kind)
}
_WHOLE = {name: kind(name) for name, entry in INDEX.items() if not (entry.parent or name in _NAMED)} | _NAMED
KINDS = _WHOLE | {name: kind(name, parent=_WHOLE[entry.parent]) for name, entry in INDEX.items() if entry.parent}

TERRAFORM_TYPES = {
    name: (each, scope) for each in KINDS.values() for scope in each.scopes for name in scope.terraform_types
}
# Only google-beta has it. It records a VM as the other types do.
TERRAFORM_TYPES["google_compute_instance_from_machine_image"] = TERRAFORM_TYPES["google_compute_instance"]

PARTIAL_TYPES = frozenset(
    {
        *instances.PROJECTS.scopes[0].terraform_types,
        "google_compute_network_peering_routes_config",
        "google_compute_router_nat_address",
    }
)
"""Each sets only some fields of a resource, and has the say on those. Other types may set the rest."""

_PERMANENT = frozenset(
    {
        "iamPolicies",
        "instanceSettings",
        "networkEndpointSets",
        "previewFeatures",
        "regionCommitments",
        "snapshotSettings",
    }
)

_BY_PLACE = {
    (scope.type, whole.collection, each.collection if each.parent else ""): each
    for each in KINDS.values()
    for whole in [each.parent or each]
    for scope in whole.scopes
}
_PARTS: dict[Kind | None, list[Kind]] = {}
for _each in KINDS.values():
    _PARTS.setdefault(_each.parent, []).append(_each)


def is_kind(ref: Ref, wanted: Kind) -> bool:
    return _BY_PLACE.get(ref.place) is wanted


def kind_of(ref: Ref) -> Kind:
    return _BY_PLACE[ref.place]


def parts_of(whole: Kind) -> list[Kind]:
    return _PARTS.get(whole, [])


@cache
def outlives_destroy(type_name: str) -> bool:
    """Whether what this type manages is still there after `terraform destroy`."""
    return type_name in PARTIAL_TYPES or TERRAFORM_TYPES[type_name][0].name.rpartition(".")[2] in _PERMANENT


def read_for(ref: Ref) -> Read:
    """The read that shows a resource, or shows that it is gone."""
    own = kind_of(ref)
    if own.part and (request := own.part.request):
        return ListParts(ref.whole, request.method, ref.name if request.key_parameter else "")
    whole = own.parent or own
    return ListAll(ref.project, whole.name) if whole.is_listed else Get(ref.whole)


def value_of(resource: Resource, field: str) -> Value:
    """The value of the field that a change names. For a set, all its members."""
    if field == "target_pools":
        return tuple(sorted(resource.pools or ()))
    if field.startswith("labels."):
        return (resource.labels or {}).get(field.removeprefix("labels."))
    return kind_of(resource.ref).attributes.at(resource.attributes, field) if resource.attributes else None
