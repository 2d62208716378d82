"""The one reader of the services beside Compute. It makes only the calls that their generated records describe."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast
from urllib.parse import quote

import msgspec

from driftd.catalog import records
from driftd.catalog.entry import Neighbours
from driftd.catalog.registry import KINDS, kind_of
from driftd.catalog.rest.kinds import ServiceKind, is_plain
from driftd.catalog.rest.loading import service
from driftd.catalog.tree import Document
from driftd.gcp import transport
from driftd.gcp.calls import Caller, RawCall
from driftd.gcp.clients import PLAIN_REST, REST, Clients
from driftd.gcp.decoding import DecodeCache, DecodedPage
from driftd.gcp.failures import CallError, Subject
from driftd.gcp.paging import pages
from driftd.model.gaps import Reason
from driftd.model.reads import (
    EVERYWHERE,
    UNASKED,
    Access,
    Answer,
    CheckPermission,
    Decoded,
    Get,
    ListAll,
    ListParts,
    NameProject,
    Read,
)
from driftd.model.refs import PROJECTS, Ref
from driftd.model.resources import Resource

_GOOGLE = re.compile(r"https://(?:www|compute(?P<private>-[\w-]+\.p)?)\.googleapis\.com(?::443)?")
"""Google serves Compute at these hosts. Private Service Connect's are ``SERVICE-ENDPOINT.p.googleapis.com``."""
_PROJECTS = "projects"
"""This service knows each project's number and ID."""
_POLICY_KEYS = frozenset({"etag", "version", "bindings", "auditConfigs"})
_OBJECT = msgspec.json.Decoder(dict[str, Any])
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw] | None)


@dataclass(frozen=True, slots=True)
class _RestCall(RawCall):
    """This call has a whole URL as its ``path``."""

    def send(self, client: Any, timeout: float) -> transport.ApiReply:
        options: dict[str, Any] = {"json": self.body, "params": self.query, "allow_redirects": False}
        request = transport.session_of(client).request
        return transport.send(partial(request, self.method, self.path, timeout=timeout, **options))


class _Granted(msgspec.Struct):
    permissions: tuple[str, ...] = ()


class _NoEndpointError(CallError):
    pass


def origin_of(name: str, clients: Clients) -> str | None:
    """Return what takes the place of ``https://HOST`` in a service's URLs, or ``None`` if nothing may.

    Whoever sends Compute's calls elsewhere has not agreed to calls that go straight to Google, nor to a guess at where
    a proxy keeps the other services.
    """
    host, endpoint = records.service_records()[name].host, clients.settings.endpoint
    if name in clients.endpoints or endpoint is None:
        return clients.endpoints.get(name, f"https://{host}")
    if endpoint.startswith("http://"):
        return f"{endpoint}/{host}"
    match = _GOOGLE.fullmatch(endpoint)
    return match and f"https://{host.replace('.', (match['private'] or '') + '.', 1)}"


def answer(caller: Caller, read: Read, earlier: Answer | None) -> Answer:
    """Make every request of a read. An ``earlier`` answer to it only saves decoding the same bytes again."""
    if isinstance(read, NameProject):
        return _named_project(caller, read.project)
    kind, call = _call_of(read)
    if isinstance(read, Get) and kind.record.get is None:
        return _from_list(answer(caller, kind.listing_of(read.ref), None), read.ref)
    subject, cache = _subject(kind, call, read.project), DecodeCache(earlier.decode_cache if earlier else None)
    found: dict[Ref, Resource] = {}
    parts: dict[Ref, Resource] = {}
    is_partial = False
    access = Access(service(kind.service).record.title, read.project, call.permission)
    try:
        values = _values(caller, kind, read)
        first = _request(caller, kind.service, call, values, subject)
        if isinstance(read, CheckPermission):
            if call.permission in caller.make(first, msgspec.json.Decoder(_Granted).decode).permissions:
                return Answer(access=access)
            cure = f"Grant {call.permission} on {subject.place}."
            gap = subject.gap(Reason.PERMISSION_DENIED, "Google leaves out some of their fields", cure)
            return replace(UNASKED, gaps=(gap,), access=access, cure=f"grant {call.permission}")
        for page in pages(caller, first, _decoder(kind, read, values, cache)):
            found.update((resource.ref, resource) for resource in page.resources)
            parts.update((part.ref, part) for part in page.parts)
            is_partial |= bool(page.warnings)
    except CallError as error:
        # A list below a parent is not found once the parent is gone. Any other list should always be there.
        if error.not_found and not found and (kind.record.parent or not isinstance(read, ListAll)):
            return Answer(access=access)
        if error.said and kind.meaning.is_dormant(error.status or 0, error.said.message):
            return UNASKED
        return Answer(found, UNASKED.unlisted, (error.gap,), parts, cache.seen, access, _cure(error, kind, subject))
    if is_partial:
        gap = subject.gap(Reason.UNREACHABLE, "Google marked the list incomplete", "Try again later.")
        return Answer(found, UNASKED.unlisted, (gap,), parts, cache.seen, access)
    return Answer(found, parts=parts, decode_cache=cache.seen, access=access)


def timed_out(read: Read) -> Answer:
    gaps = () if isinstance(read, NameProject) else (_subject(*_call_of(read), read.project).out_of_time(),)
    return replace(UNASKED, gaps=gaps)


def _call_of(read: Read) -> tuple[ServiceKind, records.Call]:
    kind = cast("ServiceKind", KINDS[read.kind] if isinstance(read, ListAll) else kind_of(read.ref))
    record = kind.record
    own = record.listing if isinstance(read, ListAll) else record.get or record.listing
    own = record.permission_test if isinstance(read, CheckPermission) else own
    call = (isinstance(read, ListParts) and record.grants and record.grants.read) or own
    assert call is not None
    return kind, call


def _subject(kind: ServiceKind, call: records.Call, project: str) -> Subject:
    return Subject(project, kind.name, call.permission, host=kind.host)


def _values(caller: Caller, kind: ServiceKind, read: Read) -> dict[str, str]:
    """Return the values that fill the templates of a read's call."""
    if not isinstance(read, ListAll):
        return kind.variables(read.ref)
    values = {"project": read.project, **dict(read.within)}
    if "project_number" in kind.list_variables and "project_number" not in values:
        values["project_number"] = _project(caller, read.project).project_number
    return values


def _request(caller: Caller, name: str, call: records.Call, values: Mapping[str, str], subject: Subject) -> _RestCall:
    record = records.service_records()[name]
    if (origin := origin_of(name, caller.clients)) is None:
        cause = "compute.endpoint is not Google's, and does not say where this service is"
        raise _NoEndpointError(subject.gap(Reason.UNREACHABLE, cause, f"Set endpoints.{name}."))
    path = records.filled(call.path, {key: quote(value, safe="@:") for key, value in values.items()})
    # A colon in a name would make another method of the call, such as the one that returns a secret's payload.
    has_colon = any(":" in value for key, value in values.items() if key != "project" and f"{key}}}" in call.path)
    if path is None or has_colon or not is_plain(path):
        raise CallError(subject.gap(Reason.API_ERROR, "state gives no usable path for one", "Refresh the state."))
    url = origin + (call.root or record.root).removeprefix(f"https://{record.host}") + path
    query = {key: records.filled(template, values) or "" for key, template in call.query.items()}
    limiter = caller.clients.limiter_of(record.host, service(name).quota, service(name).project_quota)
    client = PLAIN_REST if url.startswith("http://") else REST
    return _RestCall(call.verb, url, replace(subject, limiter=limiter), call.body, query, client)


def _cure(error: CallError, kind: ServiceKind, subject: Subject) -> str:
    """Return how to get the access that was refused, or nothing if the failure is of another sort."""
    if isinstance(error, _NoEndpointError):
        return f"set endpoints.{kind.service}"
    if error.status not in (400, 403) or error.gap.reason not in (Reason.PERMISSION_DENIED, Reason.API_DISABLED):
        return ""
    if error.gap.collection:
        return f"grant {subject.permission}"
    if error.said and error.said.is_api_disabled:
        return f"enable {kind.host}" + (f" in project {error.said.consumer}" if error.said.consumer else "")
    return f"mend this: {error.gap.message.rstrip('.')}"


def _from_list(listed: Answer, ref: Ref) -> Answer:
    """Answer for one resource of a kind that has no ``get``."""
    return replace(listed, resources={key: each for key, each in listed.resources.items() if key == ref})


def _decoder(kind: ServiceKind, read: Read, values: Document, cache: DecodeCache) -> Callable[[bytes], DecodedPage]:
    if isinstance(read, ListAll):
        return partial(_decode_list, kind, values, cache)
    return cache.of_reply(partial(_decode_policy if isinstance(read, ListParts) else _decode_one, kind, read.ref))


def _decode_list(kind: ServiceKind, values: Document, cache: DecodeCache, body: bytes) -> DecodedPage:
    listing, page = kind.record.listing, _FIELDS.decode(body)
    assert listing is not None
    # An empty list is `{}` or has only such keys, which tells it from most other JSON that a proxy may answer with.
    if page and page.keys().isdisjoint((listing.items, *listing.partial, "nextPageToken", "kind", "etag", "totalSize")):
        raise ValueError("the reply is no list")
    neighbours: Neighbours = {}

    def reduce(raw: msgspec.Raw) -> Decoded:
        item = _OBJECT.decode(raw)
        fixed = {key: value for key, value in values.items() if (key, value) != ("location", "-")}
        if (path := records.filled(listing.item_path, {**item, **kind.meaning.item_names(item), **fixed})) is None:
            raise ValueError("an item has no name")
        # An item may name its project by number.
        ref = kind.ref_at(path).in_project(values["project"])
        if ref.whole is not ref or kind.record.variables(ref.path) is None or kind.meaning.is_gone(item):
            return (), ()
        return (kind.from_api(ref, item, neighbours),), ()

    items = _ITEMS.decode(page.get(listing.items, b"null")) or ()
    found = [resource for item in items for resource in cache.of_item(item, reduce)[0]]
    marks = tuple((EVERYWHERE, key) for key in listing.partial if key in page and msgspec.json.decode(page[key]))
    return DecodedPage(found, msgspec.json.decode(page.get("nextPageToken", b'""'), type=str | None) or "", marks)


def _decode_one(kind: ServiceKind, ref: Ref, body: bytes) -> DecodedPage:
    document = _OBJECT.decode(body)
    if document.keys().isdisjoint(("name", "id", "kind", "projectId")):
        raise ValueError("the reply is no resource")
    return DecodedPage([] if kind.meaning.is_gone(document) else [kind.from_api(ref, document)])


def _decode_policy(kind: ServiceKind, ref: Ref, body: bytes) -> DecodedPage:
    """One reply serves every sort of grant on a resource."""
    policy: Document = _OBJECT.decode(body)
    if policy and _POLICY_KEYS.isdisjoint(policy):
        raise ValueError("the reply is no policy")
    policy = kind.meaning.policy(policy) if kind.meaning.policy else policy
    grants = (each for each in service(kind.service).kinds.values() if each.parent is kind)
    return DecodedPage([], parts=[part for each in grants for part in each.parts_in(ref, policy)])


class _Project(msgspec.Struct, rename="camel"):
    project_id: str
    project_number: str


def _project(caller: Caller, project: str) -> _Project:
    kind = service(_PROJECTS).kinds[f"{_PROJECTS}.{PROJECTS}"]
    assert kind.record.get is not None
    call = _request(caller, _PROJECTS, kind.record.get, {"project": project}, _subject(kind, kind.record.get, project))
    return caller.make(call, msgspec.json.Decoder(_Project).decode)


def _named_project(caller: Caller, number: str) -> Answer:
    try:
        ref = Ref(f"{PROJECTS}/{_project(caller, number).project_id}")
    except CallError:
        return UNASKED
    return Answer({ref: Resource(ref)})
