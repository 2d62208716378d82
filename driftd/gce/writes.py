"""Every write that driftd can make.

They go through the client's session as literal JSON. The client's own methods would drop an empty ``targetPools`` or
``labels``, and its operation objects poll Google's production host whatever the endpoint.
"""

import time
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec
from google.api_core.retry import exponential_sleep_generator

from driftd.catalog import kind_of
from driftd.gce.calls import Caller, RawCall
from driftd.gce.clients import Clients
from driftd.gce.failures import CallError, Subject
from driftd.model.errors import StaleError, WriteError
from driftd.model.refs import GLOBAL, Ref, parse_link
from driftd.runtime.deadline import Deadline
from driftd.runtime.rate_limit import RateLimiter

Body = dict[str, Any]

_LINK_ROOT = "https://www.googleapis.com/compute/v1/"
_LONGEST_POLL = 5.0
_OPERATIONS = {"global": "globalOperations", "regions": "regionOperations", "zones": "zoneOperations"}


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


class Writer:
    """Each method returns once the operation is done. They raise WriteError, or StaleError for an old fingerprint."""

    def __init__(self, clients: Clients, deadline: Deadline) -> None:
        # A rate limit of its own: a wait between checking and writing would make the check stale.
        self._caller = Caller(clients, deadline, RateLimiter(clients.settings.requests_per_minute))
        self._deadline = deadline
        self._first_poll = clients.settings.backoff.total_seconds()

    def fetch(self, ref: Ref) -> Body | None:
        """The whole body, secrets and all, or ``None`` if there is no such resource."""
        try:
            return self._caller.make(RawCall("GET", ref, _subject(ref, "get")), msgspec.json.Decoder(Body).decode)
        except CallError as error:
            if error.not_found:
                return None
            raise WriteError(error.gap.message) from None

    def set_labels(self, ref: Ref, labels: Mapping[str, str], fingerprint: str | None) -> None:
        body = {"labels": labels, "labelFingerprint": fingerprint}
        # The global methods take no request ID. The fingerprint keeps a retry from landing twice.
        self._write(ref, "setLabels", "POST", f"{ref}/setLabels", body, once=ref.scope_type != GLOBAL)

    def set_pools(self, group: Ref, pools: Iterable[str], fingerprint: str | None) -> None:
        body = {"targetPools": [_LINK_ROOT + pool for pool in pools], "fingerprint": fingerprint}
        self._write(group, "update", "POST", f"{group}/setTargetPools", body)

    def move_members(self, pool: Ref, vms: Iterable[str], *, add: bool) -> None:
        verb = "addInstance" if add else "removeInstance"
        self._write(pool, verb, "POST", f"{pool}/{verb}", {"instances": [{"instance": _LINK_ROOT + vm} for vm in vms]})

    def delete_template(self, ref: Ref, numeric_id: str) -> None:
        """By ID, which cannot hit a newer template of the same name."""
        self._write(ref, "delete", "DELETE", Ref.of(ref.project, ref.scope, ref.collection, numeric_id), None)

    def insert_template(self, ref: Ref, backup: Body) -> None:
        body: Body = {key: backup[key] for key in ("name", "description", "properties") if key in backup}
        self._write(ref, "create", "POST", ref.rpartition("/")[0], body)

    def _write(self, ref: Ref, permission: str, verb: str, path: str, body: Body | None, *, once: bool = True) -> None:
        # Google's complaint about a template can quote its metadata.
        subject = replace(_subject(ref, permission), verb="change", quotes_google=permission != "create")
        call = RawCall(verb, path, subject, body, {"requestId": str(uuid.uuid4())} if once else {})
        try:
            operation = self._caller.make(call, msgspec.json.Decoder(_Operation).decode)
        except CallError as error:
            failure = StaleError if error.status == 412 else WriteError
            raise failure(
                error.gap.message, may_have_landed=not error.is_refusal, rejected_by_api=error.is_refusal
            ) from None
        operation = self._finished(operation, ref)
        problems = operation.error.errors if operation.error else []
        if operation.http_error_status_code == 412 or any(p.code == "CONDITION_NOT_MET" for p in problems):
            raise StaleError("The fingerprint was stale.", rejected_by_api=True)
        if problems or operation.http_error_status_code >= 400:
            said = "; ".join(f"{p.code}: {p.message}" if subject.quotes_google else p.code for p in problems)
            raise WriteError(
                f"Google's operation failed ({said or operation.http_error_status_code}).", rejected_by_api=True
            )

    def _finished(self, operation: _Operation, ref: Ref) -> _Operation:
        where = parse_link(operation.self_link) or Ref.of(ref.project, ref.scope, "operations", operation.name)
        collection = _OPERATIONS[where.scope_type]
        poll = RawCall("GET", where, Subject(ref.project, collection, f"compute.{collection}.get"))
        waits = exponential_sleep_generator(self._first_poll, _LONGEST_POLL)
        while operation.status != "DONE":
            time.sleep(min(next(waits), self._deadline.remaining))
            try:
                operation = self._caller.make(poll, msgspec.json.Decoder(_Operation).decode)
            except CallError as error:
                raise WriteError(error.gap.message, may_have_landed=True) from None
        return operation


def _subject(ref: Ref, permission: str) -> Subject:
    kind = kind_of(ref)
    return Subject(ref.project, kind.name, f"compute.{kind.scope_of(ref).permission or kind.name}.{permission}")
