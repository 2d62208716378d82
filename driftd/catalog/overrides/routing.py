"""Routes and routers, and the tunnels and interconnects that they route over."""

from typing import Any

from driftd.catalog import values
from driftd.catalog.overrides.override import FILLED_IN, NAME, RANGE, Override, Table, default, link
from driftd.catalog.tree import UNKNOWN, LeftOut
from driftd.model.refs import Ref, resolve


def _as_balancer(raw: Any, route: Ref) -> Any:
    """An address, or a forwarding rule."""
    address = values.as_address(raw, route)
    return resolve(raw, route, "forwardingRules", "").name if address is UNKNOWN else address


_ADVERTISING: Table = {
    "*advertise_mode": default("DEFAULT"),
    "*advertised_ip_ranges custom_learned_ip_ranges": Override(key="range"),
    "*.range": RANGE,
}

TABLES: dict[str, Table] = {
    "routes": {
        "network": link("networks"),
        "dest_range": RANGE,
        "priority": Override(default=1000, zero_is_a_value=True),
        "next_hop_gateway next_hop_instance next_hop_vpn_tunnel": NAME,
        "next_hop_ip": Override(convert=values.as_address, filled_in=True),
        "next_hop_ilb": Override(convert=_as_balancer),
        "next_hop_instance_zone": LeftOut("Part of `next_hop_instance`"),
    },
    "routers": {
        **_ADVERTISING,
        "network": link("networks"),
        "bgp.keepalive_interval": default(20),
        "bgp.identifier_range": FILLED_IN,
    },
    "routerNats": {
        "type": default("PUBLIC"),
        "endpoint_types": default(("ENDPOINT_TYPE_VM",)),
        "log_config.filter": default("ALL"),
        "rules": Override(key="rule_number"),
        "subnetwork": Override(first="name"),
    },
    "routerInterfaces": {"ip_version": default("IPV4"), "ip_range": FILLED_IN},
    "routerPeers": {
        **_ADVERTISING,
        "enable": Override(api="enable", default=True),
        # Google chooses these, and for a partner's attachment only once the partner has set it up.
        "*ip_address *nexthop_address": FILLED_IN,
        "import_policies export_policies": Override(ordered=True),
        "bfd.session_initialization_mode": default("DISABLED"),
        "bfd.min_*_interval": default(1000),
        "bfd.multiplier": default(5),
    },
    "routePolicies": {"terms": Override(key="priority")},
    "vpnTunnels": {"ike_version": default(2), "*_traffic_selector": RANGE},
    "interconnectAttachments": {
        # A partner sets these some time after the apply.
        "bandwidth vlan_tag8021q interconnect": FILLED_IN,
        "mtu": default("1440"),
        "stack_type": default("IPV4_ONLY"),
        "l2_forwarding.appliance_mappings": Override(key="vlan_id"),
    },
}
