"""A part is a Terraform resource that lives inside another resource's body, or in a list below it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from driftd.catalog.sets import tail
from driftd.catalog.tree import Document, pick

_Entries = Callable[[Document], Iterable[tuple[str, Document]]]


@dataclass(frozen=True)
class Request:
    """A request asks a parent for parts that its entry in a list does not include."""

    method: str
    """This follows the parent's path. If it is empty, the request is for the parent itself."""
    verb: str = "GET"
    permission: str = "get"
    """This is the last word of one of the parent's permissions, or a permission in full."""
    query: Mapping[str, str] = field(default_factory=dict)
    body: dict[str, Any] | None = None
    key_parameter: str = ""
    """A method that gives one part at a time takes its key in this query parameter."""


@dataclass(frozen=True)
class PartLayout:
    """The layout of a kind of part says how to find one in state and in the API."""

    collection: str
    key: Callable[[Document], str]
    """This gives the key that tells a part from its siblings, from its attributes in state."""
    entries: _Entries
    """This gives each part's key and body, from the parent's body or the reply to ``request``."""
    api_key: str = ""
    """This key of the parent's body holds the parts, unless they take a request."""
    request: Request | None = None
    may_be_empty: bool = False
    """The API drops a part that has nothing in it, and the provider does not call that gone."""
    private: tuple[str, ...] = ()
    """These attributes are in the key but are not the part's name, so findings omit them if they are sensitive."""


def key_from(attribute: str) -> Callable[[Document], str]:
    """Take a part's key from one of its attributes in state, which may be a link."""
    return lambda attributes: tail(attributes[attribute])


def objects_at(path: str, key: str = "name") -> _Entries:
    """Find parts that the API gives as a list of objects."""
    return lambda parent: ((tail(entry.get(key, 0)), entry) for entry in pick(parent, path))


def names_at(path: str) -> _Entries:
    """Find parts that the API gives as a list of names or links."""
    return lambda parent: ((tail(name), {}) for name in pick(parent, path))


def inside(collection: str, key: str = "name", *, or_under: str = "") -> PartLayout:
    """Describe parts that are a list in their parent's body.

    A Terraform type that sets only some of a part's fields has the part's name ``or_under`` another attribute.
    """
    in_state = (lambda attributes: str(attributes.get(key) or attributes[or_under])) if or_under else key_from(key)
    return PartLayout(collection, in_state, objects_at(collection, key), collection)


def below(collection: str, permission: str = "get") -> PartLayout:
    """Describe parts that are listed at a path below their parent's."""
    return PartLayout(collection, BY_NAME, objects_at("items"), request=Request(collection, permission=permission))


BY_NAME = key_from("name")
GET_PARENT = Request("")
