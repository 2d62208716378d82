"""What `make generate` learnt from the real provider, as it lies in ``data/``."""

from importlib.resources import files

import msgspec

_DATA = files(__package__) / "data"


class Scope(msgspec.Struct, frozen=True):
    """One flavour of a kind: zonal, regional, global, a project's own or an organisation's."""

    type: str
    terraform_types: tuple[str, ...] = ()
    service: str | None = None
    """google-cloud-compute's client class, less ``Client``, if it has one."""
    permission: str | None = None
    """As in ``compute.PERMISSION.get``, where a service says that."""
    sets_labels: bool = False
    parent_attribute: str = ""
    """For a part, the attribute that names its parent."""


class Entry(msgspec.Struct, frozen=True):
    """One kind."""

    scopes: tuple[Scope, ...]
    collection: str = ""
    argument: str = ""
    parent: str | None = None
    ids: tuple[str, ...] = ()
    """The attributes that hold the numeric ID."""
    records_creation: bool = False
    """State has a ``creation_timestamp`` for it."""
    labels: str | None = None
    """Where the API keeps them."""


class Fact(msgspec.Struct, frozen=True):
    """One attribute that a configuration can set."""

    type: str
    """``text``, ``number``, ``flag``, ``texts`` or ``map``. Of blocks: ``block`` (one), ``list`` or ``set``."""
    api: str | None = None
    """Its path in the API's body, if the provider reads it back. ``[]`` marks a list, and ``{}`` a map."""
    default: str | bool | int | float | None = None
    """What the provider writes if the API omits it, unless that is empty."""
    computed: bool = False
    sensitive: bool = False
    identity: bool = False
    retired: bool = False
    """Only older providers have it."""


INDEX = msgspec.json.decode((_DATA / "index.json").read_bytes(), type=dict[str, Entry])


def facts_of(kind: str) -> dict[str, Fact]:
    """By dotted path, for all the kind's Terraform types together."""
    return msgspec.json.decode((_DATA / "kinds" / f"{kind}.json").read_bytes(), type=dict[str, Fact])
