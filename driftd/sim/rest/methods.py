"""What the discovery documents say of each read. `make generate` writes methods.json."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

# The ID of a log metric or of an object may hold slashes, which are no longer escaped when a request is routed.
_WITH_SLASHES = ("/metrics/*", "/o/*")


@dataclass(frozen=True)
class Method:
    name: str
    """This is the collection and the verb, as in `topics.list`."""
    parameters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each query parameter has the values that it allows, or none if it allows any."""
    required: Sequence[str] = ()
    items: str = ""
    """Only a list has this key, and the fields below."""
    kind: str = ""
    summary: Sequence[str] = ()
    partial: str = ""
    # Where a document gives no size, the server chooses. These are common choices.
    default_size: int = 100
    largest_size: int = 1000
    any_location: bool = False


@cache
def hosts() -> dict[str, Any]:
    return dict(json.loads(files(__package__).joinpath("methods.json").read_bytes()))


def find(host: str, verb: str, path: str) -> Method | None:
    """Return the method that has this path, which starts with the API's version."""
    return next((method for pattern, method in _routes(host) if pattern.fullmatch(f"{verb} {path}")), None)


@cache
def _routes(host: str) -> list[tuple[re.Pattern[str], Method]]:
    """Put the longest template first, so that a wildcard takes nothing that another template spells out."""
    methods = hosts()[host]["methods"]
    return [(_pattern(key), Method(**methods[key])) for key in sorted(methods, key=len, reverse=True)]


def _pattern(template: str) -> re.Pattern[str]:
    pattern = re.escape(template).replace(r"\*", "[^/]+")
    if template.endswith(_WITH_SLASHES):
        pattern += ".*"
    return re.compile(pattern + "(?<!:getIamPolicy)" * template.endswith("*"))
