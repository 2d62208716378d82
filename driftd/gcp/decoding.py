"""Decode replies with msgspec instead of protobuf's JSON parser, which is about twenty times slower."""

import functools
import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import msgspec

from driftd.catalog.compute.fields import read_templates
from driftd.catalog.entry import Kind, Neighbours
from driftd.catalog.registry import is_kind, parts_of
from driftd.catalog.tree import Document, pick
from driftd.model.reads import EVERYWHERE, Decoded
from driftd.model.refs import PROJECTS, Ref, localise, parse_link
from driftd.model.resources import Resource

_PIECE = 2047
_LEAVING = ("ABANDONING", "DELETING")


@dataclass(frozen=True, slots=True)
class DecodedPage:
    """One decoded reply to a read."""

    resources: Sequence[Resource]
    next_token: str = ""
    warnings: tuple[tuple[str, str], ...] = ()
    """The scope and code of each sign that the list is incomplete."""
    parts: Sequence[Resource] = ()


def _digest(data: memoryview) -> bytes:
    """Hash in small pieces. For longer data hashlib gives up the interpreter's lock, and waits to get it back."""
    digest = hashlib.sha256()
    for start in range(0, len(data), _PIECE):
        digest.update(data[start : start + _PIECE])
    return digest.digest()


class DecodeCache:
    """The resources decoded from one read's replies. Bytes that its earlier answer had are not decoded again."""

    def __init__(self, earlier: Mapping[bytes, Decoded] | None = None) -> None:
        self._earlier = earlier or {}
        self.seen: dict[bytes, Decoded] = {}

    def of_item(self, item: msgspec.Raw, reduce: Callable[[msgspec.Raw], Decoded]) -> Decoded:
        digest = _digest(memoryview(item))
        decoded = self.seen[digest] = self._earlier.get(digest) or reduce(item)
        return decoded

    def of_reply(self, decode: Callable[[bytes], DecodedPage]) -> Callable[[bytes], DecodedPage]:
        """Wrap ``decode`` to skip a known reply. Only a one-page answer is cached, since pages can add up."""
        is_first = True

        def decode_unless_known(body: bytes) -> DecodedPage:
            nonlocal is_first
            digest = hashlib.sha256(body).digest()
            known = self._earlier.get(digest) if is_first else None
            page = DecodedPage(known[0], parts=known[1]) if known else decode(body)
            if is_first and not (page.next_token or page.warnings):
                self.seen[digest] = tuple(page.resources), tuple(page.parts)
            is_first = False
            return page

        return decode_unless_known


class _Warning(msgspec.Struct):
    code: str = "an unnamed warning"


@functools.cache
def _embedded_kinds(kind: Kind) -> list[Kind]:
    """Return the kinds of part that come with this kind's own body."""
    return [each for each in parts_of(kind) if each.part and each.part.api_key]


@functools.cache
def _decoders(kind: Kind, aggregated: bool) -> tuple[Any, Any]:
    """Return a decoder for one item, which skips keys that the catalog lacks, and one for a page of raw items."""
    typed_dict: Any = TypedDict
    keys = {"selfLink", *kind.api_keys, *(each.part.api_key for each in _embedded_kinds(kind) if each.part)}
    item = typed_dict(kind.name, dict.fromkeys(keys if kind.is_listed else {*keys, "kind", "name"}, Any), total=False)
    items: Any = list[msgspec.Raw]
    if aggregated:
        scoped = typed_dict("Scoped", {kind.collection: items, "warning": _Warning}, total=False)
        items = dict[str, scoped]  # type: ignore[valid-type]
    shape = {"items": items, "warning": _Warning, "unreachables": list[str]}
    shape |= dict.fromkeys(("kind", "selfLink", "nextPageToken"), str)
    return msgspec.json.Decoder(item), msgspec.json.Decoder(typed_dict("Page", shape, total=False))


def decode_resource(kind: Kind, body: bytes) -> DecodedPage:
    document = _decoders(kind, kind.aggregated)[0].decode(body)
    resources, parts = _reduce_linked(kind, None, document)
    if not resources:
        raise ValueError("the reply is another kind of resource")
    return DecodedPage((kind.details(resources[0], document),), parts=parts)


def decode_unlisted(kind: Kind, ref: Ref, body: bytes) -> DecodedPage:
    """Decode a resource of a kind that is fetched by its path. Some such bodies do not name their resource."""
    document = _decoders(kind, False)[0].decode(body)
    if document.keys() <= {"name"} or not str(document.get("kind", "compute#")).startswith("compute#"):
        raise ValueError("the reply is no resource")
    if ref.scope_type == PROJECTS and ref.project.isdigit():
        ref = ref.in_project(msgspec.convert(document.get("name"), str))
    resources, parts = _reduce(kind, ref, document)
    return DecodedPage(resources, parts=parts)


def decode_page(kind: Kind, body: bytes, *, aggregated: bool, cache: DecodeCache | None = None) -> DecodedPage:
    of_item, decoder = _decoders(kind, aggregated)
    page = decoder.decode(body)
    warnings = [
        (EVERYWHERE, page.get("warning")),
        *((s, _Warning("UNREACHABLE")) for s in page.get("unreachables", ())),
    ]
    items = page.get("items", ())
    if aggregated and items:
        warnings += [(scope, scoped.get("warning")) for scope, scoped in items.items()]
        items = [item for scoped in items.values() for item in scoped.get(kind.collection, ())]
    cache = cache or DecodeCache()
    neighbours: Neighbours = {}

    def reduce(item: msgspec.Raw) -> Decoded:
        return _reduce_linked(kind, neighbours, of_item.decode(item))

    decoded = [cache.of_item(item, reduce) for item in items]
    found = [resource for resources, _ in decoded for resource in resources]
    if not (found or _is_list_of(kind, page)):
        raise ValueError("the reply is no list")
    inside = [part for _, parts in decoded for part in parts]
    return DecodedPage(found, page.get("nextPageToken", ""), _incomplete_scopes(warnings), inside)


def _incomplete_scopes(warnings: Iterable[tuple[str, _Warning | None]]) -> tuple[tuple[str, str], ...]:
    return tuple((scope, each.code) for scope, each in warnings if each and each.code != "NO_RESULTS_ON_PAGE")


def _reduce(kind: Kind, ref: Ref, body: Document, neighbours: Neighbours | None = None) -> Decoded:
    parts = [part for each in _embedded_kinds(kind) for part in each.parts_in(ref, body)]
    return (kind.from_api(ref, body, neighbours),), tuple(parts)


def _is_list_of(kind: Kind, page: Document) -> bool:
    """An empty list has no ``items``, so only these keys tell it from any other JSON that a proxy may answer with."""
    if link := page.get("selfLink"):
        return bool(link.partition("?")[0].rstrip("/").endswith(f"/{kind.collection}"))
    return bool(re.fullmatch(r"compute#\w*List\w*", page.get("kind", "")))


def _reduce_linked(kind: Kind, neighbours: Neighbours | None, body: Document) -> Decoded:
    ref = parse_link(str(body.get("selfLink")))
    if ref is None:
        raise ValueError("a resource has no selfLink")
    # The aggregated list of a regional kind can hold its global sibling too.
    return _reduce(kind, ref, body, neighbours) if is_kind(ref, kind) else ((), ())


class PartsDecoder:
    """Decodes the pages of one request for parts. All parts come with the last page, since one can span the list."""

    def __init__(self, kinds: Sequence[Kind], parent: Ref) -> None:
        self._kinds, self._parent = kinds, parent
        self._items: list[Any] = []

    def __call__(self, body: bytes) -> DecodedPage:
        reply = msgspec.json.decode(body, type=dict[str, Any])
        # With no parts, some replies are `{}`.
        if reply and reply.keys().isdisjoint(("items", "kind", "selfLink", "name", "etag", "bindings", "resource")):
            raise ValueError("the reply is no list of parts")
        page = msgspec.convert(reply, _PartsPage)
        whole = reply | {"items": [*self._items, *page.items]}
        kinds = () if page.next_page_token else self._kinds
        parts = [part for kind in kinds for part in kind.parts_in(self._parent, whole)]
        self._items = whole["items"]
        return DecodedPage([], page.next_page_token, _incomplete_scopes([(EVERYWHERE, page.warning)]), parts)


class _PartsPage(msgspec.Struct, rename="camel"):
    items: list[dict[str, Any]] = []
    next_page_token: str = ""
    warning: _Warning | None = None


class _Member(msgspec.Struct, rename="camel"):
    instance: str = ""
    current_action: str = ""
    version: dict[str, Any] = {}


class _Members(msgspec.Struct, rename="camel"):
    managed_instances: list[_Member] = []
    items: list[_Member] = []
    """The members of an unmanaged instance group."""
    kind: str = ""
    next_page_token: str = ""


def decode_members(group: Ref, body: bytes) -> DecodedPage:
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
    return DecodedPage(members, page.next_page_token)
