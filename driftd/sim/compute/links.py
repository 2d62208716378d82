"""Spell the references in a request's body as full links, as Compute does."""

import re
from typing import Any

from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.paths import ROOT, Target, relative
from driftd.sim.errors import ApiError, invalid

# Fields that hold links in every collection.
LINKS = frozenset(
    {
        *("backupPool", "defaultService", "group", "healthCheck", "healthChecks", "instanceTemplate", "instances"),
        *("machineType", "network", "nextHopGateway", "nextHopInstance", "router", "securityPolicy", "source"),
        *("sourceDisk", "sourceInstance", "sourceSnapshot", "subnetwork", "target", "targetPools", "urlMap", "zone"),
    }
)
# Fields that hold links only in one collection.
OWN_LINKS = {
    "backendBuckets": ("edgeSecurityPolicy",),
    "backendServices": ("edgeSecurityPolicy",),
    "disks": ("resourcePolicies",),
    "firewallPolicies": ("attachmentTarget", "targetResources", "srcNetworks"),
    "forwardingRules": ("backendService",),
    "packetMirrorings": ("url",),
    "routers": (
        *("natIps", "drainNatIps", "sourceNatActiveIps", "sourceNatDrainIps"),
        *("linkedVpnTunnel", "linkedInterconnectAttachment", "routerApplianceInstance"),
    ),
    "routes": ("nextHopVpnTunnel",),
    "serviceAttachments": ("natSubnets", "networkUrl", "targetService"),
    "targetHttpsProxies": ("sslCertificates", "sslPolicy"),
    "targetInstances": ("instance",),
    "targetPools": ("instance",),
    "targetSslProxies": ("service", "sslCertificates", "sslPolicy"),
    "targetTcpProxies": ("service",),
    "urlMaps": ("backendService", "errorService", "service"),
    "vpnTunnels": ("peerExternalGateway", "peerGcpGateway", "targetVpnGateway", "vpnGateway"),
}
_GLOBAL = frozenset({"networks", "instanceTemplates", "machineImages"})
_REGIONAL = frozenset({"subnetworks", "targetPools", "routers", "resourcePolicies"})
# Networks are left out, so that a world need not spell out the default one that every real project starts with.
_MUST_EXIST = frozenset({"instanceTemplates", "targetPools", "healthChecks", "disks", "snapshots", "machineImages"})
# What a forwarding rule for Private Service Connect may have as its target, in place of a link.
_API_BUNDLES = frozenset({"all-apis", "vpc-sc"})
# Maps whose keys are the user's, and so say nothing about their values.
_FREE_FORM = frozenset({"labels", "metadata", "resourceManagerTags"})
# A folder, an organisation, or what another API keeps in a location, such as a certificate.
_FOREIGN = re.compile(r"^(folders|organizations)/|projects/[^/]+/locations/")


def link(cloud: Cloud, owner: Target, text: str, collection: str = "") -> str:
    """Return the full link for any spelling of a reference that `owner` holds, a numeric ID included."""
    if not text or ("/" not in text and not collection) or _FOREIGN.search(text):
        return text
    path = relative(text)
    if "/" not in path:
        scope = "global" if collection in _GLOBAL else owner.region if collection in _REGIONAL else owner.scope
        path = f"{scope}/{collection}/{path}"
    if not path.startswith("projects/"):
        path = f"projects/{owner.project}/{path}"
    target = Target.parse(path)
    return cloud.locate(target).link if target and target.collection in _MUST_EXIST else ROOT + path


def with_links(cloud: Cloud, owner: Target, value: Any, fields: frozenset[str], key: str = "") -> Any:
    """Return a body with its links in full. A partial URL is a link, and a bare name is refused."""
    if isinstance(value, dict) and key not in _FREE_FORM:
        return {name: with_links(cloud, owner, item, fields, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_links(cloud, owner, item, fields, key) for item in value]
    return sent_link(cloud, owner, key, value) if isinstance(value, str) and key in fields else value


def sent_link(cloud: Cloud, owner: Target, field: str, text: str) -> str:
    """Return the full link for one that a request gives in `field`."""
    if text and "/" not in text and text not in _API_BUNDLES:
        raise ApiError(400, "invalid", f"Invalid value for field '{field}': '{text}'. The URL is malformed.")
    return link(cloud, owner, text)


def target_of(text: str) -> Target:
    target = Target.parse(relative(text))
    if target is None or not target.name:
        raise invalid("resource", text)
    return target
