"""What a write changed, and what traffic gets through, worked out from raw API bodies with none of driftd's code."""

from functools import cache
from ipaddress import ip_address, ip_network
from itertools import product

SOURCES = ["10.1.0.1", "10.2.0.1", "192.0.2.1", "192.0.2.200", "203.0.113.1", "8.8.8.8"]
PORTS = [22, 80, 443]
TAGS = ["web", "db", "jail"]

_GOOGLES_OWN = ("id", "creationTimestamp", "fingerprint", "labelFingerprint", "kind")
_MEMBER_NAMES = ("priority", "name", "key", "IPProtocol")


def facts(value, at=()):
    """Flatten a world to a value for each path. A list's members are named by what they are, not by their position."""
    if isinstance(value, dict):
        children = [(key, each) for key, each in value.items() if key not in _GOOGLES_OWN]
    elif isinstance(value, list):
        children = [(_name(each), each) for each in value]
    else:
        return {at: value} if value else {}
    return {path: leaf for key, each in children for path, leaf in facts(each, (*at, key)).items()}


def _name(member):
    return next(member[key] for key in _MEMBER_NAMES if key in member) if isinstance(member, dict) else member


def differing(first, second):
    return {path for path in first.keys() | second.keys() if first.get(path) != second.get(path)}


def admitted(world):
    """Return the sample packets that get through: to any VM with a tag, to each real VM, and to each backend."""
    rules, policies = _all(world, "firewalls").values(), _all(world, "securityPolicies")
    targets = {tag: [tag] for tag in TAGS}
    targets |= {path: vm.get("tags", {}).get("items", []) for path, vm in _all(world, "instances").items()}
    guards = {path: policy["rules"] for path, policy in policies.items()}
    for path, backend in _all(world, "backendServices").items():
        guards[path] = guards.get(backend.get("securityPolicy", "").partition("/v1/")[2], [])
    packets = product(targets, SOURCES, PORTS)
    return {(to, source, port) for to, source, port in packets if _vpc_admits(rules, targets[to], source, port)} | {
        (to, source) for to, source in product(guards, SOURCES) if _armor_admits(guards[to], source)
    }


def _all(world, collection):
    return {path: body for path, body in world.items() if f"/{collection}/" in path}


def _vpc_admits(rules, tags, source, port):
    """The lowest priority decides, a deny wins a tie, and what no rule matches is denied."""
    verdicts = [
        (rule["priority"], "allowed" in rule)
        for rule in rules
        if not rule.get("disabled")
        and _is_in(source, *rule["sourceRanges"])
        and (not rule.get("targetTags") or set(tags) & set(rule["targetTags"]))
        and any(str(port) in each.get("ports", [str(port)]) for each in rule.get("allowed") or rule["denied"])
    ]
    return bool(verdicts) and min(verdicts)[1]


def _armor_admits(rules, source):
    verdicts = [
        (rule["priority"], rule["action"] == "allow")
        for rule in rules
        if not rule.get("preview") and _is_in(source, *rule["match"]["config"]["srcIpRanges"])
    ]
    return not verdicts or min(verdicts)[1]


@cache
def _is_in(source, *ranges):
    return any(each == "*" or ip_address(source) in ip_network(each) for each in ranges)
