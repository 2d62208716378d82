"""Routes and routers, and the tunnels and interconnects that they route over."""

from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.declare import kind, part
from driftd.catalog.entry import Field
from driftd.catalog.overrides import FILLED_IN, NAME, RANGE, Override, Table, default, link
from driftd.catalog.parts import BY_NAME, PartLayout, Request, below, inside, objects_at
from driftd.catalog.tree import UNKNOWN, Document, LeftOut
from driftd.model.refs import GLOBAL, REGIONS, Ref, resolve

DEFAULT_PRIORITY = 100
"""Google gives this priority to a BGP peer's routes where none is set."""


def _as_balancer(raw: Any, route: Ref) -> Any:
    """Read a route's next hop, which is an address or a forwarding rule."""
    address = values.as_address(raw, route)
    return resolve(raw, route, "forwardingRules", "").name if address is UNKNOWN else address


def _least_ports(nat: Document, key: str, switch: str) -> Any:
    """A NAT that sets no minimum gets 32 ports for each VM with dynamic allocation, and 64 without."""
    ports = nat.get(key)
    return ports if ports not in (None, 0, "0") else 32 if nat.get(switch) in (True, "true") else 64


def _declared_least_ports(nat: Document, _: Ref) -> Any:
    key = "min_ports_per_vm"
    return _least_ports(nat, key, "enable_dynamic_port_allocation") if key in nat else UNKNOWN


def _route_priority(field: str, key: str) -> Override:
    """State holds 0 for both 0 and no priority. Without the flag that tells them apart, that is read as ``None``."""

    def declared(peer: Document, _: Ref) -> Any:
        priority, is_zero = peer.get(field, UNKNOWN), peer.get(f"zero_{field}")
        if priority not in (None, 0, "0"):
            return priority
        return None if is_zero is None else 0 if is_zero else DEFAULT_PRIORITY

    return Override(
        # As a number, no value would be read as 0.
        type="text",
        convert=values.to_number(0),
        in_state=declared,
        in_api=lambda peer, _: peer.get(key, DEFAULT_PRIORITY),
    )


_ADVERTISING: Table = {
    "*advertise_mode": default("DEFAULT"),
    "*advertised_ip_ranges custom_learned_ip_ranges": Override(key="range"),
    "*.range": RANGE,
}

_ROUTE: Table = {
    "network": link("networks"),
    "dest_range": RANGE,
    "priority": Override(default=1000, zero_is_a_value=True),
    "next_hop_gateway next_hop_instance next_hop_vpn_tunnel": NAME,
    "next_hop_ip": Override(convert=values.as_address, filled_in=True),
    "next_hop_ilb": Override(convert=_as_balancer),
    "next_hop_instance_zone": LeftOut("Part of `next_hop_instance`"),
}

_ROUTER: Table = {
    **_ADVERTISING,
    "network": link("networks"),
    "bgp.keepalive_interval": default(20),
    "bgp.identifier_range": FILLED_IN,
}

_NAT: Table = {
    "type": default("PUBLIC"),
    "endpoint_types": default(("ENDPOINT_TYPE_VM",)),
    "min_ports_per_vm": Override(
        in_state=_declared_least_ports,
        in_api=lambda nat, _: _least_ports(nat, "minPortsPerVm", "enableDynamicPortAllocation"),
    ),
    "max_ports_per_vm": default(65536),
    "log_config.filter": default("ALL"),
    "rules": Override(key="rule_number"),
    "subnetwork": Override(first="name"),
}

_PEER: Table = {
    **_ADVERTISING,
    "enable": Override(api="enable", default=True),
    "advertised_route_priority": _route_priority("advertised_route_priority", "advertisedRoutePriority"),
    "custom_learned_route_priority": _route_priority("custom_learned_route_priority", "customLearnedRoutePriority"),
    # Google chooses these, and for a partner's attachment only once the partner has set it up.
    "*ip_address *nexthop_address": FILLED_IN,
    "import_policies export_policies": Override(ordered=True),
    "bfd.session_initialization_mode": default("DISABLED"),
    "bfd.min_*_interval": default(1000),
    "bfd.multiplier": default(5),
}

_GET_POLICY = Request("getRoutePolicy", permission="getRoutePolicy", key_parameter="policy")

KINDS = (
    kind(
        "routes",
        # No user can make a route with one of these next hops.
        Field("service_owned", lambda hops, _: bool(hops), api=("nextHopNetwork", "nextHopPeering", "nextHopHub")),
        overrides=_ROUTE,
        console_pages={GLOBAL: "networking/routes/details/{name}"},
    ),
    kind("routers", overrides=_ROUTER, console_pages={REGIONS: "hybrid/routers/details/{location}/{name}"}),
    part("routerNats", inside("nats", or_under="router_nat"), noun="NAT", overrides=_NAT),
    part("routerInterfaces", inside("interfaces"), overrides={"ip_version": default("IPV4"), "ip_range": FILLED_IN}),
    part("routerPeers", inside("bgpPeers"), overrides=_PEER),
    part(
        "routePolicies",
        PartLayout("routePolicies", BY_NAME, objects_at("resource"), request=_GET_POLICY),
        overrides={"terms": Override(key="priority")},
    ),
    kind(
        "vpnTunnels",
        overrides={"ike_version": default(2), "*_traffic_selector": RANGE},
        console_pages={REGIONS: "hybrid/vpn/tunnels/details/{location}/{name}"},
    ),
    kind("vpnGateways"),
    kind("targetVpnGateways"),
    kind("externalVpnGateways"),
    kind("interconnects"),
    kind("interconnectGroups"),
    kind("interconnectAttachmentGroups"),
    kind(
        "interconnectAttachments",
        overrides={
            # A partner sets these some time after the apply.
            "bandwidth vlan_tag8021q interconnect": FILLED_IN,
            "mtu": default("1440"),
            "stack_type": default("IPV4_ONLY"),
            "l2_forwarding.appliance_mappings": Override(key="vlan_id"),
        },
    ),
    kind("crossSiteNetworks"),
    part("wireGroups", below("wireGroups", "compute.wireGroups.list")),
)
