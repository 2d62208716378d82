"""How to put one object of a type in state and in the cloud, where the provider's conventions do not say.

In these values, NAME stands for the sample's own name, and PATH for its path or that of its parent.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from scripts.generate.catalog.schema import PREFIX, ResourceType

ROLE, MEMBER = "roles/compute.viewer", "user:someone@example.com"
_API = "https://www.googleapis.com/compute/v1/"


@dataclass(frozen=True)
class Recipe:
    kind: str = ""
    """The kind defaults to the name of the service that lists its collection."""
    collection: str = ""
    """This is the type's own collection or its parent's. It defaults to the one that the provider asks for."""
    scope: str = ""
    message: str = ""
    """The message defaults to the collection's."""
    at: str | None = None
    """A part is in this list of its parent's body, or, after a ``/``, at this path below the parent."""
    state: dict[str, Any] = field(default_factory=dict)
    """These attributes say which object it is."""
    body: dict[str, Any] = field(default_factory=dict)
    """These fields must have these values."""
    parent: dict[str, Any] = field(default_factory=dict)
    members: tuple[str, ...] = ()
    """An instance group has these VMs, which no body lists."""
    unfilled: tuple[str, ...] = ()
    """The provider fails on a made-up value in these fields, or Google gives them only in place of others."""


def _part(kind: str, collection: str, message: str, at: str, parent: str, **more: Any) -> Recipe:
    """Describe a part that is told from its siblings by its name."""
    state, body = {parent: "NAME", "name": "part", **more.pop("state", {})}, {"name": "part", **more.pop("body", {})}
    return Recipe(kind, collection, message=message, at=at, state=state, body=body, **more)


def _rule(kind: str, collection: str, message: str, parent: str) -> Recipe:
    return Recipe(
        kind, collection, message=message, at="rules", state={parent: "NAME", "priority": 7}, body={"priority": 7}
    )


def _member(kind: str, collection: str, state: dict[str, Any], parent: dict[str, Any], scope: str = "") -> Recipe:
    """Describe a part that is no more than a name in its parent's body."""
    return Recipe(kind, collection, scope, at="", state=state, parent=parent)


def _endpoint(parent: str) -> Recipe:
    body = {"ipAddress": "10.0.0.1", "port": 80}
    unfilled = ("instance", "fqdn")
    state = {parent: "NAME", "ip_address": "10.0.0.1", "port": 80}
    at = "/networkEndpoints/one"
    return Recipe(
        "networkEndpoints", "networkEndpointGroups", "", "NetworkEndpoint", at, state, body, unfilled=unfilled
    )


def _project(**more: Any) -> Recipe:
    return Recipe("projects", scope="projects", message="Project", state={"project": "NAME", "id": "NAME"}, **more)


_FIREWALL_RULE = _rule("networkFirewallPolicyRules", "firewallPolicies", "FirewallPolicyRule", "firewall_policy")
_ASSOCIATION = _part(
    "networkFirewallPolicyAssociations",
    "firewallPolicies",
    "FirewallPolicyAssociation",
    "associations",
    "firewall_policy",
)
_ARMOR_RULE = _rule("securityPolicyRules", "securityPolicies", "SecurityPolicyRule", "security_policy")
_CONFIG = ("perInstanceConfigs", "instanceGroupManagers", "PerInstanceConfig", "/perInstanceConfigs/part")
_SCHEDULE = {"resourcePolicies": [f"{_API}projects/probe/regions/us-central1/resourcePolicies/part"]}
_SIGNED = {"cdnPolicy": {"signedUrlKeyNames": ["part"]}}
_SECOND_DISK = "projects/probe/zones/us-east1-b/disks/part"
_VM = "projects/probe/zones/us-central1-a/instances/part"
_ORGANIZATION_POLICY = "locations/global/securityPolicies/NAME"
_NAT = _part("routerNats", "routers", "RouterNat", "nats", "router")
_PEERING = _part("networkPeerings", "networks", "NetworkPeering", "peerings", "network", state={"network": "PATH"})
_INSTANCE = Recipe(unfilled=("reservationAffinity.key", "reservationAffinity.values"))
_TEMPLATE = Recipe(state={"id": "PATH"}, unfilled=tuple(f"properties.{path}" for path in _INSTANCE.unfilled))
_GROUP = Recipe(state={"id": "PATH"}, unfilled=("versions[].targetSize.fixed",))
# The provider reads some fields only where another has a certain value.
_HASHING = Recipe(body={"localityLbPolicy": "MAGLEV"})

_RECIPES = {
    "backend_service": _HASHING,
    "region_backend_service": _HASHING,
    "attached_disk": replace(
        _part("attachedDisks", "instances", "AttachedDisk", "disks", "instance"),
        state={"instance": "PATH", "disk": "part"},
        body={"source": f"{_API}projects/probe/zones/us-central1-a/disks/part"},
    ),
    "backend_bucket_signed_url_key": _member(
        "backendBucketKeys", "backendBuckets", {"backend_bucket": "NAME", "name": "part"}, _SIGNED
    ),
    "backend_service_signed_url_key": _member(
        "backendServiceKeys", "backendServices", {"backend_service": "NAME", "name": "part"}, _SIGNED
    ),
    "disk_async_replication": _member(
        "diskReplications",
        "disks",
        {"primary_disk": "PATH", "secondary_disk": [{"disk": _SECOND_DISK}]},
        {
            "asyncSecondaryDisks": {_SECOND_DISK: {"asyncReplicationDisk": {"disk": _API + _SECOND_DISK}}},
            "resourceStatus": {"asyncSecondaryDisks": {_SECOND_DISK: {"state": "ACTIVE"}}},
        },
        "zones",
    ),
    "disk_resource_policy_attachment": _member("diskPolicies", "disks", {"disk": "NAME", "name": "part"}, _SCHEDULE),
    "firewall_policy": Recipe(collection="firewallPolicies", scope="locations", state={"name": "NAME"}),
    "firewall_policy_association": replace(_ASSOCIATION, kind="firewallPolicyAssociations", scope="locations"),
    "firewall_policy_rule": replace(_FIREWALL_RULE, kind="firewallPolicyRules", scope="locations"),
    "firewall_policy_with_rules": Recipe(collection="firewallPolicies", scope="locations", state={"policy_id": "NAME"}),
    "global_network_endpoint": replace(_endpoint("global_network_endpoint_group"), kind="globalNetworkEndpoints"),
    "instance": _INSTANCE,
    "instance_from_template": _INSTANCE,
    "instance_group_manager": _GROUP,
    "instance_group_membership": Recipe(
        "instanceGroupMembers",
        "instanceGroups",
        at="",
        state={"instance_group": "NAME", "instance": _API + _VM},
        members=(_VM,),
    ),
    "instance_group_named_port": _member(
        "namedPorts",
        "instanceGroups",
        {"group": "NAME", "name": "part", "port": 80},
        {"namedPorts": [{"name": "part", "port": 80}]},
    ),
    "instance_settings": Recipe("instanceSettings", "instanceSettings", "zones", "InstanceSettings"),
    "instance_template": replace(_TEMPLATE, collection="instanceTemplates", scope="global"),
    "network_attachment": Recipe(unfilled=("connectionEndpoints",)),
    "network_endpoint": _endpoint("network_endpoint_group"),
    "network_endpoints": replace(
        _endpoint(""), kind="networkEndpointSets", state={"network_endpoint_group": "NAME"}, body={}, unfilled=()
    ),
    "network_firewall_policy_association": _ASSOCIATION,
    "network_firewall_policy_rule": _FIREWALL_RULE,
    "network_peering": _PEERING,
    "network_peering_routes_config": replace(_PEERING, state={"network": "NAME", "peering": "part"}),
    "organization_security_policy": Recipe(
        collection="securityPolicies", scope="locations", state={"policy_id": "NAME"}
    ),
    "organization_security_policy_association": _part(
        "organizationSecurityPolicyAssociations",
        "securityPolicies",
        "SecurityPolicyAssociation",
        "associations",
        "policy_id",
        scope="locations",
        state={"policy_id": _ORGANIZATION_POLICY},
    ),
    "organization_security_policy_rule": replace(
        _ARMOR_RULE,
        kind="organizationSecurityPolicyRules",
        scope="locations",
        state={"policy_id": _ORGANIZATION_POLICY, "priority": 7},
    ),
    "per_instance_config": _part(*_CONFIG, "instance_group_manager"),
    "project_cloud_armor_tier": _project(),
    "project_default_network_tier": _project(),
    "project_metadata": _project(),
    "project_metadata_item": Recipe(
        "projectMetadataItems",
        scope="projects",
        at="",
        state={"project": "NAME", "id": "part", "key": "part"},
        parent={"commonInstanceMetadata": {"items": [{"key": "part", "value": "text"}]}},
    ),
    "region_commitment": Recipe(unfilled=("existingReservations",)),
    "region_disk_resource_policy_attachment": _member(
        "diskPolicies", "disks", {"disk": "NAME", "name": "part"}, _SCHEDULE
    ),
    "region_instance_group_manager": _GROUP,
    "region_instance_template": _TEMPLATE,
    "region_network_endpoint": _endpoint("region_network_endpoint_group"),
    "region_network_firewall_policy_association": _ASSOCIATION,
    "region_network_firewall_policy_rule": _FIREWALL_RULE,
    "region_per_instance_config": _part(*_CONFIG, "region_instance_group_manager"),
    "region_security_policy_rule": _ARMOR_RULE,
    "resize_request": _part(
        "resizeRequests",
        "instanceGroupManagers",
        "InstanceGroupManagerResizeRequest",
        "/resizeRequests/part",
        "instance_group_manager",
        body={"zone": f"{_API}projects/probe/zones/us-central1-a"},
        unfilled=("status",),
    ),
    "resource_policy_attachment": _member(
        "instancePolicies", "instances", {"instance": "NAME", "name": "part"}, _SCHEDULE
    ),
    "route": Recipe(unfilled=("nextHopMed", "nextHopInterRegionCost")),
    "router_interface": _part("routerInterfaces", "routers", "RouterInterface", "interfaces", "router"),
    "router_nat": _NAT,
    "router_nat_address": replace(_NAT, state={"router": "NAME", "router_nat": "part"}),
    "router_peer": _part("routerPeers", "routers", "RouterBgpPeer", "bgpPeers", "router", body={"enable": "TRUE"}),
    "router_route_policy": _part("routePolicies", "routers", "RoutePolicy", "/routePolicies/part", "router"),
    "security_policy_rule": _ARMOR_RULE,
    "shared_vpc_host_project": _project(body={"xpnProjectStatus": "HOST"}),
    "shared_vpc_service_project": Recipe(
        "sharedVpcHosts",
        scope="projects",
        at="/xpnHost",
        state={"id": "probe/NAME", "host_project": "probe", "service_project": "NAME"},
        body={"name": "probe"},
    ),
    "snapshot_settings": Recipe("snapshotSettings", "snapshotSettings", "global", "SnapshotSettings"),
    "wire_group": _part("wireGroups", "crossSiteNetworks", "WireGroup", "/wireGroups/part", "cross_site_network"),
}

_GRANTS = {
    "member": ("iamMembers", {"role": ROLE, "member": MEMBER}),
    "binding": ("iamBindings", {"role": ROLE}),
    "policy": ("iamPolicies", {}),
}


def recipe_for(resource_type: ResourceType) -> Recipe:
    return _RECIPES.get(resource_type.name.removeprefix(PREFIX), Recipe())


def grant_recipe(resource_type: ResourceType, parent: Recipe) -> Recipe:
    """Return an IAM type's recipe, given that of the type that it grants access to."""
    kind, state = _GRANTS[resource_type.name.rpartition("_")[2]]
    required = (path for path, attribute in resource_type.attributes.items() if attribute.required)
    [link] = (path for path in required if "." not in path and path not in ("role", "member", "members", "policy_data"))
    body = {"version": 1, "etag": "ACAB", "bindings": [{"role": ROLE, "members": [MEMBER]}]}
    return Recipe(
        f"{parent.kind}.{kind}", parent.collection, parent.scope, "", "/iamPolicy", {link: "PATH", **state}, body
    )
