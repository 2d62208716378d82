"""Route a request to the read or write that answers it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from driftd.sim.compute.beta import as_shown
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.discovery import collection_or_default
from driftd.sim.compute.families import children, iam, lookups, policies, projects
from driftd.sim.compute.families.members import list_instances, list_managed_instances
from driftd.sim.compute.families.networking import drain
from driftd.sim.compute.listing import list_collection
from driftd.sim.compute.operations import follow
from driftd.sim.compute.paths import ROOT, Target
from driftd.sim.compute.writes import log_denial, perform
from driftd.sim.errors import ApiError, not_found, unsupported
from driftd.sim.faults import LIST_FAULTS, Fault, FaultKind
from driftd.sim.messages import Body, Request, Response

NAME, TITLE, PREFIX = "compute", "Compute Engine", "/compute/"

_VERSION = re.compile(r"^/compute/(?:v1|beta)/")
_BETA_ROOT = ROOT.replace("/v1/", "/beta/").encode()
# Compute spells some reads as POST.
_READING_VERBS = frozenset(
    {
        *("listInstances", "listManagedInstances", "listNetworkEndpoints", "listNodes", "listPerInstanceConfigs"),
        *("getHealth", "listXpnHosts", "testIamPermissions", "wait"),
    }
)
# Custom methods that read, by HTTP method, collection and name.
_READS: dict[tuple[str, str, str], Callable[[Cloud, Target, dict[str, str]], Body]] = {
    ("GET", "firewallPolicies", "getAssociation"): policies.get_association,
    ("GET", "firewallPolicies", "getPacketMirroringRule"): policies.get_rule,
    ("GET", "firewallPolicies", "getRule"): policies.get_rule,
    ("GET", "routers", "getRoutePolicy"): children.get_route_policy,
    ("GET", "securityPolicies", "getAssociation"): policies.get_association,
    ("GET", "securityPolicies", "getRule"): policies.get_rule,
    ("POST", "instanceGroupManagers", "listManagedInstances"): list_managed_instances,
    ("POST", "instanceGroups", "listInstances"): list_instances,
}
# Methods of global resources whose paths leave out `global`.
_WITHOUT_SCOPE = frozenset(
    {
        ("targetHttpProxies", "setUrlMap"),
        ("targetHttpsProxies", "setSslCertificates"),
        ("targetHttpsProxies", "setUrlMap"),
    }
)


def parse(request: Request) -> Request:
    """Drop the version from the path. Beta is served as v1, with its own root in links."""
    is_beta, path = request.path.startswith("/compute/beta/"), _VERSION.sub("", request.path)
    is_write = request.method in {"PUT", "PATCH", "DELETE"} or (
        request.method == "POST" and path.rpartition("/")[2] not in _READING_VERBS
    )
    body = request.body.replace(_BETA_ROOT, ROOT.encode()) if is_beta else request.body
    return replace(request, path=path, body=body, is_beta=is_beta, is_write=is_write)


def list_faults(request: Request) -> frozenset[FaultKind]:
    target = Target.parse(request.path)
    return LIST_FAULTS if request.method == "GET" and target and not target.name else frozenset()


def deny(cloud: Cloud, request: Request) -> Response:
    permission, subject = "projects.get", request.path
    if target := Target.parse(request.path):
        verb = target.verb if request.is_write else "get" if target.name else "list"
        changing = "delete" if request.method == "DELETE" else "update" if target.name else "create"
        permission = f"{target.collection}.{verb or changing}"
        subject = target.path if target.name else f"projects/{target.project}"
    response = ApiError(403, "forbidden", f"Required 'compute.{permission}' permission for '{subject}'").response
    if request.is_write:
        with suppress(ApiError):
            log_denial(cloud, _canonical(cloud, request), response)
    return response


def answer(cloud: Cloud, request: Request, fault: Fault | None) -> Response:
    response = Response.of(as_shown(_route(cloud, _canonical(cloud, request), fault), request))
    if request.method == "GET" and "/targetPools" in request.path:
        drain(cloud)
    return (
        replace(response, content=response.content.replace(ROOT.encode(), _BETA_ROOT)) if request.is_beta else response
    )


def _canonical(cloud: Cloud, request: Request) -> Request:
    """Return the request with its project by ID, and its path spelled as a world's keys are."""
    match request.path.split("/"):
        case ["projects", project, *rest]:
            if tuple(rest[::2]) in _WITHOUT_SCOPE:
                rest.insert(0, "global")
            elif rest[:1] == ["global"] and tuple(rest[1::2]) in _WITHOUT_SCOPE:
                raise unsupported(request.method, request.path)
            # The provider follows the path of a setting with a name, which is empty.
            if projects.SETTINGS.intersection(rest) and not rest[-1]:
                rest.pop()
            return replace(request, path="/".join(["projects", cloud.project_id(project), *rest]))
    return request


def _route(cloud: Cloud, request: Request, fault: Fault | None) -> Body:
    target = Target.parse(request.path)
    if target is None:
        match request.method, request.path.split("/"):
            case "GET", ["projects", project, "getXpnHost"]:
                return lookups.xpn_host(cloud, project)
            case "POST", ["projects", project, verb]:
                return perform(cloud, request, Target(project, "global", "", verb=verb), fault)
            case "GET", _:
                return lookups.place(cloud, request.path)
        raise not_found(request.path)

    call = (request.method, target.collection, target.verb)
    if target.child:
        if request.method == "GET" and call in children.LISTINGS:
            return children.get_child(cloud, target)
        raise unsupported(request.method, request.path)
    if call in children.LISTINGS:
        return children.list_children(cloud, target, children.LISTINGS[call], request.query)
    if call in _READS:
        return _READS[call](cloud, target, request.query)

    match request.method, target:
        case "GET", Target(name="") if target.collection in projects.SETTINGS:
            return projects.get_settings(cloud, target)
        case "GET", Target(name=""):
            return list_collection(cloud, target, request.query, fault)
        case "GET", Target(collection="images", name="family", verb=family) if family:
            return cloud.world[lookups.newest_in_family(cloud, target.project, family)]
        case "GET", Target(collection="operations", verb=""):
            return follow(cloud, target, returns_early=False)
        # An organisation's operations have no `wait`.
        case "POST", Target(collection="operations", verb="wait") if target.project:
            return follow(cloud, target, returns_early=bool(fault and fault.kind == FaultKind.EARLY_WAIT))
        case "GET", Target(verb=""):
            return lookups.built_in(target) if target.collection in lookups.BUILT_IN else cloud.get(target)
        case "GET", Target(verb="getIamPolicy") if target.verb in collection_or_default(target).methods:
            return iam.get_policy(cloud, target, request.query)
        case _ if request.is_write:
            return perform(cloud, request, target, fault)
    raise unsupported(request.method, request.path)
