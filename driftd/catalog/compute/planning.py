"""Where the provider plans no change although a configuration and state differ, and the catalog's values do too."""

from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from driftd.catalog.compute.networks import ANYWHERE

_LOOSE = (
    # The provider takes several spellings for one value.
    "*:ip_collection",
    "*:*.performance_monitoring_unit",
    "*:*security_profile_group",
    "images:shielded_instance_initial_state.*.content",
    "interconnects:interconnect_type",
    "resourcePolicies:*ly_schedule.start_time",
    "routerPeers:*ipv6_nexthop_address",
    "routes:next_hop_ilb",
    # It keeps what Google filled in.
    "backendServices:iap.oauth2_client_id",
    "networkEndpointGroups:subnetwork",
    "securityPolicies:adaptive_protection_config",
)
"""These are globs of ``KIND:PATH``."""
_IMPLIED = (
    # The provider takes this range for Google's default.
    ("firewalls", "source_ranges", (ANYWHERE,)),
    # Before provider 6, the block had no switch.
    ("backendServices", "iap.enabled", True),
    # The generator does not see these defaults: one holds only while logs are on, and the other is newer than it.
    ("backendServices", "log_config.sample_rate", 1),
    ("backendServices", "backend.custom_metrics.max_utilization", 0.8),
    # Providers 4 and 5 had these defaults.
    ("backendServices", "backend.balancing_mode", "CONNECTION"),
    ("backendServices", "outlier_detection.consecutive_errors", 5),
    ("backendServices", "outlier_detection.consecutive_gateway_failure", 5),
    ("backendServices", "outlier_detection.enforcing_consecutive_errors", 100),
    ("backendServices", "outlier_detection.enforcing_success_rate", 100),
    ("backendServices", "outlier_detection.max_ejection_percent", 10),
    ("backendServices", "outlier_detection.success_rate_minimum_hosts", 5),
    ("backendServices", "outlier_detection.success_rate_request_volume", 100),
    ("backendServices", "outlier_detection.success_rate_stdev_factor", 1900),
)


@cache
def is_compared_loosely(kind: str, path: str) -> bool:
    """Return whether only a plan can tell if the configuration has changed this attribute."""
    return any(fnmatchcase(f"{kind}:{path}", glob) for glob in _LOOSE)


def is_implied(kind: str, path: str, held: Any) -> bool:
    """Return whether an attribute that the configuration leaves out may have this value in state."""
    return (kind, path, held) in _IMPLIED
