"""Hand a write to its handler, and answer with a finished operation."""

import json
from collections.abc import Callable
from dataclasses import replace

from driftd.sim import disks, groups, instances, networking, store, unmanaged
from driftd.sim.bodies import LINKS, with_links
from driftd.sim.cloud import Cloud
from driftd.sim.discovery import facts_of
from driftd.sim.editions import as_stored
from driftd.sim.errors import ApiError, unsupported
from driftd.sim.faults import FaultKind
from driftd.sim.messages import Body, Request
from driftd.sim.paths import Target
from driftd.sim.schema import IMMUTABLE, SETTERS
from driftd.sim.store import Write

Handler = Callable[[Write], None]

_STANDARD_VERBS = {"POST": "insert", "PATCH": "patch", "PUT": "update", "DELETE": "delete"}
_ANY_COLLECTION: dict[str, Handler] = {
    "insert": store.insert,
    "patch": store.patch,
    "update": store.update,
    "delete": store.delete,
}
_HANDLERS: dict[tuple[str, str], Handler | None] = {
    **{(collection, verb): None for collection in IMMUTABLE for verb in ("patch", "update")},
    **dict.fromkeys(SETTERS, store.set_fields),
    ("addresses", "insert"): networking.insert_address,
    ("autoscalers", "delete"): groups.delete_autoscaler,
    ("autoscalers", "insert"): groups.insert_autoscaler,
    ("backendServices", "setEdgeSecurityPolicy"): networking.set_edge_security_policy,
    ("disks", "createSnapshot"): disks.create_snapshot,
    ("disks", "insert"): disks.insert,
    ("disks", "resize"): disks.resize,
    ("forwardingRules", "insert"): networking.insert_forwarding_rule,
    ("images", "deprecate"): disks.deprecate_image,
    ("images", "insert"): disks.insert_copy,
    ("instanceGroupManagers", "abandonInstances"): groups.release_instances,
    ("instanceGroupManagers", "delete"): groups.delete,
    ("instanceGroupManagers", "deleteInstances"): groups.release_instances,
    ("instanceGroupManagers", "insert"): groups.insert,
    ("instanceGroupManagers", "patch"): groups.patch,
    ("instanceGroupManagers", "resize"): groups.resize,
    ("instanceGroupManagers", "setInstanceTemplate"): groups.set_instance_template,
    ("instanceGroupManagers", "setTargetPools"): groups.set_target_pools,
    ("instanceGroupManagers", "update"): None,
    ("instanceGroups", "addInstances"): unmanaged.add_instances,
    ("instanceGroups", "delete"): unmanaged.delete,
    ("instanceGroups", "removeInstances"): unmanaged.remove_instances,
    ("instanceGroups", "setNamedPorts"): groups.set_named_ports,
    ("instanceTemplates", "insert"): instances.insert_template,
    ("instances", "attachDisk"): instances.attach_disk,
    ("instances", "delete"): instances.delete,
    ("instances", "detachDisk"): instances.detach_disk,
    ("instances", "insert"): instances.insert,
    ("instances", "setDeletionProtection"): instances.set_deletion_protection,
    ("instances", "setMetadata"): instances.set_items,
    ("instances", "setScheduling"): instances.set_scheduling,
    ("instances", "setServiceAccount"): instances.set_service_account,
    ("instances", "setTags"): instances.set_items,
    ("instances", "start"): instances.set_power,
    ("instances", "stop"): instances.set_power,
    ("snapshots", "insert"): disks.insert_copy,
    ("targetPools", "addInstance"): networking.add_instance,
    ("targetPools", "removeInstance"): networking.remove_instance,
}
# A template belongs to no zone, so it keeps machine types and disks as bare names, and its image as it was spelled.
_TEMPLATE_LINKS = {field: LINKS[field] for field in ("network", "subnetwork")}


def perform(cloud: Cloud, request: Request, target: Target, fault: str | None) -> Body:
    verb = target.verb or _STANDARD_VERBS[request.method]
    handler = _HANDLERS.get((target.collection, verb), _ANY_COLLECTION.get(verb))
    if verb == "setLabels" and verb in facts_of(target).methods:
        handler = store.set_labels
    if handler is None or target.scope == "aggregated" or (target.verb and request.method != "POST"):
        raise unsupported(request.method, request.path)

    request_id = request.query.get("requestId")
    attempt = (request.method, request.path, request_id)
    if request_id and attempt in cloud.answered:
        return cloud.answered[attempt]

    try:
        sent = as_stored(json.loads(request.body or b"{}"), request)
        # Autoscalers are updated through their collection, and named in the query.
        name = sent.get("name", "") if verb == "insert" else target.name or request.query.get("autoscaler", "")
        target = replace(target, name=name) if verb == "insert" else cloud.locate(replace(target, name=name))
        before = cloud.world.get(target.path)
        links = _TEMPLATE_LINKS if target.collection == "instanceTemplates" else LINKS
        if fault not in (FaultKind.OPERATION_ERROR, FaultKind.NO_EFFECT):
            handler(Write(cloud, target, with_links(cloud, target, sent, links), request.query))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        # Bodies are not checked against a schema, so one of the wrong shape shows only when a handler trips on it.
        raise ApiError(400, "invalid", f"Invalid request: {error!r}") from error

    operation = _record_operation(cloud, target, verb, cloud.world.get(target.path) or before or {})
    if request_id:
        operation["clientOperationId"] = request_id
        cloud.answered[attempt] = operation
    if fault == FaultKind.OPERATION_ERROR:
        operation["error"] = {"errors": [{"code": "INTERNAL_ERROR", "message": "The operation failed."}]}
    return operation | {"status": "RUNNING"} if fault == FaultKind.SLOW_OPERATION else operation


def _record_operation(cloud: Cloud, target: Target, verb: str, resource: Body) -> Body:
    number = cloud.new_id()
    where = target.sibling("operations", f"operation-{number}")
    operation = {
        "kind": "compute#operation",
        "id": number,
        "name": where.name,
        "operationType": verb,
        "targetLink": target.link,
        "status": "DONE",
        "progress": 100,
        **dict.fromkeys(("insertTime", "startTime", "endTime"), cloud.now()),
        "selfLink": where.link,
        **target.whereabouts,
    }
    if "id" in resource:
        operation["targetId"] = resource["id"]
    cloud.operations[where.path] = operation
    return operation
