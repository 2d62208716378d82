"""The common form of an object in any state or plan format."""

from collections.abc import Mapping
from typing import Any

import msgspec

from driftd.catalog import TERRAFORM_TYPES
from driftd.compare.setters import SETTER_TYPES
from driftd.model.quoting import quoted
from driftd.model.resources import Role

NULL = msgspec.Raw(b"null")


class Object(msgspec.Struct, frozen=True):
    type: str
    address: str
    role: Role
    attributes: Mapping[str, Any]
    sensitive: frozenset[str] = frozenset()
    exists: bool = True
    """False for one that a plan has yet to create."""
    is_deleted: bool = False
    """A plan found it deleted outside Terraform, and the configuration still wants it."""
    configured: frozenset[str] = frozenset()
    """As in a claim."""


class _Whereabouts(msgspec.Struct):
    project: Any = None
    project_id: Any = None
    self_link: Any = None
    number: Any = None


_WHOLE = msgspec.json.Decoder(dict[str, Any] | None)
_WHEREABOUTS = msgspec.json.Decoder(_Whereabouts | None)


def decode_attributes(type_name: str, raw: msgspec.Raw) -> dict[str, Any]:
    """Decode no more than is needed: most of a large state belongs to types that driftd does not compare."""
    if type_name in TERRAFORM_TYPES or type_name in SETTER_TYPES:
        return _WHOLE.decode(raw) or {}
    if type_name.startswith("google_"):
        return msgspec.structs.asdict(_WHEREABOUTS.decode(raw) or _Whereabouts())
    return {}


def role_of(mode: str, deposed: object) -> Role:
    if mode == "data":
        return Role.DATA
    return Role.DEPOSED if deposed else Role.MANAGED


def address_of(module: str | None, mode: str, type_name: str, name: str, index: int | str | None) -> str:
    """Built from its parts, because Terraform 0.12 leaves the module and index out of ``address``."""
    address = ".".join(filter(None, (module, "data" if mode == "data" else None, type_name, name)))
    if index is None:
        return address
    return f"{address}[{index if isinstance(index, int) else quoted(index)}]"
