"""Every write that driftd can make.

They go through the client's session as literal JSON. The client's own methods would drop an empty ``targetPools`` or
``labels``, and its operation objects poll Google's production host whatever the endpoint.
"""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import msgspec

from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.registry import is_kind, kind_of
from driftd.catalog.revert.permissions import permissions_for
from driftd.gcp.calls import Caller, RawCall
from driftd.gcp.clients import Clients
from driftd.gcp.failures import CallError, Subject, named_permissions
from driftd.model.errors import MovedError, StaleError, WriteError
from driftd.model.feed import OWN_REQUEST_PREFIX
from driftd.model.refs import GLOBAL, LINK_ROOT, LOCATIONS, Ref, localise, parse_link
from driftd.model.text import series
from driftd.runtime.deadline import Deadline
from driftd.runtime.rate_limit import RateLimiter
from driftd.runtime.retries import Result, Retries, RetryableError

Body = dict[str, Any]

_LONGEST_PAUSE = 16.0
_LONGEST_WAIT = 120.0
"""Google answers a ``wait`` once the operation is done, or after about this many seconds."""
_OPERATIONS = {
    "global": "globalOperations",
    "regions": "regionOperations",
    "zones": "zoneOperations",
    LOCATIONS: "globalOperations",
}


class _Problem(msgspec.Struct):
    code: str = ""
    message: str = ""


class _Problems(msgspec.Struct):
    errors: list[_Problem] = []


class _Operation(msgspec.Struct, rename="camel"):
    name: str
    status: str
    self_link: str = ""
    error: _Problems | None = None
    http_error_status_code: int = 0


@dataclass(frozen=True)
class Write:
    """One call to the API."""

    method: str
    """This is the HTTP method."""
    path: str
    query: Mapping[str, str]
    body: Body | None = field(repr=False)
    verb: str
    """This is the API's name for the call, such as ``patch`` or ``setTags``."""
    takes_request_id: bool
    otherwise: "Write | None" = None
    """This is to be sent if the API rejects the call."""


class BusyError(WriteError, RetryableError):
    """Google turned a write down for now: the resource is not ready, or a rate limit was reached."""

    throttled = True


class StoppedError(WriteError):
    """A write was not sent, or not sent again, because the writer's ``stop_reason`` gave a reason."""


class _InvalidError(WriteError):
    """Google answered 400."""


_BY_STATUS: dict[int | None, type[WriteError]] = {400: _InvalidError, 412: StaleError}
_BY_CODE: dict[str, type[WriteError]] = {
    "CONDITION_NOT_MET": StaleError,
    "RESOURCE_NOT_READY": BusyError,
    "RESOURCE_OPERATION_RATE_EXCEEDED": BusyError,
}


class ComputeWriter:
    """Writes to the Compute API. Each method returns once the operation is done, or raises a WriteError."""

    def __init__(
        self, clients: Clients, deadline: Deadline, stop_reason: Callable[[], str | None] = lambda: None
    ) -> None:
        self.stop_reason = stop_reason
        """Say why writing must stop, or return ``None``. This is called just before each write is sent."""
        # Writes have their own rate limit, since a wait between checking and writing would make the check stale.
        self._caller = Caller(clients, deadline, RateLimiter(clients.settings.requests_per_minute))
        self._deadline = deadline
        self._first_pause = clients.settings.backoff.total_seconds()
        self._retries = Retries(clients.settings.retries, self._first_pause)
        self.operations: list[str] = []
        """The names of the operations that this writer has started."""

    def while_busy(self, attempt: Callable[[], Result]) -> Result:
        """Call ``attempt`` again after each BusyError, as long as the retries and the deadline allow."""
        with self._deadline.applied():
            return self._retries.call(attempt)

    def fetch(self, ref: Ref) -> Body | None:
        """Return the whole body, secrets included, or ``None`` if there is no such resource."""
        call = RawCall("GET", ref, _subject(ref, "get"))
        if is_kind(ref, TEMPLATES):
            # This body is the backup, and v1 leaves out the settings that only the beta API has.
            call = replace(call, api="beta", query={"view": "FULL"})
        try:
            return self._caller.make(call, partial(_decode_body, ref))
        except CallError as error:
            if error.not_found:
                return None
            raise WriteError(error.gap.message) from None

    def set_labels(self, ref: Ref, labels: Mapping[str, str], fingerprint: str | None) -> None:
        body = {"labels": labels, "labelFingerprint": fingerprint}
        # The global methods take no request ID. The fingerprint keeps a retry from landing twice.
        self._write(ref, "setLabels", "POST", f"{ref}/setLabels", body, once=ref.scope_type != GLOBAL)

    def set_pools(self, group: Ref, pools: Iterable[str], fingerprint: str | None) -> None:
        body = {"targetPools": [LINK_ROOT + pool for pool in pools], "fingerprint": fingerprint}
        self._write(group, "update", "POST", f"{group}/setTargetPools", body)

    def move_members(self, pool: Ref, vms: Iterable[str], *, add: bool) -> None:
        verb = "addInstance" if add else "removeInstance"
        members = [{"instance": LINK_ROOT + vm} for vm in vms]
        try:
            self._write(pool, verb, "POST", f"{pool}/{verb}", {"instances": members})
        except _InvalidError as error:
            # Pools have no fingerprint, so a 400 is the only sign of a stale read.
            raise MovedError(str(error), may_have_landed=error.may_have_landed) from None

    def delete_template(self, ref: Ref, numeric_id: str) -> None:
        """Delete the template by its ID, which cannot hit a newer template of the same name."""
        self._write(ref, "delete", "DELETE", Ref.of(ref.project, ref.scope, ref.collection, numeric_id), None)

    def insert_template(self, ref: Ref, backup: Body) -> None:
        body: Body = {key: backup[key] for key in ("name", "description", "properties") if key in backup}
        self._write(ref, "create", "POST", ref.rpartition("/")[0], body, api="beta")

    def send(self, ref: Ref, write: Write, *, may_hold_secrets: bool) -> None:
        """Make one request of a revert. Google's complaint is not quoted if the request may hold a secret."""
        needed = series(permissions_for(ref, write.verb))
        subject = Subject(ref.project, kind_of(ref).name, needed, "change", quotes_google=not may_hold_secrets)
        query = {**write.query, **(_request_id() if write.takes_request_id else {})}
        try:
            self._make(ref, RawCall(write.method, write.path, subject, write.body, query))
        except WriteError as error:
            if not (write.otherwise and error.rejected_by_api) or isinstance(error, BusyError | StaleError):
                raise
            self.send(ref, write.otherwise, may_hold_secrets=may_hold_secrets)

    def _write(
        self, ref: Ref, permission: str, verb: str, path: str, body: Body | None, *, once: bool = True, api: str = "v1"
    ) -> None:
        # Google's complaint about a template can quote its metadata.
        subject = replace(_subject(ref, permission), verb="change", quotes_google=permission != "create")
        self._make(ref, RawCall(verb, path, subject, body, _request_id() if once else {}, api=api))

    def _make(self, ref: Ref, call: RawCall) -> None:
        subject, was_sent = call.subject, False

        def before_sending() -> None:
            nonlocal was_sent
            if reason := self.stop_reason():
                raise StoppedError(reason, may_have_landed=was_sent)
            was_sent = True

        try:
            decode = msgspec.json.Decoder(_Operation).decode
            operation = self._caller.make(call, decode, is_write=True, before_sending=before_sending)
        except CallError as error:
            raise (BusyError if error.is_temporary else _BY_STATUS.get(error.status, WriteError))(
                error.gap.message, may_have_landed=not error.is_refusal, rejected_by_api=error.is_refusal
            ) from None
        self.operations.append(operation.name)
        operation = self._finished(operation, ref)
        problems, status = operation.error.errors if operation.error else [], operation.http_error_status_code
        if problems or status >= 400:
            said = "; ".join(f"{p.code}: {p.message}" if subject.quotes_google else p.code for p in problems)
            by_code = (_BY_CODE[problem.code] for problem in problems if problem.code in _BY_CODE)
            failure = next(by_code, _BY_STATUS.get(status, WriteError))
            named = named_permissions(" ".join(problem.message for problem in problems))
            is_denied = named or any("PERMISSION" in problem.code for problem in problems)
            cure = f" Grant {named or subject.permission}." if is_denied else ""
            raise failure(f"Google's operation failed ({said or status}).{cure}", rejected_by_api=True)

    def _finished(self, operation: _Operation, ref: Ref) -> _Operation:
        call = _outcome_call(operation, ref)
        # A `wait` may return early, even at once, so only the first goes without a pause.
        pause = 0.0 if call.held_for else self._first_pause
        while operation.status != "DONE":
            time.sleep(min(pause, self._deadline.remaining))
            pause = min(2 * pause or self._first_pause, _LONGEST_PAUSE)
            try:
                operation = self._caller.make(call, msgspec.json.Decoder(_Operation).decode)
            except CallError as error:
                raise WriteError(error.gap.message, may_have_landed=True) from None
        return operation


def _outcome_call(operation: _Operation, ref: Ref) -> RawCall:
    """Return the call that asks how an operation ended. An organisation's operations have no ``wait``."""
    if ref.scope_type == LOCATIONS:
        where = Ref(f"{LOCATIONS}/{GLOBAL}/operations/{operation.name}")
    else:
        where = parse_link(operation.self_link) or Ref.of(ref.project, ref.scope, "operations", operation.name)
    collection = _OPERATIONS[where.scope_type]
    # Both methods need the permission to get.
    subject = Subject(ref.project, collection, f"compute.{collection}.get")
    if where.scope_type == LOCATIONS:
        return RawCall("GET", where, subject)
    return RawCall("POST", f"{where}/wait", subject, held_for=_LONGEST_WAIT)


def _decode_body(ref: Ref, reply: bytes) -> Body:
    body = msgspec.json.decode(reply, type=Body)
    text = str(body.get("selfLink"))
    # A project's link does not parse, and a rule's state may name its policy by ID.
    if not (text.endswith(f"/{ref}") or str(body.get("id")) == ref.name):
        link = parse_link(text)
        if link is None or localise(link, ref.project) != ref:
            raise ValueError("the reply is not that resource")
    return body


def _request_id() -> dict[str, str]:
    return {"requestId": OWN_REQUEST_PREFIX + str(uuid.uuid4())[len(OWN_REQUEST_PREFIX) :]}


def _subject(ref: Ref, permission: str) -> Subject:
    if not ref.is_compute:
        raise WriteError("driftd writes only Compute Engine resources.")
    kind = kind_of(ref)
    return Subject(ref.project, kind.name, kind.permission(permission, kind.scope_of(ref)))
