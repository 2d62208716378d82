"""Find the function that carries out each write."""

from collections.abc import Callable

from driftd.sim.compute import resources
from driftd.sim.compute.families import (
    disks,
    endpoints,
    groups,
    iam,
    instances,
    members,
    networking,
    policies,
    projects,
    routing,
)
from driftd.sim.compute.paths import Target
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.compute.schema import SETTERS
from driftd.sim.messages import Body

Handler = Callable[[WriteRequest], Body | None]
"""A handler returns a body only if its method answers with one in place of an operation."""

_STANDARD_VERBS = {"POST": "insert", "PATCH": "patch", "PUT": "update", "DELETE": "delete"}

_ANY_COLLECTION: dict[str, Handler] = {
    "insert": resources.insert,
    "patch": resources.patch,
    "update": resources.update,
    "delete": resources.delete,
    "setIamPolicy": iam.set_policy,
    "setLabels": resources.set_labels,
}
_ANY_POLICY: dict[str, Handler] = {
    "addAssociation": policies.add_association,
    "addRule": policies.add_rule,
    "insert": policies.insert,
    "patchRule": policies.patch_rule,
    "removeAssociation": policies.remove_association,
    "removeRule": policies.remove_rule,
}
_PROJECT: dict[str, Handler] = {
    "disableXpnHost": projects.disable_host,
    "disableXpnResource": projects.disable_service,
    "enableXpnHost": projects.enable_host,
    "enableXpnResource": projects.enable_service,
    "setCommonInstanceMetadata": projects.set_metadata,
    "setDefaultNetworkTier": projects.set_network_tier,
}
_HANDLERS: dict[tuple[str, str], Handler] = {
    **{(collection, verb): handler for collection in policies.POLICIES for verb, handler in _ANY_POLICY.items()},
    **dict.fromkeys(SETTERS, resources.set_fields),
    ("addresses", "insert"): networking.insert_address,
    ("autoscalers", "delete"): groups.delete_autoscaler,
    ("autoscalers", "insert"): groups.insert_autoscaler,
    ("backendBuckets", "addSignedUrlKey"): networking.add_signed_url_key,
    ("backendBuckets", "deleteSignedUrlKey"): networking.delete_signed_url_key,
    ("backendBuckets", "patch"): networking.patch_backend,
    ("backendBuckets", "setEdgeSecurityPolicy"): networking.set_edge_security_policy,
    ("backendBuckets", "update"): networking.update_backend,
    ("backendServices", "addSignedUrlKey"): networking.add_signed_url_key,
    ("backendServices", "deleteSignedUrlKey"): networking.delete_signed_url_key,
    ("backendServices", "patch"): networking.patch_backend,
    ("backendServices", "setEdgeSecurityPolicy"): networking.set_edge_security_policy,
    ("backendServices", "update"): networking.update_backend,
    ("disks", "addResourcePolicies"): disks.add_resource_policies,
    ("disks", "createSnapshot"): disks.create_snapshot,
    ("disks", "insert"): disks.insert,
    ("disks", "removeResourcePolicies"): disks.remove_resource_policies,
    ("disks", "resize"): disks.resize,
    ("firewallPolicies", "addPacketMirroringRule"): policies.add_rule,
    ("firewallPolicies", "patchPacketMirroringRule"): policies.patch_rule,
    ("firewallPolicies", "removePacketMirroringRule"): policies.remove_rule,
    ("forwardingRules", "insert"): networking.insert_forwarding_rule,
    # In a recording, this PUT kept the field that it left out.
    ("httpsHealthChecks", "update"): resources.patch,
    ("images", "deprecate"): disks.deprecate_image,
    ("images", "insert"): disks.insert_copy,
    ("instanceGroupManagers", "abandonInstances"): groups.release_instances,
    ("instanceGroupManagers", "applyUpdatesToInstances"): groups.apply_updates,
    ("instanceGroupManagers", "createInstances"): groups.create_instances,
    ("instanceGroupManagers", "delete"): groups.delete,
    ("instanceGroupManagers", "deleteInstances"): groups.release_instances,
    ("instanceGroupManagers", "deletePerInstanceConfigs"): groups.delete_configs,
    ("instanceGroupManagers", "insert"): groups.insert,
    ("instanceGroupManagers", "patch"): groups.patch,
    ("instanceGroupManagers", "resize"): groups.resize,
    ("instanceGroupManagers", "setInstanceTemplate"): groups.set_instance_template,
    ("instanceGroupManagers", "setTargetPools"): groups.set_target_pools,
    ("instanceGroupManagers", "updatePerInstanceConfigs"): groups.update_configs,
    ("instanceGroups", "addInstances"): members.add_instances,
    ("instanceGroups", "delete"): members.delete_group,
    ("instanceGroups", "removeInstances"): members.remove_instances,
    ("instanceGroups", "setNamedPorts"): groups.set_named_ports,
    ("instanceTemplates", "insert"): instances.insert_template,
    ("instances", "addAccessConfig"): instances.add_access_config,
    ("instances", "addResourcePolicies"): disks.add_resource_policies,
    ("instances", "attachDisk"): instances.attach_disk,
    ("instances", "delete"): instances.delete,
    ("instances", "deleteAccessConfig"): instances.delete_access_config,
    ("instances", "detachDisk"): instances.detach_disk,
    ("instances", "insert"): instances.insert,
    ("instances", "removeResourcePolicies"): disks.remove_resource_policies,
    ("instances", "setDeletionProtection"): instances.set_deletion_protection,
    ("instances", "setMetadata"): instances.set_items,
    ("instances", "setScheduling"): instances.set_scheduling,
    ("instances", "setServiceAccount"): instances.set_service_account,
    ("instances", "setTags"): instances.set_items,
    ("instances", "start"): instances.set_power,
    ("instances", "stop"): instances.set_power,
    ("instantSnapshots", "insert"): disks.insert_copy,
    ("networkEndpointGroups", "attachNetworkEndpoints"): endpoints.attach,
    ("networkEndpointGroups", "detachNetworkEndpoints"): endpoints.detach,
    ("networks", "addPeering"): routing.add_peering,
    ("networks", "removePeering"): routing.remove_peering,
    ("networks", "updatePeering"): routing.update_peering,
    ("routers", "deleteRoutePolicy"): routing.delete_route_policy,
    ("routers", "updateRoutePolicy"): routing.update_route_policy,
    ("snapshots", "insert"): disks.insert_copy,
    ("targetPools", "addHealthCheck"): networking.add_health_check,
    ("targetPools", "addInstance"): networking.add_instance,
    ("targetPools", "removeHealthCheck"): networking.remove_health_check,
    ("targetPools", "removeInstance"): networking.remove_instance,
    ("targetPools", "setBackup"): networking.set_backup,
    ("vpnGateways", "insert"): routing.insert_gateway,
    ("vpnTunnels", "insert"): routing.insert_tunnel,
}


def verb_of(method: str, target: Target) -> str:
    return target.verb or _STANDARD_VERBS[method]


def handler_of(method: str, target: Target) -> Handler | None:
    """Return the handler for one of Compute's methods, or None if the simulator lacks it."""
    verb = verb_of(method, target)
    if not target.collection:
        return _PROJECT.get(verb)
    if target.collection in projects.SETTINGS:
        return projects.patch_settings if verb == "patch" else None
    return _HANDLERS.get((target.collection, verb), _ANY_COLLECTION.get(verb))
