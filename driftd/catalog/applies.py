"""What an apply does about a field that has changed in the cloud, according to the newest probed provider."""

from collections.abc import Container
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, cast

import msgspec

from driftd.catalog.index import facts_of
from driftd.catalog.registry import KINDS, TERRAFORM_TYPES, is_service_type
from driftd.catalog.tree import Block, Document, Node
from driftd.model.changes import Change

if TYPE_CHECKING:
    from driftd.catalog.rest.kinds import ServiceKind
    from driftd.catalog.rest.meaning import Caution, Meaning


class _Applies(msgspec.Struct, frozen=True):
    """The attributes of one type that are computed or force a replacement, as dotted paths without indices."""

    computed: frozenset[str] = frozenset()
    replacing: frozenset[str] = frozenset()
    defaults: dict[str, str | bool | int | float] = {}
    """The provider sets these values where the configuration leaves them out. Empty ones are not listed."""


_NEITHER = _Applies()


@cache
def _by_type() -> dict[str, _Applies]:
    data = (files(__package__) / "data" / "applies.json").read_bytes()
    by_type = msgspec.json.decode(data, type=dict[str, _Applies])
    return by_type | {alias: by_type[name] for kind in KINDS.values() for alias, name in kind.aliases.items()}


@cache
def _of_type(type_name: str) -> _Applies:
    if not is_service_type(type_name):
        return _by_type().get(type_name, _NEITHER)
    # Imported here, so that a scan of Compute alone loads nothing of the other services.
    from driftd.catalog.records import type_records

    kind = TERRAFORM_TYPES[type_name][0]
    record = type_records(kind.service)[kind.aliases.get(type_name, type_name)]
    return _Applies(record.computed, record.replacing)


def paths_to(type_name: str, field: str) -> list[str]:
    """Return the path of each block around a change's field, then the field's own, without indices or map keys."""
    node: Node = TERRAFORM_TYPES[type_name][0].attributes
    paths: list[str] = []
    for step in field.split("."):
        if isinstance(node, Block) and step in node.places:
            node = node.children[node.places[step]]
            paths.append(f"{paths[-1]}.{step}" if paths else step)
    return paths


def is_computed(type_name: str, path: str) -> bool:
    """Return whether this attribute or block keeps its live value where the configuration leaves it out."""
    return path in _of_type(type_name).computed


@cache
def may_be_computed(type_name: str, path: str) -> bool:
    """Return whether any probed provider may fill in this attribute or block where the configuration leaves it out."""
    # Beside Compute, no probe has shown which omissions the provider takes for its default or overlooks.
    if is_service_type(type_name):
        return True
    kind = TERRAFORM_TYPES[type_name][0]
    # A kind's facts join those of its types, and a type that copies another resource computes everything.
    return is_computed(type_name, path) or (not kind.aliases and path in _ever_computed(kind.name))


@cache
def _ever_computed(kind: str) -> frozenset[str]:
    return frozenset(path for path, fact in facts_of(kind).items() if fact.computed or fact.retired)


def default_of(type_name: str, path: str) -> str | bool | int | float | None:
    return _of_type(type_name).defaults.get(path)


def may_be_left(type_name: str, field: str, configured: Container[str] = ()) -> bool:
    """Return whether an apply may only copy this field into state. The code is known to set ``configured``."""
    return any(is_computed(type_name, path) and path not in configured for path in paths_to(type_name, field))


def _meaning(type_name: str) -> "Meaning | None":
    is_known = is_service_type(type_name) and type_name in TERRAFORM_TYPES
    return cast("ServiceKind", TERRAFORM_TYPES[type_name][0]).meaning if is_known else None


def as_read(type_name: str, written: Document) -> Document:
    """Return what a block has written, in the form in which its object in state is read."""
    return meaning.state(written) if (meaning := _meaning(type_name)) and meaning.state else written


def caution_on(type_name: str, change: Change) -> "Caution | None":
    """Return the advice on a change that an apply cannot undo, or undoes only by destroying data."""
    return meaning.caution(change) if (meaning := _meaning(type_name)) else None


def restoring(type_name: str) -> str:
    """Say how to get a deleted resource back, unless an apply does that."""
    return meaning.restoring if (meaning := _meaning(type_name)) else ""


def forces_replacement(type_name: str, field: str) -> bool:
    """Return whether the provider can put this field back only by deleting the resource and creating it again."""
    return not _of_type(type_name).replacing.isdisjoint(paths_to(type_name, field)[-1:])
