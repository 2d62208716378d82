"""The facts in ``data/``, which `make generate` learnt from the real provider."""

from importlib.resources import files

import msgspec

_DATA = files(__package__) / "data"


class Scope(msgspec.Struct, frozen=True):
    """A scope is one variant of a kind: zonal, regional, global, a project's own or an organisation's."""

    type: str
    terraform_types: tuple[str, ...] = ()
    service: str | None = None
    """This names the client library's class without its ``Client`` suffix, if the library has one."""
    permission: str | None = None
    """This is the middle of ``SERVICE.PERMISSION.get``, where the API's definition gives it."""
    sets_labels: bool = False
    parent_attribute: str = ""
    """A part names its parent in this attribute."""


class Entry(msgspec.Struct, frozen=True):
    """An entry holds what was generated about one kind, apart from its attributes."""

    scopes: tuple[Scope, ...]
    collection: str = ""
    argument: str = ""
    parent: str | None = None
    ids: tuple[str, ...] = ()
    """These attributes hold the numeric ID."""
    records_creation: bool = False
    """State has a ``creation_timestamp`` for it."""
    labels: str | None = None
    """The API keeps the labels at this path."""


class Fact(msgspec.Struct, frozen=True):
    """A fact describes one attribute that a configuration can set."""

    type: str
    """A value is ``text``, ``number``, ``flag``, ``texts`` or ``map``. Blocks are ``block``, ``list`` or ``set``."""
    api: str | None = None
    """The provider reads it from this path in the API's body, if at all. ``[]`` marks a list, and ``{}`` a map."""
    default: str | bool | int | float | None = None
    """The provider writes this if the API omits the value. An empty default is not recorded."""
    computed: bool = False
    sensitive: bool = False
    identity: bool = False
    retired: bool = False
    """Only older providers have it."""


INDEX = msgspec.json.decode((_DATA / "index.json").read_bytes(), type=dict[str, Entry])


def facts_of(kind: str) -> dict[str, Fact]:
    """Return the attributes of all the kind's Terraform types together, by dotted path."""
    match [kind] if kind in INDEX else kind.split("."):
        case [service, name]:
            file = _DATA / "services" / service / f"{name}.json"
        case [_, _, grants]:
            # The provider has one schema for the grants on any parent, apart from the attributes that name it.
            shared = facts_of(f"images.{grants}") if f"images.{grants}" in INDEX else {}
            return {path: fact for path, fact in shared.items() if path != "image"}
        case _:
            file = _DATA / "kinds" / f"{kind}.json"
    return msgspec.json.decode(file.read_bytes(), type=dict[str, Fact])
