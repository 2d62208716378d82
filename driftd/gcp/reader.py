"""Answer the reads that checks ask for. A failure becomes a gap in the answer, never an exception."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from driftd.catalog.compute.groups import INSTANCE_GROUPS
from driftd.catalog.entry import Kind
from driftd.catalog.registry import KINDS, kind_of, parts_of
from driftd.gcp.calls import Call, Caller, RawCall
from driftd.gcp.decoding import (
    DecodeCache,
    DecodedPage,
    PartsDecoder,
    decode_members,
    decode_page,
    decode_resource,
    decode_unlisted,
)
from driftd.gcp.failures import CallError, Subject
from driftd.gcp.paging import pages
from driftd.model.gaps import Gap, Reason
from driftd.model.reads import (
    EVERYWHERE,
    Answer,
    CheckPermission,
    Get,
    ListAll,
    ListMembers,
    ListParts,
    NameProject,
    Read,
)
from driftd.model.refs import COMPUTE_HOST, GLOBAL, Ref
from driftd.model.resources import Resource
from driftd.model.text import series

_CallAndDecoder = tuple[Call | RawCall, Callable[[bytes], DecodedPage]]

_PAGE_SIZE = 500
_SCOPE = re.compile(r"(?:^|/)(global|(?:zones|regions)/[^/]+)$")


def answer(caller: Caller, read: Read, earlier: Answer | None = None) -> Answer:
    """Make every request of a read. An ``earlier`` answer to it only saves decoding the same bytes again."""
    if _host_of(read) != COMPUTE_HOST:
        # Imported here, so that a scan of Compute alone loads nothing of the other services.
        from driftd.gcp import rest

        return rest.answer(caller, read, earlier)
    cache = DecodeCache(earlier.decode_cache if earlier else None)
    call, decode = _first_call(read, cache)
    found: dict[Ref, Resource] = {}
    parts: dict[Ref, Resource] = {}
    warnings: set[tuple[str, str]] = set()
    try:
        for page in pages(caller, call, decode):
            found.update((resource.ref, resource) for resource in page.resources)
            parts.update((part.ref, part) for part in page.parts)
            warnings.update(page.warnings)
    except CallError as error:
        if error.not_found and isinstance(read, Get | ListParts):
            return Answer()
        return Answer(found, frozenset({EVERYWHERE}), (error.gap,), parts, cache.seen)
    if not warnings:
        return Answer(found, parts=parts, decode_cache=cache.seen)
    unlisted = frozenset(match[1] if (match := _SCOPE.search(scope)) else EVERYWHERE for scope, _ in warnings)
    gap = _incomplete(call.subject, unlisted, {code for _, code in warnings})
    return Answer(found, unlisted, (gap,), parts, cache.seen)


def timed_out(read: Read) -> Answer:
    """Return the answer to a read that was unfinished at the deadline."""
    if _host_of(read) != COMPUTE_HOST:
        from driftd.gcp import rest

        return rest.timed_out(read)
    return Answer(unlisted=frozenset({EVERYWHERE}), gaps=(_first_call(read, DecodeCache())[0].subject.out_of_time(),))


def queue_of(read: Read) -> str:
    """Return the key of a read's queue. A service that has to wait for its quota then delays no other."""
    return read.project if (host := _host_of(read)) == COMPUTE_HOST else host


def _host_of(read: Read) -> str:
    if isinstance(read, NameProject):
        return ""
    return KINDS[read.kind].host if isinstance(read, ListAll) else read.ref.host


def _incomplete(subject: Subject, scopes: frozenset[str], codes: set[str]) -> Gap:
    where = "the list" if EVERYWHERE in scopes else f"the list for {series(sorted(scopes))}"
    reason = Reason.UNREACHABLE if "UNREACHABLE" in codes else Reason.API_ERROR
    return subject.gap(reason, f"Google marked {where} incomplete ({series(sorted(codes))})", "Try again later.")


def _first_call(read: Read, cache: DecodeCache) -> _CallAndDecoder:
    """Return the first call that a read needs, and the decoder for its reply."""
    if isinstance(read, ListAll):
        return _list(KINDS[read.kind], read.project, cache)
    assert not isinstance(read, CheckPermission)
    kind = kind_of(read.ref)
    call, decode = _parts(kind, read) if isinstance(read, ListParts) else _one(kind, read)
    return call, cache.of_reply(decode)


def _list(kind: Kind, project: str, cache: DecodeCache) -> _CallAndDecoder:
    subject = Subject(project, kind.name, kind.permission("list"))
    decode = partial(decode_page, kind, aggregated=kind.aggregated, cache=cache)
    if (service := kind.scopes[0].service) is None:
        path = f"projects/{project}/{GLOBAL}/{kind.collection}"
        return RawCall("GET", path, subject, query={"maxResults": str(_PAGE_SIZE)}), decode
    request: dict[str, Any] = {"project": project, "max_results": _PAGE_SIZE}
    if kind.aggregated:
        # Without this, older collections may leave out the types of scope that they gained later.
        request["include_all_scopes"] = True
    return Call(service, "aggregated_list" if kind.aggregated else "list", request, subject), decode


def _parts(parent: Kind, read: ListParts) -> _CallAndDecoder:
    """One reply serves every kind of part that is asked for in the same way."""
    requests = {each: each.part.request for each in parts_of(parent) if each.part and each.part.request}
    kinds = [kind for kind, request in requests.items() if request.method == read.method]
    request = requests[kinds[0]]
    subject = Subject(read.project, parent.name, parent.permission(request.permission, parent.scope_of(read.ref)))
    query = {**request.query, **({request.key_parameter: read.key} if read.key else {})}
    path = f"{read.ref}/{read.method}".removesuffix("/")
    return RawCall(request.verb, path, subject, request.body, query), PartsDecoder(kinds, read.ref)


def _one(kind: Kind, read: Get | ListMembers | NameProject) -> _CallAndDecoder:
    ref, scope = read.ref, kind.scope_of(read.ref)
    subject = Subject(read.project, kind.name, kind.permission("get", scope))
    if not kind.is_listed:
        return RawCall("GET", ref, subject), partial(decode_unlisted, kind, ref)
    if scope.service is None:
        return RawCall("GET", ref, subject), partial(decode_resource, kind)
    request: dict[str, Any] = {"project": read.project}
    if ref.scope_type != GLOBAL:
        request[ref.scope_type.removesuffix("s")] = ref.location
    if isinstance(read, ListMembers):
        request |= {kind.argument: ref.name, "max_results": _PAGE_SIZE}
        if kind is INSTANCE_GROUPS:
            request["instance_groups_list_instances_request_resource"] = {"instance_state": "ALL"}
            subject = replace(subject, permission=kind.permission("list"))
        method = "list_instances" if kind is INSTANCE_GROUPS else "list_managed_instances"
        return Call(scope.service, method, request, subject), partial(decode_members, ref)
    if ref.name.startswith("family/"):
        request["family"] = ref.name.removeprefix("family/")
        subject = replace(subject, permission=kind.permission("getFromFamily"))
        return Call(scope.service, "get_from_family", request, subject), partial(decode_resource, kind)
    request[kind.argument] = ref.name
    return Call(scope.service, "get", request, subject), partial(decode_resource, kind)
