"""For each pair of kinds that `plan-deletes-in-use` knows, a resource and its user, in Terraform's JSON syntax."""

from dataclasses import dataclass

from driftd.catalog.registry import TERRAFORM_TYPES

GLOBAL, REGION = "projects/acme/global", "projects/acme/regions/us-central1"
LINK = "<link>"
"""Stands for the link to the resource that is used."""

_SERVICE, _MAP = f"{GLOBAL}/backendServices/other", f"{GLOBAL}/urlMaps/other"
_CERTIFICATES = [f"{GLOBAL}/sslCertificates/other"]
_NETWORK = {"network": f"{GLOBAL}/networks/other"}
_IMAGE = "projects/debian-cloud/global/images/debian-12-bookworm-v20260101"
_TEMPLATE = {"machine_type": "e2-small", "disk": {"source_image": _IMAGE}, "network_interface": _NETWORK}
_INTERNAL = {"load_balancing_scheme": "INTERNAL", "backend_service": f"{REGION}/backendServices/other", "target": None}
_HA = {"vpn_gateway": f"{REGION}/vpnGateways/other", "vpn_gateway_interface": 0}

# What each type requires.
_REQUIRED = {
    "autoscaler": {"autoscaling_policy": {"min_replicas": 0, "max_replicas": 1}},
    "backend_bucket": {"bucket_name": "static"},
    "external_vpn_gateway": {
        "redundancy_type": "SINGLE_IP_INTERNALLY_REDUNDANT",
        "interface": {"id": 0, "ip_address": "198.51.100.1"},
    },
    "firewall": {"source_ranges": ["10.0.0.0/8"], "allow": {"protocol": "icmp"}},
    "forwarding_rule": {"target": f"{REGION}/targetInstances/other"},
    "ha_vpn_gateway": _NETWORK,
    "health_check": {"tcp_health_check": {"port": 80}},
    "instance": {
        "machine_type": "e2-small",
        "boot_disk": {"initialize_params": {"image": _IMAGE}},
        "network_interface": _NETWORK,
        "allow_stopping_for_update": True,
    },
    "instance_group_manager": {
        "base_instance_name": "vm",
        "version": {"instance_template": "${google_compute_instance_template.other.id}"},
    },
    "instance_template": _TEMPLATE,
    "interconnect_attachment": {"type": "PARTNER"},
    "managed_ssl_certificate": {"managed": {"domains": ["example.com"]}},
    "network": {"auto_create_subnetworks": False},
    "network_endpoint_group": _NETWORK,
    "node_group": {"initial_size": 1},
    "node_template": {"node_type": "n1-node-96-624"},
    "packet_mirroring": {"network": {"url": _NETWORK["network"]}, "mirrored_resources": {"tags": ["web"]}},
    "resource_policy": {
        "snapshot_schedule_policy": {"schedule": {"daily_schedule": {"days_in_cycle": 1, "start_time": "04:00"}}}
    },
    "route": {"dest_range": "0.0.0.0/0", "next_hop_gateway": "default-internet-gateway"},
    "router": _NETWORK,
    "router_nat": {
        "router": "${google_compute_router.other.name}",
        "nat_ip_allocate_option": "AUTO_ONLY",
        "source_subnetwork_ip_ranges_to_nat": "ALL_SUBNETWORKS_ALL_IP_RANGES",
    },
    "service_attachment": {
        "target_service": f"{REGION}/forwardingRules/other",
        "nat_subnets": [f"{REGION}/subnetworks/other"],
        "connection_preference": "ACCEPT_AUTOMATIC",
        "enable_proxy_protocol": False,
    },
    "subnetwork": _NETWORK | {"ip_cidr_range": "10.0.0.0/24"},
    "target_grpc_proxy": {"url_map": _MAP},
    "target_http_proxy": {"url_map": _MAP},
    "target_https_proxy": {"url_map": _MAP, "ssl_certificates": _CERTIFICATES},
    "target_instance": {"instance": "projects/acme/zones/us-central1-a/instances/other"},
    "target_ssl_proxy": {"backend_service": _SERVICE, "ssl_certificates": _CERTIFICATES},
    "target_tcp_proxy": {"backend_service": _SERVICE},
    "url_map": {"default_service": _SERVICE},
    "vpn_gateway": _NETWORK,
    "vpn_tunnel": {"shared_secret": "not-a-secret", "peer_ip": "15.0.0.120"},
}

# By the type that is used, its users' types and how each refers to it.
_USERS = {
    "address": {
        "forwarding_rule": {"ip_address": LINK},
        "router_nat": {"nat_ip_allocate_option": "MANUAL_ONLY", "nat_ips": [LINK]},
    },
    "backend_bucket": {"url_map": {"default_service": LINK}},
    "backend_service": {
        "target_ssl_proxy": {"backend_service": LINK},
        "target_tcp_proxy": {"backend_service": LINK},
        "url_map": {
            "host_rule": {"hosts": ["*"], "path_matcher": "all"},
            "path_matcher": {"name": "all", "default_service": LINK},
        },
    },
    "external_vpn_gateway": {
        "vpn_tunnel": _HA | {"peer_ip": None, "peer_external_gateway": LINK, "peer_external_gateway_interface": 0}
    },
    "forwarding_rule": {
        "packet_mirroring": {"collector_ilb": {"url": LINK}},
        "service_attachment": {"target_service": LINK},
    },
    "ha_vpn_gateway": {"vpn_tunnel": _HA | {"vpn_gateway": LINK}},
    "health_check": {
        "backend_service": {"health_checks": [LINK]},
        "instance_group_manager": {"auto_healing_policies": {"health_check": LINK, "initial_delay_sec": 60}},
    },
    "http_health_check": {"backend_service": {"health_checks": [LINK]}, "target_pool": {"health_checks": [LINK]}},
    "https_health_check": {"backend_service": {"health_checks": [LINK]}},
    "instance_group": {"backend_service": {"backend": {"group": LINK}}},
    "instance_group_manager": {
        "autoscaler": {"target": LINK},
        "backend_service": {"backend": {"group": f'${{replace("{LINK}", "GroupManagers", "Groups")}}'}},
    },
    "instance_template": {"instance_group_manager": {"version": {"instance_template": LINK}}},
    "managed_ssl_certificate": {
        "target_https_proxy": {"ssl_certificates": [LINK]},
        "target_ssl_proxy": {"ssl_certificates": [LINK]},
    },
    "network": {
        **{
            user: {"network": LINK}
            for user in (
                *("firewall", "ha_vpn_gateway", "network_endpoint_group"),
                *("route", "router", "subnetwork", "vpn_gateway"),
            )
        },
        "forwarding_rule": _INTERNAL | {"network": LINK},
        "global_address": {"address_type": "INTERNAL", "purpose": "VPC_PEERING", "prefix_length": 16, "network": LINK},
        "instance": {"network_interface": {"network": LINK}},
    },
    "network_endpoint_group": {"backend_service": {"backend": {"group": LINK}}},
    "node_template": {"node_group": {"node_template": LINK}},
    "region_backend_service": {"forwarding_rule": _INTERNAL | {"backend_service": LINK}},
    "resource_policy": {
        "disk_resource_policy_attachment": {
            "name": f'${{basename("{LINK}")}}',
            "disk": "${google_compute_disk.other.name}",
        },
        "instance": {"resource_policies": [LINK]},
    },
    "router": {"interconnect_attachment": {"router": LINK}, "vpn_tunnel": _HA | {"router": LINK}},
    "security_policy": {"backend_bucket": {"edge_security_policy": LINK}, "backend_service": {"security_policy": LINK}},
    "ssl_policy": {"target_https_proxy": {"ssl_policy": LINK}, "target_ssl_proxy": {"ssl_policy": LINK}},
    "subnetwork": {
        "address": {"address_type": "INTERNAL", "subnetwork": LINK},
        "forwarding_rule": _INTERNAL | {"subnetwork": LINK},
        "instance": {"network_interface": {"subnetwork": LINK}},
        "network_endpoint_group": {"subnetwork": LINK},
        "router_nat": {
            "source_subnetwork_ip_ranges_to_nat": "LIST_OF_SUBNETWORKS",
            "subnetwork": {"name": LINK, "source_ip_ranges_to_nat": ["ALL_IP_RANGES"]},
        },
        "service_attachment": {"nat_subnets": [LINK]},
    },
    **{
        f"target_{protocol}_proxy": {"global_forwarding_rule": {"target": LINK}}
        for protocol in ("grpc", "http", "https", "ssl", "tcp")
    },
    "target_instance": {"forwarding_rule": {"target": LINK}},
    "target_pool": {"forwarding_rule": {"target": LINK}, "instance_group_manager": {"target_pools": [LINK]}},
    "url_map": {f"target_{protocol}_proxy": {"url_map": LINK} for protocol in ("grpc", "http", "https")},
    "vpn_gateway": {"forwarding_rule": {"target": LINK}, "vpn_tunnel": {"target_vpn_gateway": LINK}},
}


@dataclass(frozen=True)
class Pair:
    number: int
    used: str
    user: str

    @property
    def address(self):
        return f"google_compute_{self.used}.used_{self.number}"

    @property
    def user_address(self):
        return f"google_compute_{self.user}.user_{self.number}"

    @property
    def collections(self):
        kinds = (TERRAFORM_TYPES[f"google_compute_{name}"][0] for name in (self.used, self.user))
        return tuple((kind.parent or kind).collection for kind in kinds)

    @property
    def link(self):
        """Known at plan time, so that a replacement under the same name leaves the user as it is."""
        scope = TERRAFORM_TYPES[f"google_compute_{self.used}"][1].type
        place = {"global": GLOBAL, "regions": REGION, "zones": "projects/acme/zones/us-central1-a"}[scope]
        return f"https://www.googleapis.com/compute/v1/{place}/{self.collections[0]}/${{{self.address}.name}}"


PAIRS = [Pair(number, *types) for number, types in enumerate((used, user) for used in _USERS for user in _USERS[used])]


def configuration(suffix="", **more):
    """``suffix`` ends the name of each resource that is used, and ``more`` is added to its block."""
    blocks = {
        "google_compute_instance_template.other": {"name": "other", **_TEMPLATE},
        "google_compute_router.other": {"name": "other", **_NETWORK},
        "google_compute_disk.other": {"name": "other"},
    }
    for pair in PAIRS:
        blocks[pair.address] = {"name": f"used-{pair.number}{suffix}", **_REQUIRED.get(pair.used, {}), **more}
        own = _linked(_USERS[pair.used][pair.user], pair.link)
        blocks[pair.user_address] = {"name": f"user-{pair.number}", **_REQUIRED.get(pair.user, {}), **own}
    resources = {}
    for address, block in blocks.items():
        type_name, name = address.split(".")
        resources.setdefault(type_name, {})[name] = block
    return {"resource": resources}


def _linked(value, link):
    if isinstance(value, dict):
        return {key: _linked(each, link) for key, each in value.items()}
    if isinstance(value, list):
        return [_linked(each, link) for each in value]
    return value.replace(LINK, link) if isinstance(value, str) else value
