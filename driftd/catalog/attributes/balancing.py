"""Target pools, forwarding rules, health checks and backend services."""

from typing import Any

from driftd.catalog.attributes import builders as w
from driftd.catalog.attributes.builders import Table, flag, link, number, text, texts
from driftd.catalog.tree import UNKNOWN, Block, Convert, Document, LeftOut
from driftd.model.refs import Ref, parse_link, resolve


def _as_member(raw: Any, pool: Ref) -> Ref:
    """State spells a pool's VM as ``zone/name``."""
    return resolve(raw, pool, "instances", f"zones/{raw.partition('/')[0]}")


def _as_target(raw: Any, rule: Ref) -> Any:
    """A bare name could be of any kind, or a bundle of Google's APIs such as ``all-apis``."""
    if parse_link(raw, rule.project):
        return resolve(raw, rule, "", "")
    return raw if raw in ("all-apis", "vpc-sc") else UNKNOWN


POOL = w.resource(
    {
        "description": text(),
        "session_affinity": text(default="NONE"),
        "backup_pool": link("targetPools", scope=w.own_scope),
        "failover_ratio": number(),
        "health_checks": texts(convert=w.to_link("httpHealthChecks")),
        "instances": texts(convert=_as_member),
    }
)

FORWARDING_RULE = w.resource(
    {
        "description": text(),
        "target": text(convert=_as_target),
        "backend_service": link("backendServices", scope=w.own_scope),
        "ip_address": text("IPAddress", convert=w.as_address, computed=True),
        "ip_protocol": text("IPProtocol", convert=w.as_upper, default="TCP", computed=True),
        "ip_version": text(default="IPV4"),
        "port_range": text(convert=w.as_ports, default="1-65535"),
        "ports": texts(convert=w.as_ports),
        "all_ports": flag(),
        "allow_global_access": flag(),
        "allow_psc_global_access": flag(),
        "is_mirroring_collector": flag(),
        "load_balancing_scheme": text(computed=True),
        "network": link("networks", computed=True),
        "subnetwork": text(convert=w.as_subnetwork, computed=True),
        "network_tier": text(default="PREMIUM"),
        "service_label": text(),
        "source_ip_ranges": texts(convert=w.as_range),
        "metadata_filters": w.blocks(
            {"filter_match_criteria": text(), "filter_labels": w.members({"name": text(), "value": text()})}
        ),
        "external_managed_backend_bucket_migration_state": text(),
        "external_managed_backend_bucket_migration_testing_percentage": number(),
        "labels": w.LABELS,
        "no_automate_dns_zone": w.WRITE_ONLY,
        "recreate_closed_psc": w.PROVIDER_ONLY,
        "ip_collection": w.AT_CREATION,
        "service_directory_registrations": w.AT_CREATION,
    }
)

_CADENCE: Table = {
    "description": text(),
    "check_interval_sec": number(default=5),
    "timeout_sec": number(default=5),
    "healthy_threshold": number(default=2),
    "unhealthy_threshold": number(default=2),
}


def _probe(port: int, more: Table) -> Block:
    specification = text(default="USE_FIXED_PORT")
    return w.block({"port": number(default=port), "port_name": text(), "port_specification": specification, **more})


_STREAM: Table = {"proxy_header": text(default="NONE"), "request": text(), "response": text()}
_WEB: Table = {
    "proxy_header": text(default="NONE"),
    "host": text(),
    "request_path": text(default="/"),
    "response": text(),
}

HEALTH_CHECK = w.resource(
    {
        **_CADENCE,
        "http_health_check": _probe(80, _WEB),
        "https_health_check": _probe(443, _WEB),
        "http2_health_check": _probe(443, _WEB),
        "tcp_health_check": _probe(80, _STREAM),
        "ssl_health_check": _probe(443, _STREAM),
        "grpc_health_check": _probe(0, {"grpc_service_name": text()}),
        "grpc_tls_health_check": w.block(
            {"port": number(), "port_specification": text(default="USE_FIXED_PORT"), "grpc_service_name": text()}
        ),
        "log_config": w.settings({"enable": flag()}),
        "source_regions": texts(),
    }
)


def legacy_health_check(port: int) -> Block:
    return w.resource({**_CADENCE, "port": number(default=port), "host": text(), "request_path": text(default="/")})


_BACKEND: Table = {
    "group": link("instanceGroups"),
    "description": text(),
    "balancing_mode": text(computed=True),
    # An internal backend has none, which state holds as 0. Elsewhere the API always gives it, and 0 means drained.
    "capacity_scaler": number(zero_is_a_value=True, in_api=lambda backend, _: backend.get("capacityScaler", UNKNOWN)),
    "max_utilization": number(default=0.8),
    **{
        f"max_{what}{per}": number()
        for what in ("connections", "rate")
        for per in ("", "_per_instance", "_per_endpoint")
    },
    "failover": flag(),
    "preference": text(default="DEFAULT"),
    "custom_metrics": w.members({"name": text(), "dry_run": flag(), "max_utilization": number()}),
}

_CDN: Table = {
    "cache_mode": text(),
    **{f"{name}_ttl": number() for name in ("client", "default", "max")},
    "negative_caching": flag(),
    "negative_caching_policy": w.members({"code": number(), "ttl": number()}),
    "serve_while_stale": number(),
    "signed_url_cache_max_age_sec": number(default=3600),
    "bypass_cache_on_request_headers": w.members({"header_name": text()}),
    "cache_key_policy": w.settings(
        {
            **{f"include_{name}": flag() for name in ("host", "protocol", "query_string")},
            **{name: texts() for name in ("include_http_headers", "include_named_cookies")},
            **{name: texts() for name in ("query_string_blacklist", "query_string_whitelist")},
        }
    ),
    "request_coalescing": flag(),
}

_COOKIE = w.settings({"name": text(), "path": text(), "ttl": w.settings(w.DURATION)})


def _if_on(switch: str, key: str) -> Convert:
    """A setting that means nothing while its feature is off."""
    return lambda parent, _: parent.get(key) if parent.get(switch) in (True, "true") else UNKNOWN


def _live_hash(body: Document, _: Ref) -> Any:
    """The API keeps it after a change to a policy that does not hash, and the provider then drops it."""
    return body.get("consistentHash") if body.get("localityLbPolicy") in (None, "MAGLEV", "RING_HASH") else UNKNOWN


BACKEND_SERVICE = w.resource(
    {
        "description": text(),
        "protocol": text(convert=w.as_upper, computed=True),
        "port_name": text(computed=True),
        "timeout_sec": number(default=30),
        "load_balancing_scheme": text(computed=True),
        "network": link("networks"),
        "session_affinity": text(default="NONE"),
        "affinity_cookie_ttl_sec": number(),
        "connection_draining_timeout_sec": number("connectionDraining.drainingTimeoutSec"),
        "health_checks": texts(convert=w.to_link("healthChecks", w.own_scope)),
        "backend": w.members(_BACKEND, "backends", key="group"),
        "security_policy": link("securityPolicies", scope=w.own_scope),
        "edge_security_policy": link("securityPolicies"),
        "enable_cdn": flag("enableCDN"),
        "cdn_policy": w.settings(_CDN),
        "compression_mode": text(default="DISABLED"),
        # A header is a common place for a shared secret.
        "custom_request_headers": texts(convert=w.as_digest, secret=True),
        "custom_response_headers": texts(),
        "locality_lb_policy": text(),
        "iap": w.settings(
            {
                # Before provider 6, the block itself turned it on.
                "enabled": flag(in_state=lambda iap, _: iap.get("enabled", True)),
                # The API keeps the client of a proxy that is off, and providers before 6 then record no block.
                "oauth2_client_id": text(computed=True, in_api=_if_on("enabled", "oauth2ClientId")),
                "oauth2_client_secret": LeftOut("The API returns only its hash"),
            }
        ),
        "log_config": w.settings(
            {
                "enable": flag(),
                "sample_rate": number(in_state=_if_on("enable", "sample_rate"), in_api=_if_on("enable", "sampleRate")),
                "optional_mode": text(default="EXCLUDE_ALL_OPTIONAL"),
                "optional_fields": texts(),
            }
        ),
        "circuit_breakers": w.settings(
            {
                "max_connections": number(default=1024),
                "max_pending_requests": number(default=1024),
                "max_requests": number(default=1024),
                "max_requests_per_connection": number(),
                "max_retries": number(default=3),
            }
        ),
        "outlier_detection": w.block(
            {
                **{name: w.settings(w.DURATION, computed=True) for name in ("base_ejection_time", "interval")},
                **{name: number() for name in ("consecutive_errors", "consecutive_gateway_failure")},
                **{f"enforcing_{name}": number() for name in ("consecutive_errors", "consecutive_gateway_failure")},
                **{name: number() for name in ("enforcing_success_rate", "max_ejection_percent")},
                **{f"success_rate_{name}": number() for name in ("minimum_hosts", "request_volume", "stdev_factor")},
            }
        ),
        "consistent_hash": w.settings(
            {
                "http_header_name": text(),
                "minimum_ring_size": number(default=1024),
                "http_cookie": _COOKIE,
            },
            in_api=_live_hash,
        ),
        "failover_policy": w.settings(
            {
                "disable_connection_drain_on_failover": flag(),
                "drop_traffic_if_unhealthy": flag(),
                "failover_ratio": number(),
            }
        ),
        "connection_tracking_policy": w.settings(
            {
                "tracking_mode": text(default="PER_CONNECTION"),
                "connection_persistence_on_unhealthy_backends": text(default="DEFAULT_FOR_PROTOCOL"),
                "idle_timeout_sec": number(computed=True),
                "enable_strong_affinity": flag(),
            }
        ),
        "security_settings": w.settings(
            {
                "client_tls_policy": text(convert=w.as_name),
                "subject_alt_names": texts(),
                "aws_v4_authentication": w.settings(
                    {
                        "access_key_id": text(convert=w.as_digest, secret=True),
                        "access_key_version": text(),
                        "origin_region": text(),
                        "access_key": w.WRITE_ONLY,
                    }
                ),
            }
        ),
        "tls_settings": w.settings(
            {
                "authentication_config": text(convert=w.as_name),
                "sni": text(),
                "subject_alt_names": w.members({"dns_name": text(), "uniform_resource_identifier": text()}),
            }
        ),
        "ha_policy": w.settings(
            {
                "fast_ip_move": text("fastIPMove", default="DISABLED"),
                "leader": LeftOut("The application moves it when it fails over"),
            }
        ),
        "locality_lb_policies": w.blocks(
            {"policy": w.block({"name": text()}), "custom_policy": w.block({"name": text(), "data": text()})}
        ),
        "network_pass_through_lb_traffic_policy": w.settings(
            {
                "zonal_affinity": w.settings(
                    {"spillover": text(default="ZONAL_AFFINITY_DISABLED"), "spillover_ratio": number()}
                )
            }
        ),
        "custom_metrics": w.members({"name": text(), "dry_run": flag()}),
        "strong_session_affinity_cookie": _COOKIE,
        "max_stream_duration": w.settings(w.DURATION),
        "ip_address_selection_policy": text(default="IPV4_ONLY"),
        "service_lb_policy": text(convert=w.as_name),
        "external_managed_migration_state": text(),
        "external_managed_migration_testing_percentage": number(),
        "params": w.WRITE_ONLY,
    }
)
