"""Small changes to API bodies, worked out from the bodies alone and so blind to what the catalog knows."""

import copy
import ipaddress
import itertools
import re
from dataclasses import dataclass

REMOVED = object()

# What no call can change, or what only mirrors another field.
_FIXED = {"creationTimestamp", "id", "kind", "name", "region", "selfLink", "zone", "instanceGroup", "instanceTemplate"}
_BOOKKEEPING = re.compile(r"kind|index|calculated|.*[Ff]ingerprint")
_NAMED_BY_USER = {"disks", "externalIPs", "instanceSelections", "internalIPs", "scalingSchedules"}
_OTHER_WORDS = {"RUNNING": "TERMINATED", "all-apis": "vpc-sc"}


@dataclass(frozen=True)
class Edit:
    resource: str
    path: tuple[str | int, ...]
    value: object
    renames: bool = False
    """The value is a new name for the last key."""

    @property
    def keys(self):
        """The path, less indices and the keys that users choose."""
        steps = itertools.pairwise(("", *self.path))
        return tuple(step for above, step in steps if isinstance(step, str) and above not in _NAMED_BY_USER)

    def apply(self, world):
        parent = world[self.resource]
        for step in self.path[:-1]:
            parent = parent[step]
        if self.renames:
            parent[self.value] = parent.pop(self.path[-1])
        elif self.value is REMOVED:
            del parent[self.path[-1]]
        else:
            parent[self.path[-1]] = copy.deepcopy(self.value)

    def __repr__(self):
        value = "removed" if self.value is REMOVED else repr(self.value)
        return f"{self.resource}: {'.'.join(map(str, self.path))} {'renamed to' if self.renames else '='} {value}"


def other(value):
    """A different value of the same form."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + 1 if isinstance(value, int) else value / 2
    if value.isdigit():
        return str(int(value) + 1)
    try:
        block = ipaddress.ip_network(value)
    except ValueError:
        return _OTHER_WORDS.get(value, f"{value}x")
    if "/" not in value:
        return str(block.network_address + 1)
    return str(block.supernet() if block.prefixlen else next(block.subnets()))


def edited(body, api_path):
    """A copy with another value at a path of the probe's."""
    body = parent = copy.deepcopy(body)
    *steps, last = api_path.split(".")
    for step in steps:
        holder = parent[step.rstrip("[]{}")]
        parent = holder[0] if step.endswith("[]") else next(iter(holder.values())) if step.endswith("{}") else holder
    if last == "{key}":
        key, value = holder.popitem()
        holder[other(key)] = value
    elif isinstance(value := parent[last], dict):
        parent[last] = {key: other(each) for key, each in value.items()}
    else:
        parent[last] = [other(each) for each in value] if isinstance(value, list) else other(value)
    return body


def edits_of(resource, body):
    """One for each scalar, each entry of a list, and each key of a map of objects that the user names."""
    for key, value in body.items():
        if key not in _FIXED and not _BOOKKEEPING.fullmatch(key):
            yield from _below(resource, (key,), value)


def _below(resource, path, value):
    if isinstance(value, dict):
        for key, item in value.items():
            if path[-1] in _NAMED_BY_USER:
                yield Edit(resource, (*path, key), other(key), renames=True)
            if not _BOOKKEEPING.fullmatch(key):
                yield from _below(resource, (*path, key), item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _below(resource, (*path, index), item)
        if value:
            yield Edit(resource, (*path, len(value) - 1), REMOVED)
    else:
        yield Edit(resource, path, other(value))


def grafts(resource, body, donor, path=()):
    """One for each field that another body of the same kind has and this one lacks."""
    for key, value in donor.items():
        if (not path and key in _FIXED) or _BOOKKEEPING.fullmatch(key):
            continue
        if key not in body:
            yield Edit(resource, (*path, key), value)
        elif isinstance(value, dict):
            yield from grafts(resource, body[key], value, (*path, key))
        elif isinstance(value, list) and isinstance(value[0], dict) and key != "items":
            yield from grafts(resource, body[key][0], value[0], (*path, key, 0))
