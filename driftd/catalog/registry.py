"""Every kind of resource that driftd reads, and how to find the kind of a path or a Terraform type."""

from functools import cache

from driftd.catalog.compute.service import COMPUTE
from driftd.catalog.entry import Kind, KindSet
from driftd.model.changes import Value
from driftd.model.reads import Get, ListAll, ListParts, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource

_SERVICES = (COMPUTE,)
_ALL = KindSet(kind for service in _SERVICES for kind in service.by_name.values())

KINDS = _ALL.by_name
TERRAFORM_TYPES = {
    name: (kind, scope) for kind in KINDS.values() for scope in kind.scopes for name in scope.terraform_types
}
TERRAFORM_TYPES |= {alias: TERRAFORM_TYPES[name] for kind in KINDS.values() for alias, name in kind.aliases.items()}


def is_kind(ref: Ref, wanted: Kind) -> bool:
    return _ALL.by_place.get(ref.place) is wanted


def kind_of(ref: Ref) -> Kind:
    return _ALL.by_place[ref.place]


@cache
def parts_of(whole: Kind) -> list[Kind]:
    return [kind for kind in KINDS.values() if kind.parent is whole]


def outlives_destroy(type_name: str) -> bool:
    """Return whether a resource of this type's kind is still there after `terraform destroy`."""
    return TERRAFORM_TYPES[type_name][0].is_permanent


def read_for(ref: Ref) -> Read:
    """Return the read that shows a resource, or shows that it is gone."""
    own = kind_of(ref)
    if own.part and (request := own.part.request):
        return ListParts(ref.whole, request.method, ref.name if request.key_parameter else "")
    whole = own.parent or own
    return ListAll(ref.project, whole.name) if whole.is_listed else Get(ref.whole)


def value_of(resource: Resource, field: str) -> Value:
    """Return the value of the field that a change names. A set gives all its members."""
    return kind_of(resource.ref).value_of(resource, field)


def console_page(ref: Ref) -> str | None:
    """Return a resource's page in the Cloud console, as a template of ``project``, ``location`` and ``name``."""
    kind = _ALL.by_place.get(ref.place)
    return kind.console_pages.get(ref.scope_type) if kind else None
