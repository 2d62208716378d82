"""Record a write as Compute does: an operation, and the audit log entries that go with it."""

from datetime import datetime, timedelta, timezone

from driftd.sim.compute import audit
from driftd.sim.compute.audit import Call
from driftd.sim.compute.cloud import Cloud
from driftd.sim.messages import Body
from driftd.sim.paths import Target, relative
from driftd.sim.store import project_number

# Collections whose `operationType` is the whole name of the method. The empty one is a project.
_QUALIFIED = frozenset({"", "instanceGroupManagers", "instanceGroups", "instanceTemplates"})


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
    audit.log_operation(cloud, call, operation)
    return operation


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
            audit.log_operation(cloud, Call(target, operation["operationType"], operation.get("user", "")), operation)


def _pacific(time: datetime) -> str:
    """Format a time in Pacific time. Summer time goes by whole months, since a slim image has no zone database."""
    hours = -7 if time.month in range(3, 11) else -8
    return time.astimezone(timezone(timedelta(hours=hours))).isoformat(timespec="milliseconds")
