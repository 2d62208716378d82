"""What the API does to any JSON that it is given: merge, drop empty values, fingerprint and hide conditions."""

import base64
import copy
import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from driftd.sim.errors import stale
from driftd.sim.messages import Body

EMPTY_ETAG = "ACAB"


def merge_patch(base: Any, patch: Any) -> Any:
    """Apply an RFC 7386 patch to a copy: an absent key is unchanged, `null` deletes, and a list is replaced whole."""
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    merged = copy.deepcopy(base) if isinstance(base, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def camel(field: str) -> str:
    """Convert a field's name to camel case. Google accepts snake case too."""
    return re.sub(r"_(.)", lambda match: match[1].upper(), field)


def masked_patch(base: Body, patch: Body, query: dict[str, str]) -> Body:
    """Merge a patch. A field that `updateMask` names is replaced whole, and so is cleared if it is not sent."""
    for path in filter(None, query.get("updateMask", "").split(",")):
        cleared: Any = None
        for field in reversed(path.split(".")):
            cleared = {camel(field): cleared}
        base = merge_patch(base, cleared)
    return dict(merge_patch(base, patch))


def pruned(value: Any) -> Any:
    if isinstance(value, list):
        # The provider pads a list of node affinities with nulls, and fails if it gets them back.
        return [pruned(item) for item in value if item is not None]
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := pruned(item)) not in (None, [], {})}
    return value


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def fingerprint(value: object) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:8]).decode()


def check_fingerprint(current: Body, sent: Body, field: str = "fingerprint", *, required: bool = True) -> None:
    if field in current and (required or sent.get(field)) and sent.get(field) != current[field]:
        raise stale(field)


def policy_in_version(stored: Body, version: str) -> Body:
    """Return an IAM policy as a caller sees it who asks for this version. Only version 3 has conditions."""
    policy: Body = {"etag": EMPTY_ETAG} | stored
    bindings = policy.get("bindings", [])
    if not any("condition" in binding for binding in bindings):
        return policy
    if version == "3":
        return policy | {"version": 3}
    return policy | {"version": 1, "bindings": [without_condition(binding) for binding in bindings]}


def without_condition(binding: Body) -> Body:
    if "condition" not in binding:
        return binding
    digest = hashlib.sha256(json.dumps(binding["condition"], sort_keys=True).encode()).hexdigest()[:20]
    rest = {key: value for key, value in binding.items() if key != "condition"}
    return rest | {"role": f"{binding['role']}_withcond_{digest}"}
