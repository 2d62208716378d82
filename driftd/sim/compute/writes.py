"""Hand a write to its handler, record it, and answer with a finished operation."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from driftd.sim.compute import operations
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.families.projects import SETTINGS
from driftd.sim.compute.handlers import handler_of, verb_of
from driftd.sim.compute.links import LINKS, OWN_LINKS, with_links
from driftd.sim.compute.operations import Call
from driftd.sim.compute.paths import Target
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.compute.shapes import method_of, read_body
from driftd.sim.errors import ApiError, unsupported
from driftd.sim.faults import Fault, FaultKind
from driftd.sim.messages import Body, Request, Response

# A template belongs to no zone, so it keeps machine types and disks as bare names, and its image as it was spelled.
_TEMPLATE_LINKS = frozenset({"network", "subnetwork"})


def perform(cloud: Cloud, request: Request, target: Target, fault: Fault | None) -> Body:
    verb, handler = verb_of(request.method, target), handler_of(request.method, target)
    method = method_of(request.method, target)
    if handler is None or method is None:
        raise unsupported(request.method, request.path)

    request_id = request.query.get("requestId") if method.takes_request_id else None
    attempt = (request.method, request.path, request_id)
    if request_id and attempt in cloud.answered:
        return operations.progress(cloud, cloud.answered[attempt])

    kind = fault.kind if fault else None
    try:
        with _refusing_bad_bodies():
            target = _subject(cloud, target, verb, json.loads(request.body or b"{}"), request.query)
            sent = read_body(request, method)
            response = None
            if kind not in (FaultKind.OPERATION_ERROR, FaultKind.NO_EFFECT):
                # The path says where a resource is, so Compute ignores a body's own `zone`, however it is spelled.
                fields = {field: value for field, value in sent.items() if field != "zone"}
                linked = with_links(cloud, target, fields, _links(target))
                response = handler(WriteRequest(cloud, target, linked, request.query))
    except ApiError as error:
        operations.log_refusal(cloud, _call(cloud, request, target, verb), error.response)
        raise

    call = _call(cloud, request, target, verb)
    if response is not None:
        operations.log_immediate(cloud, call)
        return response
    operation = operations.record(cloud, call, failed=kind == FaultKind.OPERATION_ERROR, request_id=request_id)
    if request_id:
        cloud.answered[attempt] = operation
    if fault and kind == FaultKind.SLOW_OPERATION:
        cloud.running[operation["name"]] = fault.seconds
    return operations.progress(cloud, operation)


def log_denial(cloud: Cloud, request: Request, response: Response) -> None:
    """Log a write that was refused before it reached a handler."""
    if not (target := Target.parse(request.path) or Target.of_resource(request.path)):
        return
    verb = verb_of(request.method, target) if target.collection else request.path.rpartition("/")[2]
    with suppress(ApiError), _refusing_bad_bodies():
        target = _subject(cloud, target, verb, json.loads(request.body or b"{}"), request.query)
    operations.log_refusal(cloud, _call(cloud, request, target, verb), response)


@contextmanager
def _refusing_bad_bodies() -> Iterator[None]:
    """Turn a handler's error into a 400. No schema says which fields are required, so a missing one shows so."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ApiError(400, "invalid", f"Invalid request: {error!r}") from error


def _call(cloud: Cloud, request: Request, target: Target, verb: str) -> Call:
    return Call(target, verb, cloud.caller, request.headers.get("user-agent", ""), "beta" if request.is_beta else "v1")


def _subject(cloud: Cloud, target: Target, verb: str, sent: Body, query: dict[str, str]) -> Target:
    """Return the resource that a write changes, by its name."""
    if not target.collection or target.collection in SETTINGS:
        return target
    if verb == "insert":
        # An organisation's policy is named by its ID, which is shorter than that of a project's resource.
        return replace(target, name=sent.get("name", "") if target.project else cloud.new_id()[:12])
    # Autoscalers are updated through their collection, and named in the query.
    return cloud.locate(replace(target, name=target.name or query.get("autoscaler", "")))


def _links(target: Target) -> frozenset[str]:
    if target.collection == "instanceTemplates":
        return _TEMPLATE_LINKS
    return LINKS.union(OWN_LINKS.get(target.collection, ()))
