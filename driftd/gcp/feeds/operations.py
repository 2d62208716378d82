"""Compute operations as a change feed.

Operations are asked for newest first, and with no filter: Google does not promise to honour one on time, and one that
it misread would hide writes without a sign. The aggregated list is ordered only within each zone or region, so one
busy scope can fill it for many pages. The scopes that it has not reached by then are read from their own lists.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from driftd.gcp.calls import Caller, RawCall
from driftd.gcp.failures import Subject
from driftd.gcp.feeds.common import ENOUGH_ITEMS, Pager, Time, method_of, target_of
from driftd.model.feed import OWN_REQUEST_PREFIX, OWN_TOOL, Event, FeedAnswer
from driftd.model.findings import LastWrite
from driftd.model.gaps import Reason
from driftd.model.refs import REGIONS, ZONES, Ref
from driftd.model.text import series

_AGGREGATED = "aggregated"
_QUERY = {"maxResults": "500", "orderBy": "creationTimestamp desc"}
_PERMISSIONS = {ZONES: "compute.zoneOperations.list", REGIONS: "compute.regionOperations.list"}


@dataclass(frozen=True)
class Wanted:
    """What is to be learnt from one scope's operations."""

    since: datetime
    resources: frozenset[Ref] = frozenset()
    """The resources whose last write is wanted. If this is empty, every write is wanted."""


class _Operation(msgspec.Struct, rename="camel"):
    name: str = ""
    status: str = ""
    operation_type: str = ""
    target_link: str = ""
    target_id: str | None = None
    user: str | None = None
    client_operation_id: str = ""
    insert_time: Time | None = None
    end_time: Time | None = None
    error: dict[str, object] | None = None
    http_error_status_code: int = 0


class _Warning(msgspec.Struct, frozen=True):
    code: str = "NO_RESULTS_ON_PAGE"
    """Any code but this default means that the list is incomplete."""


class _Scope(msgspec.Struct):
    operations: list[_Operation] = []
    warning: _Warning = _Warning()


class _AggregatedPage(msgspec.Struct, rename="camel"):
    kind: str = ""
    items: dict[str, _Scope] | None = None
    unreachables: list[str] = []
    warning: _Warning = _Warning()
    next_page_token: str = ""


class _ScopePage(msgspec.Struct, rename="camel"):
    kind: str = ""
    items: list[_Operation] | None = None
    warning: _Warning = _Warning()
    next_page_token: str = ""


@dataclass
class _Progress:
    """What has been read of one scope, in the order in which it came."""

    events: dict[str, Event] = field(default_factory=dict)
    under_way: dict[str, Event] = field(default_factory=dict)
    times: dict[str, datetime] = field(default_factory=dict)
    written: set[Ref] = field(default_factory=set)

    def add(self, operation: _Operation, project: str) -> None:
        if not (asked := operation.insert_time or operation.end_time):
            return
        self.times[operation.name] = asked
        has_failed = operation.error or operation.http_error_status_code >= 400
        if has_failed or not (target := target_of(operation.target_link, project)):
            return
        tool = OWN_TOOL if operation.client_operation_id.startswith(OWN_REQUEST_PREFIX) else None
        write = LastWrite(operation.user or None, asked, method_of(operation.operation_type), tool)
        event = Event(operation.name, target, operation.target_id, operation.end_time or asked, write)
        (self.events if operation.status == "DONE" else self.under_way)[event.id] = event
        if operation.status == "DONE" and event.is_write:
            self.written.add(target)

    @property
    def is_newest_first(self) -> bool:
        times = self.times.values()
        return not times or next(iter(times)) >= next(reversed(times))

    def answers(self, wanted: Wanted) -> bool:
        if not (self.times and self.is_newest_first):
            return False
        has_writers = bool(wanted.resources) and wanted.resources <= self.written
        return has_writers or next(reversed(self.times.values())) < wanted.since


class _ProjectReader:
    """One read of a project's operations."""

    def __init__(self, caller: Caller, project: str, wanted: Mapping[str, Wanted]) -> None:
        self._caller, self._project, self._wanted = caller, project, wanted
        self._scopes: dict[str, _Progress] = {}
        self._missed: set[str] = set()
        self._lists = {_AGGREGATED: self._pager(_AGGREGATED)}

    def run(self) -> FeedAnswer:
        whole = self._lists[_AGGREGATED]
        # The aggregated list may take as many pages as the unanswered scopes' own lists would need at least.
        while whole.has_more and len(whole.items) < ENOUGH_ITEMS * max(1, len(self._unanswered(self._wanted))):
            self._read_page(whole)
        if whole.has_more:
            scopes = self._unanswered(self._wanted)
            # If the aggregated list has reached the only scope left, it is as good as that scope's own list.
            while whole.has_more and scopes == [whole.items[-1][0]] and self._scopes[scopes[0]].is_newest_first:
                self._read_page(whole)
                scopes = self._unanswered(scopes)
        if whole.has_more:
            self._lists |= {scope: self._pager(scope) for scope in scopes}
            # The scopes take turns, so that a long search in one scope leaves time for the others.
            while scopes := self._unanswered(scope for scope in scopes if self._lists[scope].has_more):
                for scope in scopes:
                    self._read_page(self._lists[scope])
        return self._answer()

    def _unanswered(self, scopes: Iterable[str]) -> list[str]:
        return [scope for scope in scopes if not self._scopes.get(scope, _Progress()).answers(self._wanted[scope])]

    def _read_page(self, pager: Pager[tuple[str, _Operation]]) -> None:
        for scope, operation in pager.read_page():
            self._scopes.setdefault(scope, _Progress()).add(operation, self._project)

    def _pager(self, scope: str) -> Pager[tuple[str, _Operation]]:
        permission = _PERMISSIONS.get(scope.partition("/")[0], "compute.globalOperations.list")
        query = _QUERY | {"includeAllScopes": "true"} if scope == _AGGREGATED else _QUERY
        subject = Subject(self._project, "operations", permission)
        call = RawCall("GET", f"projects/{self._project}/{scope}/operations", subject, query=query)
        return Pager(self._caller, call, lambda body: self._decode(body, scope), "Set changes.source to audit-logs.")

    def _decode(self, body: bytes, scope: str) -> tuple[list[tuple[str, _Operation]], str]:
        page: _AggregatedPage | _ScopePage
        if scope == _AGGREGATED:
            page = msgspec.json.decode(body, type=_AggregatedPage)
            scopes = {"the project": _Scope(warning=page.warning), **(page.items or {})}
            self._missed.update(page.unreachables)
        else:
            page = msgspec.json.decode(body, type=_ScopePage)
            scopes = {scope: _Scope(page.items or [], page.warning)}
        if page.items is None and page.kind not in ("compute#operationAggregatedList", "compute#operationList"):
            raise ValueError("the reply is no list")
        self._missed.update(name for name, each in scopes.items() if each.warning != _Warning())
        return [(name, each) for name, listed in scopes.items() for each in listed.operations], page.next_page_token

    def _answer(self) -> FeedAnswer:
        whole, scopes = self._lists[_AGGREGATED], self._scopes.values()
        failed = [each for each in self._lists.values() if each.error]
        problem = next((each.error.gap.message for each in failed if each.error), None)
        if self._missed and not problem:
            cause = f"Google marked the list for {series(sorted(self._missed))} incomplete"
            problem = whole.first.subject.gap(Reason.UNREACHABLE, cause, "Try again later.").message
        return FeedAnswer(
            [event for scope in scopes for event in scope.events.values()],
            sum(each.pages for each in self._lists.values()),
            problem,
            [event for scope in scopes for event in scope.under_way.values()],
            is_whole=whole.has_ended,
            has_holes=bool(self._missed or (failed and not all(scope.is_newest_first for scope in scopes))),
            is_too_long=bool(failed) and all(each.is_too_long for each in failed),
        )


def read(caller: Caller, project: str, wanted: Mapping[str, Wanted]) -> FeedAnswer:
    """Read the project's operations until each scope in ``wanted`` is answered. A short list is read whole."""
    return _ProjectReader(caller, project, wanted).run()
