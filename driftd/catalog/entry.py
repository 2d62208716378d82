"""The shape of a catalog entry, and how one turns a state object or API body into a Resource."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from driftd.model.refs import GLOBAL, Ref
from driftd.model.resources import Resource

Document = Mapping[str, Any]


@dataclass(frozen=True)
class Field:
    """Where one slot of a Resource lives. Paths are dotted, and pass through lists."""

    slot: str
    read: Callable[[list[Any], Ref], object]
    """Makes the slot's value from everything found at the paths. Raises ValueError on the wrong shape."""
    state: tuple[str, ...] = ()
    api: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scope:
    """One flavour of a kind: zonal, regional or global."""

    type: str
    service: str
    """google-cloud-compute's client class, less ``Client``."""
    terraform_types: tuple[str, ...] = ()
    permission: str | None = None
    """Set where reading this flavour needs a permission that is not named after the kind."""


@dataclass(frozen=True)
class Kind:
    """Resources that one call lists."""

    name: str
    """As in the permission ``compute.NAME.list``."""
    noun: str
    argument: str
    """What the client's ``get`` calls the resource's name."""
    scopes: tuple[Scope, ...]
    """The first one's service lists them all."""
    fields: tuple[Field, ...] = ()
    path: str | None = None
    """The collection in URLs, where it differs from the name."""
    gcloud: str | None = None
    """The ``gcloud compute`` group, if its ``update`` command can set labels."""
    inherits_labels: tuple[str, ...] = ()
    """Terraform types whose resources start with labels that the configuration does not name."""

    @property
    def collection(self) -> str:
        return self.path or self.name

    @property
    def aggregated(self) -> bool:
        return any(scope.type != GLOBAL for scope in self.scopes)

    def scope_of(self, ref: Ref) -> Scope:
        return next(scope for scope in self.scopes if scope.type == ref.scope_type)

    @cached_property
    def state_keys(self) -> frozenset[str]:
        return frozenset(path.partition(".")[0] for field in self.fields for path in field.state)

    @cached_property
    def api_keys(self) -> frozenset[str]:
        return frozenset(path.partition(".")[0] for field in self.fields for path in field.api)

    def from_state(self, ref: Ref, attributes: Document) -> Resource:
        """A field that this provider version does not record stays unknown."""
        recorded = [f for f in self.fields if any(path.partition(".")[0] in attributes for path in f.state)]
        return _reduce(ref, attributes, ((field, field.state) for field in recorded))

    def from_api(self, ref: Ref, body: Document) -> Resource:
        """The API omits what is empty, so an absent field reads as empty."""
        return _reduce(ref, body, ((field, field.api) for field in self.fields if field.api))


def _reduce(ref: Ref, document: Document, fields: Iterable[tuple[Field, tuple[str, ...]]]) -> Resource:
    slots: dict[str, Any] = {}
    for field, paths in fields:
        found = [value for path in paths for value in pick(document, path)]
        slots[field.slot] = slots.get(field.slot) or field.read(found, ref)
    return Resource(ref, **slots)


def pick(document: Document, path: str) -> list[Any]:
    """Every value at a path, with lists flattened and nulls and empty strings dropped."""
    found: list[Any] = [document]
    for key in path.split("."):
        parents, found = found, []
        for parent in parents:
            if not isinstance(parent, dict):
                raise ValueError(f"Expected a block above `{key}`")
            value = parent.get(key)
            found.extend(item for item in (value if isinstance(value, list) else (value,)) if item not in (None, ""))
    return found
