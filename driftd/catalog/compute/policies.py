"""Firewall policies and Cloud Armor. A rule means the same in a policy's own entry as in a resource of its own."""

from driftd.catalog import values
from driftd.catalog.compute.networks import as_protocol
from driftd.catalog.overrides import RANGE, SECRET, Override, Table, default

FIRST_PREDEFINED = 2147483548
"""Google keeps the priorities from here on for a firewall policy's own rules."""
DEFAULT_RULE = 2147483647
"""The priority of the rule that ends every Cloud Armor policy. Google adds one if none is given."""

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

TABLES: dict[str, Table] = {
    "firewallPolicies": _FIREWALL_POLICY,
    "networkFirewallPolicies": _FIREWALL_POLICY,
    "firewallPolicyRules": _FIREWALL_RULE,
    "networkFirewallPolicyRules": _FIREWALL_RULE,
    "securityPolicies": _ARMOR_POLICY,
    "organizationSecurityPolicies": _ARMOR_POLICY,
    "securityPolicyRules": _ARMOR_RULE,
    "organizationSecurityPolicyRules": _ARMOR_RULE,
}
