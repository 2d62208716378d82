"""Decode replies with msgspec instead of protobuf's JSON parser, which is about twenty times slower."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypedDict

import msgspec

from driftd.catalog import is_kind
from driftd.catalog.common import read_templates
from driftd.catalog.entry import Kind, pick
from driftd.catalog.tree import Document
from driftd.model.reads import EVERYWHERE
from driftd.model.refs import Ref, localise, parse_link
from driftd.model.resources import Resource

_LEAVING = ("ABANDONING", "DELETING")


@dataclass(frozen=True, slots=True)
class Page:
    resources: list[Resource]
    next_token: str = ""
    warnings: tuple[tuple[str, str], ...] = ()
    """The scope and code of each sign that the list is incomplete."""


class _Warning(msgspec.Struct):
    code: str = "an unnamed warning"


@functools.cache
def _decoders(name: str, collection: str, keys: frozenset[str], aggregated: bool) -> tuple[Any, Any]:
    """For one item and for a page. Both skip every key that the catalog does not name."""
    typed_dict: Any = TypedDict
    item = typed_dict(name, dict.fromkeys({"selfLink", *keys}, Any), total=False)
    items: Any = list[item]  # type: ignore[valid-type]
    if aggregated:
        scoped = typed_dict("Scoped", {collection: items, "warning": _Warning}, total=False)
        items = dict[str, scoped]  # type: ignore[valid-type]
    shape = {"items": items, "warning": _Warning, "unreachables": list[str]}
    shape |= dict.fromkeys(("kind", "selfLink", "nextPageToken"), str)
    return msgspec.json.Decoder(item), msgspec.json.Decoder(typed_dict("Page", shape, total=False))


def decode_resource(kind: Kind, body: bytes) -> Page:
    decoder, _ = _decoders(kind.name, kind.collection, kind.api_keys, kind.aggregated)
    if not (found := list(_resources(kind, [decoder.decode(body)]))):
        raise ValueError("the reply is another kind of resource")
    return Page(found)


def decode_page(kind: Kind, body: bytes, *, aggregated: bool) -> Page:
    _, decoder = _decoders(kind.name, kind.collection, kind.api_keys, aggregated)
    page = decoder.decode(body)
    warnings = [
        (EVERYWHERE, page.get("warning")),
        *((s, _Warning("UNREACHABLE")) for s in page.get("unreachables", ())),
    ]
    items = page.get("items", ())
    if aggregated and items:
        warnings += [(scope, scoped.get("warning")) for scope, scoped in items.items()]
        items = [item for scoped in items.values() for item in scoped.get(kind.collection, ())]
    found = list(_resources(kind, items))
    if not (found or _is_list_of(kind, page)):
        raise ValueError("the reply is no list")
    return Page(
        found,
        page.get("nextPageToken", ""),
        tuple((scope, warning.code) for scope, warning in warnings if warning and warning.code != "NO_RESULTS_ON_PAGE"),
    )


def _is_list_of(kind: Kind, page: Document) -> bool:
    """An empty list has no ``items``, so only these keys tell it from any other JSON that a proxy may answer with."""
    if link := page.get("selfLink"):
        return bool(link.partition("?")[0].rstrip("/").endswith(f"/{kind.collection}"))
    return bool(re.fullmatch(r"compute#\w*List\w*", page.get("kind", "")))


def _resources(kind: Kind, items: list[Document]) -> Iterator[Resource]:
    for item in items:
        ref = parse_link(str(item.get("selfLink")))
        if ref is None:
            raise ValueError("a resource has no selfLink")
        # The aggregated list of a regional kind can hold its global sibling too.
        if is_kind(ref, kind):
            yield kind.from_api(ref, item)


class _Member(msgspec.Struct, rename="camel"):
    instance: str = ""
    current_action: str = ""
    version: dict[str, Any] = {}


class _Members(msgspec.Struct, rename="camel"):
    managed_instances: list[_Member] = []
    items: list[_Member] = []
    """Set only for an unmanaged instance group."""
    kind: str = ""
    next_page_token: str = ""


def decode_members(group: Ref, body: bytes) -> Page:
    page = msgspec.json.decode(body, type=_Members)
    # An empty MIG's reply is `{}`.
    is_list = page.managed_instances or page.next_page_token or page.kind.endswith("ListInstances")
    if not (is_list or page.items) and msgspec.json.decode(body) not in ({}, {"managedInstances": []}):
        raise ValueError("the reply is no list of members")
    if not all(member.instance for member in page.items):
        raise ValueError("a member has no link")
    members = [
        Resource(localise(ref, group.project), templates=read_templates(pick(m.version, "instanceTemplate"), group))
        for m in (*page.managed_instances, *page.items)
        if m.current_action not in _LEAVING and (ref := parse_link(m.instance, group.project))
    ]
    return Page(members, page.next_page_token)
