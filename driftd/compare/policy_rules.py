"""Former home of the firewall rule model."""

from driftd.compare.firewalls import FIREWALL_RULES, POLICIES, RULES, WITH_RULES, Rule, as_rule, is_widened

__all__ = ["FIREWALL_RULES", "POLICIES", "RULES", "WITH_RULES", "Rule", "as_rule", "is_widened"]
