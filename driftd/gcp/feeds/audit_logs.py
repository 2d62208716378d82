"""Cloud Audit Logs as a change feed. One request asks about many projects, since the quota is the caller's."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from driftd.gcp.calls import Caller, RawCall
from driftd.gcp.failures import CallError, Subject
from driftd.gcp.feeds.common import ENOUGH_ITEMS, Pager
from driftd.gcp.feeds.entries import LOGS, SERVICE, Entry, events
from driftd.model.feed import FeedAnswer
from driftd.model.gaps import Gap, Reason
from driftd.model.refs import GLOBAL, PROJECTS, REGIONS, ZONES, Ref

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


def project_queries(since: Mapping[str, datetime]) -> Iterator[Query]:
    """Yield queries for every write to these projects, each since its own time or earlier."""
    for chunk in _chunks(Ref(f"{PROJECTS}/{p}") for p in sorted(since, key=lambda p: (since[p], p))):
        yield Query(tuple(ref.project for ref in chunk), since[chunk[0].project])


def resource_queries(since: Mapping[Ref, datetime]) -> Iterator[Query]:
    """Yield queries for the writes to these resources. Each has one resource type, so Logging can use its index."""
    by_type: dict[str | None, list[Ref]] = {}
    for ref in sorted(since, key=lambda ref: (since[ref], ref)):
        by_type.setdefault(_type(ref), []).append(ref)
    for chunk in (chunk for refs in by_type.values() for chunk in _chunks(refs)):
        yield Query(tuple(sorted({ref.project for ref in chunk})), since[chunk[0]], tuple(chunk))


def _chunks(refs: Iterable[Ref]) -> list[list[Ref]]:
    """Split resources, in order, into groups that fit one request."""
    chunks: list[list[Ref]] = []
    projects: set[str] = set()
    length = 0
    for ref in refs:
        own, logs = (len(" OR ".join([*terms, ""])) for terms in ([_term(ref)], _log_names([ref.project])))
        length += own if ref.project in projects else own + logs
        projects.add(ref.project)
        if not chunks or length > _LONGEST_NAMES or len(projects) > _MOST_PROJECTS:
            chunks.append([])
            projects, length = {ref.project}, own + logs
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
    return Query(tuple(projects), query.since, tuple(ref for ref in query.resources if ref.project in projects))


def _problem(error: CallError) -> str:
    if error.gap.reason is Reason.API_DISABLED:
        return "The Cloud Logging API is disabled for the credentials' quota project. Enable logging.googleapis.com."
    if error.throttled:
        return "The quota for reading logs is used up. Raise changes.poll, or set compute.quota_project."
    return error.gap.message


def _path(ref: Ref) -> str:
    """Return the resource's path without its project, which an entry may name by number."""
    return ref.removeprefix(f"{PROJECTS}/{ref.project}")


def _term(ref: Ref) -> str:
    return json.dumps(_path(ref), ensure_ascii=False)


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
        f'protoPayload.serviceName="{SERVICE}"',
        f'timestamp>="{query.since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"',
    ]
    terms = " OR ".join(sorted({_term(ref) for ref in query.resources if _path(ref)}))
    choices = [f"protoPayload.resourceName:({terms})"] if terms else []
    if not all(map(_path, query.resources)):
        choices.append('protoPayload.methodName:"compute.projects."')
    return "\n".join([*lines, *([f"({' OR '.join(choices)})"] if choices else [])])


def _decode(body: bytes) -> tuple[list[Entry], str]:
    page: dict[str, Any] = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    # With no entries, the reply is `{}`.
    if page and page.keys().isdisjoint(("entries", "nextPageToken")):
        raise ValueError("the reply is no list of entries")
    entries = msgspec.json.decode(page.get("entries", b"[]"), type=list[Entry])
    return entries, msgspec.json.decode(page.get("nextPageToken", b'""'), type=str)
