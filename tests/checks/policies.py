"""Builds policies, their rules and other parts, in state and in the simulator."""

import re

from tests.estate import API, REGION

ORGANIZATION = "locations/global"


def entry(type_name, **attributes):
    """An object for a state, of a type that has no link of its own."""
    return {"type": f"google_compute_{type_name}", "name": "it", "instances": [{"attributes": attributes}]}


def other_state(estate, *entries):
    return estate.save("other.tfstate", lineage="other", resources=list(entries))


def as_state(value, *, inline=False):
    """An API body as the provider stores it."""
    if isinstance(value, list):
        return [as_state(each, inline=inline) if isinstance(each, dict) else each for each in value]
    stored = {}
    for key, each in value.items():
        name = re.sub("(?=[A-Z])", "_", key).lower().replace("exclusions", "exclusion")
        name = name.removesuffix("s") if inline and name.endswith(("layer4_configs", "secure_tags")) else name
        each = [each] if isinstance(each, dict) else each
        stored[name] = as_state(each, inline=inline) if isinstance(each, list) else each
    return stored


def policy(estate, collection, scope, rules, /, **attributes):
    """A managed policy that has these rules in the cloud."""
    kind = "firewall_policy" if collection == "firewallPolicies" else "security_policy"
    suffix = "_with_rules" if kind == "firewall_policy" and "rule" in attributes else ""
    if scope == ORGANIZATION:
        path = f"{scope}/{collection}/123"
        estate.world[path] = {"name": "123", "id": "123", "selfLink": API + path, "rules": rules}
        prefix = "" if kind == "firewall_policy" else "organization_"
        estate.resources.append(entry(prefix + kind + suffix, id=path, **attributes))
        return path
    prefix = "region_" * (scope == REGION) + "network_" * (kind == "firewall_policy")
    return estate.declare(prefix + kind + suffix, estate.live(scope, collection, "p", rules=rules), **attributes)


def rule_part(path, rule):
    """The object that owns one rule of that policy."""
    is_firewall, is_regional = "/firewallPolicies/" in path, REGION in path
    kind = "firewall_policy" if is_firewall else "security_policy"
    if path.startswith(ORGANIZATION):
        name, parent = (kind, kind) if is_firewall else (f"organization_{kind}", "policy_id")
        return entry(f"{name}_rule", **{parent: path}, **as_state(rule))
    place = {"region": "us-central1"} if is_regional else {}
    name = "region_" * is_regional + "network_" * is_firewall + f"{kind}_rule"
    return entry(name, project="acme", **{kind: "p"}, **place, **as_state(rule))


def firewall_rule(action="allow", *, priority=1000, ports=("80-90",), match=None, **fields):
    layer4 = [{"ipProtocol": "tcp", "ports": list(ports)}]
    match = {"srcIpRanges": ["10.0.0.0/8"], "destIpRanges": [], "srcFqdns": [], "layer4Configs": layer4} | (match or {})
    usual = {"direction": "INGRESS", "disabled": False, "description": "", "targetServiceAccounts": []}
    return {"priority": priority, "action": action, "match": match} | usual | fields


def armor_rule(action="deny(403)", *, priority=1000, ranges=("10.0.0.0/8",), expression=None, **fields):
    match = {"config": {"srcIpRanges": [] if expression else list(ranges)}, "expr": {"expression": expression or ""}}
    return {"priority": priority, "action": action, "match": match, "preview": False, "description": ""} | fields
