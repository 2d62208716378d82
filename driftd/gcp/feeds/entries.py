"""Turn audit log entries into events.

Most writes leave two entries that share an operation. The first has the request, and the last the outcome.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from driftd.gcp.feeds.common import Time, method_of, target_of
from driftd.model.feed import OWN_TOOL, TERRAFORM_TOOL, Event, is_deletion
from driftd.model.findings import LastWrite
from driftd.model.refs import Ref

LOGS = ("cloudaudit.googleapis.com%2Factivity", "cloudaudit.googleapis.com%2Fsystem_event")
"""The logs of writes. Reads are in a third."""
SERVICE = "compute.googleapis.com"

_TOOLS = {
    TERRAFORM_TOOL: re.compile(r"terraform-provider-google"),
    "gcloud": re.compile(r"command/gcloud\.|^google-cloud-sdk"),
    "mig": re.compile(r"GCE Managed Instance Group|Managed Infrastructure Mixer"),
    "gke": re.compile(r"GoogleContainerEngine"),
    "console": re.compile(r"Mozilla"),
    OWN_TOOL: re.compile(r"^driftd\b"),
    "other": re.compile(r"."),
}
"""A pattern in each tool's user agent. The first match counts. OpenTofu cannot be told from Terraform."""


class _Authentication(msgspec.Struct, rename="camel"):
    principal_email: str = ""
    principal_subject: str = ""


class _Metadata(msgspec.Struct, rename="camel"):
    caller_supplied_user_agent: str = ""


class _Status(msgspec.Struct):
    code: int = 0


class _Response(msgspec.Struct, rename="camel"):
    user: str = ""
    target_id: str | None = None


class _Payload(msgspec.Struct, rename="camel"):
    """An entry's payload, without the request, which can hold secrets."""

    service_name: str = ""
    method_name: str = ""
    resource_name: str = ""
    status: _Status = msgspec.field(default_factory=_Status)
    authentication_info: _Authentication = msgspec.field(default_factory=_Authentication)
    request_metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    response: _Response | None = None


class _Operation(msgspec.Struct):
    id: str = ""
    last: bool = False


class _Resource(msgspec.Struct):
    labels: dict[str, str] = {}


class Entry(msgspec.Struct, rename="camel"):
    timestamp: Time
    log_name: str = ""
    insert_id: str = ""
    operation: _Operation | None = None
    resource: _Resource = msgspec.field(default_factory=_Resource)
    proto_payload: _Payload = msgspec.field(default_factory=_Payload)


class _ServiceEntry(Entry):
    """An entry of a service beside Compute, with the method by which it wrote to each target."""

    methods: dict[Ref, str] = {}


class _Service(msgspec.Struct, rename="camel"):
    service_name: str = ""


class _Origin(msgspec.Struct, rename="camel"):
    proto_payload: _Service = msgspec.field(default_factory=_Service)


def decode(raw: msgspec.Raw) -> Entry:
    """Decode an entry. Some services name their target only in the request or response, which are then dropped."""
    if msgspec.json.decode(raw, type=_Origin).proto_payload.service_name in (SERVICE, ""):
        return msgspec.json.decode(raw, type=Entry)
    from driftd.catalog.rest.audit import written_by

    document = msgspec.json.decode(raw, type=dict[str, Any])
    payload = document["protoPayload"]
    entry = msgspec.convert({**document, "protoPayload": {**payload, "response": None}, "methods": {}}, _ServiceEntry)
    # These services' system events report on progress and backups, and would hide who wrote last.
    if entry.log_name.endswith(LOGS[0]):
        written = written_by(payload, entry.resource.labels, _project(entry))
        held = "update" if is_deletion(written.operation) else written.operation
        entry.methods = dict.fromkeys(written.holders, held) | dict.fromkeys(written.targets, written.operation)
    return entry


def events(entries: Iterable[Entry]) -> tuple[list[Event], list[Event]]:
    """Return the operations that succeeded, and those whose outcome is not among the entries."""
    succeeded: list[Event] = []
    under_way: list[Event] = []
    by_write: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.timestamp):
        name = (entry.operation and entry.operation.id) or f"{entry.timestamp.isoformat()} {entry.insert_id}"
        if isinstance(entry, _ServiceEntry):
            # Its operation's two entries may spell one resource differently.
            by_write[name, entry.log_name].append(entry)
        elif entry.log_name.endswith(LOGS) and entry.proto_payload.service_name == SERVICE:
            by_write[name, entry.proto_payload.resource_name].append(entry)
    for (name, _), steps in by_write.items():
        has_ended = any(entry.operation is None or entry.operation.last for entry in steps)
        if not any(entry.proto_payload.status.code for entry in steps):
            (succeeded if has_ended else under_way).extend(_events_of(name, steps))
    return succeeded, under_way


def _events_of(name: str, steps: list[Entry]) -> Iterator[Event]:
    """Yield an event for each target of one operation."""
    payloads, ended = [entry.proto_payload for entry in steps], steps[-1].timestamp
    write = LastWrite(
        _first(caller for payload in payloads for caller in _principals(payload)),
        steps[0].timestamp,
        method_of(payloads[0].method_name),
        _first(_tool(payload.request_metadata.caller_supplied_user_agent) for payload in payloads),
    )
    if others := [entry for entry in reversed(steps) if isinstance(entry, _ServiceEntry)]:
        methods = {ref: method for entry in others for ref, method in entry.methods.items()}
        yield from (Event(name, ref, None, ended, replace(write, operation=each)) for ref, each in methods.items())
    elif target := target_of(payloads[0].resource_name, _project(steps[0])):
        yield Event(name, target, _first(map(_target_id, steps)), ended, write)


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _project(entry: Entry) -> str:
    """Return the project's ID. ``resourceName`` may have its number instead."""
    label, of_log = entry.resource.labels.get("project_id", ""), entry.log_name.removeprefix("projects/")
    return label if label and not label.isdigit() else of_log.partition("/")[0] or label


def _principals(payload: _Payload) -> tuple[str, str, str]:
    caller = payload.authentication_info
    return caller.principal_email, caller.principal_subject, payload.response.user if payload.response else ""


def _tool(agent: str) -> str | None:
    return _first(tool for tool, sign in _TOOLS.items() if sign.search(agent))


def _target_id(entry: Entry) -> str | None:
    """Return the resource's numeric ID. Each resource type has its own label for it, such as ``instance_id``."""
    response = entry.proto_payload.response
    ids = [value for key, value in entry.resource.labels.items() if key.endswith("_id") and key != "project_id"]
    return (response and response.target_id) or (ids[0] if len(ids) == 1 and ids[0].isdigit() else None)
