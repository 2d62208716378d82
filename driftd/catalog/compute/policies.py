"""Firewall policies and Cloud Armor. A rule means the same in a policy's own entry as in a resource of its own."""

from driftd.catalog import values
from driftd.catalog.compute.declare import kind, part
from driftd.catalog.compute.networks import as_protocol
from driftd.catalog.entry import Field
from driftd.catalog.overrides import RANGE, SECRET, Override, Table, default
from driftd.catalog.parts import inside
from driftd.model.refs import GLOBAL, LOCATIONS, REGIONS

FIRST_PREDEFINED = 2147483548
"""Google keeps the priorities from here on for a firewall policy's own rules."""
DEFAULT_RULE = 2147483647
"""Every Cloud Armor policy ends with a rule of this priority. Google adds one if none is given."""

_FIREWALL_RULE: Table = {
    "*direction": default("INGRESS"),
    "*_ip_ranges": RANGE,
    "*.layer4_config *.layer4_configs": Override(type="set"),
    "*_secure_tag *_secure_tags": Override(type="set"),
    "*.ip_protocol": Override(convert=as_protocol),
    "*.ports": Override(convert=values.as_ports),
    "*_network_context": default("UNSPECIFIED"),
    "target_type": default("INSTANCES"),
}
_FIREWALL_POLICY: Table = {
    **_FIREWALL_RULE,
    "policy_type": default("VPC_POLICY"),
    "rule": Override(key="priority", where=lambda rule: rule.get("priority", 0) < FIRST_PREDEFINED),
}

_ARMOR_RULE: Table = {
    "*_ip_ranges": RANGE,
    "*.enforce_on_key": default("ALL"),
    "*.header_value": SECRET,
}
_ARMOR_POLICY: Table = {
    **_ARMOR_RULE,
    "type": default("CLOUD_ARMOR"),
    "rule rules": Override(key="priority"),
    "*.json_parsing": default("DISABLED"),
    "*.log_level": default("NORMAL"),
    "*.request_body_inspection_size": Override(default="8KB", convert=values.as_upper),
    "*.rule_visibility": default("STANDARD"),
}

_RULE, _ASSOCIATION = inside("rules", "priority"), inside("associations")
_POLICY_LIST = "net-security/firewall-manager/firewall-policies/list"

KINDS = (
    kind("firewallPolicies", overrides=_FIREWALL_POLICY, console_pages={LOCATIONS: _POLICY_LIST}),
    part("firewallPolicyRules", _RULE, overrides=_FIREWALL_RULE),
    part("firewallPolicyAssociations", _ASSOCIATION),
    kind(
        "networkFirewallPolicies",
        # No user can change or delete one that a service made.
        Field("service_owned", lambda sources, _: "SYSTEM" in sources, api=("policySource",)),
        overrides=_FIREWALL_POLICY,
        console_pages={GLOBAL: _POLICY_LIST, REGIONS: _POLICY_LIST},
    ),
    part("networkFirewallPolicyRules", _RULE, overrides=_FIREWALL_RULE),
    part("networkFirewallPolicyAssociations", _ASSOCIATION),
    kind(
        "securityPolicies",
        overrides=_ARMOR_POLICY,
        console_pages={GLOBAL: "net-security/securitypolicies/details/{name}"},
    ),
    part("securityPolicyRules", _RULE, overrides=_ARMOR_RULE),
    kind("organizationSecurityPolicies", overrides=_ARMOR_POLICY),
    part("organizationSecurityPolicyRules", _RULE, overrides=_ARMOR_RULE),
    part("organizationSecurityPolicyAssociations", _ASSOCIATION),
)
