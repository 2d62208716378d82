"""Cloud Audit Logs as a change feed. One request asks about many projects, since the quota is the caller's."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from driftd.gcp.calls import Caller, RawCall
from driftd.gcp.failures import CallError, Subject
from driftd.gcp.feeds.common import ENOUGH_ITEMS, Pager
from driftd.gcp.feeds.entries import LOGS, SERVICE, Entry, decode, events
from driftd.model.feed import FeedAnswer
from driftd.model.gaps import Gap, Reason
from driftd.model.refs import COMPUTE_HOST, GLOBAL, PROJECTS, REGIONS, ZONES, Ref

_MOST_PROJECTS = 100
_MOST_SPLITS = 8
"""This many splits find one refused project in a hundred. If all are refused, more would only use up the quota."""
_LONGEST_NAMES = 19_000
"""Google takes a filter of 20,000 characters. The rest is for its other lines."""
_TYPES = {
    (ZONES, "autoscalers"): "gce_autoscaler",
    (ZONES, "disks"): "gce_disk",
    (ZONES, "instanceGroupManagers"): "gce_instance_group_manager",
    (ZONES, "instances"): "gce_instance",
    (REGIONS, "routers"): "gce_router",
    (REGIONS, "subnetworks"): "gce_subnetwork",
    (REGIONS, "targetPools"): "gce_target_pool",
    (GLOBAL, "firewalls"): "gce_firewall_rule",
    (GLOBAL, "instanceTemplates"): "gce_instance_template",
    (GLOBAL, "routes"): "gce_route",
    (GLOBAL, "targetHttpsProxies"): "gce_target_https_proxy",
}
"""Logging's ``resource.type``, where it is known. It follows no rule, and a wrong one would hide every write."""


class _Subject(Subject):
    """Its ``project`` only names the request budget that all these calls share."""

    place = "each project"

    def gap(self, reason: Reason, cause: str, cure: str) -> Gap:
        return Gap(reason, f"Could not read audit logs: {cause}. {cure}", project=self.project)


SUBJECT = _Subject("(logging)", "auditLogs", "logging.logEntries.list")


class _ListEntries(RawCall):
    def continued(self, token: str) -> RawCall:
        return replace(self, body={**(self.body or {}), "pageToken": token})

    @property
    def url_path(self) -> str:
        return f"{self.api}/{self.path}"


@dataclass(frozen=True)
class Query:
    """What one request asks for."""

    projects: tuple[str, ...]
    since: datetime
    resources: tuple[Ref, ...] = ()
    """The resources to ask about. If this is empty, the request covers every resource."""
    hosts: tuple[str, ...] = (COMPUTE_HOST,)
    """The hosts of the services to ask about."""


def project_queries(since: Mapping[str, datetime], others: Collection[str] = ()) -> Iterator[Query]:
    """Yield queries for every write to these projects, each since its own time or earlier.

    They cover Compute, and the services at the ``others`` hosts.
    """
    hosts = (COMPUTE_HOST, *sorted(others))
    room = _LONGEST_NAMES - (len("\n".join(_service_lines(hosts))) if others else 0)
    for chunk in _chunks((Ref(f"{PROJECTS}/{p}") for p in sorted(since, key=lambda p: (since[p], p))), room):
        yield Query(tuple(ref.project for ref in chunk), since[chunk[0].project], hosts=hosts)


def resource_queries(since: Mapping[Ref, datetime]) -> Iterator[Query]:
    """Yield queries for the writes to these resources. Each has one service, and a type for Logging's index."""
    by_type: dict[tuple[str, str | None], list[Ref]] = {}
    for ref in sorted(since, key=lambda ref: (since[ref], ref)):
        by_type.setdefault((ref.host, _type(ref)), []).append(ref)
    for chunk in (chunk for refs in by_type.values() for chunk in _chunks(refs)):
        yield Query(tuple(sorted({ref.project for ref in chunk})), since[chunk[0]], tuple(chunk), (chunk[0].host,))


def _chunks(refs: Iterable[Ref], room: int = _LONGEST_NAMES) -> list[list[Ref]]:
    """Split resources, in order, into groups that fit one request."""
    chunks: list[list[Ref]] = []
    projects: set[str] = set()
    wholes: set[Ref] = set()
    length = 0
    for ref in refs:
        own, logs = (len(" OR ".join([*terms, ""])) for terms in (_terms(ref).values(), _log_names([ref.project])))
        length += (0 if ref.whole in wholes else own) + (0 if ref.project in projects else logs)
        projects.add(ref.project)
        wholes.add(ref.whole)
        if not chunks or length > room or len(projects) > _MOST_PROJECTS:
            chunks.append([])
            projects, wholes, length = {ref.project}, {ref.whole}, own + logs
        chunks[-1].append(ref)
    return chunks


def read(caller: Caller, query: Query) -> dict[str, FeedAnswer]:
    """Return each project's answer. Names match as substrings, so it may have other resources' events too."""
    return _read(caller, query, iter(range(_MOST_SPLITS, 0, -1)))


def _read(caller: Caller, query: Query, splits: Iterator[int]) -> dict[str, FeedAnswer]:
    body = {
        "resourceNames": [f"{PROJECTS}/{project}" for project in query.projects],
        "filter": _filter(query),
        "orderBy": "timestamp desc",
        "pageSize": 1000,
    }
    listed = Pager(caller, _ListEntries("POST", "entries:list", SUBJECT, body, api="v2"), _decode, "Try again later.")
    unnamed = set(query.resources)
    while listed.has_more and not (query.resources and not unnamed and len(listed.items) >= ENOUGH_ITEMS):
        # An operation's last entry may name nobody, so it does not end the search without its first.
        page, _ = events(listed.read_page())
        unnamed -= {event.target for event in page if event.is_write and event.write.principal}
    if listed.error and _may_be_one_project(listed.error) and (half := len(query.projects) // 2) and next(splits, 0):
        first, second = _only(query, query.projects[:half]), _only(query, query.projects[half:])
        return _read(caller, first, splits) | _read(caller, second, splits)
    found, under_way = events(listed.items)
    return {
        project: FeedAnswer(
            [event for event in found if event.target.project == project],
            listed.pages,
            _problem(listed.error) if listed.error else None,
            [event for event in under_way if event.target.project == project],
            is_whole=listed.has_ended,
            is_too_long=listed.is_too_long,
        )
        for project in query.projects
    }


def _may_be_one_project(error: CallError) -> bool:
    """Google refuses a whole request for one project that the caller may not read."""
    is_general = error.throttled or error.gap.project is None or error.gap.reason is Reason.API_DISABLED
    return error.status in (403, 404) and not is_general


def _only(query: Query, projects: Sequence[str]) -> Query:
    return replace(
        query, projects=tuple(projects), resources=tuple(r for r in query.resources if r.project in projects)
    )


def _problem(error: CallError) -> str:
    if error.gap.reason is Reason.API_DISABLED:
        return "The Cloud Logging API is disabled for the credentials' quota project. Enable logging.googleapis.com."
    if error.throttled:
        return "The quota for reading logs is used up. Raise changes.poll, or set compute.quota_project."
    return error.gap.message


def _terms(ref: Ref) -> dict[str, str]:
    """Return quoted texts by field, of which each entry on a resource contains one."""
    if ref.is_compute:
        # An entry may name the project by number.
        terms = {"protoPayload.resourceName": ref.removeprefix(f"{PROJECTS}/{ref.project}")}
    else:
        from driftd.catalog.rest.audit import search_terms

        terms = search_terms(ref)
    return {field: json.dumps(text, ensure_ascii=False) for field, text in terms.items()}


def _service_lines(hosts: Sequence[str]) -> list[str]:
    if not (others := [host for host in hosts if host != COMPUTE_HOST]):
        return [f'protoPayload.serviceName="{SERVICE}"']
    from driftd.catalog.rest.audit import audit_name, not_writes

    names = {host: json.dumps(audit_name(host) if host in others else SERVICE) for host in hosts}
    # Some of what is logged as a write, such as each connection to a database, would fill every page.
    noise = {names[host]: " OR ".join(map(json.dumps, not_writes(host))) for host in others if not_writes(host)}
    return [
        f"protoPayload.serviceName=({' OR '.join(names.values())})",
        *(f"NOT (protoPayload.serviceName={name} AND protoPayload.methodName:({noise[name]}))" for name in noise),
    ]


def _is_project(ref: Ref) -> bool:
    return ref == f"{PROJECTS}/{ref.project}"


def _type(ref: Ref) -> str | None:
    return _TYPES.get(ref.place[:2])


def _log_names(projects: Iterable[str]) -> list[str]:
    return [json.dumps(f"{PROJECTS}/{project}/logs/{log}", ensure_ascii=False) for project in projects for log in LOGS]


def _filter(query: Query) -> str:
    """Logging indexes ``logName``, ``resource`` and ``timestamp``, and nothing under ``protoPayload``.

    A choice with ``OR`` may use no index, so whatever the whole query shares is also given as a plain equality.
    """
    shared: dict[str, set[str | None]] = {
        "resource.type": set(map(_type, query.resources)),
        "resource.labels.project_id": set(query.projects),
    }
    lines = [
        f"logName=({' OR '.join(_log_names(query.projects))})",
        *(
            f"{name}={json.dumps(value, ensure_ascii=False)}"
            for name, values in shared.items()
            for value in values
            if value and len(values) == 1
        ),
        *_service_lines(query.hosts),
        f'timestamp>="{query.since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"',
    ]
    terms: dict[str, set[str]] = {}
    for field, text in (term for ref in query.resources if not _is_project(ref) for term in _terms(ref).items()):
        terms.setdefault(field, set()).add(text)
    choices = [f"{field}:({' OR '.join(sorted(texts))})" for field, texts in terms.items()]
    if any(map(_is_project, query.resources)):
        choices.append('protoPayload.methodName:"compute.projects."')
    return "\n".join([*lines, *([f"({' OR '.join(choices)})"] if choices else [])])


def _decode(body: bytes) -> tuple[list[Entry], str]:
    page: dict[str, Any] = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    # With no entries, the reply is `{}`.
    if page and page.keys().isdisjoint(("entries", "nextPageToken")):
        raise ValueError("the reply is no list of entries")
    entries = msgspec.json.decode(page.get("entries", b"[]"), type=list[msgspec.Raw])
    return list(map(decode, entries)), msgspec.json.decode(page.get("nextPageToken", b'""'), type=str)
