"""GKE's clusters and node pools: what GKE changes by itself, and what opens a control plane to more callers."""

from driftd.catalog.ranges import covers_addresses
from driftd.catalog.rest.meaning import Case, Caution, Meaning
from driftd.catalog.services.gke import attributes, pools
from driftd.catalog.sets import members_of
from driftd.model.changes import Change

_NETWORKS = "master_authorized_networks_config"
_DNS_ENDPOINT = "control_plane_endpoints_config.dns_endpoint_config"
_HAS_IP_ENDPOINTS = "control_plane_endpoints_config.ip_endpoints_config.enabled"

# Each field admits more callers when it takes this value.
_OPEN = {
    _HAS_IP_ENDPOINTS: True,
    f"{_DNS_ENDPOINT}.allow_external_traffic": True,
    f"{_DNS_ENDPOINT}.enable_k8s_certs_via_dns": True,
    f"{_DNS_ENDPOINT}.enable_k8s_tokens_via_dns": True,
    "anonymous_authentication_config.mode": "ENABLED",
    "enable_legacy_abac": True,
}
_OPEN_BY_IP = {
    _NETWORKS: None,
    f"{_NETWORKS}.gcp_public_cidrs_access_enabled": True,
    f"{_NETWORKS}.private_endpoint_enforcement_enabled": False,
    "private_cluster_config.enable_private_endpoint": False,
    "private_cluster_config.master_global_access_config.enabled": True,
}

_DEFAULT_ADD_ONS = tuple(
    f"addons_config.{name}_config.enabled"
    for name in (
        *("dns_cache", "gce_persistent_disk_csi_driver", "gcp_filestore_csi_driver", "gcs_fuse_csi_driver"),
        *("parallelstore_csi_driver", "stateful_ha"),
    )
)
"""GKE turns these on by default, in some versions or modes."""


def _admits_more(case: Case, change: Change) -> bool:
    has_ip_endpoints = case.in_cloud(_HAS_IP_ENDPOINTS)
    if change.field == f"{_NETWORKS}.cidr_blocks":
        return has_ip_endpoints and not covers_addresses(case.in_state(change.field), members_of(change.actual))
    open_values = _OPEN | _OPEN_BY_IP if has_ip_endpoints else _OPEN
    return change.field in open_values and open_values[change.field] == change.actual


def _has_new_defaults(case: Case) -> bool:
    """Defaults change with the control plane's version, and under Autopilot at any time."""
    is_upgraded = pools.is_newer(case.in_cloud("currentMasterVersion"), case.in_state("master_version"))
    return is_upgraded or pools.is_autopilot(case)


def _unless_new_default(case: Case, change: Change) -> Change | None:
    """State has a value, if only ``false``, for whatever a configuration has set."""
    return None if case.in_state(change.field) is None and _has_new_defaults(case) else change


def _without_new_metrics(case: Case, change: Change) -> Change | None:
    return change.only(lambda edit: edit.before) if _has_new_defaults(case) else change


def _unless_autopilot(case: Case, change: Change) -> Change | None:
    return None if pools.is_autopilot(case) else change


def _unless_registered_by_fleet(case: Case, change: Change) -> Change | None:
    """A membership that was made through the fleet's own API shows in the cluster, and the provider leaves it."""
    return None if case.in_cloud("fleet.preRegistered") and not case.in_state("fleet.project") else change


def _without_added_scope(_: Case, change: Change) -> Change | None:
    """GKE adds this scope to those of the pools that it provisions."""
    return change.only(lambda edit: edit.after != "monitoring.write")


def _caution(change: Change) -> Caution | None:
    if change.field not in ("enable_l4_ilb_subsetting", "enable_fqdn_network_policy") or not change.actual:
        return None
    return Caution(
        f"An apply that turns `{change.field}` off would replace this cluster, with all that runs in it.",
        f"Terraform cannot turn `{change.field}` off in place.",
    )


MEANINGS = {
    "clusters": Meaning(
        noun="GKE cluster",
        console="kubernetes/clusters/details/{location}/{name}/details",
        overrides=attributes.CLUSTER,
        body=pools.cluster_with_facts,
        state=pools.with_recorded_taints,
        state_marks=(pools.RECORDED_TAINTS, "master_version", "remove_default_node_pool", *_DEFAULT_ADD_ONS),
        api_marks=(pools.POOL_FACTS, "currentMasterVersion", "fleet.preRegistered"),
        reads=pools.cluster_reads,
        sides=pools.cluster_sides,
        allowances={
            " ".join((*_DEFAULT_ADD_ONS, "pod_autoscaling.hpa_profile")): _unless_new_default,
            "monitoring_config.enable_components": _without_new_metrics,
            # The provider plans no change to these under Autopilot.
            "cluster_autoscaling.resource_limits* cluster_autoscaling.autoscaling_profile dns_config.* "
            "*.auto_provisioning_defaults.disk_* *.auto_provisioning_defaults.image_type": _unless_autopilot,
            "*.auto_provisioning_defaults.oauth_scopes": _without_added_scope,
            "fleet.*": _unless_registered_by_fleet,
        },
        widens=_admits_more,
        caution=_caution,
    ),
    "nodePools": Meaning(
        noun="node pool",
        console="kubernetes/nodepool/{location}/{cluster}/{name}",
        overrides=attributes.POOL,
        body=pools.pool_with_facts,
        state=pools.with_recorded_taints,
        state_marks=(pools.RECORDED_TAINTS,),
        api_marks=(pools.POOL_FACTS,),
        reads=pools.pool_reads,
        sides=pools.pool_sides,
    ),
}
