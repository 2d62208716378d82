"""One call to the Compute API: the client that makes it, with retries inside the deadline."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from google.api_core.retry import exponential_sleep_generator
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError

from driftd.budget import Budget
from driftd.config.schema import Compute
from driftd.deadline import ONE_AT_A_TIME, Deadline
from driftd.gce import decoding, failures
from driftd.gce.clients import client_class
from driftd.gce.credentials import find_credentials
from driftd.gce.failures import CallError, Subject
from driftd.logs import log
from driftd.model.gaps import Reason

Decoded = TypeVar("Decoded")

_LONGEST_WAIT = 30.0
_STALLED = 1.0
_API_VERSION = {"x-goog-api-version": "2026-11-01"}
"""As the tested client sends it."""


@dataclass(frozen=True, slots=True)
class Call:
    service: str
    method: str
    request: dict[str, Any]
    subject: Subject

    def continued(self, token: str) -> "Call":
        return replace(self, request={**self.request, "page_token": token})

    def send(self, client: Any, timeout: float) -> decoding.Reply:
        return decoding.send(partial(getattr(client, self.method), request=self.request, retry=None, timeout=timeout))


@dataclass(frozen=True, slots=True)
class RawCall:
    """A call whose path and body are sent exactly as given."""

    method: str
    path: str
    subject: Subject
    body: dict[str, Any] | None = field(default=None, repr=False)
    query: dict[str, str] = field(default_factory=dict)
    service: str = "Instances"
    """Any client's session will do."""

    def continued(self, token: str) -> "RawCall":
        return replace(self, query={**self.query, "pageToken": token})

    def send(self, client: Any, timeout: float) -> decoding.Reply:
        url = f"{client.transport.host}/compute/v1/{quote(self.path, safe='/:')}"
        options: dict[str, Any] = {
            "json": self.body,
            "params": self.query,
            "headers": _API_VERSION,
            "allow_redirects": False,
        }
        return decoding.send(partial(decoding.session_of(client).request, self.method, url, timeout=timeout, **options))


class Caller:
    """Safe to share between threads."""

    def __init__(self, settings: Compute, deadline: Deadline, budget: Budget) -> None:
        self._budget = budget
        self._freed = self._on_the_wire = 0
        self._slots = threading.Semaphore(settings.concurrency)
        self._settings = settings
        self._deadline = deadline
        self._lock = threading.Lock()
        self._clients: dict[str, Any] = {}
        self._credentials: Credentials | GoogleAuthError | None = None
        self.sent: Counter[tuple[str, str]] = Counter()

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.transport.close()

    def make(self, call: Call | RawCall, decode: Callable[[bytes], Decoded]) -> Decoded:
        """Raises CallError. Retries wrap the decoding too, since that is where a truncated body shows."""
        waits = exponential_sleep_generator(self._settings.backoff.total_seconds(), _LONGEST_WAIT)
        retries, is_in_doubt = self._settings.retries, False
        while True:
            try:
                return self._attempt(call, decode)
            except CallError as error:
                if error.throttled:
                    self._budget.throttled(call.subject.project)
                error.follows_a_lost_reply = is_in_doubt
                is_in_doubt = not error.is_refusal
                # Quota refills by the minute, so a short wait would only use up the retries.
                wait = min(next(waits) * (8 if error.throttled else 1), _LONGEST_WAIT)
                if not (error.retry and retries) or wait >= self._deadline.remaining:
                    raise
                log.debug("retrying", cause=error.gap.message, seconds=round(wait, 2))
            retries -= 1
            time.sleep(wait)

    def _attempt(self, call: Call | RawCall, decode: Callable[[bytes], Decoded]) -> Decoded:
        wait = self._budget.reserve(call.subject.project, self._deadline.remaining)
        if wait is None and self._deadline.remaining:
            cause = "its request budget does not allow it in the time left"
            raise CallError(call.subject.gap(Reason.TIMEOUT, cause, "Raise --timeout or compute.requests_per_minute."))
        # No wait holds a slot, so a project that is throttled takes none from the others.
        time.sleep(wait or 0)
        with self._slot():
            timeout = min(self._deadline.remaining, self._settings.request_timeout.total_seconds())
            if timeout <= 0:
                raise CallError(call.subject.out_of_time())
            return self._exchange(call, decode, timeout)

    @contextmanager
    def _slot(self) -> Iterator[None]:
        """One of ``concurrency``. If all are held by requests that are getting nowhere, the call goes without."""
        freed = self._freed
        while not (is_held := self._slots.acquire(timeout=_STALLED)):
            # Slots are also held while a client loads or a page is decoded, and that is no stall.
            if freed == self._freed and self._on_the_wire >= self._settings.concurrency:
                break
            freed = self._freed
        try:
            yield
        finally:
            if is_held:
                self._freed += 1
                self._slots.release()

    def _exchange(self, call: Call | RawCall, decode: Callable[[bytes], Decoded], timeout: float) -> Decoded:
        try:
            reply = self._send(self._client(call.service), call, timeout)
            if reply.status != 200:
                raise failures.from_reply(reply, call.subject)
            with ONE_AT_A_TIME:
                return decode(reply.body)
        except failures.EXPECTED as error:
            if not self._deadline.remaining:
                raise CallError(call.subject.out_of_time()) from None
            raise failures.from_exception(error, call.subject) from None

    def _send(self, client: Any, call: Call | RawCall, timeout: float) -> decoding.Reply:
        code = "error"
        with self._lock:
            self._on_the_wire += 1
        try:
            reply = call.send(client, timeout)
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
                self._on_the_wire -= 1
                self.sent[call.subject.collection, code] += 1

    def _client(self, service: str) -> Any:
        with self._lock:
            if service not in self._clients:
                client = client_class(service)(
                    credentials=self._find_credentials_once(), client_options={"api_endpoint": self._settings.endpoint}
                )
                decoding.hook(client, self._settings.concurrency)
                self._clients[service] = client
            return self._clients[service]

    def _find_credentials_once(self) -> Credentials:
        # A search that fails takes seconds, as it waits for a metadata server.
        if self._credentials is None:
            try:
                self._credentials = find_credentials(self._settings)
            except GoogleAuthError as error:
                self._credentials = error
        if isinstance(self._credentials, GoogleAuthError):
            raise self._credentials
        return self._credentials
