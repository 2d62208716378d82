"""What the server works out from the rest of a body, each time that one is created, patched or replaced."""

import copy
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.links import sent_link
from driftd.sim.compute.paths import Target, relative
from driftd.sim.compute.schema import CDN_POLICY, CIPHERS, DEFAULTS, INPUT_ONLY, NESTED_DEFAULTS
from driftd.sim.messages import Body

# The priority, direction and range of the rules that end every firewall policy.
_PREDEFINED_RULES = (
    (2**31 - 4, "EGRESS", "::/0"),
    (2**31 - 3, "INGRESS", "::/0"),
    (2**31 - 2, "EGRESS", "0.0.0.0/0"),
    (2**31 - 1, "INGRESS", "0.0.0.0/0"),
)


def defaults_of(target: Target, sent: Body) -> Body:
    """Return what is filled in below the body of an insert or a PUT."""
    defaults = DEFAULTS.get(target.collection, {})
    if target.collection == "backendServices" and sent.get("loadBalancingScheme") != "INTERNAL":
        return defaults | {"port": 80, "portName": "http"}
    return defaults


def with_defaults(cloud: Cloud, target: Target, fields: Body) -> Body:
    """Return a copy with nested defaults filled in and secrets removed. `fields` must be `pruned`."""
    body = copy.deepcopy(fields)
    if derive := _DERIVED.get(target.collection):
        derive(cloud, target, body)
    for path, defaults in NESTED_DEFAULTS.get(target.collection, {}).items():
        for part in _nested(body, path):
            part.update(copy.deepcopy(defaults) | part)
    for secret in INPUT_ONLY.get(target.collection, ()):
        path, _, field = secret.rpartition(".")
        for part in _nested(body, path):
            part.pop(field, None)
    return body


def _nested(value: Any, path: str) -> Iterator[Body]:
    """Yield the objects at a dotted path, through any lists on the way."""
    if isinstance(value, list):
        for item in value:
            yield from _nested(item, path)
    elif isinstance(value, dict) and path:
        field, _, rest = path.partition(".")
        yield from _nested(value.get(field), rest)
    elif isinstance(value, dict):
        yield value


def _link_with_id(cloud: Cloud, target: Target, body: Body) -> None:
    if "id" in body:
        body["selfLinkWithId"] = replace(target, name=body["id"]).link


def _backend_bucket(cloud: Cloud, target: Target, body: Body) -> None:
    if body.get("enableCdn"):
        policy = body.get("cdnPolicy", {"negativeCaching": True, "requestCoalescing": True, "serveWhileStale": 86400})
        body["cdnPolicy"] = CDN_POLICY[policy.get("cacheMode", "CACHE_ALL_STATIC")] | policy


def _backend_service(cloud: Cloud, target: Target, body: Body) -> None:
    if (secret := body.get("iap", {}).get("oauth2ClientSecret")) is not None:
        body["iap"]["oauth2ClientSecretSha256"] = hashlib.sha256(secret.encode()).hexdigest()


def _firewall(cloud: Cloud, target: Target, body: Body) -> None:
    """Apply a rule that names no source, or no destination if it is for egress, to every address."""
    if body.get("direction") == "EGRESS":
        body.setdefault("destinationRanges", ["0.0.0.0/0"])
    elif not body.keys() & {"sourceRanges", "sourceTags", "sourceServiceAccounts"}:
        body["sourceRanges"] = ["0.0.0.0/0"]


def _subnetwork(cloud: Cloud, target: Target, body: Body) -> None:
    if "enableFlowLogs" in body and "logConfig" in body:
        body["enableFlowLogs"] = body["logConfig"].get("enable", False)


def _certificate(cloud: Cloud, target: Target, body: Body) -> None:
    if body["type"] == "MANAGED":
        managed = body["managed"]
        managed["domains"] = [domain.rstrip(".") for domain in managed["domains"]]
        managed |= {"status": "PROVISIONING", "domainStatus": dict.fromkeys(managed["domains"], "PROVISIONING")}
        return
    pem = body.get("certificate") or body["selfManaged"]["certificate"]
    # The certificate is not parsed, so its expiry is made up.
    expiry = datetime.fromisoformat(body["creationTimestamp"]) + timedelta(days=90)
    body |= {"certificate": pem, "selfManaged": {"certificate": pem}, "expireTime": expiry.isoformat()}


def _ssl_policy(cloud: Cloud, target: Target, body: Body) -> None:
    body["enabledFeatures"] = sorted(CIPHERS.get(body.get("profile", "")) or body.get("customFeatures", []))


def _security_policy(cloud: Cloud, target: Target, body: Body) -> None:
    body.get("rules", []).sort(key=lambda rule: rule.get("priority", 0))


def _firewall_policy(cloud: Cloud, target: Target, body: Body) -> None:
    rules = {each[0]: _predefined_rule(target, *each) for each in _PREDEFINED_RULES}
    rules |= {rule.get("priority", 0): rule for rule in body.get("rules", [])}
    # A real rule costs more tuples the more that it matches on.
    defaults: Body = {"ruleTupleCount": 2} | ({"targetType": "INSTANCES"} if target.project else {})
    body["rules"] = [defaults | rules[priority] for priority in sorted(rules)]
    body["ruleTupleCount"] = sum(rule["ruleTupleCount"] for rule in body["rules"])
    if not target.project:
        body["displayName"] = body.get("shortName")
    _link_with_id(cloud, target, body)


def _predefined_rule(target: Target, priority: int, direction: str, everywhere: str) -> Body:
    suffix = " ipv6" if ":" in everywhere and not target.project else ""
    ranges = "srcIpRanges" if direction == "INGRESS" else "destIpRanges"
    return {
        "action": "goto_next",
        "description": f"default {direction.lower()} rule{suffix}",
        "direction": direction,
        "enableLogging": False,
        "match": {ranges: [everywhere], "layer4Configs": [{"ipProtocol": "all"}]},
        "priority": priority,
    }


def _router(cloud: Cloud, target: Target, body: Body) -> None:
    for path in ("nats.subnetworks", "nats.nat64Subnetworks"):
        for subnetwork in _nested(body, path):
            subnetwork["name"] = sent_link(cloud, target, f"{path}.name", subnetwork["name"])
    for nat in _nested(body, "nats"):
        nat["effectiveTcpTimeWaitTimeoutSec"] = nat.get("tcpTimeWaitTimeoutSec", 120)
        if nat.get("type") == "PRIVATE":
            nat.pop("natIpAllocateOption", None)
            nat.setdefault("enableDynamicPortAllocation", True)
    ranges = {interface["name"]: interface.get("ipRange") for interface in _nested(body, "interfaces")}
    for peer in _nested(body, "bgpPeers"):
        if own := ranges.get(peer.get("interfaceName")):
            peer.setdefault("ipAddress", own.partition("/")[0])


def _packet_mirroring(cloud: Cloud, target: Target, body: Body) -> None:
    for path in ("network", "collectorIlb", "mirroredResources.instances", "mirroredResources.subnetworks"):
        for part in _nested(body, path):
            number = cloud.world.get(relative(part["url"]), {}).get("id")
            part["canonicalUrl"] = f"{part['url'].rpartition('/')[0]}/{number}" if number else part["url"]


def _service_attachment(cloud: Cloud, target: Target, body: Body) -> None:
    body.setdefault("pscServiceAttachmentId", {"high": cloud.new_id(), "low": body.get("id")})


_DERIVED: dict[str, Callable[[Cloud, Target, Body], None]] = {
    "backendBuckets": _backend_bucket,
    "backendServices": _backend_service,
    "firewallPolicies": _firewall_policy,
    "firewalls": _firewall,
    "packetMirrorings": _packet_mirroring,
    "routers": _router,
    "securityPolicies": _security_policy,
    "serviceAttachments": _service_attachment,
    "sslCertificates": _certificate,
    "sslPolicies": _ssl_policy,
    "subnetworks": _subnetwork,
    "targetGrpcProxies": _link_with_id,
}
