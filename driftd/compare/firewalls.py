"""Work out what a rule lets through: a VPC firewall rule, or a rule of a firewall policy or of Cloud Armor.

A change whose effect cannot be worked out, such as another CEL expression, counts as letting more through.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from driftd.catalog.compute.networks import FIREWALLS
from driftd.catalog.ranges import covers_addresses
from driftd.catalog.registry import KINDS, kind_of, value_of
from driftd.catalog.tree import UNKNOWN, Document, pick
from driftd.compare.traffic import EVERYONE, Reach, covers_traffic, reach_of, shares_traffic
from driftd.model.refs import is_same_link
from driftd.model.resources import Resource

FIREWALL_POLICIES = (KINDS["firewallPolicies"], KINDS["networkFirewallPolicies"])
FIREWALL_RULES = (KINDS["firewallPolicyRules"], KINDS["networkFirewallPolicyRules"])
RULES = (*FIREWALL_RULES, KINDS["securityPolicyRules"], KINDS["organizationSecurityPolicyRules"])
POLICIES = (*FIREWALL_POLICIES, KINDS["securityPolicies"], KINDS["organizationSecurityPolicies"])
WITH_RULES = (*FIREWALL_POLICIES, KINDS["securityPolicies"], *RULES)
"""These kinds are a policy's rule, or a policy that can list its rules."""
RULE_LISTS = ("rule", "rules")
"""A policy's Terraform types list its rules under one of these names."""

_LETTING_PASS = ("allow", "goto_next")
"""``goto_next`` skips the denies that follow it in its policy."""
_BY_STRICTNESS = (*_LETTING_PASS, "apply_security_profile_group", "throttle", "rate_based_ban", "redirect", "deny")
_POLICY_PEERS = "address_groups fqdns region_codes threat_intelligences secure_tag.name secure_tags.name"
_NAMED_PEERS = {
    "src": (*(f"match.src_{field}" for field in _POLICY_PEERS.split()), "source_tags", "source_service_accounts"),
    "dest": tuple(f"match.dest_{field}" for field in _POLICY_PEERS.split()),
}
_RANGES = {
    "src": "source_ranges match.src_ip_ranges match.config.src_ip_ranges",
    "dest": "destination_ranges match.dest_ip_ranges match.config.dest_ip_ranges",
}
_LIMITS = (
    "target_resources",
    "target_tags target_service_accounts target_secure_tag.name target_secure_tags.name",
    "target_forwarding_rules",
    "match.src_networks",
    "network_match.ip_protocols",
    "network_match.src_asns",
    "network_match.src_region_codes",
)
"""A rule that sets one of these fields matches only what the field names."""
_DEFAULT_TRAFFIC = (("icmp",), ("tcp:22",), ("tcp:3389",))
_DEFAULT_PRIORITY = 65534
_SETUP_TIME = timedelta(minutes=10)


@dataclass(frozen=True)
class Rule:
    """One rule of any sort, with its fields named as Terraform names them."""

    values: Document

    def __getitem__(self, paths: str) -> list[Any]:
        """Return the values at space-separated paths, since each sort of rule has its own name for some fields."""
        return [value for path in paths.split() for value in pick(self.values, path) if value]

    @property
    def action(self) -> str:
        # A VPC rule has no such field. It lists its traffic under `allow` or `deny`.
        return _verb(self["action"]) or ("allow" if self["allow"] else "deny" if self["deny"] else "")

    @property
    def priority(self) -> float:
        return float(self.values["priority"] or 0)

    @property
    def is_enforced(self) -> bool:
        return not self["disabled preview"] and ("action" in self.values or bool(self.action))

    @property
    def traffic(self) -> tuple[str, ...]:
        entries = {
            f"{config.get('ip_protocol')}:{port}" if port else str(config.get("ip_protocol"))
            for config in self["match.layer4_config match.layer4_configs"]
            for port in config.get("ports") or [""]
        }
        return tuple(self["allow deny"] or sorted(entries)) or ("all",)

    @property
    def reach(self) -> Reach:
        """Says how much of the internet the sources cover. An expression or a whole country counts as everyone."""
        if self["direction"] == ["EGRESS"] or {*self["match.src_network_context"]} - {"UNSPECIFIED", "INTERNET"}:
            return Reach.NOBODY
        if self["match.src_region_codes"]:
            return Reach.EVERYONE
        ranges = self["network_match.src_ip_ranges"] or _ranges(self, "src")
        lists = self["match.src_address_groups match.src_fqdns match.src_threat_intelligences"]
        return max(reach_of(ranges), Reach.SOME if lists else Reach.NOBODY)

    def undercuts(self, later: "Rule") -> bool:
        """Return whether this rule is laxer than a later rule that stops or slows traffic in the same direction."""
        return (
            later.is_enforced
            and later.action not in _LETTING_PASS
            and self["direction"] == later["direction"]
            and _is_laxer(later.action, self.action)
        )


def as_rule(resource: Resource, fallback: Resource | None = None) -> Rule:
    """Return a resource as a rule. A field that an older state does not record is taken from ``fallback``."""
    return Rule(_filled(_named(resource), _named(fallback) if fallback else None))


def rules_of(policy: Resource, field: str, fallback: Resource | None = None) -> dict[float, Rule]:
    """Return a policy's rules by priority. What a state does not record is taken from ``fallback``'s same rule."""
    listed, others = _named(policy).get(field), rules_of(fallback, field) if fallback else {}
    known = {priority: rule.values for priority, rule in others.items()}
    rules = (Rule(_filled(each, known.get(each["priority"]))) for each in (listed if isinstance(listed, list) else ()))
    return {rule.priority: rule for rule in rules}


def public_reach(resource: Resource) -> Reach:
    """Return how much of the internet a live VPC rule lets in."""
    rule = as_rule(resource)
    return rule.reach if rule.is_enforced and rule.action == "allow" else Reach.NOBODY


def is_default_rule(resource: Resource, network: Resource | None) -> bool:
    """Return whether Google made a VPC rule with a project's default network, and it still allows what it did then."""
    if not (network and network.ref.name == "default" and value_of(network, "auto_create_subnetworks")):
        return False
    rule = as_rule(resource)
    is_as_old = resource.created and network.created and abs(resource.created - network.created) < _SETUP_TIME
    allows_default = rule["source_ranges"] == ["10.128.0.0/9"] or tuple(rule["allow"]) in _DEFAULT_TRAFFIC
    return bool(is_as_old) and rule.priority == _DEFAULT_PRIORITY and allows_default


def is_widened(declared: Resource, live: Resource) -> bool:
    """Return whether a rule, or a policy with the rules that it lists, lets more through than state says."""
    if declared.attributes == live.attributes:
        return False
    old, new = _named(declared), _named(live)
    if kind_of(declared.ref) in (FIREWALLS, *RULES):
        return _lets_more_through(old, new)
    return any(_any_widened(old[field], new[field]) for field in RULE_LISTS if isinstance(old.get(field), list))


def is_reordered(declared: Resource, live: Resource, others: Iterable[tuple[Resource, Resource]]) -> bool:
    """Return whether a VPC rule's new priority puts an allow ahead of a deny for some of the same ports.

    ``others`` has the project's rules, each as it was declared and as it is. Sources and targets are not compared,
    since tags and ranges can name the same VMs.
    """
    if value_of(declared, "priority") in (None, value_of(live, "priority")):
        return False
    old, new = as_rule(declared, live), as_rule(live)
    for other_declared, other_live in others:
        other_old, other = as_rule(other_declared, other_live), as_rule(other_live)
        if new.priority < old.priority:
            is_opened = _overrules(new, other) and not old.priority < other_old.priority
        else:
            is_opened = _overrules(other, new) and not other_old.priority < old.priority
        if is_opened:
            return True
    return False


def _overrules(allow: Rule, deny: Rule) -> bool:
    # At equal priority the deny wins.
    return (
        allow.is_enforced
        and allow.priority < deny.priority
        and allow.undercuts(deny)
        and allow["network"] == deny["network"]
        and shares_traffic(allow.traffic, deny.traffic)
    )


def _named(resource: Resource) -> Document:
    return kind_of(resource.ref).attributes.named(resource.attributes)


def _any_widened(declared: Sequence[Document], live: Sequence[Document]) -> bool:
    old, new = (
        {rule["priority"]: rule for rule in side if rule["priority"] is not UNKNOWN} for side in (declared, live)
    )
    # Rules that were renumbered, and kept their order, are still the same rules.
    in_order = zip((old[key] for key in sorted(old)), (new[key] for key in sorted(new)), strict=False)
    if len(old) == len(new) and not any(_lets_more_through(*pair) for pair in in_order):
        return False
    return any(_lets_more_through(old.get(key), new.get(key)) for key in {*old, *new})


def _filled(value: Any, fallback: Any) -> Any:
    """Turn tuples into lists, and take what an older state does not record from ``fallback``."""
    if value is UNKNOWN:
        return _filled(fallback, None)
    if isinstance(value, dict):
        return {key: _filled(each, (fallback or {}).get(key)) for key, each in value.items()}
    if isinstance(value, list | tuple):
        others = fallback or ()
        return [_filled(each, others[at] if at < len(others) else None) for at, each in enumerate(value)]
    return value


def _lets_more_through(declared: Document | None, live: Document | None) -> bool:
    rules = (declared and Rule(_filled(declared, live)), live and Rule(_filled(live, None)))
    old, new = (rule if isinstance(rule, Rule) and rule.is_enforced else None for rule in rules)
    if old is None:
        return new is not None and new.action in _LETTING_PASS
    if new is None:
        return old.action not in _LETTING_PASS
    if _is_laxer(old.action, new.action):
        return True
    if old.action in _LETTING_PASS:
        return new.action in _LETTING_PASS and not covers(old, new)
    return not covers(new, old) or has_laxer_limit(old, new)


def _verb(actions: list[Any]) -> str:
    """Drop an action's status code, so that ``deny(403)`` becomes ``deny``."""
    return "".join(actions).partition("(")[0].lower()


def _is_laxer(old: str, new: str) -> bool:
    if old in _BY_STRICTNESS and new in _BY_STRICTNESS:
        return _BY_STRICTNESS.index(new) < _BY_STRICTNESS.index(old)
    return old != new and old != "allow" and new != "deny"


def has_laxer_limit(old: Rule, new: Rule) -> bool:
    if not {old.action, new.action} <= {"throttle", "rate_based_ban"}:
        return False
    before, after = (Rule(next(iter(rule["rate_limit_options"]), {})) for rule in (old, new))
    is_ban = old.action == "rate_based_ban"
    return (
        _is_raised(before, after, "rate_limit_threshold")
        or (is_ban and _is_raised(before, after, "ban_threshold"))
        or (is_ban and after["ban_duration_sec"] < before["ban_duration_sec"])
        or _is_laxer(_verb(before["exceed_action"]), _verb(after["exceed_action"]))
        or any(before[key] != after[key] for key in ("enforce_on_key", "enforce_on_key_name", "enforce_on_key_configs"))
    )


def _is_raised(before: Rule, after: Rule, threshold: str) -> bool:
    """Return whether a threshold now takes more requests to reach, at once or over time."""
    old_count, new_count = (sum(side[f"{threshold}.count"]) for side in (before, after))
    old_seconds, new_seconds = (sum(side[f"{threshold}.interval_sec"]) for side in (before, after))
    return bool(new_count > old_count or new_count * old_seconds > old_count * new_seconds)


def covers(outer: Rule, inner: Rule) -> bool:
    """Return whether ``outer`` is sure to match all that ``inner`` does."""

    def within(paths: str, holds: Callable[[list[Any], list[Any]], bool]) -> bool:
        return not outer[paths] or bool(inner[paths] and holds(outer[paths], inner[paths]))

    return (
        all(outer[field] == inner[field] for field in ("direction", "target_type"))
        and len({*outer["network"], *inner["network"]}) <= 1
        and covers_traffic(outer.traffic, inner.traffic)
        and all(within(paths, _includes) for paths in _LIMITS)
        and all(_covers_end(outer, inner, end) for end in ("src", "dest"))
        and all(within(f"network_match.{end}_ip_ranges", covers_addresses) for end in ("src", "dest"))
        and all(within(f"network_match.{end}_ports", _covers_ports) for end in ("src", "dest"))
        and _includes(inner["network_match.user_defined_fields"], outer["network_match.user_defined_fields"])
        and (not outer["match.expr.expression"] or _expression(outer) == _expression(inner))
        and _includes(inner["preconfigured_waf_config.exclusion"], outer["preconfigured_waf_config.exclusion"])
    )


def _ranges(rule: Rule, end: str) -> Sequence[str]:
    """Return the source or destination ranges. A rule that names no peer in any way matches every address."""
    given = rule[_RANGES[end]]
    return EVERYONE if "*" in given or not (given or rule[" ".join(_NAMED_PEERS[end])]) else given


def _covers_end(outer: Rule, inner: Rule, end: str) -> bool:
    context, ranges = f"match.{end}_network_context", _ranges(outer, end)
    return (
        outer[context] in (["UNSPECIFIED"], inner[context])
        and covers_addresses(ranges, _ranges(inner, end))
        and (covers_addresses(ranges, EVERYONE[:1]) or all(_includes(outer[f], inner[f]) for f in _NAMED_PEERS[end]))
    )


def _includes(outer: list[Any], inner: list[Any]) -> bool:
    return all(each in outer or any(is_same_link(each, other) for other in outer) for each in inner)


def _covers_ports(outer: list[str], inner: list[str]) -> bool:
    return covers_traffic([f":{ports}" for ports in outer], [f":{ports}" for ports in inner])


def _expression(rule: Rule) -> tuple[list[str], list[Any]]:
    return [text.strip() for text in rule["match.expr.expression"]], rule["match.expr_options"]
