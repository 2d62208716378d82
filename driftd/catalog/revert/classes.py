"""Which fields `revert` may put back, and which need a named finding. An unlisted field is never written."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

from driftd.catalog.applies import forces_replacement, paths_to
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.writes import method_for
from driftd.model.changes import Change


class Class(StrEnum):
    CLOSING = "closing"
    """Putting the field back can do no harm, so `--action revert` and the daemon do it."""
    ORDINARY = "ordinary"
    """The field is put back only for a named finding, or if `remediation.fields` lists it."""
    NEVER = "never"


class When(Enum):
    """A field can be in its class for only some changes."""

    ALWAYS = auto()
    NARROWING = auto()
    """It is closing if putting the rule back only lets less through, and otherwise ordinary."""
    TURNING_ON = auto()
    """It is closing if putting it back turns it on, and otherwise ordinary."""
    REMOVING = auto()
    """It is ordinary if putting it back removes what was added, and is otherwise never written."""


@dataclass(frozen=True)
class Verdict:
    class_: Class
    reason: str = ""
    """This sentence says why a field is never written."""
    when: When = When.ALWAYS


@dataclass(frozen=True)
class Allowed:
    """The fields of one kind, as paths with spaces between. A path covers all below it, and the longest one decides."""

    closing: str = ""
    rule: str = ""
    """These fields decide what traffic a rule lets through."""
    switches: str = ""
    """These fields turn logging or protection on."""
    ordinary: str = ""
    removable: str = ""
    never: Mapping[str, str] = field(default_factory=dict)
    """This maps paths to the reason why they are refused."""
    can_create: bool = False
    """State holds the whole resource, so a deleted one can be created again."""

    def verdicts(self) -> dict[str, Verdict]:
        groups = [
            (self.closing, Verdict(Class.CLOSING)),
            (self.rule, Verdict(Class.CLOSING, when=When.NARROWING)),
            (self.switches, Verdict(Class.CLOSING, when=When.TURNING_ON)),
            (self.ordinary, Verdict(Class.ORDINARY)),
            (self.removable, Verdict(Class.ORDINARY, when=When.REMOVING)),
            *((paths, Verdict(Class.NEVER, reason)) for paths, reason in self.never.items()),
        ]
        return {path: verdict for paths, verdict in groups for path in paths.split()}


REPLACES = "Terraform can change it only by replacing the resource"
NO_WRITE = "The provider has no call that changes it in place"
UNLISTED = "It is not among the fields that driftd knows to be safe to write"
NOT_WHOLE = "A new one would lack the data, addresses, secrets or dependants of the one that was deleted"
_NOT_ADDED = "driftd only removes a public address that was added, since one that it attached could differ"
_STOPS = "Changing it stops the VM, or can interrupt it"
_GROUP = "Changing a managed group can delete or recreate its VMs"
_DATA = "Changing a disk can lose data, or cannot be undone"
_RANGES = "Changing a network's addresses or routing can cut off what uses them"
_NAT_ADDRESSES = "Changing a NAT's addresses can drop connections or release an address"
_CREDENTIALS = "It goes with a credential, which driftd does not write"
_IAM = "driftd does not change who has access"
_MIGRATION = "It migrates a load balancer, which must be done in stages"
_MOVES = "Changing it moves the resource to another network or group"

_POLICY_RULE = """action direction disabled match security_profile_group target_forwarding_rules target_resources
    target_secure_tags target_service_accounts target_type tls_inspect"""
_FIREWALL_POLICY_RULE = Allowed(
    closing="description rule_name", rule=_POLICY_RULE, switches="enable_logging", can_create=True
)
_FIREWALL_POLICY = Allowed(
    closing="description rule.description rule.rule_name", rule="rule", switches="rule.enable_logging"
)
_CDN = "cdn_policy compression_mode custom_response_headers enable_cdn"
_PROBES = "check_interval_sec healthy_threshold timeout_sec unhealthy_threshold"
_MIGRATES = """load_balancing_scheme external_managed_migration_state external_managed_migration_testing_percentage
    external_managed_backend_bucket_migration_state external_managed_backend_bucket_migration_testing_percentage"""

ALLOWED = {
    "firewalls": Allowed(
        closing="description",
        rule="""allow deny destination_ranges disabled priority source_ranges source_service_accounts source_tags
            target_service_accounts target_tags""",
        switches="log_config",
        never={"network": _MOVES},
        can_create=True,
    ),
    "firewallPolicies": _FIREWALL_POLICY,
    "firewallPolicyRules": _FIREWALL_POLICY_RULE,
    "networkFirewallPolicies": _FIREWALL_POLICY,
    "networkFirewallPolicyRules": _FIREWALL_POLICY_RULE,
    "securityPolicies": Allowed(
        closing="description rule.description rules.description",
        rule="rule rules",
        ordinary="adaptive_protection_config advanced_options_config ddos_protection_config recaptcha_options_config",
    ),
    "securityPolicyRules": Allowed(
        closing="description",
        rule="""action header_action match network_match preconfigured_waf_config preview rate_limit_options
            redirect_options""",
        can_create=True,
    ),
    "backendServices": Allowed(
        closing="description",
        rule="edge_security_policy security_policy",
        switches="log_config",
        ordinary=f"""{_CDN} affinity_cookie_ttl_sec backend circuit_breakers connection_draining_timeout_sec
            connection_tracking_policy consistent_hash custom_metrics custom_request_headers failover_policy
            health_checks ip_address_selection_policy locality_lb_policies locality_lb_policy max_stream_duration
            network_pass_through_lb_traffic_policy outlier_detection port_name protocol service_lb_policy
            session_affinity strong_session_affinity_cookie timeout_sec tls_settings""",
        never={"iap security_settings": _CREDENTIALS, _MIGRATES: _MIGRATION},
    ),
    "backendBuckets": Allowed(
        closing="description",
        rule="edge_security_policy",
        ordinary=f"{_CDN} bucket_name",
        never={_MIGRATES: _MIGRATION},
    ),
    "urlMaps": Allowed(
        closing="description",
        ordinary="""default_custom_error_response_policy default_route_action default_service default_url_redirect
            header_action host_rule path_matcher test""",
    ),
    "healthChecks": Allowed(
        closing="description",
        switches="log_config",
        ordinary=f"""{_PROBES} grpc_health_check grpc_tls_health_check http2_health_check http_health_check
            https_health_check source_regions ssl_health_check tcp_health_check""",
    ),
    "httpHealthChecks": Allowed(closing="description", ordinary=f"{_PROBES} host port request_path"),
    "httpsHealthChecks": Allowed(closing="description", ordinary=f"{_PROBES} host port request_path"),
    "targetHttpProxies": Allowed(ordinary="url_map"),
    "targetHttpsProxies": Allowed(
        ordinary="certificate_map quic_override server_tls_policy ssl_certificates ssl_policy url_map"
    ),
    "targetSslProxies": Allowed(ordinary="backend_service certificate_map proxy_header ssl_certificates ssl_policy"),
    "targetTcpProxies": Allowed(ordinary="backend_service proxy_header"),
    "forwardingRules": Allowed(ordinary="allow_global_access target"),
    "globalForwardingRules": Allowed(ordinary="target", never={_MIGRATES: _MIGRATION}),
    "sslPolicies": Allowed(ordinary="custom_features min_tls_version profile"),
    "autoscalers": Allowed(closing="description", ordinary="autoscaling_policy", never={"target": _MOVES}),
    "subnetworks": Allowed(
        switches="log_config",
        ordinary="private_ip_google_access private_ipv6_google_access",
        never={"allow_subnet_cidr_routes_overlap ipv6_access_type purpose role secondary_ip_range stack_type": _RANGES},
    ),
    "routes": Allowed(can_create=True),
    "routers": Allowed(closing="description", never={"bgp": _RANGES}),
    "routerNats": Allowed(
        switches="log_config",
        ordinary="""enable_dynamic_port_allocation enable_endpoint_independent_mapping icmp_idle_timeout_sec
            max_ports_per_vm min_ports_per_vm nat64_subnetwork source_subnetwork_ip_ranges_to_nat
            source_subnetwork_ip_ranges_to_nat64 subnetwork tcp_established_idle_timeout_sec tcp_time_wait_timeout_sec
            tcp_transitory_idle_timeout_sec udp_idle_timeout_sec""",
        never={"drain_nat_ips nat_ip_allocate_option nat_ips rules": _NAT_ADDRESSES},
        can_create=True,
    ),
    "instances": Allowed(
        switches="deletion_protection",
        ordinary="metadata metadata_startup_script tags",
        removable="network_interface.access_config",
        never={
            """advanced_machine_features desired_status enable_display machine_type min_cpu_platform network_interface
            scheduling service_account shielded_instance_config""": _STOPS,
            "attached_disk boot_disk": _DATA,
        },
    ),
    "namedPorts": Allowed(can_create=True),
    "projectMetadataItems": Allowed(ordinary="value", can_create=True),
}
"""This is the allowlist, by the name of the kind."""

_REFUSED_KINDS = {
    "attachedDisks": _DATA,
    "disks": _DATA,
    "instanceGroupManagers": _GROUP,
    "networks": _RANGES,
    "networkPeerings": _RANGES,
    "perInstanceConfigs": _GROUP,
    "routerInterfaces": _RANGES,
    "routerPeers": _RANGES,
}
_VERDICTS = {name: allowed.verdicts() for name, allowed in ALLOWED.items()}
# Terraform replaces a VM so that a new script runs, but the script is only a key of the metadata.
_WRITTEN_AS = {"metadata_startup_script": "metadata"}
# This type sets only a NAT's addresses, so its state cannot create the NAT.
_NOT_WHOLE_TYPES = ("google_compute_router_nat_address",)


def method_of(type_name: str, field: str) -> str | None:
    """Return the name of the API method with which `revert` would write a field, if there is one."""
    # The provider sends some policies' rules all at once, which would drop a rule that was added meanwhile.
    if field.partition(".")[0] in ("rule", "rules") and TERRAFORM_TYPES[type_name][0].name.endswith("Policies"):
        return "patchRule"
    return method_for(type_name, _WRITTEN_AS.get(field, field))


def listed(type_name: str, field: str) -> Verdict:
    """Return the best class that a change to this field can have. The field may have indices and map keys."""
    kind = TERRAFORM_TYPES[type_name][0].name
    if ".iam" in kind:
        return Verdict(Class.NEVER, _IAM)
    verdicts = _VERDICTS.get(kind, {})
    unlisted = Verdict(Class.NEVER, _REFUSED_KINDS.get(kind, UNLISTED))
    verdict = next((verdicts[path] for path in reversed(paths_to(type_name, field)) if path in verdicts), unlisted)
    if verdict.class_ is not Class.NEVER and method_of(type_name, field):
        return verdict
    if forces_replacement(type_name, field):
        return Verdict(Class.NEVER, REPLACES)
    return verdict if verdict.class_ is Class.NEVER else Verdict(Class.NEVER, NO_WRITE)


def classify(type_name: str, change: Change, changes: Collection[Change], *, narrows: bool) -> Verdict:
    """Return the class of putting back one of a resource's ``changes``.

    ``narrows`` says that putting back all of them certainly lets no more traffic through.
    """
    verdict = listed(type_name, change.field)
    match verdict.when:
        case When.NARROWING if not narrows:
            return Verdict(Class.ORDINARY)
        case When.TURNING_ON if not any(_turns_on(each, change.field) for each in changes):
            return Verdict(Class.ORDINARY)
        case When.REMOVING if change.expected or not change.field.rstrip(".0123456789").endswith("access_config"):
            return Verdict(Class.NEVER, _NOT_ADDED)
    return Verdict(verdict.class_, verdict.reason)


def _turns_on(change: Change, field: str) -> bool:
    """Return whether putting back a change turns on this switch, or the logging that this field is a setting of."""
    block, logging, _ = field.partition("log_config")
    switches = (block + logging, f"{block}{logging}.enable")
    return change.field in switches and bool(change.expected) and not change.actual


def classify_missing(type_name: str) -> Verdict:
    """Return the class of creating a deleted resource again."""
    kind = TERRAFORM_TYPES[type_name][0].name
    if kind in ALLOWED and ALLOWED[kind].can_create and type_name not in _NOT_WHOLE_TYPES:
        return Verdict(Class.ORDINARY)
    return Verdict(Class.NEVER, _IAM if ".iam" in kind else NOT_WHOLE)
