"""The one form that an object has, whichever format it came from, and the resource that it stands for."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

import msgspec

from driftd.catalog.compute.fields import location_of
from driftd.catalog.entry import Kind
from driftd.catalog.index import Scope
from driftd.catalog.registry import TERRAFORM_TYPES, giver_of, is_kind
from driftd.catalog.tree import Document
from driftd.compare.setters import SETTER_TYPES
from driftd.model.addresses import quoted
from driftd.model.refs import GLOBAL, LOCATIONS, PROJECTS, SERVICE, Ref, localise, parse_link
from driftd.model.resources import Role

if TYPE_CHECKING:
    from driftd.catalog.rest.kinds import ServiceKind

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
    written: Mapping[str, bool | None] | None = None
    """This is as in ``Claim``."""


class _ProjectFields(msgspec.Struct):
    project: Any = None
    project_id: Any = None
    self_link: Any = None
    number: Any = None


_WHOLE = msgspec.json.Decoder(dict[str, Any] | None)
_PROJECT_FIELDS = msgspec.json.Decoder(_ProjectFields | None)


def decode_attributes(type_name: str, raw: msgspec.Raw) -> dict[str, Any]:
    """Decode no more than is needed: most of a large state belongs to types that driftd does not compare."""
    if type_name in TERRAFORM_TYPES or type_name in SETTER_TYPES or giver_of(type_name):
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


def text_of(attributes: Document, key: str) -> str:
    value = attributes.get(key)
    return value if isinstance(value, str) else ""


def project_of(attributes: Document) -> str:
    named = (text_of(attributes, "project") or text_of(attributes, "project_id")).removeprefix("projects/")
    link = parse_link(text_of(attributes, "self_link"))
    if link is None:
        return named
    return named if (linked := link.project).isdigit() and named else linked


def identity(type_name: str, attributes: Document, project: str) -> Ref | None:
    """Return the resource or part that an object manages, or ``None`` if its attributes do not say."""
    kind, scope = TERRAFORM_TYPES[type_name]
    if scope.type == SERVICE:
        return cast("ServiceKind", kind).identity(attributes)
    if kind.parent and kind.part:
        parent = _named(kind.parent, scope, text_of(attributes, scope.parent_attribute), attributes, project)
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            key = kind.part.key(attributes)
            return parent.part(kind.collection, key) if parent and key else None
        return None
    if scope.type == PROJECTS:
        return _named(kind, scope, project or text_of(attributes, "id"), attributes, project)
    if scope.type == LOCATIONS:
        return _named(kind, scope, text_of(attributes, "id"), attributes, project)
    if not kind.argument:
        place = _place(scope, attributes)
        return Ref(f"{PROJECTS}/{project}/{place}/{kind.collection}") if project and place else None
    for key in ("self_link", "id"):
        link = parse_link(text_of(attributes, key), project)
        if link and is_kind(link, kind):
            return localise(link, project or link.project)
    # A create that failed part-way records no link.
    return _named(kind, scope, text_of(attributes, "name"), attributes, project)


def _named(kind: Kind, scope: Scope, text: str, attributes: Document, project: str) -> Ref | None:
    """Return the resource of a kind that a name or a link stands for."""
    if not (name := text.rpartition("/")[2]):
        return None
    if scope.type == PROJECTS:
        return Ref(f"{PROJECTS}/{name}")
    if scope.type == LOCATIONS:
        return Ref(f"{LOCATIONS}/{GLOBAL}/{kind.collection}/{name}")
    link = parse_link(text, project) or parse_link(f"{_place(scope, attributes)}/{kind.collection}/{name}", project)
    # The provider takes a link to a MIG for one to its instance group.
    ref = link and localise(Ref.of(link.project, link.scope, kind.collection, link.name), project or link.project)
    return ref if ref and is_kind(ref, kind) else None


def _place(scope: Scope, attributes: Document) -> str:
    if scope.type == GLOBAL:
        return GLOBAL
    location = location_of(attributes, scope.type)
    return f"{scope.type}/{location}" if location else ""
