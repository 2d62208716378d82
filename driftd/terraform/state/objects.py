"""Define the one form that an object has, whichever state or plan format it came from."""

from collections.abc import Mapping
from typing import Any

import msgspec

from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.compare.setters import SETTER_TYPES
from driftd.model.addresses import quoted
from driftd.model.resources import Role

NULL = msgspec.Raw(b"null")


class Object(msgspec.Struct, frozen=True):
    type: str
    address: str
    role: Role
    attributes: Mapping[str, Any]
    sensitive: frozenset[str] = frozenset()
    exists: bool = True
    """This is false for an object that a plan has yet to create."""
    is_deleted: bool = False
    """A plan found it deleted outside Terraform, and the configuration still wants it."""
    configured: frozenset[str] = frozenset()
    """The dotted paths that its block is known to set."""


class _ProjectFields(msgspec.Struct):
    project: Any = None
    project_id: Any = None
    self_link: Any = None
    number: Any = None


_WHOLE = msgspec.json.Decoder(dict[str, Any] | None)
_PROJECT_FIELDS = msgspec.json.Decoder(_ProjectFields | None)


def decode_attributes(type_name: str, raw: msgspec.Raw) -> dict[str, Any]:
    """Decode no more than is needed: most of a large state belongs to types that driftd does not compare."""
    if type_name in TERRAFORM_TYPES or type_name in SETTER_TYPES:
        return _WHOLE.decode(raw) or {}
    if type_name.startswith("google_"):
        return msgspec.structs.asdict(_PROJECT_FIELDS.decode(raw) or _ProjectFields())
    return {}


def role_of(mode: str, deposed: object) -> Role:
    if mode == "data":
        return Role.DATA
    return Role.DEPOSED if deposed else Role.MANAGED


def address_of(module: str | None, mode: str, type_name: str, name: str, index: int | str | None) -> str:
    """Build an address from its parts, because Terraform 0.12 leaves the module and index out of ``address``."""
    address = ".".join(filter(None, (module, "data" if mode == "data" else None, type_name, name)))
    if index is None:
        return address
    return f"{address}[{index if isinstance(index, int) else quoted(index)}]"
