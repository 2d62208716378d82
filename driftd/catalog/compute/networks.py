"""Networks, and the subnetworks, firewalls and addresses on them."""

from collections.abc import Collection
from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.declare import kind, part
from driftd.catalog.compute.fields import CREATED, as_subnetwork
from driftd.catalog.entry import Field
from driftd.catalog.overrides import AT_CREATION, FILLED_IN, RANGE, Override, Table, default, link
from driftd.catalog.parts import inside
from driftd.catalog.tree import UNKNOWN, Document, LeftOut
from driftd.model.refs import GLOBAL, REGIONS, Ref

_ADDRESS: Table = {
    "address": Override(convert=values.as_address),
    "address_type": default("EXTERNAL"),
    "ip_version": default("IPV4"),
    "network": link("networks"),
    "subnetwork": Override(convert=as_subnetwork),
    "address prefix_length subnetwork": FILLED_IN,
    "network_tier": default("PREMIUM"),
}

_PROTOCOLS = {"1": "icmp", "4": "ipip", "6": "tcp", "17": "udp", "50": "esp", "51": "ah", "132": "sctp"}
_SOURCES = (
    ("source_ranges", "source_tags", "source_service_accounts"),
    ("sourceRanges", "sourceTags", "sourceServiceAccounts"),
)
ANYWHERE = "0.0.0.0/0"


def keeps_lone_range(live: Collection[str], *, declared: int) -> bool:
    """Return whether an apply leaves a firewall's live ``source_ranges`` in place, given how many its block has.

    The provider takes a lone ``0.0.0.0/0`` for Google's default, and plans to keep it beside one declared range.
    Where none is declared it may plan to remove another lone range, but then sends no request.
    """
    return len(live) == 1 and (declared == 0 or (declared == 1 and ANYWHERE in live))


def as_protocol(raw: Any, _: Ref) -> str:
    """Spell a protocol by its name where it has a well-known one."""
    return _PROTOCOLS.get(str(raw).lower(), str(raw).lower())


def _as_traffic(rules: Any, owner: Ref) -> tuple[str, ...]:
    """Flatten rules to entries such as ``icmp``, ``tcp:80`` and ``tcp:8000-8080``, however they were grouped."""
    traffic: set[str] = set()
    for rule in rules:
        protocol = as_protocol(rule.get("protocol") or rule.get("IPProtocol"), owner)
        traffic.update(
            [f"{protocol}:{values.as_ports(ports, owner)}" for ports in rule.get("ports") or ()] or [protocol]
        )
    return tuple(sorted(traffic))


def _ranges(direction: str, in_state: tuple[str, ...], in_api: tuple[str, ...]) -> Override:
    """A rule that names no peer at all is about every address, whether or not that is written down."""

    def find(rule: Document, keys: tuple[str, ...]) -> Any:
        is_open = (rule.get("direction") or "INGRESS") == direction and not any(map(rule.get, keys))
        return [ANYWHERE] if is_open else rule.get(keys[0])

    return Override(
        convert=values.as_range,
        in_state=lambda rule, _: find(rule, in_state) if in_state[0] in rule else UNKNOWN,
        in_api=lambda rule, _: find(rule, in_api),
    )


_FIREWALL: Table = {
    "network": link("networks"),
    "direction": default("INGRESS"),
    "priority": Override(default=1000, zero_is_a_value=True),
    "allow deny": Override(type="texts", whole=_as_traffic),
    "source_ranges": _ranges("INGRESS", *_SOURCES),
    "destination_ranges": _ranges("EGRESS", ("destination_ranges",), ("destinationRanges",)),
    "log_config": Override(
        is_switch=True,
        where=lambda log: log.get("enable"),
        in_state=lambda rule, _: (
            rule.get("log_config", UNKNOWN) or ([{}] if rule.get("enable_logging") is True else [])
        ),
    ),
    "log_config.metadata": default("INCLUDE_ALL_METADATA"),
    "enable_logging": LeftOut("The older spelling of `log_config`"),
}

_NETWORK: Table = {
    "routing_mode": default("REGIONAL"),
    "bgp_best_path_selection_mode": default("LEGACY"),
    "bgp_inter_region_cost": default("DEFAULT"),
    "mtu": default(1460),
    "network_firewall_policy_enforcement_order": default("AFTER_CLASSIC_FIREWALL"),
    "internal_ipv6_range": RANGE,
}


def _custom_fields(log: Document, key: str) -> Any:
    return log.get(key) if log.get("metadata") == "CUSTOM_METADATA" else UNKNOWN


_SUBNETWORK: Table = {
    "network": link("networks"),
    "*ip_cidr_range": Override(convert=values.as_range, filled_in=True),
    "secondary_ip_range": Override(key="range_name"),
    "private_ipv6_google_access": default("DISABLE_GOOGLE_ACCESS"),
    "purpose": Override(default="PRIVATE", convert=lambda raw, _: raw.removesuffix("_RFC_1918")),
    "stack_type": default("IPV4_ONLY"),
    "log_config": Override(
        is_switch=True,
        where=lambda log: log.get("enable"),
        first="aggregation_interval flow_sampling metadata metadata_fields",
    ),
    "log_config.aggregation_interval": default("INTERVAL_5_SEC"),
    "log_config.flow_sampling": Override(default=0.5, zero_is_a_value=True),
    "log_config.metadata": default("INCLUDE_ALL_METADATA"),
    "log_config.metadata_fields": Override(
        api="metadataFields",
        in_state=lambda log, _: _custom_fields(log, "metadata_fields"),
        in_api=lambda log, _: _custom_fields(log, "metadataFields"),
    ),
    "log_config.filter_expr": default("true"),
    "external_ipv6_prefix internal_ipv6_prefix": RANGE,
    "ip_collection resolve_subnet_mask": AT_CREATION,
}

_ADDRESS_LIST = "networking/addresses/list"

NETWORKS = kind(
    "networks",
    CREATED,
    # The network that Google makes with a project is in auto mode.
    Field(
        "service_owned",
        lambda flags, ref: ref.name == "default" and any(flags),
        api=("autoCreateSubnetworks",),
        uses_name=True,
    ),
    overrides=_NETWORK,
    console_pages={GLOBAL: "networking/networks/details/{name}"},
)
SUBNETWORKS = kind(
    "subnetworks", overrides=_SUBNETWORK, console_pages={REGIONS: "networking/subnetworks/details/{location}/{name}"}
)
FIREWALLS = kind(
    "firewalls", CREATED, overrides=_FIREWALL, console_pages={GLOBAL: "networking/firewalls/details/{name}"}
)
ADDRESSES = kind("addresses", overrides=_ADDRESS, console_pages={REGIONS: _ADDRESS_LIST})

KINDS = (
    NETWORKS,
    part("networkPeerings", inside("peerings", or_under="peering")),
    SUBNETWORKS,
    FIREWALLS,
    ADDRESSES,
    kind("globalAddresses", noun="address", overrides=_ADDRESS, console_pages={GLOBAL: _ADDRESS_LIST}),
    kind("publicAdvertisedPrefixes"),
    kind("publicDelegatedPrefixes"),
    kind("networkAttachments"),
    kind(
        "serviceAttachments",
        overrides={"consumer_accept_lists": Override(first="project_id_or_num network_url endpoint_url")},
    ),
    kind(
        "packetMirrorings",
        overrides={
            "enable": default("TRUE"),
            "priority": Override(default=1000, zero_is_a_value=True),
            "filter.direction": default("BOTH"),
            "filter.cidr_ranges": RANGE,
            "filter.ip_protocols": Override(convert=as_protocol),
        },
    ),
)
