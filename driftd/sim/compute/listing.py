"""`list` and `aggregatedList`: paging, the warnings of empty scopes, and the faults that spoil a list."""

import base64
from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.discovery import COLLECTIONS, Collection, collection_of
from driftd.sim.compute.paths import Target
from driftd.sim.errors import invalid, not_found
from driftd.sim.faults import Fault, FaultKind
from driftd.sim.messages import Body

MAX_RESULTS = 500
_NEWEST_FIRST = "creationTimestamp desc"
_FAR_FUTURE = 1e10

# The scopes that an aggregated list names even when they are empty, if the collection can be in that type of scope.
_SCOPES = (
    *("global", "regions/europe-west1", "regions/us-central1"),
    *("zones/europe-west1-b", "zones/us-central1-a", "zones/us-central1-b", "zones/us-central1-c"),
)


@dataclass(frozen=True)
class PageOfPaths:
    paths: list[str]
    token: str | None


def paginate(cloud: Cloud, paths: list[str], query: dict[str, str], *, empty: bool = False) -> PageOfPaths:
    """Return one page of sorted paths. Its token names the last path, so deleting an item never hides another."""
    asked = query.get("maxResults", "0")
    if not asked.isdecimal() or int(asked) > MAX_RESULTS:
        raise invalid("maxResults", asked)
    after, follows_empty = _decode(query["pageToken"]) if query.get("pageToken") else ("", False)
    # Never two empty pages in a row, or a lasting fault would make the list endless.
    if empty and not follows_empty:
        return PageOfPaths([], _encode(after, empty=True))
    start = bisect_right(paths, after)
    end = start + min(int(asked) or MAX_RESULTS, cloud.page_size)
    return PageOfPaths(paths[start:end], _encode(paths[end - 1], empty=False) if end < len(paths) else None)


def _encode(after: str, *, empty: bool) -> str:
    return base64.urlsafe_b64encode(f"{int(empty)}:{after}".encode()).decode()


def _decode(token: str) -> tuple[str, bool]:
    try:
        empty, after = base64.urlsafe_b64decode(token).decode().split(":", 1)
    except ValueError:
        raise invalid("pageToken", token) from None
    return after, empty == "1"


def list_collection(cloud: Cloud, target: Target, query: dict[str, str], fault: Fault | None) -> Body:
    facts = collection_of(target)
    if facts is None:
        raise not_found(target.path)
    aggregated = target.scope == "aggregated"
    kind = fault.kind if fault else None
    if target.collection == "operations":
        paths, bodies = cloud.operation_paths(target.project), cloud.operations
    else:
        paths, bodies = cloud.paths(target.project, target.collection), cloud.world
    if not aggregated:
        paths = paths[bisect_right(paths, f"{target.path}/") : bisect_right(paths, f"{target.path}0")]
    is_empty = kind == FaultKind.EMPTY_PAGE
    if _wants_newest_first(query, aggregated=aggregated):
        # Each scope is ordered by itself, and the scopes follow one another.
        keyed = {f"{path.rpartition('/')[0]} {_age(bodies[path])} {path}": path for path in paths}
        page = paginate(cloud, sorted(keyed), query, empty=is_empty)
        page = PageOfPaths([keyed[key] for key in page.paths], page.token)
    else:
        page = paginate(cloud, paths, query, empty=is_empty)

    usual = [scope for scope in _SCOPES if (target.collection, scope.partition("/")[0]) in COLLECTIONS]
    scopes: dict[str, list[Body]] = {scope: [] for scope in (usual if aggregated else [target.scope])}
    for path in _not_omitted(page.paths, fault):
        if (body := bodies.get(path)) is not None:
            scopes.setdefault("/".join(path.split("/")[2:-2]) if aggregated else target.scope, []).append(body)
    lost = []
    if fault and kind == FaultKind.UNREACHABLE:
        lost = [fault.scope] if fault.scope else list(scopes)

    response: Body = {"kind": facts.list_kind} if facts.list_kind else {}
    response |= {
        key: value for key, value in (("id", target.path), ("selfLink", target.link)) if key in facts.list_fields
    }
    response |= _aggregated(facts, scopes, lost) if aggregated else _plain(target.scope, scopes, lost)
    if page.token:
        response["nextPageToken"] = page.token
    if kind == FaultKind.PARTIAL:
        response["warning"] = {"code": "PARTIAL_SUCCESS", "message": "Some results could not be retrieved."}
    return response


def _wants_newest_first(query: dict[str, str], *, aggregated: bool) -> bool:
    """Check `orderBy`, which is by name or newest first. A plain list takes an order or a filter, not both."""
    order = query.get("orderBy", "")
    if order not in ("", "name", _NEWEST_FIRST) or (order and query.get("filter") and not aggregated):
        raise invalid("orderBy", order)
    return order == _NEWEST_FIRST


def _age(body: Body) -> str:
    """Return a text that sorts newer bodies first."""
    created = body.get("insertTime") or body.get("creationTimestamp")
    return f"{_FAR_FUTURE - (datetime.fromisoformat(created).timestamp() if created else 0):015.3f}"


def _not_omitted(paths: list[str], fault: Fault | None) -> list[str]:
    if fault and fault.kind == FaultKind.PARTIAL:
        return paths[1::2]
    if fault and fault.kind == FaultKind.OMIT:
        return [path for path in paths if not fnmatchcase(path, fault.scope or "*")]
    return paths


def _plain(scope: str, scopes: dict[str, list[Body]], lost: list[str]) -> Body:
    if scope in lost:
        return _unreachable(scope)
    return {"items": scopes[scope]} if scopes[scope] else {}


def _aggregated(facts: Collection, scopes: dict[str, list[Body]], lost: list[str]) -> Body:
    key = facts.scoped_key
    items = {scope: {key: bodies} if bodies else _no_results(scope) for scope, bodies in scopes.items()}
    response: Body = {"items": items | {scope: _unreachable(scope) for scope in lost}}
    if lost and "unreachables" in facts.list_fields:
        response["unreachables"] = lost
    return response


def _no_results(scope: str) -> Body:
    return _warning("NO_RESULTS_ON_PAGE", f"No results for the scope '{scope}'.", scope)


def _unreachable(scope: str) -> Body:
    return _warning("UNREACHABLE", f"The scope '{scope}' could not be reached.", scope)


def _warning(code: str, message: str, scope: str) -> Body:
    return {"warning": {"code": code, "message": message, "data": [{"key": "scope", "value": scope}]}}
