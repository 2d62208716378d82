"""Record a write as Compute does: an operation, and audit log entries that hold none of the request's fields."""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone

from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.paths import Target, relative, singular, snake_case
from driftd.sim.errors import not_found
from driftd.sim.messages import Body, Response
from driftd.sim.store import project_number

# Collections whose `operationType` is the whole name of the method. The empty one is a project.
_QUALIFIED = frozenset({"", "instanceGroupManagers", "instanceGroups", "instanceTemplates"})

# The `google.rpc.Code` that stands for each HTTP status.
_CODES = {400: 3, 403: 7, 404: 5, 409: 6, 412: 3}
_INTERNAL = 13
# The simulated seconds that a `get` of an operation stands for, and the most that Google lets a `wait` last.
_POLL, _LONGEST_WAIT = 5, 120
_OUTCOME = ("endTime", "error", "httpErrorStatusCode", "httpErrorMessage")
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


def record(cloud: Cloud, call: Call, *, failed: bool = False, request_id: str | None = None) -> Body:
    """Record a write, and return its operation, which is already done."""
    target, number = call.target, cloud.new_id()
    # A real name starts with the time. This one does not, so that a list sorted by name is in no order of time.
    where = target.sibling("operations", f"{_prefix(cloud, call)}-{number}")
    qualified = target.collection in _QUALIFIED or (target.collection, call.verb) == ("subnetworks", "patch")
    optional = {"targetId": cloud.last_id(target), "user": call.caller, "clientOperationId": request_id}
    operation: Body = {
        "kind": "compute#operation",
        "id": number,
        "name": where.name,
        "operationType": call.method if qualified else call.verb,
        "targetLink": target.link,
        "status": "DONE",
        "progress": 100,
        **dict.fromkeys(("insertTime", "startTime", "endTime"), _pacific(cloud.clock())),
        "selfLink": where.link,
        **target.location_fields,
        **{key: value for key, value in optional.items() if value},
    }
    if failed:
        operation |= {
            "error": {"errors": [{"code": "INTERNAL_ERROR", "message": "The operation failed."}]},
            "httpErrorStatusCode": 503,
            "httpErrorMessage": "SERVICE UNAVAILABLE",
        }
    cloud.operations[where.path] = operation
    log_operation(cloud, call, operation)
    return operation


def progress(cloud: Cloud, operation: Body) -> Body:
    """Return an operation as its caller sees it, which is without an outcome while it has time left."""
    if cloud.running.get(operation["name"], 0) <= 0:
        return operation
    shown = {key: value for key, value in operation.items() if key not in _OUTCOME}
    return shown | {"status": "RUNNING", "progress": 0}


def follow(cloud: Cloud, target: Target, *, returns_early: bool) -> Body:
    """Answer a `get` or `wait` of an operation. The time that it would take is skipped, and not slept."""
    if target.path not in cloud.operations:
        raise not_found(target.path)
    if target.name in cloud.running and not returns_early:
        cloud.running[target.name] -= _LONGEST_WAIT if target.verb == "wait" else _POLL
    return progress(cloud, cloud.operations[target.path])


def _prefix(cloud: Cloud, call: Call) -> str:
    """Return the start of an operation's name. gcloud reads the organisation's ID from it."""
    if not call.target.project:
        return f"org-{cloud.world.get(call.target.path, {}).get('parent', '0').rpartition('/')[2]}"
    return "systemevent" if call.is_system_event else "operation"


def record_for_group(cloud: Cloud, vm: Target, verb: str) -> None:
    """Record that a managed group created or deleted a VM, which it does as the project's service agent."""
    agent = f"{project_number(vm.project)}@cloudservices.gserviceaccount.com"
    record(cloud, Call(vm, verb, agent, "GCE Managed Instance Group"))


def load_past(cloud: Cloud) -> None:
    """Move the operations that a world holds out of it, and log those that say what they wrote and when."""
    for path in [path for path in cloud.world if path.rpartition("/")[0].endswith("/operations")]:
        operation = cloud.operations[path] = cloud.world.pop(path)
        target = Target.of_resource(relative(operation.get("targetLink", "")))
        if target and {"name", "operationType", "insertTime"} <= operation.keys():
            log_operation(cloud, Call(target, operation["operationType"], operation.get("user", "")), operation)


def _pacific(time: datetime) -> str:
    """Format a time in Pacific time. Summer time goes by whole months, since a slim image has no zone database."""
    hours = -7 if time.month in range(3, 11) else -8
    return time.astimezone(timezone(timedelta(hours=hours))).isoformat(timespec="milliseconds")


def log_operation(cloud: Cloud, call: Call, operation: Body) -> None:
    """Log an operation's start, and its end if it has ended. A system event has one entry for both."""
    shared = {"id": operation["name"], "producer": "compute.googleapis.com"}
    start, target_id = operation["insertTime"], operation.get("targetId", "")
    if call.is_system_event:
        _log(cloud, call, start, target_id, {}, shared | {"first": True, "last": True})
        return
    response = {key: value for key, value in operation.items() if key not in (*_OUTCOME, "kind")}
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
