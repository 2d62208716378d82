"""Work out which resource an object in state stands for."""

from contextlib import suppress

from driftd.catalog.compute.fields import location_of
from driftd.catalog.entry import Kind
from driftd.catalog.index import Scope
from driftd.catalog.registry import TERRAFORM_TYPES, is_kind
from driftd.catalog.tree import Document
from driftd.model.refs import GLOBAL, LOCATIONS, PROJECTS, Ref, localise, parse_link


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
