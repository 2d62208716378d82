"""Tell which resources of a service beside Compute an audit log entry is about, and how to search for such entries.

Most services log a resource's path. ``services/audit_names.toml`` describes those that do not.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from driftd.catalog.grants import binding_key, member_key
from driftd.catalog.records import KindRecord, filled, service_records
from driftd.catalog.rest.kinds import ServiceKind, is_plain
from driftd.catalog.rest.loading import kind_in
from driftd.catalog.tree import Document
from driftd.model.feed import is_deletion
from driftd.model.refs import AUDIT_CONFIGS, BINDINGS, MEMBERS, POLICY, Ref, ServiceRef, localise

_SETS_POLICY = re.compile(r"setIam(?:Policy|Permissions)$", re.IGNORECASE)
_PLACE = re.compile(r"^projects/[^/]+/(?:locations/[^/]+/)?")
_DELTA = "serviceData.policyDelta"


class _Name(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A rule gives the paths of what some entries wrote to. The first rule that fits an entry decides."""

    paths: tuple[str, ...]
    """Each template that can be filled gives one. It may use the variables of ``name``, and ``project``, the entry's
    ``labels``, ``request`` and ``response``, and ``each``."""
    name: str = "{+name}"
    """The rule fits if ``resourceName`` fits this template, and ``methodName`` contains ``method``."""
    method: str = ""
    each: tuple[str, ...] = ()
    """The templates are filled once for each value at these dotted paths."""
    holder: str = ""
    """This resource's body holds the others, so it changes with them but is not deleted with them."""
    operation: str = ""
    """This replaces the last word of the method, where that would mislead."""


class _Audit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    names: tuple[_Name, ...] = ()
    search: dict[str, dict[str, str]] = {}
    """For a kind, every entry on a resource has one of these texts in its field. They are templates of its path."""
    not_writes: tuple[str, ...] = ()
    """A method that contains one of these is logged as a write, but leaves what it names as it was."""
    not_followed: tuple[str, ...] = ()
    """The writes to these kinds cannot be found in the Admin Activity log."""
    deltas: tuple[str, ...] = ()
    """An entry may list the grants that it changed at these paths too."""


_AS_LOGGED = _Name(paths=("{+name}",))


class Written(msgspec.Struct, frozen=True):
    """This is all that is kept of an entry's request and response, which can hold secrets."""

    operation: str
    targets: tuple[Ref, ...] = ()
    """These are the resources, the policies, and the grants that the entry says it changed."""
    holders: tuple[Ref, ...] = ()
    """These changed because their bodies hold a target."""


@cache
def _audits() -> dict[str, _Audit]:
    text = (files("driftd.catalog.services") / "audit_names.toml").read_bytes()
    by_service = msgspec.toml.decode(text, type=dict[str, _Audit])
    return {record.host: by_service.get(name, _Audit()) for name, record in service_records().items()}


@cache
def _hosts() -> dict[str, str]:
    return {record.audit_name: record.host for record in service_records().values()}


def audit_name(host: str) -> str:
    """Return the ``serviceName`` of the service at a host."""
    return next(name for name, each in _hosts().items() if each == host)


def not_writes(host: str) -> tuple[str, ...]:
    return _audits()[host].not_writes


def _kind(ref: Ref) -> ServiceKind | None:
    with suppress(KeyError):
        return kind_in(ref.whole.rpartition("/")[0], "")
    return None


def is_followed(ref: Ref) -> bool:
    """Return whether the writes to a resource can be found in its project's log."""
    kind = _kind(ref)
    return kind is not None and kind.name not in _audits()[ref.host].not_followed


def search_terms(ref: Ref) -> dict[str, str]:
    """Return texts by field, of which each entry on a resource or its policy contains one. Other entries may too."""
    kind = _kind(ref)
    if kind and (templates := _audits()[ref.host].search.get(kind.name)):
        return {field: template.format_map(kind.variables(ref)) for field, template in templates.items()}
    # An entry may name the project by number, and the location in another way.
    path = ref.whole.removeprefix(f"//{ref.host}/")
    return {"protoPayload.resourceName": "projects/" if path == f"projects/{ref.project}" else _PLACE.sub("", path)}


def written_by(payload: Document, labels: Document, project: str) -> Written:
    """Return what an entry in a project's log wrote to. ``labels`` are those of its ``resource``."""
    method, name = payload.get("methodName", ""), payload.get("resourceName", "")
    host = _hosts().get(payload.get("serviceName", ""))
    if host is None or any(each in method for each in not_writes(host)):
        return Written("")
    audit = _audits()[host]
    fitting = ((r, KindRecord(r.name).variables(name)) for r in (*audit.names, _AS_LOGGED) if r.method in method)
    rule, named = next(((rule, named) for rule, named in fitting if named is not None), (_Name(()), {}))
    values = {**payload, **named, "labels": labels, "project": project}

    def resources(*templates: str) -> Iterator[tuple[Ref, ServiceKind]]:
        for each in [value for path in rule.each for value in _at(payload, path)] if rule.each else [None]:
            for path in filter(None, (filled(template, {**values, "each": each}) for template in templates)):
                ref = localise(ServiceRef(f"//{host}/{path}", project), project)
                if is_plain(path) and ref.whole is ref and (kind := _kind(ref)):
                    yield ref, kind

    operation = rule.operation or method.rpartition(".")[2]
    sets_policy = bool(_SETS_POLICY.search(method))
    targets: list[Ref] = []
    for ref, kind in resources(*rule.paths):
        grants = kind.record.grants
        is_in_body = grants is not None and grants.read is None
        if is_in_body or not sets_policy:
            targets.append(ref)
        if grants and (is_in_body or sets_policy or is_deletion(operation)):
            targets += (ref.part(POLICY, ""), *_changed_grants(ref, payload, audit))
    return Written(operation, tuple(dict.fromkeys(targets)), tuple(ref for ref, _ in resources(rule.holder)))


def _changed_grants(whole: Ref, payload: Document, audit: _Audit) -> Iterator[Ref]:
    for delta in (each for path in (f"{_DELTA}.bindingDeltas", *audit.deltas) for each in _at(payload, path)):
        with suppress(LookupError, TypeError, AttributeError):
            yield from (whole.part(BINDINGS, binding_key(delta)), whole.part(MEMBERS, member_key(delta)))
    for service in _at(payload, f"{_DELTA}.auditConfigDeltas.service"):
        yield whole.part(AUDIT_CONFIGS, str(service))


def _at(document: Document, path: str) -> list[Any]:
    """Return the values at a dotted path. A value of an unexpected shape on the way gives none."""
    found: list[Any] = [document]
    for key in path.split("."):
        values = (each[key] for each in found if isinstance(each, dict) and key in each)
        found = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return found
