"""Reads of what a resource holds outside its own body. A world keeps each at `PARENT/COLLECTION/KEY`."""

from dataclasses import dataclass

from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.listing import paginate
from driftd.sim.compute.paths import Target
from driftd.sim.errors import ApiError, not_found
from driftd.sim.messages import Body


@dataclass(frozen=True)
class Listing:
    collection: str
    kind: str = ""
    items: str = "items"
    wrapper: str = ""
    """The field of each item that holds the stored body, if the item is not that body itself."""
    regional_kind: str = ""


# Lists of children, by HTTP method, the parent's collection, and what follows the parent in the path.
LISTINGS = {
    ("GET", "crossSiteNetworks", "wireGroups"): Listing("wireGroups", "compute#wireGroup"),
    ("GET", "instanceGroupManagers", "resizeRequests"): Listing(
        "resizeRequests",
        "compute#instanceGroupManagerResizeRequestList",
        regional_kind="compute#regionInstanceGroupManagerResizeRequestList",
    ),
    ("GET", "routers", "listRoutePolicies"): Listing("routePolicies", "compute#routersListRoutePolicies", "result"),
    ("POST", "instanceGroupManagers", "listPerInstanceConfigs"): Listing("perInstanceConfigs"),
    ("POST", "networkEndpointGroups", "listNetworkEndpoints"): Listing(
        "networkEndpoints", "compute#networkEndpointGroupsListNetworkEndpoints", wrapper="networkEndpoint"
    ),
}


def list_children(cloud: Cloud, target: Target, listing: Listing, query: dict[str, str]) -> Body:
    page = paginate(cloud, cloud.children(cloud.locate(target), listing.collection), query)
    bodies = [cloud.world[path] for path in page.paths]
    response = {
        "kind": (target.scope.startswith("regions/") and listing.regional_kind) or listing.kind,
        listing.items: [{listing.wrapper: body} for body in bodies] if listing.wrapper else bodies,
        "nextPageToken": page.token,
    }
    return {key: value for key, value in response.items() if value}


def get_child(cloud: Cloud, target: Target) -> Body:
    path = f"{cloud.locate(target).path}/{target.verb}/{target.child}"
    if path not in cloud.world:
        raise not_found(path)
    return cloud.world[path]


def route_policy_path(cloud: Cloud, router: Target, query: dict[str, str]) -> str:
    name = query.get("policy", "")
    path = f"{cloud.locate(router).path}/routePolicies/{name}"
    if path not in cloud.world:
        raise absent(cloud, "policy", name, "The policy does not exist.")
    return path


def get_route_policy(cloud: Cloud, router: Target, query: dict[str, str]) -> Body:
    return {"resource": cloud.world[route_policy_path(cloud, router, query)]}


def absent(cloud: Cloud, parameter: str, value: object, detail: str) -> ApiError:
    """Return the error for a missing rule, association or policy of a resource that does exist."""
    code, reason = (400, "invalid") if cloud.absent_parts_are_invalid else (404, "notFound")
    return ApiError(code, reason, f"Invalid value for field '{parameter}': '{value}'. {detail}")
