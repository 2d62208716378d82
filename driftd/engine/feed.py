"""Read the change feed from whichever source the settings name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING

from driftd.config.schema import Config
from driftd.gcp.clients import Clients
from driftd.model.feed import LATE, Event, FeedAnswer
from driftd.model.refs import GLOBAL, ORGANIZATION, Ref
from driftd.model.text import series
from driftd.runtime.deadline import Deadline
from driftd.runtime.rate_limit import RateLimiter
from driftd.runtime.workers import Job, Result, WorkQueues

if TYPE_CHECKING:
    from driftd.gcp.calls import Caller
    from driftd.gcp.feeds.audit_logs import Query
    from driftd.gcp.feeds.operations import Wanted

OVERLAP = timedelta(minutes=2)
"""How far a read overlaps the last one, since a log entry takes time to become searchable."""

_GOOGLE_LOGGING = "https://logging.googleapis.com"
_LOG_READS_A_MINUTE = 30
"""driftd takes half of Google's quota."""
_MOST_SECONDS = 30.0
_LATE = FeedAnswer(problem=LATE)


@dataclass(frozen=True)
class FeedRead:
    """What one or more reads of the change feed returned."""

    answers: Mapping[str, FeedAnswer] = field(default_factory=dict)
    requests: Counter[tuple[str, str]] = field(default_factory=Counter)
    unread: frozenset[Ref] = frozenset()
    """The resources that were asked about, but whose last write may be missing."""

    @property
    def outcomes(self) -> dict[str, bool]:
        """Whether each project's feed was read in full."""
        return {project: answer.problem is None for project, answer in self.answers.items()}

    @property
    def problems(self) -> dict[str, str]:
        return {project: answer.problem for project, answer in self.answers.items() if answer.problem}

    def events_on(self, ref: Ref, numeric_id: str | None, *, under_way: bool = False) -> tuple[Event, ...]:
        """Return the operations on a resource that succeeded, or those ``under_way``. They may name it by ID."""
        names = (ref, f"{ref.rpartition('/')[0]}/{numeric_id}")
        return tuple(event for name in names for event in self._by_target.get((name, under_way), ()))

    def joined(self, later: "FeedRead") -> "FeedRead":
        """Combine two reads that asked about different resources."""
        answers = dict(self.answers)
        for project, new in later.answers.items():
            old = answers.get(project, new)
            answers[project] = new if old is new else _joined(old, new)
        return FeedRead(answers, self.requests + later.requests, self.unread | later.unread)

    @cached_property
    def _by_target(self) -> Mapping[tuple[str, bool], list[Event]]:
        events: dict[tuple[str, bool], list[Event]] = defaultdict(list)
        for answer in self.answers.values():
            for under_way, listed in ((False, answer.events), (True, answer.under_way)):
                for event in listed:
                    events[event.target, under_way].append(event)
        return events


def _joined(old: FeedAnswer, new: FeedAnswer) -> FeedAnswer:
    return FeedAnswer(
        [*old.events, *new.events],
        old.pages + new.pages,
        old.problem or new.problem,
        [*old.under_way, *new.under_way],
        is_whole=old.is_whole and new.is_whole,
        has_holes=old.has_holes or new.has_holes,
        is_too_long=all(each.is_too_long for each in (old, new) if each.problem) and bool(old.problem or new.problem),
    )


def _read(answers: Mapping[str, FeedAnswer], asked: Collection[Ref]) -> FeedRead:
    """Note which resources went unread. A read that was cut short still counts for the writes that it reached."""
    written = {ref for answer in answers.values() if answer.problem for ref in answer.written}
    return FeedRead(answers, unread=frozenset(r for r in asked if answers[r.project].problem and r not in written))


def notes(problems: Mapping[str, str], consequence: str) -> Iterator[str]:
    """Yield one note for all the projects whose feed failed, with the first project's cause."""
    if projects := sorted(problems):
        yield f"The change feed of project {series(projects)} was not read, so {consequence}. {problems[projects[0]]}"


class ChangeFeed:
    """Reads operations or audit logs. The feed is only a hint, so a read gets two tries and half a minute."""

    def __init__(self, config: Config, compute: Clients) -> None:
        self.is_on = config.changes.source != "none"
        self.reads_logs = config.changes.source == "audit-logs"
        self.searched: set[Ref] = set()
        """The resources whose whole history was read here. What the ledger has may come from another source."""
        self.given_up: dict[Ref, datetime] = {}
        """When the search for each resource's last write was abandoned, since the feed was too long."""
        self._clients, self._limiter = compute, compute.read_limiter
        if self.reads_logs:
            simulator = config.compute.endpoint if (config.compute.endpoint or "").startswith("http://") else None
            endpoint = config.changes.logging_endpoint or simulator or _GOOGLE_LOGGING
            # Logging gets its own clients, since the endpoint decides whether credentials may be sent.
            self._clients = Clients(config.compute.model_copy(update={"endpoint": endpoint}))
            self._limiter = RateLimiter(_LOG_READS_A_MINUTE, burst=_LOG_READS_A_MINUTE)

    def drop_connections(self) -> None:
        self._clients.drop_connections()

    def covers(self, ref: Ref) -> bool:
        """Return whether the feed has a resource's writes. Operations are Compute's alone."""
        if ref.is_compute:
            return ref.project != ORGANIZATION
        if not (self.reads_logs and self.has_log(ref.project)):
            return False
        from driftd.catalog.rest.audit import is_followed

        return is_followed(ref)

    @staticmethod
    def has_log(project: str) -> bool:
        """An organisation's log is not read, and a log's name has its project's ID and never its number."""
        return project != ORGANIZATION and not project.isdigit()

    def of_projects(
        self,
        since: Mapping[str, datetime],
        seconds: float = _MOST_SECONDS,
        scopes: Mapping[str, Collection[str]] | None = None,
        hosts: Collection[str] = (),
    ) -> FeedRead:
        """Read every write to these projects since each one's time, and perhaps earlier ones.

        Of a long list of operations, only the global ones and those in the project's ``scopes`` are sure to be read.
        Audit logs are also read for the services beside Compute that are at these ``hosts``.
        """
        if not (self.is_on and since):
            return FeedRead()
        # Imported here, so that a scan that needs no cloud does not wait for Google's libraries.
        from driftd.gcp.feeds import audit_logs, operations

        if self.reads_logs:
            return self._query(list(audit_logs.project_queries(since, hosts)), seconds)
        wanted = {
            project: dict.fromkeys((GLOBAL, *sorted((scopes or {}).get(project, ()))), operations.Wanted(time))
            for project, time in since.items()
        }
        return self._list(wanted, seconds)

    def of_resources(self, since: Mapping[Ref, datetime], seconds: float, polled: FeedRead | None = None) -> FeedRead:
        """Read each resource's last writes since its time. What was just ``polled`` is reused if it covers them."""
        from driftd.gcp.feeds import audit_logs, operations

        if self.reads_logs:
            return self._query(list(audit_logs.resource_queries(since)), seconds)
        asked: dict[str, dict[str, set[Ref]]] = defaultdict(lambda: defaultdict(set))
        for ref in since:
            asked[ref.project][ref.scope].add(ref)
        known = {
            project: answer
            for project, answer in (polled.answers if polled else {}).items()
            if project in asked
            and (answer.is_whole or answer.problem or set().union(*asked[project].values()) <= answer.written)
        }
        wanted = {
            project: {s: operations.Wanted(min(since[r] for r in refs), frozenset(refs)) for s, refs in scopes.items()}
            for project, scopes in asked.items()
            if project not in known
        }
        read = self._list(wanted, seconds)
        return replace(_read({**known, **read.answers}, since), requests=read.requests)

    def _list(self, wanted: Mapping[str, Mapping[str, "Wanted"]], seconds: float) -> FeedRead:
        from driftd.gcp.feeds import operations

        def read(caller: "Caller", project: str) -> FeedAnswer:
            return operations.read(caller, project, wanted[project])

        return FeedRead(*self._run(read, wanted.keys(), lambda _: _LATE, seconds))

    def _query(self, queries: Collection["Query"], seconds: float) -> FeedRead:
        from driftd.gcp.feeds import audit_logs

        self._clients.start_scan()
        results, requests = self._run(audit_logs.read, queries, lambda q: dict.fromkeys(q.projects, _LATE), seconds)
        reads = (_read(answers, query.resources) for query, answers in results.items())
        return reduce(FeedRead.joined, reads, FeedRead(requests=requests))

    def _run(
        self,
        read: Callable[["Caller", Job], Result],
        jobs: Collection[Job],
        if_late: Callable[[Job], Result],
        seconds: float,
    ) -> tuple[dict[Job, Result], Counter[tuple[str, str]]]:
        from driftd.gcp.calls import Caller

        deadline = Deadline(min(seconds, _MOST_SECONDS))
        caller = Caller(self._clients, deadline, self._limiter, retries=min(1, self._clients.settings.retries))
        # Each project's operations have a queue of their own, so that one that hangs holds up no other.
        queues = WorkQueues(
            partial(read, caller), deadline, if_late=if_late, threads=2, queue_of=lambda job: self.reads_logs or job
        )
        queues.submit(jobs)
        return dict(queues.collect()), caller.sent.copy()
