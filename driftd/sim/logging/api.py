"""Cloud Logging's `entries.list`, over the entries of projects."""

import base64
import json
import re
from datetime import datetime
from fnmatch import fnmatchcase

from driftd.sim.bodies import fingerprint
from driftd.sim.errors import ApiError, not_found
from driftd.sim.faults import Fault, FaultKind
from driftd.sim.logging import log_filter
from driftd.sim.messages import Body, Request, Response
from driftd.sim.store import Store

LIST_ENTRIES = "/v2/entries:list"

NAME, TITLE, PREFIX = "logging", "Cloud Logging", "/v2/"
MAX_RESOURCE_NAMES = 100
MAX_FILTER_LENGTH = 20_000
MAX_PAGE_SIZE = 1000
DEFAULT_PAGE_SIZE = 50

_DEFAULTS: Body = {"resourceNames": [], "filter": "", "orderBy": "", "pageSize": 0, "pageToken": ""}
_ORDERS = ("", "timestamp", "timestamp asc", "timestamp desc")


def parse(request: Request) -> Request:
    return request


def list_faults(request: Request) -> frozenset[FaultKind]:
    return frozenset({FaultKind.EMPTY_PAGE, FaultKind.OMIT})


def deny(store: Store, request: Request) -> Response:
    return ApiError(403, "forbidden", "Permission denied for all log views.", status="PERMISSION_DENIED").response


def answer(store: Store, request: Request, fault: Fault | None) -> Response:
    if (request.method, request.path) != ("POST", LIST_ENTRIES):
        raise not_found(request.path)
    return Response.of(_list_entries(store, request.body, fault))


def _list_entries(store: Store, content: bytes, fault: Fault | None) -> Body:
    """List a page of entries. Its token names the last one, so an entry logged between pages causes no repeat."""
    try:
        asked = _checked(json.loads(content))
        wanted = log_filter.parse(asked["filter"])
        query = fingerprint([asked[key] for key in ("resourceNames", "filter", "orderBy")])
        after, follows_empty = _decode(asked["pageToken"], query)
    except (ValueError, RecursionError) as error:
        raise ApiError(400, "badRequest", f"Invalid request: {error}", status="INVALID_ARGUMENT") from error
    if fault and fault.kind == FaultKind.EMPTY_PAGE and not follows_empty:
        return {"nextPageToken": _encode(query, after, empty=True)}

    logs = tuple(f"projects/{store.project_id(name.partition('/')[2])}/logs/" for name in asked["resourceNames"])
    descending = asked["orderBy"].endswith("desc")
    found = [entry for entry in store.log_entries if entry.get("logName", "").startswith(logs) and wanted(entry)]
    if after:
        found = [entry for entry in found if (_key(entry) < after if descending else _key(entry) > after)]
    found.sort(key=_key, reverse=descending)
    page = found[: min(asked["pageSize"] or DEFAULT_PAGE_SIZE, store.page_size)]
    token = _encode(query, _key(page[-1]), empty=False) if len(page) < len(found) else None
    if fault and fault.kind == FaultKind.OMIT:
        page = [entry for entry in page if not fnmatchcase(_resource_name(entry), fault.scope or "*")]
    return {key: value for key, value in (("entries", page), ("nextPageToken", token)) if value}


def _checked(sent: object) -> Body:
    if not isinstance(sent, dict):
        raise ValueError("the body is not an object")
    asked = _DEFAULTS | {key: value for key, value in sent.items() if value is not None}
    for key, value in asked.items():
        if key not in _DEFAULTS or type(value) is not type(_DEFAULTS[key]):
            raise ValueError(f"{key} is unknown, or of the wrong type")
    if not 1 <= len(asked["resourceNames"]) <= MAX_RESOURCE_NAMES:
        raise ValueError(f"resourceNames must hold 1 to {MAX_RESOURCE_NAMES} names")
    if not all(re.fullmatch(r"projects/[^/]+", str(name)) for name in asked["resourceNames"]):
        raise ValueError("resourceNames must each be projects/PROJECT")
    if len(asked["filter"]) > MAX_FILTER_LENGTH:
        raise ValueError(f"filter is longer than {MAX_FILTER_LENGTH} characters")
    if asked["orderBy"] not in _ORDERS:
        raise ValueError("orderBy must be timestamp asc or timestamp desc")
    if not 0 <= asked["pageSize"] <= MAX_PAGE_SIZE:
        raise ValueError(f"pageSize must be from 0 to {MAX_PAGE_SIZE}")
    return asked


def _key(entry: Body) -> tuple[float, str]:
    time = datetime.fromisoformat(entry["timestamp"]).timestamp() if "timestamp" in entry else 0.0
    return time, entry.get("insertId", "")


def _resource_name(entry: Body) -> str:
    return str(entry.get("protoPayload", {}).get("resourceName", ""))


def _encode(query: str, after: tuple[float, str] | None, *, empty: bool) -> str:
    return base64.urlsafe_b64encode(json.dumps([query, after, empty]).encode()).decode()


def _decode(token: str, query: str) -> tuple[tuple[float, str] | None, bool]:
    if not token:
        return None, False
    match json.loads(base64.urlsafe_b64decode(token)):
        case [given, None, bool(empty)] if given == query:
            return None, empty
        case [given, [float(time), str(insert_id)], bool(empty)] if given == query:
            return (time, insert_id), empty
    raise ValueError("pageToken is not from a request with these parameters")
