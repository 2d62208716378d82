"""Expand Terraform 0.11's flat attributes into the nested values that later versions store. Scalars stay strings."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

_UNKNOWN = "74D93920-ED26-11E3-AC10-0800200C9A66"


def expand(flat: Mapping[str, str]) -> dict[str, Any]:
    return {
        key: children[""] if "" in children else _collection(children)
        for key, children in _grouped(flat).items()
        if _UNKNOWN not in (children.get(""), children.get("#"), children.get("%"))
    }


def _grouped(flat: Mapping[str, str]) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for path, value in flat.items():
        head, _, rest = path.partition(".")
        groups[head][rest] = value
    return groups


def _collection(flat: dict[str, str]) -> Any:
    entries = {key: value for key, value in flat.items() if key not in ("#", "%")}
    # A count of zero overrides children that were left behind.
    if flat.get("#") == "0":
        return []
    if flat.get("%") == "0":
        return {}
    # A set's members are numbered by hash, with `~` if computed. Old maps are counted by `#` too, or not at all.
    if "#" in flat and all(key.partition(".")[0].lstrip("~-").isdigit() for key in entries):
        members = sorted(_grouped(entries).items(), key=lambda member: int(member[0].lstrip("~")))
        return [m[""] if "" in m else expand(m) for _, m in members if m.get("") != _UNKNOWN]
    return {key: value for key, value in entries.items() if value != _UNKNOWN}
