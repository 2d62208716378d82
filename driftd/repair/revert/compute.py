"""What Compute Engine's API needs beyond what the catalog says: first how it spells a body, then how it is written."""

import ipaddress
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from driftd.catalog.compute.metadata import LOGINS, STARTUP_SCRIPT, lasting_keys
from driftd.catalog.entry import Kind
from driftd.catalog.tree import UNKNOWN, Document, ReadContext, pick
from driftd.model.refs import GLOBAL, REGIONS, ZONES, Ref
from driftd.repair.revert import Body
from driftd.repair.revert.attributes import Place, Spelling, members, put_back, put_entry

_LinkMaker = Callable[[str, Place], str | None]


def _traffic(place: Place) -> None:
    """A firewall's protocols and ports are compared one by one, however they are grouped."""
    rules = [(rule["protocol"], rule.get("ports")) for rule in place.raw or ()]
    if kept := place.kept_members:
        found = place.node.reduce(place.found, ReadContext(place.ref, is_state=False))
        entries = (each.partition(":") for each in sorted({*place.wanted} - kept | {*found} & kept))
        rules = [(protocol, ports and [ports]) for protocol, _, ports in entries]
    place.set([{"IPProtocol": protocol} | ({"ports": [*ports]} if ports else {}) for protocol, ports in rules] or None)


def _logging(place: Place) -> None:
    """State has the block only while logging is on, and the API has a flag in it."""
    if place.wanted is None:
        place.set({"enable": False})
        return
    log = place.found or {}
    is_new = not log.get("enable")
    place.set(log := log | {"enable": True})
    put_entry(place, (place.raw or [{}])[0] or {}, log, is_new=is_new)


def _probe(place: Place) -> None:
    """A health check's ``type`` must name its one block, and no attribute holds it."""
    was_there = place.found is not None
    put_back(place)
    if place.raw and not was_there:
        place.live["type"] = place.node.name.removesuffix("_health_check").upper().replace("_TLS", "_WITH_TLS")


def _certificates(place: Place) -> None:
    """The API has one list for the certificates of two attributes."""
    assert place.node.in_api is not None
    own = place.node.in_api(place.live, place.ref)
    place.set(members(place, own) + [each for each in place.found or () if each not in own] or None)


def _metadata(place: Place) -> None:
    assert place.node.in_api is not None
    found = place.node.reduce(place.node.in_api(place.live, place.ref), ReadContext(place.ref, is_state=False))
    wanted = place.wanted
    for key in dict.fromkeys((*wanted, *found)):
        if wanted.get(key) not in (UNKNOWN, found.get(key)) and (key,) not in place.kept:
            _set_item(place.live, key, (place.raw or {}).get(key))


def _set_item(machine: Body, key: str, value: str | None) -> None:
    metadata = machine.setdefault("metadata", {})
    items = {item.get("key"): item for item in metadata.pop("items", ())}
    if value := _with_brief_logins(key, value, items.get(key, {}).get("value")):
        items[key] = items.get(key, {"key": key}) | {"value": value}
    else:
        items.pop(key, None)
    metadata |= {"items": [*items.values()]} if items else {}


def _with_brief_logins(key: str, wanted: str | None, found: str | None) -> str | None:
    """Keep the keys that the console adds for a few minutes. They are not drift, and someone may be logging in."""
    if key not in LOGINS or not found:
        return wanted
    known = {"", *lasting_keys(found), *map(str.strip, (wanted or "").splitlines())}
    return "\n".join(filter(None, (wanted, *(line for line in found.splitlines() if line.strip() not in known))))


def _item_value(place: Place) -> None:
    place.set(_with_brief_logins(place.declared["key"], place.raw, place.found) or "")


def _public_address(place: Place) -> None:
    """State does not hold an access config's name, nor say whether its address was reserved."""
    if place.raw:
        raise place.refusal("driftd can only remove a public address that was added, and state has one in {}.")
    put_back(place)


def _link(collection: str, scope: Callable[[Place], str] = lambda place: place.ref.scope) -> _LinkMaker:
    return lambda name, place: str(Ref.of(place.ref.project, scope(place), collection, name))


def _next_hop_instance(name: str, place: Place) -> str | None:
    zone = str(place.declared.get("next_hop_instance_zone") or "").rpartition("/")[2]
    return str(Ref.of(place.ref.project, f"{ZONES}/{zone}", "instances", name)) if zone else None


def _address_only(text: str, _: Place) -> str | None:
    with suppress(ValueError):
        ipaddress.ip_address(text)
        return text
    return None


def _is_passthrough(place: Place) -> bool:
    scheme = place.attributes.get("load_balancing_scheme")
    return place.ref.scope_type == REGIONS and scheme in ("INTERNAL", "EXTERNAL")


def _is_zero_where(key: str, *values: Any) -> Callable[[Place], bool]:
    return lambda place: place.raw in (0, "0") and place.declared.get(key) in values


_ANY_KIND = Spelling(
    by_hand={},
    sent_when_empty="""priority *.priority *.rule_number *.weight *.capacity_scaler *.min_replicas
        *.min_required_replicas *.sample_rate *.flow_sampling cdn_policy.*_ttl cdn_policy.*.ttl
        cdn_policy.serve_while_stale cdn_policy.request_coalescing
        connection_draining_timeout_sec *.max_scaled_in_replicas.fixed *.strip_query
        *.cache_key_policy.include_* log_config.enable enable_endpoint_independent_mapping *.range_start *.range_end""",
    conflicts={
        "backend.capacity_scaler": lambda place: _is_passthrough(place) and place.raw in (0, "0"),
        "backend.max_utilization": lambda place: (
            "/networkEndpointGroups/" in place.declared["group"] or (_is_passthrough(place) and not place.found)
        ),
        "cdn_policy.max_ttl": _is_zero_where("cache_mode", "USE_ORIGIN_HEADERS", "FORCE_CACHE_ALL", None, ""),
        "cdn_policy.*_ttl": _is_zero_where("cache_mode", "USE_ORIGIN_HEADERS", None, ""),
        "*.max_scaled_in_replicas.fixed": lambda place: place.raw in (0, "0") and place.declared.get("percent"),
        # Google fills in the address of another sort of next hop, and takes only one.
        "next_hop_ip": lambda place: any(
            place.declared.get(f"next_hop_{hop}") for hop in ("gateway", "ilb", "instance", "vpn_tunnel")
        ),
        "nat_ips": lambda place: place.declared.get("nat_ip_allocate_option") == "AUTO_ONLY",
    },
    links={
        "network *target_resources *.src_networks": _link("networks", lambda _: GLOBAL),
        "edge_security_policy": _link("securityPolicies", lambda _: GLOBAL),
        "security_policy": _link("securityPolicies"),
        "url_map": _link("urlMaps"),
        "ssl_policy": _link("sslPolicies"),
        "ssl_certificates": _link("sslCertificates"),
        "backend_service": _link("backendServices"),
        "*nat_ips *.source_nat_*_ips": _link("addresses"),
        "*subnetwork.name *.source_nat_*_ranges": _link("subnetworks"),
        "next_hop_gateway": _link("gateways"),
        "next_hop_instance": _next_hop_instance,
        "next_hop_ilb": _address_only,
        # A name does not say which collection or region these are in.
        "*service backend.group health_checks next_hop_vpn_tunnel target": lambda *_: None,
    },
    not_sent="""id project region zone timeouts deletion_policy enable_logging next_hop_instance_zone router group
        initial_nat_ips firewall_policy security_policy""",
)

_BY_HAND: dict[str, dict[str, Callable[[Place], None]]] = {
    "firewalls": {"allow deny": _traffic, "log_config": _logging},
    "subnetworks": {"log_config": _logging},
    "healthChecks": {"*_health_check": _probe},
    "targetHttpsProxies": {"*_certificates": _certificates},
    "targetSslProxies": {"*_certificates": _certificates},
    "instances": {
        "metadata": _metadata,
        "metadata_startup_script": lambda place: _set_item(place.live, STARTUP_SCRIPT, place.raw),
        "network_interface.access_config": _public_address,
    },
    "projectMetadataItems": {"value": _item_value},
}

PARTS_AT = {"metadata": ("commonInstanceMetadata", "items")}
"""A parent's body lists its parts under their collection's name, except for these collections."""


def spelling_of(kind: Kind) -> Spelling:
    return replace(_ANY_KIND, by_hand=_BY_HAND.get(kind.name, {}))


SETTERS = {
    "certificateMap": "setCertificateMap",
    "commonInstanceMetadata": "setCommonInstanceMetadata",
    "deletionProtection": "setDeletionProtection",
    "edgeSecurityPolicy": "setEdgeSecurityPolicy",
    "metadata": "setMetadata",
    "namedPorts": "setNamedPorts",
    "privateIpGoogleAccess": "setPrivateIpGoogleAccess",
    "proxyHeader": "setProxyHeader",
    "quicOverride": "setQuicOverride",
    "securityPolicy": "setSecurityPolicy",
    "service": "setBackendService",
    "sslCertificates": "setSslCertificates",
    "sslPolicy": "setSslPolicy",
    "tags": "setTags",
    "target": "setTarget",
    "urlMap": "setUrlMap",
}
"""Where a resource has a field's method, that method writes the field in place of a PATCH."""

UNSET_AS = {
    "description": "",
    "privateIpv6GoogleAccess": "DISABLE_GOOGLE_ACCESS",
    "proxyHeader": "NONE",
    "quicOverride": "NONE",
}
"""To unset one of these fields, whatever it holds, a request gives it this value."""

MEMBER_KEYS = {
    "bgpPeers": ("name",),
    "interfaces": ("name",),
    "items": ("key",),
    "namedPorts": ("name", "port"),
    "nats": ("name",),
    "networkInterfaces": ("name",),
    "rules": ("priority",),
}
"""Several owners may each have entries in these lists, which these fields tell apart."""

SENT_WHOLE = ("logConfig",)
"""The API drops the settings in this block when it is turned off, and takes them only together with ``enable``."""

ONE_FIELD_AT_A_TIME = ("subnetworks",)

_FIREWALL_ENDS = (
    *("sourceRanges", "sourceTags", "sourceServiceAccounts"),
    *("destinationRanges", "targetTags", "targetServiceAccounts"),
)

RULE_FIELDS = (
    *_FIREWALL_ENDS,
    *("action", "allowed", "denied", "direction", "disabled", "match", "networkMatch", "preview", "priority"),
    *("targetForwardingRules", "targetResources", "targetSecureTags"),
)
"""Together these fields decide what a firewall, or a policy's rule, lets through."""


def companions(changed: Collection[str]) -> tuple[str, ...]:
    """Return the lists that must be written with these fields. A firewall with no source or target covers them all."""
    return _FIREWALL_ENDS if any(key in changed for key in _FIREWALL_ENDS) else ()


def as_patch(whole: Ref, changed: Body, after: Document) -> Body:
    """Return a PATCH of these fields, with the unchanged ones without which the API would misread it."""
    sent: Body = {key: after.get(key) or [] for key in companions(changed)} | changed
    if "type" in after and any(key.endswith("HealthCheck") for key in sent):
        sent["type"] = after["type"]
    # These refuse the settings of logs that are off.
    if whole.collection in ("firewalls", "subnetworks") and not sent.get("logConfig", {}).get("enable", True):
        sent["logConfig"] = {"enable": False}
    return sent


def holds_secret(sent: Document, before: Document) -> str | None:
    """Name the block in a PATCH that has a secret which the API does not return, and which the PATCH could wipe."""
    if "iap" in sent:
        return "iap"
    is_signed = pick(before, "securitySettings.awsV4Authentication")
    if "securitySettings" in sent and (is_signed or pick(sent, "securitySettings.awsV4Authentication")):
        return "securitySettings"
    return "md5AuthenticationKeys" if "md5AuthenticationKeys" in sent else None
