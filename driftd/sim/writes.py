"""Hand a write to its handler, and answer with a finished operation."""

import json
from dataclasses import replace

from driftd.sim.bodies import LINKS, OWN_LINKS, with_links
from driftd.sim.cloud import Cloud
from driftd.sim.editions import as_stored
from driftd.sim.errors import ApiError, unsupported
from driftd.sim.faults import FaultKind
from driftd.sim.handlers import handler_of, verb_of
from driftd.sim.messages import Body, Request
from driftd.sim.paths import Target
from driftd.sim.settings import SETTINGS
from driftd.sim.store import Write

# A template belongs to no zone, so it keeps machine types and disks as bare names, and its image as it was spelled.
_TEMPLATE_LINKS = {field: LINKS[field] for field in ("network", "subnetwork")}


def perform(cloud: Cloud, request: Request, target: Target, fault: str | None) -> Body:
    verb, handler = verb_of(request.method, target), handler_of(request.method, target)
    if handler is None:
        raise unsupported(request.method, request.path)

    request_id = request.query.get("requestId")
    attempt = (request.method, request.path, request_id)
    if request_id and attempt in cloud.answered:
        return cloud.answered[attempt]

    try:
        sent = as_stored(json.loads(request.body or b"{}"), request)
        target = _subject(cloud, target, verb, sent, request.query)
        before = cloud.world.get(target.path)
        if fault not in (FaultKind.OPERATION_ERROR, FaultKind.NO_EFFECT):
            reply = handler(Write(cloud, target, with_links(cloud, target, sent, _links(target)), request.query))
            if reply is not None:
                return reply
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


def _subject(cloud: Cloud, target: Target, verb: str, sent: Body, query: dict[str, str]) -> Target:
    """What a write is to change, by its name."""
    if not target.collection or target.collection in SETTINGS:
        return target
    if verb == "insert":
        # An organisation's policy is named by its ID, which is shorter than that of a project's resource.
        return replace(target, name=sent.get("name", "") if target.project else cloud.new_id()[:12])
    # Autoscalers are updated through their collection, and named in the query.
    return cloud.locate(replace(target, name=target.name or query.get("autoscaler", "")))


def _links(target: Target) -> dict[str, str]:
    if target.collection == "instanceTemplates":
        return _TEMPLATE_LINKS
    return LINKS | dict.fromkeys(OWN_LINKS.get(target.collection, ()), "")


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
