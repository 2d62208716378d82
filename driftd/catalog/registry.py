"""Every kind of resource that driftd reads, and how to find the kind of a path or a Terraform type.

A service beside Compute is loaded when one of its types, kinds or paths is first looked up.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from driftd.catalog.compute.service import COMPUTE
from driftd.catalog.entry import Kind
from driftd.catalog.index import Scope
from driftd.catalog.tree import Document
from driftd.model.changes import Value
from driftd.model.reads import Read
from driftd.model.refs import Ref, ServiceRef
from driftd.model.resources import Resource

if TYPE_CHECKING:
    from driftd.catalog.rest.meaning import Given

Found = TypeVar("Found")


class _Table(Mapping[str, Found]):
    """A table that finds the entries of any service. Iterating over it gives only Compute's, and so loads nothing."""

    def __init__(self, compute: dict[str, Found], find_other: Callable[[str], Found | None]) -> None:
        self._compute, self._find_other = compute, find_other

    def __getitem__(self, name: str) -> Found:
        if (found := self._compute.get(name) or self._find_other(name)) is None:
            raise KeyError(name)
        return found

    def __contains__(self, name: Any) -> bool:
        return name in self._compute or self._find_other(name) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._compute)

    def __len__(self) -> int:
        return len(self._compute)


def _is_beside_compute(type_name: str) -> bool:
    return type_name.startswith("google_") and not type_name.startswith("google_compute_")


@cache
def giver_of(type_name: str) -> "Callable[[Document], Given] | None":
    """Return the function that reads the grants of a type which is not compared as a grant, such as an ACL."""
    if not _is_beside_compute(type_name):
        return None
    from driftd.catalog.rest import loading

    return loading.giver_of(type_name)


@cache
def _other_type(type_name: str) -> tuple[Kind, Scope] | None:
    if not _is_beside_compute(type_name):
        return None
    from driftd.catalog.records import service_records
    from driftd.catalog.rest.loading import kind_of_type, service

    # Only a service's module knows its aliases.
    names = (name for name, record in service_records().items() if type_name.startswith(record.prefixes))
    aliased = (kind.aliases.get(type_name) for name in names for kind in service(name).kinds.values())
    return kind_of_type(type_name) or kind_of_type(next(filter(None, aliased), ""))


@cache
def _other_kind(name: str) -> Kind | None:
    from driftd.catalog.rest.loading import kind_named

    return kind_named(name)


@lru_cache(maxsize=16384)
def _other_kind_in(folder: str, part: str) -> Kind:
    """The path up to the last segment decides the kind. An estate has far fewer of those than resources."""
    from driftd.catalog.rest.loading import kind_in

    return kind_in(folder, part)


def is_service_type(type_name: str) -> bool:
    """Return whether a Terraform type is a covered one of a service beside Compute."""
    return _other_type(type_name) is not None


_TYPES = {
    name: (kind, scope) for kind in COMPUTE.by_name.values() for scope in kind.scopes for name in scope.terraform_types
}
_TYPES |= {alias: _TYPES[name] for kind in COMPUTE.by_name.values() for alias, name in kind.aliases.items()}

KINDS = _Table(COMPUTE.by_name, _other_kind)
TERRAFORM_TYPES = _Table(_TYPES, _other_type)


def is_kind(ref: Ref, wanted: Kind) -> bool:
    if type(ref) is ServiceRef:
        return wanted.host == ref.host and kind_of(ref) is wanted
    return COMPUTE.by_place.get(ref.place) is wanted


def kind_of(ref: Ref) -> Kind:
    if type(ref) is ServiceRef:
        return _other_kind_in(ref.whole.rpartition("/")[0], ref.place[2])
    return COMPUTE.by_place[ref.place]


@cache
def parts_of(whole: Kind) -> list[Kind]:
    """Return the kinds of part that one of Compute's kinds has."""
    return [kind for kind in KINDS.values() if kind.parent is whole]


def read_for(ref: Ref) -> Read:
    """Return the read that shows a resource, or shows that it is gone."""
    return kind_of(ref).read_for(ref)


def value_of(resource: Resource, field: str) -> Value:
    """Return the value of the field that a change names. A set gives all its members."""
    return kind_of(resource.ref).value_of(resource, field)


def console_page(ref: Ref) -> tuple[str | None, Mapping[str, str]]:
    """Return a resource's page in the Cloud console as a template, and the values that fill it."""
    try:
        kind = kind_of(ref)
    except KeyError:
        return None, {"name": ref.name}
    return kind.console_pages.get(ref.scope_type), kind.variables(ref)
