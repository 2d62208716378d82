"""Addresses, firewalls, networks, subnetworks, routes and routers."""

from typing import Any

from driftd.catalog.attributes import builders as w
from driftd.catalog.attributes.builders import flag, link, number, text, texts
from driftd.catalog.tree import UNKNOWN, Document, Leaf, LeftOut
from driftd.model.refs import Ref, resolve

ADDRESS = w.resource(
    {
        "description": text(),
        "address": text(convert=w.as_address, computed=True),
        "address_type": text(default="EXTERNAL"),
        "ip_version": text(default="IPV4"),
        "prefix_length": number(computed=True),
        "purpose": text(),
        "network": link("networks"),
        "subnetwork": text(convert=w.as_subnetwork, computed=True),
        "network_tier": text(default="PREMIUM"),
        "labels": w.LABELS,
        **w.leave(w.AT_CREATION, "ip_collection ipv6_endpoint_type"),
    }
)

_PROTOCOLS = {"1": "icmp", "4": "ipip", "6": "tcp", "17": "udp", "50": "esp", "51": "ah", "132": "sctp"}
_SOURCES = (
    ("source_ranges", "source_tags", "source_service_accounts"),
    ("sourceRanges", "sourceTags", "sourceServiceAccounts"),
)
ANYWHERE = "0.0.0.0/0"


def _as_traffic(rules: Any, owner: Ref) -> tuple[str, ...]:
    """Such as ``icmp``, ``tcp:80`` and ``tcp:8000-8080``, however they are grouped into rules."""
    traffic: set[str] = set()
    for rule in rules:
        protocol = str(rule.get("protocol") or rule.get("IPProtocol")).lower()
        protocol = _PROTOCOLS.get(protocol, protocol)
        traffic.update([f"{protocol}:{w.as_ports(ports, owner)}" for ports in rule.get("ports") or ()] or [protocol])
    return tuple(sorted(traffic))


def _ranges(direction: str, in_state: tuple[str, ...], in_api: tuple[str, ...]) -> Leaf:
    """A rule that names no peer at all is about every address, whether or not that is written down."""

    def find(rule: Document, keys: tuple[str, ...]) -> Any:
        is_open = (rule.get("direction") or "INGRESS") == direction and not any(map(rule.get, keys))
        return [ANYWHERE] if is_open else rule.get(keys[0])

    return texts(
        convert=w.as_range,
        in_state=lambda rule, _: find(rule, in_state) if in_state[0] in rule else UNKNOWN,
        in_api=lambda rule, _: find(rule, in_api),
    )


FIREWALL = w.resource(
    {
        "description": text(),
        "network": link("networks"),
        "direction": text(default="INGRESS"),
        "priority": number(default=1000, zero_is_a_value=True),
        "disabled": flag(),
        "allow": Leaf(api="allowed", convert=_as_traffic, empty=()),
        "deny": Leaf(api="denied", convert=_as_traffic, empty=()),
        "source_ranges": _ranges("INGRESS", *_SOURCES),
        "destination_ranges": _ranges("EGRESS", ("destination_ranges",), ("destinationRanges",)),
        **{f"{end}_{what}": texts() for end in ("source", "target") for what in ("tags", "service_accounts")},
        "log_config": w.block(
            {"metadata": text(default="INCLUDE_ALL_METADATA")},
            where=lambda log: log.get("enable"),
            in_state=lambda rule, _: (
                rule.get("log_config", UNKNOWN) or ([{}] if rule.get("enable_logging") is True else [])
            ),
        ),
        "enable_logging": LeftOut("The older spelling of `log_config`"),
        "params": w.WRITE_ONLY,
    }
)

NETWORK = w.resource(
    {
        "description": text(),
        "auto_create_subnetworks": flag(),
        "routing_mode": text("routingConfig.routingMode", default="REGIONAL"),
        "bgp_best_path_selection_mode": text("routingConfig.bgpBestPathSelectionMode", default="LEGACY"),
        "bgp_always_compare_med": flag("routingConfig.bgpAlwaysCompareMed"),
        "bgp_inter_region_cost": text("routingConfig.bgpInterRegionCost", default="DEFAULT"),
        "mtu": number(default=1460),
        "enable_ula_internal_ipv6": flag(),
        "network_firewall_policy_enforcement_order": text(default="AFTER_CLASSIC_FIREWALL"),
        "internal_ipv6_range": w.ASSIGNED,
        "network_profile": w.AT_CREATION,
        **w.leave(w.PROVIDER_ONLY, "delete_bgp_always_compare_med delete_default_routes_on_create"),
        "params": w.WRITE_ONLY,
    }
)


def _custom_fields(log: Document, key: str) -> Any:
    return log.get(key) if log.get("metadata") == "CUSTOM_METADATA" else UNKNOWN


SUBNETWORK = w.resource(
    {
        "description": text(),
        "network": link("networks"),
        "ip_cidr_range": text(convert=w.as_range, computed=True),
        "secondary_ip_range": w.members(
            {
                "range_name": text(),
                "ip_cidr_range": text(convert=w.as_range, computed=True),
                "reserved_internal_range": w.AT_CREATION,
            },
            "secondaryIpRanges",
            key="range_name",
        ),
        "private_ip_google_access": flag(),
        "private_ipv6_google_access": text(default="DISABLE_GOOGLE_ACCESS"),
        "purpose": text(default="PRIVATE", convert=lambda raw, _: raw.removesuffix("_RFC_1918")),
        "role": text(),
        "stack_type": text(default="IPV4_ONLY"),
        "ipv6_access_type": text(),
        "allow_subnet_cidr_routes_overlap": flag(),
        "log_config": w.block(
            {
                "aggregation_interval": text(default="INTERVAL_5_SEC"),
                "flow_sampling": number(default=0.5, zero_is_a_value=True),
                "metadata": text(default="INCLUDE_ALL_METADATA"),
                "metadata_fields": texts(
                    in_state=lambda log, _: _custom_fields(log, "metadata_fields"),
                    in_api=lambda log, _: _custom_fields(log, "metadataFields"),
                ),
                "filter_expr": text(default="true"),
            },
            where=lambda log: log.get("enable"),
        ),
        **w.leave(w.ASSIGNED, "external_ipv6_prefix internal_ipv6_prefix"),
        **w.leave(w.AT_CREATION, "ip_collection reserved_internal_range resolve_subnet_mask"),
        "send_secondary_ip_range_if_empty": w.PROVIDER_ONLY,
        "params": w.WRITE_ONLY,
    }
)


def _as_balancer(raw: Any, route: Ref) -> Any:
    """An address, or a forwarding rule."""
    address = w.as_address(raw, route)
    return resolve(raw, route, "forwardingRules", "").name if address is UNKNOWN else address


ROUTE = w.resource(
    {
        "description": text(),
        "network": link("networks"),
        "dest_range": text(convert=w.as_range),
        "priority": number(default=1000, zero_is_a_value=True),
        "tags": texts(),
        **{f"next_hop_{hop}": text(convert=w.as_name) for hop in ("gateway", "instance", "vpn_tunnel")},
        "next_hop_ip": text(convert=w.as_address, computed=True),
        "next_hop_ilb": text(convert=_as_balancer),
        "next_hop_instance_zone": LeftOut("Part of `next_hop_instance`"),
        "params": w.WRITE_ONLY,
    }
)

ROUTER = w.resource(
    {
        "description": text(),
        "network": link("networks"),
        "encrypted_interconnect_router": flag(),
        "bgp": w.settings(
            {
                "asn": number(),
                "advertise_mode": text(default="DEFAULT"),
                "advertised_groups": texts(),
                "advertised_ip_ranges": w.members(
                    {"range": text(convert=w.as_range), "description": text()}, key="range"
                ),
                "keepalive_interval": number(default=20),
                "identifier_range": w.ASSIGNED,
            }
        ),
        "md5_authentication_keys": w.WRITE_ONLY,
        "params": w.WRITE_ONLY,
    }
)
