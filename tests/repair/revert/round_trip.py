"""Revert and undo one resource against the simulator's handlers, without the cost of HTTP."""

import json
from datetime import UTC, datetime

from driftd.catalog.registry import kind_of
from driftd.repair.revert import bodies, requests, undo_values
from driftd.sim.compute import api
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.paths import relative
from driftd.sim.messages import Request

_WORKED_OUT = {"fingerprint", "labelFingerprint", "ruleTupleCount", "enabledFeatures", "quotaUsage"}


def cloud_of(world):
    return Cloud(clone(world), lambda: datetime(2026, 1, 1, tzinfo=UTC), 500)


def clone(value):
    return json.loads(json.dumps(value))


def found_in(ref, body):
    """The resource or part that a body shows, or None."""
    if body is None or ref == ref.whole:
        return None if body is None else kind_of(ref).from_api(ref, body)
    return next((part for part in kind_of(ref).parts_in(ref.whole, body) if part.ref == ref), None)


def changes(ref, declared, body):
    kind = kind_of(ref)
    return list(kind.attributes.compare(kind.from_state(ref, declared).attributes, found_in(ref, body).attributes, ""))


def edits(ref, declared, body):
    return [edit for change in changes(ref, declared, body) for edit in change.edits]


def send(cloud, whole, wanted):
    """Make the calls that lead to a body. As in a repair, each has the fingerprint that the last one left."""
    for write in requests.writes(whole, cloud.world.get(whole), wanted):
        body = write.body or {}
        if "fingerprint" in body and "items" not in body:
            body = body | {"fingerprint": cloud.world[whole]["fingerprint"]}
        request = Request(write.method, f"/compute/v1/{write.path}", dict(write.query), {}, json.dumps(body).encode())
        api.answer(cloud, api.parse(request), None)


def revert(cloud, ref, declared, chosen=None):
    """Put back the chosen edits, or all, check the read-back, and return the values for undo."""
    live = clone(cloud.world.get(ref.whole))
    if found_in(ref, live) is None:
        wanted = bodies.recreated(ref, live, declared)
    else:
        wanted = bodies.restored(ref, live, declared, edits(ref, declared, live) if chosen is None else chosen)
    swaps = undo_values.swaps(live, wanted)
    send(cloud, ref.whole, wanted)
    assert undo_values.is_written(ref.whole, cloud.world[ref.whole], swaps), "The read-back differs."
    return swaps


def undo(cloud, ref, swaps):
    send(cloud, ref.whole, undo_values.undone(ref.whole, cloud.world.get(ref.whole), swaps))


def plain(value, defaults=()):
    """A body in one spelling, without what Google works out, or may as well leave out.

    `defaults` has each key and value that mean the same as no value.
    """
    if isinstance(value, dict):
        kept = ((key, plain(each, defaults)) for key, each in value.items() if key not in _WORKED_OUT)
        return {key: each for key, each in kept if each and (key, str(each)) not in defaults}
    if isinstance(value, list):
        return [plain(each, defaults) for each in value]
    return (int(value) if value.isdecimal() else relative(value)) if isinstance(value, str) else value


def differences(expected, actual, path=""):
    """Name each place where two bodies differ."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        keys = expected | actual
        return [each for key in keys for each in differences(expected.get(key), actual.get(key), f"{path}.{key}")]
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return [each for pair in zip(expected, actual, strict=True) for each in differences(*pair, path)]
    return [] if expected == actual else [f"{path[1:]}: {expected} became {actual}"]
