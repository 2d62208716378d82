"""How Compute Engine's API takes a change to each field of a body."""

from collections.abc import Collection, Mapping
from typing import Any

from driftd.catalog.tree import Document, pick

SETTERS = {
    "certificateMap": "setCertificateMap",
    "commonInstanceMetadata": "setCommonInstanceMetadata",
    "deletionProtection": "setDeletionProtection",
    "edgeSecurityPolicy": "setEdgeSecurityPolicy",
    "metadata": "setMetadata",
    "namedPorts": "setNamedPorts",
    "privateIpGoogleAccess": "setPrivateIpGoogleAccess",
    "proxyHeader": "setProxyHeader",
    "quicOverride": "setQuicOverride",
    "securityPolicy": "setSecurityPolicy",
    "service": "setBackendService",
    "sslCertificates": "setSslCertificates",
    "sslPolicy": "setSslPolicy",
    "tags": "setTags",
    "target": "setTarget",
    "urlMap": "setUrlMap",
}
"""Where a resource has a field's method, that method writes the field in place of a PATCH."""

UNSET_AS = {"proxyHeader": "NONE", "quicOverride": "NONE", "privateIpv6GoogleAccess": "DISABLE_GOOGLE_ACCESS"}
"""These fields cannot be cleared, so they are given the value that means the same."""

MEMBER_KEYS = {
    "bgpPeers": ("name",),
    "interfaces": ("name",),
    "items": ("key",),
    "namedPorts": ("name", "port"),
    "nats": ("name",),
    "networkInterfaces": ("name",),
    "rules": ("priority", "ruleNumber"),
}
"""Several owners may each have entries in these lists, which these fields tell apart."""

SENT_WHOLE = ("logConfig",)
"""The API drops the settings in this block when it is turned off, and takes them only together with ``enable``."""

ONE_FIELD_AT_A_TIME = ("subnetworks",)

_FIREWALL_ENDS = (
    *("sourceRanges", "sourceTags", "sourceServiceAccounts"),
    *("destinationRanges", "targetTags", "targetServiceAccounts"),
)


def companions(changed: Collection[str]) -> tuple[str, ...]:
    """Return the lists that must be written with these fields. A firewall with no source or target covers them all."""
    return _FIREWALL_ENDS if any(key in changed for key in _FIREWALL_ENDS) else ()


def context_for(sent: Document, after: Document) -> Mapping[str, Any]:
    """Return the unchanged fields without which the API would misread a PATCH."""
    context = {key: after.get(key) or [] for key in companions(sent)}
    if "type" in after and any(key.endswith("HealthCheck") for key in sent):
        context["type"] = after["type"]
    return context


def holds_secret(sent: Document, before: Document) -> str | None:
    """Name the block in a PATCH that has a secret which the API does not return, and which the PATCH could wipe."""
    if "iap" in sent:
        return "iap"
    is_signed = pick(before, "securitySettings.awsV4Authentication")
    if "securitySettings" in sent and (is_signed or pick(sent, "securitySettings.awsV4Authentication")):
        return "securitySettings"
    return "md5AuthenticationKeys" if "md5AuthenticationKeys" in sent else None
