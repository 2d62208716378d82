"""One call to one of Google's APIs, with its retries, rate limit and deadline."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from driftd.gcp import failures, transport
from driftd.gcp.clients import Clients
from driftd.gcp.failures import CallError, Subject
from driftd.gcp.transport import ApiReply
from driftd.model.gaps import Reason
from driftd.runtime.deadline import Deadline
from driftd.runtime.logs import log
from driftd.runtime.rate_limit import RateLimiter
from driftd.runtime.retries import Retries
from driftd.runtime.workers import DECODE_LOCK

Decoded = TypeVar("Decoded")

_API_VERSION = {"x-goog-api-version": "2026-11-01"}
"""The header that the tested client sends. It names a version of v1, so calls to the beta API leave it out."""
_SHORTEST_STALL = 5.0
_TIMES_THE_SLOWEST = 4
"""A request has stalled once it has taken this many times the slowest good reply, and at least the seconds above."""
_SPARE = 2
"""How many requests may be under way beside the stalled ones, once those hold every slot."""


class Slots:
    """A semaphore for requests that grants spare slots when all the others have stalled. Threads may share it."""

    def __init__(self, count: int) -> None:
        self._count, self._held = count, 0
        self._sent_at: list[float] = []
        self._slowest = 0.0
        self._changed = threading.Condition()
        self._first_in_line = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Wait for a slot, and hold it for the length of the block."""
        with self._first_in_line, self._changed:
            while not self._has_room():
                # Nothing announces that a request has stalled. Only the first waiting thread polls for it.
                self._changed.wait(_SHORTEST_STALL / 10)
            self._held += 1
        try:
            yield
        finally:
            with self._changed:
                self._held -= 1
                self._changed.notify()

    def timed(self, send: Callable[[], ApiReply]) -> ApiReply:
        """Send a request and time it. Loading a client or decoding a page holds a slot too, but is never a stall."""
        with self._changed:
            self._sent_at.append(started := time.monotonic())
        reply = None
        try:
            return (reply := send())
        finally:
            with self._changed:
                self._sent_at.remove(started)
                if reply and reply.status == 200:
                    self._slowest = max(self._slowest, time.monotonic() - started)

    def _has_room(self) -> bool:
        if self._held < self._count:
            return True
        long_ago = time.monotonic() - max(_SHORTEST_STALL, _TIMES_THE_SLOWEST * self._slowest)
        stalled = sum(sent < long_ago for sent in self._sent_at)
        return stalled >= self._count and self._held - stalled < min(_SPARE, self._count)


@dataclass(frozen=True, slots=True)
class Call:
    """A call through a method of Google's client."""

    service: str
    method: str
    request: dict[str, Any]
    subject: Subject

    def continued(self, token: str) -> "Call":
        return replace(self, request={**self.request, "page_token": token})

    def send(self, client: Any, timeout: float) -> transport.ApiReply:
        return transport.send(partial(getattr(client, self.method), request=self.request, retry=None, timeout=timeout))


@dataclass(frozen=True, slots=True)
class RawCall:
    """A call whose path and body are sent exactly as given."""

    method: str
    path: str
    subject: Subject
    body: dict[str, Any] | None = field(default=None, repr=False)
    query: dict[str, str] = field(default_factory=dict)
    service: str = "Instances"
    """The client whose session sends the call. Any client will do."""
    api: str = "v1"
    """The edition of the API: for Compute, ``v1`` or ``beta``."""
    held_for: float = 0.0
    """Google may hold the reply back for this many seconds, which do not count towards the request timeout."""

    def continued(self, token: str) -> "RawCall":
        return replace(self, query={**self.query, "pageToken": token})

    @property
    def url_path(self) -> str:
        return f"compute/{self.api}/{quote(self.path, safe='/:')}"

    def send(self, client: Any, timeout: float) -> transport.ApiReply:
        url = f"{client.transport.host}/{self.url_path}"
        options: dict[str, Any] = {
            "json": self.body,
            "params": self.query,
            "headers": _API_VERSION if self.api == "v1" else {},
            "allow_redirects": False,
        }
        return transport.send(
            partial(transport.session_of(client).request, self.method, url, timeout=timeout, **options)
        )


class Caller:
    """Makes the calls of one scan or repair, within its deadline and limits. Threads may share it."""

    def __init__(self, clients: Clients, deadline: Deadline, limiter: RateLimiter, retries: int | None = None) -> None:
        """``retries`` overrides ``compute.retries``."""
        self.clients, self._settings, self._deadline, self._limiter = clients, clients.settings, deadline, limiter
        self._retries = self._settings.retries if retries is None else retries
        self._slots = Slots(self._settings.concurrency)
        self._lock = threading.Lock()
        self.sent: Counter[tuple[str, str]] = Counter()
        self.api_offset: float | None = None
        """The API's Unix time less ``time.monotonic()``, once it has answered."""

    def make(
        self,
        call: Call | RawCall,
        decode: Callable[[bytes], Decoded],
        *,
        is_write: bool = False,
        before_sending: Callable[[], None] = lambda: None,
    ) -> Decoded:
        """Make the call, or raise CallError. Retries wrap the decoding too, since that is where a truncated body shows.

        A write that Google certainly did not act on is not sent again from here: its checks would be stale by then.
        ``before_sending`` is called for each try, after every wait, and may raise to stop it.
        """
        is_in_doubt = False

        def attempt() -> Decoded:
            nonlocal is_in_doubt
            try:
                return self._attempt(call, decode, before_sending)
            except CallError as error:
                if error.throttled:
                    (call.subject.limiter or self._limiter).throttled(call.subject.project)
                if error.concerns_credentials:
                    self.clients.credentials_failed()
                error.follows_a_lost_reply = is_in_doubt
                is_in_doubt = not error.is_refusal
                if is_write and error.is_refusal and error.retry:
                    error.retry, error.is_temporary = False, True
                raise

        with self._deadline.applied():
            return Retries(self._retries, self._settings.backoff.total_seconds()).call(attempt)

    def _attempt(
        self, call: Call | RawCall, decode: Callable[[bytes], Decoded], before_sending: Callable[[], None]
    ) -> Decoded:
        wait = (call.subject.limiter or self._limiter).reserve(call.subject.project, self._deadline.remaining)
        if wait is None and self._deadline.remaining:
            cause = "its request budget does not allow it in the time left"
            raise CallError(call.subject.gap(Reason.TIMEOUT, cause, "Raise --timeout or compute.requests_per_minute."))
        # No wait holds a slot, so a project that is throttled takes none from the others.
        time.sleep(wait or 0)
        with self._slots.held():
            held_for = call.held_for if isinstance(call, RawCall) else 0
            timeout = min(self._deadline.remaining, held_for + self._settings.request_timeout.total_seconds())
            if timeout <= 0:
                raise CallError(call.subject.out_of_time())
            before_sending()
            return self._exchange(call, decode, timeout)

    def _exchange(self, call: Call | RawCall, decode: Callable[[bytes], Decoded], timeout: float) -> Decoded:
        try:
            reply = self._send(self.clients.get(call.service), call, timeout)
            if sent_at := reply.time:
                # A reply takes time to come, so the highest estimate is the best.
                offset = sent_at.timestamp() - time.monotonic()
                self.api_offset = max(offset, self.api_offset or offset)
            if reply.status != 200:
                raise failures.from_reply(reply, call.subject, self._settings)
            with DECODE_LOCK:
                return decode(reply.body)
        except failures.EXPECTED as error:
            if not self._deadline.remaining:
                raise CallError(call.subject.out_of_time()) from None
            raise failures.from_exception(error, call.subject) from None

    def _send(self, client: Any, call: Call | RawCall, timeout: float) -> transport.ApiReply:
        code = "error"
        try:
            reply = self._slots.timed(partial(call.send, client, timeout))
            code = str(reply.status)
            return reply
        finally:
            log.debug(
                "request",
                method=call.method,
                collection=call.subject.collection,
                project=call.subject.project,
                code=code,
            )
            with self._lock:
                self.sent[call.subject.collection, code] += 1
