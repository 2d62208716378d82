"""Load balancers, from the forwarding rule to the health check."""

from collections.abc import Iterable
from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.declare import kind, part
from driftd.catalog.compute.fields import as_subnetwork, read_target
from driftd.catalog.entry import Field
from driftd.catalog.overrides import (
    AT_CREATION,
    FILLED_IN,
    IDENTITY,
    NAME,
    NUMBER,
    RANGE,
    SECRET,
    Override,
    Table,
    default,
    link,
)
from driftd.catalog.parts import BY_NAME, PartLayout, Request, names_at
from driftd.catalog.sets import tail
from driftd.catalog.tree import UNKNOWN, Convert, Document, LeftOut, pick
from driftd.model.refs import GLOBAL, REGIONS, Ref, parse_link, resolve


def _as_target(raw: Any, rule: Ref) -> Any:
    """Read a forwarding rule's target. A bare name is unknown, unless it is a bundle of Google's APIs."""
    if parse_link(raw, rule.project):
        return resolve(raw, rule, "", "")
    return raw if raw in ("all-apis", "vpc-sc") else UNKNOWN


_FORWARDING_RULE: Table = {
    "target": Override(convert=_as_target),
    "backend_service": link("backendServices", values.own_scope),
    "ip_address": Override(convert=values.as_address),
    "ip_protocol": Override(convert=values.as_upper, default="TCP"),
    "ip_version": default("IPV4"),
    "port_range": default("1-65535"),
    "port_range ports": Override(convert=values.as_ports),
    "network": link("networks"),
    "subnetwork": Override(convert=as_subnetwork),
    "ip_address ip_protocol load_balancing_scheme network subnetwork": FILLED_IN,
    "network_tier": default("PREMIUM"),
    "source_ip_ranges": RANGE,
    "metadata_filters": Override(first="filter_match_criteria"),
    "*.filter_labels": Override(type="set"),
    "service_directory_registrations": AT_CREATION,
}

_CADENCE: Table = {"check_interval_sec timeout_sec": default(5), "*healthy_threshold": default(2)}

_HEALTH_CHECK: Table = {
    **_CADENCE,
    "*_health_check": Override(is_switch=True, first="port port_name port_specification proxy_header"),
    "http_health_check.port tcp_health_check.port": default(80),
    "https_health_check.port http2_health_check.port ssl_health_check.port": default(443),
    "*.port_specification": default("USE_FIXED_PORT"),
    "*.proxy_header": default("NONE"),
    "*.request_path": default("/"),
}


def _if_on(switch: str, key: str) -> Convert:
    """Find a setting that is compared only while its feature is on."""
    return lambda parent, _: parent.get(key) if parent.get(switch) in (True, "true") else UNKNOWN


def _live_hash(body: Document, _: Ref) -> Any:
    """The API keeps the hash settings after a change to a policy that does not hash, but the provider drops them."""
    return body.get("consistentHash") if body.get("localityLbPolicy") in (None, "MAGLEV", "RING_HASH") else UNKNOWN


_CDN: Table = {
    "compression_mode": default("DISABLED"),
    "cdn_policy.negative_caching_policy cdn_policy.bypass_cache_on_request_headers": Override(type="set"),
    "edge_security_policy": link("securityPolicies"),
}

_BACKEND_SERVICE: Table = {
    **_CDN,
    "protocol": Override(convert=values.as_upper),
    "protocol load_balancing_scheme backend.balancing_mode": FILLED_IN,
    "port_name": default("http"),
    "timeout_sec": default(30),
    "network": link("networks"),
    "session_affinity": default("NONE"),
    "health_checks": link("healthChecks", values.own_scope),
    "security_policy": link("securityPolicies", values.own_scope),
    "backend": Override(key="group"),
    "backend.group": link("instanceGroups"),
    # An internal backend has none, which state holds as 0. Elsewhere the API always gives it, and 0 means drained.
    "backend.capacity_scaler": Override(in_api=lambda backend, _: backend.get("capacityScaler", UNKNOWN)),
    "backend.max_utilization": default(0.8),
    "backend.preference": default("DEFAULT"),
    "*custom_metrics": Override(type="set", first="name"),
    # A header is a common place for a shared secret.
    "custom_request_headers *.access_key_id": SECRET,
    # Before provider 6, the block itself turned it on.
    "iap.enabled": Override(in_state=lambda iap, _: iap.get("enabled", True)),
    # The API keeps the client of a proxy that is off, and providers before 6 then record no block.
    "iap.oauth2_client_id": Override(filled_in=True, in_api=_if_on("enabled", "oauth2ClientId")),
    "log_config.sample_rate": Override(in_state=_if_on("enable", "sample_rate"), in_api=_if_on("enable", "sampleRate")),
    "log_config.optional_mode": default("EXCLUDE_ALL_OPTIONAL"),
    "circuit_breakers.max_connections *.max_pending_requests *.max_requests *.minimum_ring_size": default(1024),
    "circuit_breakers.max_retries": default(3),
    "outlier_detection": Override(is_switch=True, first="base_ejection_time interval"),
    "outlier_detection.base_ejection_time outlier_detection.interval": Override(filled_in=True, first="seconds"),
    "consistent_hash": Override(in_api=_live_hash),
    "*.tracking_mode": default("PER_CONNECTION"),
    "*.connection_persistence_on_unhealthy_backends": default("DEFAULT_FOR_PROTOCOL"),
    "*.idle_timeout_sec": default(600),
    "*.client_tls_policy *.authentication_config service_lb_policy": NAME,
    "tls_settings.subject_alt_names": Override(type="set"),
    "ha_policy.fast_ip_move": default("DISABLED"),
    "ha_policy.leader": LeftOut("The application moves it when it fails over"),
    "locality_lb_policies": Override(first="policy"),
    "locality_lb_policies.policy locality_lb_policies.custom_policy": Override(is_switch=True, first="name"),
    "*.seconds": NUMBER,
    "*.spillover": default("ZONAL_AFFINITY_DISABLED"),
    "ip_address_selection_policy": default("IPV4_ONLY"),
}

_URL_MAP: Table = {
    "path_matcher": Override(key="name"),
    "path_matcher.route_rules": Override(key="priority"),
    "*.seconds": NUMBER,
    "*.redirect_response_code": default("MOVED_PERMANENTLY_DEFAULT"),
    "*.request_headers_to_add.header_value test.headers.value": SECRET,
}


def _certificates(*, of_manager: bool) -> Override:
    """The API has one list for both kinds of certificate. The first in it is the default."""

    def find(proxy: Document, _: Ref) -> list[str]:
        return [each for each in proxy.get("sslCertificates") or () if ("/locations/" in each) == of_manager]

    return Override(api="sslCertificates", in_api=find, ordered=True)


_PROXY: Table = {
    "proxy_header": default("NONE"),
    "tls_early_data": default("DISABLED"),
    "ssl_certificates": _certificates(of_manager=False),
    "certificate_manager_certificates": _certificates(of_manager=True),
}


def _endpoint_key(instance: Any, fqdn: Any, address: Any, port: Any) -> str:
    host = "/".join(tail(each) for each in (instance, fqdn, address) if each)
    return f"{host}:{port}" if int(port or 0) else host


def _endpoints(reply: Document) -> Iterable[tuple[str, Document]]:
    for endpoint in pick(reply, "items.networkEndpoint"):
        yield _endpoint_key(*map(endpoint.get, ("instance", "fqdn", "ipAddress", "port"))), endpoint


_LIST_ENDPOINTS = Request("listNetworkEndpoints", "POST")
_ENDPOINT = PartLayout(
    "networkEndpoints",
    lambda attributes: _endpoint_key(*map(attributes.get, ("instance", "fqdn", "ip_address", "port"))),
    _endpoints,
    request=_LIST_ENDPOINTS,
    private=("instance", "fqdn", "ip_address"),
)
_ALL_ENDPOINTS = PartLayout(
    "endpoints",
    lambda _: "all",
    lambda reply: [("all", {"items": pick(reply, "items.networkEndpoint")})],
    request=_LIST_ENDPOINTS,
)
_SIGNING_KEY = PartLayout("signedUrlKeys", BY_NAME, names_at("cdnPolicy.signedUrlKeyNames"), "cdnPolicy")
_TARGET = Field("target", read_target, api=("target",))

BACKEND_SERVICES = kind("backendServices", overrides=_BACKEND_SERVICE)
FORWARDING_RULES = kind("forwardingRules", _TARGET, overrides=_FORWARDING_RULE)

KINDS = (
    FORWARDING_RULES,
    kind("globalForwardingRules", _TARGET, noun="forwarding rule", overrides=_FORWARDING_RULE),
    kind("targetGrpcProxies"),
    kind(
        "targetHttpProxies",
        console_pages={GLOBAL: "net-services/loadbalancing/advanced/targetHttpProxies/details/{name}"},
    ),
    kind("targetHttpsProxies", overrides=_PROXY),
    kind("targetSslProxies", overrides=_PROXY),
    kind("targetTcpProxies", overrides=_PROXY),
    kind("targetInstances", overrides={"nat_policy": default("NO_NAT")}),
    kind(
        "sslCertificates",
        overrides={
            "certificate": Override(convert=lambda raw, owner: values.as_digest("".join(raw.split()), owner)),
            "certificate_id": IDENTITY,
            "managed.domains": Override(convert=lambda raw, _: raw.removesuffix(".")),
        },
    ),
    kind("sslPolicies", overrides={"profile": default("COMPATIBLE"), "min_tls_version": default("TLS_1_0")}),
    kind("urlMaps", overrides=_URL_MAP),
    BACKEND_SERVICES,
    kind("backendBuckets", overrides=_CDN),
    part("backendServiceKeys", _SIGNING_KEY, noun="signed URL key"),
    part("backendBucketKeys", _SIGNING_KEY, noun="signed URL key"),
    kind("networkEndpointGroups"),
    kind("globalNetworkEndpointGroups"),
    part("networkEndpoints", _ENDPOINT, overrides={"instance fqdn": IDENTITY}),
    part("globalNetworkEndpoints", _ENDPOINT, overrides={"instance fqdn": IDENTITY}),
    part(
        "networkEndpointSets",
        _ALL_ENDPOINTS,
        overrides={"network_endpoints": Override(api="items"), "*.instance": NAME},
        is_permanent=True,
    ),
    kind(
        "healthChecks",
        overrides=_HEALTH_CHECK,
        console_pages={
            GLOBAL: "compute/healthChecks/details/{name}",
            REGIONS: "compute/healthChecks/details/regions/{location}/{name}",
        },
    ),
    kind(
        "httpHealthChecks",
        noun="legacy health check",
        overrides={**_CADENCE, "port": default(80), "request_path": default("/")},
    ),
    kind(
        "httpsHealthChecks",
        noun="legacy health check",
        overrides={**_CADENCE, "port": default(443), "request_path": default("/")},
    ),
    kind("regionCompositeHealthChecks"),
    kind("regionHealthAggregationPolicies"),
    kind("regionHealthSources"),
)
