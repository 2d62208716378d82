"""Where the API keeps the attributes that the generator cannot find, and how the provider spells them."""

from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.machines import as_scope
from driftd.catalog.overrides import ASSIGNED, AT_CREATION, FILLED_IN, RANGE, SECRET, Override, Table, default
from driftd.catalog.records import facts_of
from driftd.catalog.tree import UNKNOWN, Document, LeftOut, pick
from driftd.model.refs import Ref

_IP_ENDPOINTS = "controlPlaneEndpointsConfig.ipEndpointsConfig"
_READ_ONLY_PORT = "insecureKubeletReadonlyPortEnabled"


def _as_specified(raw: Any, owner: Ref) -> str | None:
    text = values.as_any(raw, owner)
    return None if text.endswith("_UNSPECIFIED") else text


def _unspecified_is_unset(kind: str) -> Table:
    """The API and the provider each write an unset enum either as nothing or as ``…_UNSPECIFIED``."""
    texts = (path for path, fact in facts_of(kind).items() if fact.type == "text" and not fact.default)
    return {" ".join(texts): Override(convert=_as_specified)}


def _as_own_labels(raw: Any, _: Ref) -> dict[str, str]:
    """GKE writes these labels on every pool, and the provider never plans to remove them."""
    return {key: value for key, value in raw.items() if value and not key.startswith("goog-gke")}


def _as_own_node_labels(raw: Any, _: Ref) -> dict[str, str]:
    """GKE labels the nodes of a sandbox, and the provider never plans to remove that."""
    return {key: value for key, value in raw.items() if not key.startswith("sandbox.gke.io/")}


def _as_given_range(raw: Any, owner: Ref) -> Any:
    """A configuration may give only a size, such as /14, and leave the range to GKE."""
    return UNKNOWN if values.as_text(raw, owner).startswith("/") else raw


def _as_recurrence(raw: Any, owner: Ref) -> str:
    return "FREQ=DAILY" if raw == "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA,SU" else values.as_text(raw, owner)


def _off_unless_there(name: str, key: str) -> Override:
    """Read an add-on that is on as ``{}``, and off both when it is absent and when it says so."""
    return Override(
        in_state=lambda addons, _: addons.get(name, UNKNOWN) or [{"disabled": True}],
        in_api=lambda addons, _: addons.get(key, {"disabled": True}),
    )


def _authorized_networks(cluster: Document, _: Ref) -> Any:
    """A body without endpoints does not say who may call them, so the provider keeps what state has."""
    return pick(cluster, f"{_IP_ENDPOINTS}.authorizedNetworksConfig") if pick(cluster, _IP_ENDPOINTS) else UNKNOWN


def _is_private(cluster: Document, _: Ref) -> bool:
    return any(not endpoints.get("enablePublicEndpoint") for endpoints in pick(cluster, _IP_ENDPOINTS))


def _further_zones(cluster: Document, _: Ref) -> list[str]:
    return [zone for zone in pick(cluster, "locations") if zone != cluster.get("zone")]


def _networking_mode(cluster: Document, _: Ref) -> str:
    return "VPC_NATIVE" if any(pick(cluster, "ipAllocationPolicy.useIpAliases")) else "ROUTES"


def _shields_nodes(cluster: Document, _: Ref) -> Any:
    """The provider keeps its own default where the body says nothing."""
    return cluster["shieldedNodes"].get("enabled") if "shieldedNodes" in cluster else UNKNOWN


def _has_window(policy: Document) -> bool:
    """The provider records no policy, and so no exclusions, for a cluster without a window."""
    return bool(pick(policy, "window.dailyMaintenanceWindow") or pick(policy, "window.recurringWindow"))


def _recurring_window(policy: Document, _: Ref) -> Any:
    return None if pick(policy, "window.dailyMaintenanceWindow") else pick(policy, "window.recurringWindow")


def _fixed_end(exclusion: Document, _: Ref) -> Any:
    """GKE moves the end of an exclusion that lasts as long as a version's support."""
    return None if pick(exclusion, "maintenanceExclusionOptions.endTimeBehavior") else exclusion.get("endTime")


def _internal_only(config: Document, _: Ref) -> Any:
    return kind if (kind := config.get("loadBalancerType")) == "LOAD_BALANCER_TYPE_INTERNAL" else None


def _as_encryption(raw: Any, owner: Ref) -> str:
    """GKE may report either for a cluster that asked for encryption, and the provider takes them as equal."""
    return "ENCRYPTED" if raw == "ALL_OBJECTS_ENCRYPTION_ENABLED" else values.as_text(raw, owner)


# These globs match in a pool's own resource, and in each copy that a cluster has.
_NODES: Table = {
    "*node_config.metadata *.header.value": SECRET,
    "*node_config.resource_labels": Override(whole=_as_own_labels),
    "*node_config.labels": Override(whole=_as_own_node_labels),
    "*node_config.taint": Override(type="set", api="taints"),
    "*.taint.key": Override(api="key"),
    "*.taint.value": Override(api="value"),
    "*.taint.effect": Override(api="effect"),
    "*_ipv4_cidr_block": Override(convert=_as_given_range),
    "*.oauth_scopes": Override(convert=as_scope),
    "*.image_type": Override(convert=values.as_upper),
    "*.insecure_kubelet_readonly_port_enabled": Override(type="flag", convert=values.as_flag, api=_READ_ONLY_PORT),
    "*node_config.boot_disk": FILLED_IN,
    "*upgrade_settings.strategy": default("SURGE"),
    "autoscaling node_pool.autoscaling": Override(is_switch=True, where=lambda scaling: scaling.get("enabled")),
    # A pool's body has no size. It is filled in from the pool's groups.
    "node_count node_pool.node_count": Override(api="", in_api=lambda *_: UNKNOWN),
}

POOL: Table = {**_unspecified_is_unset("gke.nodePools"), **_NODES}

CLUSTER: Table = {
    **_unspecified_is_unset("gke.clusters"),
    **_NODES,
    "node_pool": Override(key="name"),
    "node_locations": Override(in_api=_further_zones),
    "node_pool_auto_config.node_kubelet_config": Override(api="nodeKubeletConfig"),
    "*.node_config_defaults.insecure_kubelet_readonly_port_enabled": Override(
        api=f"nodeKubeletConfig.{_READ_ONLY_PORT}"
    ),
    "enable_shielded_nodes": Override(in_api=_shields_nodes),
    "cluster_autoscaling.resource_limits": Override(key="resource_type"),
    "cluster_autoscaling.autoscaling_profile": default("BALANCED"),
    "addons_config.network_policy_config": _off_unless_there("network_policy_config", "networkPolicyConfig"),
    "addons_config.cloudrun_config": _off_unless_there("cloudrun_config", "cloudRunConfig"),
    "addons_config.cloudrun_config.load_balancer_type": Override(api="loadBalancerType", in_api=_internal_only),
    "networking_mode": Override(api="ipAllocationPolicy", in_api=_networking_mode, filled_in=True),
    "ip_allocation_policy": Override(where=lambda policy: policy.get("useIpAliases")),
    "ip_allocation_policy.stack_type": default("IPV4"),
    "ip_allocation_policy.pod_cidr_overprovision_config": Override(api="podCidrOverprovisionConfig"),
    "ip_allocation_policy.pod_cidr_overprovision_config.disabled": Override(api="disable"),
    "maintenance_policy": Override(where=_has_window),
    "*.daily_maintenance_window.start_time": Override(convert=lambda raw, owner: values.as_text(raw, owner).zfill(5)),
    "*.recurring_window": Override(in_api=_recurring_window),
    "*.recurring_window.recurrence": Override(convert=_as_recurrence),
    "*.maintenance_exclusion": Override(key="exclusion_name"),
    "*.maintenance_exclusion.end_time": Override(api="endTime", in_api=_fixed_end),
    "database_encryption.state": Override(convert=_as_encryption, default="DECRYPTED"),
    "master_authorized_networks_config": Override(
        is_switch=True, in_api=_authorized_networks, where=lambda networks: networks.get("enabled")
    ),
    "*.cidr_blocks": Override(key="cidr_block"),
    "*.cidr_blocks.cidr_block": RANGE,
    "private_cluster_config.enable_private_endpoint": Override(api=_IP_ENDPOINTS, in_api=_is_private),
    "*.ip_endpoints_config": Override(
        filled_in=True, in_api=lambda endpoints, _: endpoints.get("ipEndpointsConfig", {"enabled": True})
    ),
    "*.dns_endpoint_config.endpoint": ASSIGNED,
    "anonymous_authentication_config.mode": default("ENABLED"),
    # GKE began to report these for clusters that already existed.
    "rbac_binding_config ip_allocation_policy.network_tier_config": FILLED_IN,
    "master_auth remove_default_node_pool": AT_CREATION,
    "min_master_version": LeftOut("A lower bound, and GKE upgrades every control plane by itself"),
}
