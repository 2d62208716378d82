"""The generated records of the services beside Compute, from ``data/services/``. Each file is read when first needed.

A path starts below the API's version, as in ``projects/p/topics/t``. In a template, ``{key}`` stands for one segment,
and ``{+key}`` for a value that may hold slashes.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from driftd.catalog.index import Fact

_DATA = files(__package__) / "data" / "services"
_VARIABLE = re.compile(r"\{(\+?)([\w.]+)\}")


class ServiceRecord(msgspec.Struct, frozen=True):
    """A service is one of Google's APIs. The ``services`` setting has its short name."""

    title: str
    host: str
    root: str
    """This URL ends in the API's version and a slash."""
    audit_name: str
    """Audit logs have this as their ``serviceName``."""
    prefixes: tuple[str, ...]
    """The names of its Terraform types start with one of these. Among all services, the longest prefix decides."""
    terraform_types: tuple[str, ...]
    """These types are covered, the grants among them."""
    permissions: tuple[str, ...]
    """Reading all of its kinds and their policies takes these."""


class Call(msgspec.Struct, frozen=True):
    """A call is one read of the API. Its path and the values of its query are templates."""

    path: str
    permission: str
    query: dict[str, str] = {}
    verb: str = "GET"
    body: dict[str, Any] | None = None
    root: str | None = None
    """The call is under this URL of the same host, if the service's own version lacks it."""


class Listing(Call, frozen=True, kw_only=True):
    """A listing is the call that returns every resource of a kind below one parent."""

    items: str
    """The reply has the resources under this key."""
    item_path: str
    """An item's fields fill this template to give its path, along with the variables of the call."""
    paged: bool = False
    """A reply's ``nextPageToken`` is sent back as ``pageToken``. The query already asks for the largest page."""
    any_location: bool = False
    """The location ``-`` lists all of them."""
    partial: tuple[str, ...] = ()
    """A reply with a value under one of these keys may lack resources that exist."""
    summary: bool = False
    """An item holds less than a ``get`` returns."""


class Grants(msgspec.Struct, frozen=True):
    """This says how Terraform grants access to the resources of one kind."""

    terraform_types: dict[str, str]
    """The keys are ``member``, ``binding``, ``policy`` and, for some kinds, ``audit_config``."""
    named_by: tuple[str, ...]
    """A grant's configuration names the resource in these attributes."""
    state_paths: tuple[str, ...]
    """A grant's attributes fill one of these to give a text that starts with the resource's path."""
    read: Call | None = None
    """This returns the policy with its conditions. A dataset has no such call, since its body holds its grants."""


class KindRecord(msgspec.Struct, frozen=True):
    """A record holds what was generated about one kind, apart from its attributes."""

    path: str
    """The variables ``project`` and ``location`` mean the same in every kind."""
    terraform_types: tuple[str, ...] = ()
    """There are none if only the grants on the kind are covered."""
    state_paths: tuple[str, ...] = ()
    """State's attributes fill these templates, and the first that fits ``path`` is the resource's."""
    parent: str | None = None
    """It is listed below each resource of this kind."""
    get: Call | None = None
    listing: Listing | None = None
    permission_test: Call | None = None
    """Without this call's permission, bodies silently lack some fields. The call tells whether the caller has it."""
    labels: str | None = None
    """The API keeps the labels at this path."""
    labels_attribute: str | None = None
    """A configuration sets the labels in this attribute."""
    grants: Grants | None = None

    def variables(self, path: str) -> dict[str, str] | None:
        """Take a path apart, or return ``None`` if it is not of this kind."""
        match = _pattern(self.path).fullmatch(path)
        return match.groupdict() if match else None

    def path_in_state(self, attributes: Mapping[str, Any]) -> str | None:
        """Return the path of the resource that has these attributes."""
        return next(filter(_pattern(self.path).fullmatch, _each_filled(self.state_paths, attributes)), None)

    def path_of_grant(self, attributes: Mapping[str, Any]) -> str | None:
        """Return the path of the resource that a grant with these attributes gives access to."""
        texts = _each_filled(self.grants.state_paths if self.grants else (), attributes)
        return next((match[0] for match in map(_pattern(self.path).match, texts) if match), None)


class TypeRecord(msgspec.Struct, frozen=True):
    """These attributes of one Terraform type are computed, force a replacement, or must be set. Paths are dotted."""

    computed: frozenset[str]
    replacing: frozenset[str]
    required: frozenset[str]


@cache
def service_records() -> dict[str, ServiceRecord]:
    return msgspec.json.decode((_DATA / "index.json").read_bytes(), type=dict[str, ServiceRecord])


@cache
def kind_records(service: str) -> dict[str, KindRecord]:
    """Return a service's kinds by their full names, such as ``pubsub.topics``."""
    return msgspec.json.decode((_DATA / service / "index.json").read_bytes(), type=dict[str, KindRecord])


@cache
def type_records(service: str) -> dict[str, TypeRecord]:
    return msgspec.json.decode((_DATA / service / "applies.json").read_bytes(), type=dict[str, TypeRecord])


def facts_of(kind: str) -> dict[str, Fact]:
    """Return the attributes of a kind that has Terraform types, by dotted path."""
    service, _, name = kind.partition(".")
    return msgspec.json.decode((_DATA / service / f"{name}.json").read_bytes(), type=dict[str, Fact])


def filled(template: str, values: Mapping[str, Any]) -> str | None:
    """Fill a template, or return ``None`` if a value is absent. Nothing is escaped for a URL.

    ``{key}`` takes the last segment of its value, so a bare name and a path give the same. A key may be dotted.
    """
    first, variables = _pieces(template)
    parts = [first]
    for whole, (key, *steps), after in variables:
        value = values.get(key)
        for step in steps:
            value = value.get(step) if isinstance(value, Mapping) else None
        if not value or not isinstance(value, str):
            return None
        parts += (value if whole else value.rpartition("/")[2], after)
    return "".join(parts)


@cache
def _pieces(template: str) -> tuple[str, list[tuple[str, list[str], str]]]:
    """Return the text before a template's first variable, and then each one's `+`, its steps and the text after it."""
    first, *rest = _VARIABLE.split(template)
    return first, list(zip(rest[::3], (key.split(".") for key in rest[1::3]), rest[2::3], strict=True))


def _each_filled(templates: Iterable[str], values: Mapping[str, Any]) -> Iterator[str]:
    return filter(None, (filled(template, values) for template in templates))


@cache
def _pattern(template: str) -> re.Pattern[str]:
    def group(variable: re.Match[str]) -> str:
        # A variable ends at the first slash, or at the first of whatever follows it within its segment.
        end = re.escape(template[variable.end() : variable.end() + 1])
        return f"(?P<{variable[2]}>.+)" if variable[1] else f"(?P<{variable[2]}>[^/{end}]+)"

    return re.compile(_VARIABLE.sub(group, template))
