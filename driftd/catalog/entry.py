"""The shape of a catalog entry, and how one turns a state object or API body into a Resource."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from driftd.catalog.tree import Block, Document, LeftOut, walk
from driftd.model.refs import GLOBAL, Ref
from driftd.model.resources import Resource


@dataclass(frozen=True)
class Field:
    """Where one slot of a Resource lives. Paths are dotted, and pass through lists."""

    slot: str
    read: Callable[[list[Any], Ref], object]
    """Makes the slot's value from everything found at the paths. May raise on the wrong shape."""
    state: tuple[str, ...] = ()
    api: tuple[str, ...] = ()

    @cached_property
    def state_keys(self) -> frozenset[str]:
        return frozenset(path.partition(".")[0] for path in self.state)


@dataclass(frozen=True)
class Scope:
    """One flavour of a kind: zonal, regional or global."""

    type: str
    service: str | None
    """google-cloud-compute's client class, less ``Client``. It has none for legacy health checks."""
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
    attributes: Block | None = None
    """What `attribute-drift` compares."""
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
        compared = (node.name for node in self.attributes.children) if self.attributes else ()
        return frozenset({*(key for field in self.fields for key in field.state_keys), *compared})

    @cached_property
    def left_out(self) -> frozenset[str]:
        return (
            frozenset(path for path, entry in walk(self.attributes) if isinstance(entry, LeftOut))
            if self.attributes
            else frozenset()
        )

    @cached_property
    def api_keys(self) -> frozenset[str]:
        compared = (key for node in self.attributes.children for key in node.api_path[:1]) if self.attributes else ()
        return frozenset({*(path.partition(".")[0] for field in self.fields for path in field.api), *compared})

    def from_state(self, ref: Ref, attributes: Document) -> Resource:
        """A field that this provider version does not record stays unknown."""
        recorded = [(field, field.state) for field in self.fields if not field.state_keys.isdisjoint(attributes)]
        return self._reduce(ref, attributes, recorded, is_state=True)

    def from_api(self, ref: Ref, body: Document) -> Resource:
        """The API omits what is empty, so an absent field reads as empty."""
        return self._reduce(ref, body, ((field, field.api) for field in self.fields if field.api), is_state=False)

    def _reduce(
        self, ref: Ref, document: Document, fields: Iterable[tuple[Field, tuple[str, ...]]], *, is_state: bool
    ) -> Resource:
        slots: dict[str, Any] = {}
        try:
            for field, paths in fields:
                if not slots.get(field.slot):
                    slots[field.slot] = field.read([value for path in paths for value in pick(document, path)], ref)
            attributes = self.attributes.read(document, ref, is_state=is_state) if self.attributes else ()
        except (TypeError, AttributeError, LookupError, ValueError, OverflowError):
            # Not the error's own text, which can quote the value.
            raise ValueError("An attribute has the wrong type") from None
        return Resource(ref, attributes=attributes, **slots)


def pick(document: Document, path: str) -> list[Any]:
    """Every value at a path, with lists flattened and nulls and empty strings dropped."""
    key, _, rest = path.partition(".")
    value = document.get(key)
    if value is None or value == "":
        return []
    found = [item for item in value if item not in (None, "")] if isinstance(value, list) else [value]
    return [item for parent in found for item in pick(parent, rest)] if rest else found
