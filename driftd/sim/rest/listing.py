"""A page of one collection, with the faults that a list can have."""

import base64
import bisect
import json
import re
from fnmatch import fnmatchcase

from driftd.sim.bodies import fingerprint
from driftd.sim.faults import Fault, FaultKind
from driftd.sim.messages import Body
from driftd.sim.rest import quirks, refusals
from driftd.sim.rest.quirks import Read

# A world need not hold a body for these parents.
_ALWAYS_THERE = re.compile(r"//[^/]+(?:/(?:projects|folders|organizations|services)/[^/]+)?(?:/locations/[^/]+)?")
_SIZES = ("pageSize", "maxResults")


def page(read: Read, fault: Fault | None) -> Body:
    """List a page. Its token names the last item, so a change between pages repeats none."""
    method, world, kind = read.method, read.store.world, fault.kind if fault else None
    _check_parent(read)
    size, wanted = _size(read), quirks.selection(read)
    after, follows_empty = _decode(read)
    reply: Body = {"kind": method.kind} if method.kind else {}
    if kind == FaultKind.EMPTY_PAGE and not follows_empty:
        return reply | {"nextPageToken": _encode(read, after, empty=True)}

    paths = read.store.below(read.path)
    paths = [path for path in paths[bisect.bisect_right(paths, after) :] if wanted(world[path])]
    if size and len(paths) > size:
        paths = paths[:size]
        reply["nextPageToken"] = _encode(read, paths[-1], empty=False)
    if fault and kind == FaultKind.OMIT:
        paths = [path for path in paths if not fnmatchcase(path, fault.scope or "*")]
    elif fault and kind in (FaultKind.UNREACHABLE, FaultKind.PARTIAL):
        place = (fault.scope or "").rpartition("/")[2]
        paths = [path for path in paths if place and place != _location(path, world[path])]
        reply[method.partial] = [_warning(read, place or "us-central1")]

    items = [quirks.shown(read, world[path]) for path in paths]
    if method.summary:
        items = [{key: item[key] for key in method.summary if key in item} for item in items]
    return reply | {method.items: items} if items else reply


def _check_parent(read: Read) -> None:
    parent = read.path.rpartition("/")[0]
    if "-" in parent.split("/") and not (read.method.any_location and parent.endswith("/locations/-")):
        raise refusals.invalid(read.path, "This method does not take the wildcard '-'.")
    if not _ALWAYS_THERE.fullmatch(parent) and parent not in read.store.world:
        raise refusals.absent(parent)


def _size(read: Read) -> int | None:
    asked = next((read.query[key] for key in _SIZES if key in read.query), "0")
    if not asked.isdecimal():
        raise refusals.invalid(read.path, f"Invalid page size: {asked!r}.")
    if "pageToken" not in read.method.parameters:
        return None
    return min(int(asked) or read.method.default_size, read.method.largest_size, read.store.page_size)


def _location(path: str, body: Body) -> str:
    in_path = path.partition("/locations/")[2].partition("/")[0]
    return in_path or str(body.get("region") or body.get("location", "")).lower()


def _warning(read: Read, place: str) -> object:
    if read.method.partial == "warnings":
        return {"code": "REGION_UNREACHABLE", "message": f"The region {place} is unreachable.", "region": place}
    if read.name == "storage.buckets.list" and not read.flag("returnPartialSuccess"):
        raise refusals.error(read.path, 503, "backendError", "Some locations are unreachable.")
    return place


def _asked(read: Read) -> str:
    return fingerprint(
        [read.path, {key: each for key, each in read.query.items() if key not in (*_SIZES, "pageToken")}]
    )


def _encode(read: Read, after: str, *, empty: bool) -> str:
    return base64.urlsafe_b64encode(json.dumps([_asked(read), after, empty]).encode()).decode()


def _decode(read: Read) -> tuple[str, bool]:
    if not (token := read.query.get("pageToken")):
        return "", False
    try:
        asked, after, empty = json.loads(base64.urlsafe_b64decode(token))
    except (ValueError, TypeError):
        asked = None
    if asked != _asked(read):
        raise refusals.invalid(read.path, "The page token is not from a request with these parameters.")
    return str(after), bool(empty)
