"""Write the Cloud Audit Logs entries of a call. They name the type of its request, and hold none of its fields."""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from driftd.sim.compute.cloud import Cloud
from driftd.sim.messages import Body, Response
from driftd.sim.paths import Target, singular, snake_case
from driftd.sim.store import project_number

# The `google.rpc.Code` that stands for each HTTP status.
_CODES = {400: 3, 403: 7, 404: 5, 409: 6, 412: 3}
_INTERNAL = 13
# Google's own agents name a project by its number.
_AGENTS = ("@cloudservices.gserviceaccount.com", "@compute-system.iam.gserviceaccount.com")
_RESOURCE_TYPES = {"": "project", "firewalls": "firewall_rule", "addresses": "reserved_address"}


@dataclass(frozen=True)
class Call:
    """Who asked for which write. `verb` is a method's short name, such as `patch`, or its whole one."""

    target: Target
    verb: str
    caller: str
    agent: str = ""
    version: str = "v1"

    @property
    def method(self) -> str:
        return self.verb if "." in self.verb else f"compute.{self.target.collection or 'projects'}.{self.verb}"

    @property
    def is_system_event(self) -> bool:
        return self.caller == "system"


def log_operation(cloud: Cloud, call: Call, operation: Body) -> None:
    """Log an operation's start, and its end if it has ended. A system event has one entry for both."""
    shared = {"id": operation["name"], "producer": "compute.googleapis.com"}
    start, target_id = operation["insertTime"], operation.get("targetId", "")
    if call.is_system_event:
        _log(cloud, call, start, target_id, {}, shared | {"first": True, "last": True})
        return
    outcome = ("endTime", "error", "httpErrorStatusCode", "httpErrorMessage")
    response = {key: value for key, value in operation.items() if key not in (*outcome, "kind")}
    response |= {"@type": "type.googleapis.com/operation", "status": "RUNNING", "progress": "0"}
    _log(cloud, call, start, target_id, {"response": response}, shared | {"first": True})
    if operation.get("status") == "DONE":
        failure = {"status": {"code": _INTERNAL, "message": "INTERNAL_ERROR"}} if "error" in operation else {}
        _log(cloud, call, operation.get("endTime") or start, target_id, failure, shared | {"last": True})


def log_immediate(cloud: Cloud, call: Call) -> None:
    """Log a write that is answered without an operation, as `setIamPolicy` is."""
    _log(cloud, call, cloud.now(), cloud.last_id(call.target), {}, None)


def log_refusal(cloud: Cloud, call: Call, response: Response) -> None:
    error = json.loads(response.content)["error"]
    payload = {
        "status": {"code": _CODES.get(response.status, _INTERNAL), "message": error["message"]},
        "response": {"@type": "type.googleapis.com/error", "error": error},
    }
    _log(cloud, call, cloud.now(), cloud.last_id(call.target), payload, None)


def _log(cloud: Cloud, call: Call, time: str, target_id: str, payload: Body, operation: Body | None) -> None:
    target, system = call.target, call.is_system_event
    # What belongs to an organisation is logged there, and the simulator has only projects.
    if not target.project:
        return
    named = replace(target, project=project_number(target.project)) if call.caller.endswith(_AGENTS) else target
    timestamp = datetime.fromisoformat(time).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    log = "system_event" if system else "activity"
    entry = {
        "protoPayload": {
            "@type": "type.googleapis.com/google.cloud.audit.AuditLog",
            "authenticationInfo": {"principalEmail": "system@google.com"} if system else _identity(call.caller),
            "requestMetadata": {"callerSuppliedUserAgent": f"{call.agent},gzip(gfe)"} if call.agent else {},
            "serviceName": "compute.googleapis.com",
            "methodName": call.method if system else f"{call.version}.{call.method}",
            "resourceName": named.path,
            "request": {"@type": f"type.googleapis.com/{call.method}"},
            **payload,
        },
        # IDs rise, so that entries of one instant keep the order in which they were written.
        "insertId": f"{next(cloud.insert_ids):012x}",
        "resource": _resource(target, target_id),
        "timestamp": timestamp,
        "severity": "ERROR" if "status" in payload else "INFO" if system else "NOTICE",
        "logName": f"projects/{target.project}/logs/cloudaudit.googleapis.com%2F{log}",
        "receiveTimestamp": timestamp,
    }
    cloud.log_entries.append(entry | {"operation": operation} if operation else entry)


def _identity(caller: str) -> Body:
    if caller.startswith("principal://"):
        return {"principalSubject": caller}
    kind = "serviceAccount" if caller.endswith(".gserviceaccount.com") else "user"
    return {"principalEmail": caller, "principalSubject": f"{kind}:{caller}"} if caller else {}


def _resource(target: Target, target_id: str) -> Body:
    kind = _RESOURCE_TYPES.get(target.collection) or snake_case(singular(target.collection))
    place = {field: link.rpartition("/")[2] for field, link in target.location_fields.items()}
    return {"type": f"gce_{kind}", "labels": {f"{kind}_id": target_id, "project_id": target.project, **place}}
