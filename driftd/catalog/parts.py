"""Parts: Terraform resources that live inside another resource's body, or in a list below it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from driftd.catalog import grants
from driftd.catalog.sets import tail
from driftd.catalog.tree import Document, pick

_Entries = Callable[[Document], Iterable[tuple[str, Document]]]


@dataclass(frozen=True)
class Request:
    """How to ask a parent for parts that its own entry in a list does not give."""

    method: str
    """What follows the parent's path. With nothing, the request is for the parent itself."""
    verb: str = "GET"
    permission: str = "get"
    """The parent's permission for this method, or one in full."""
    query: Mapping[str, str] = field(default_factory=dict)
    body: dict[str, Any] | None = None
    key_parameter: str = ""
    """Set if the method gives one part at a time."""


@dataclass(frozen=True)
class Part:
    collection: str
    key: Callable[[Document], str]
    """What tells it from its siblings, given its attributes in state."""
    entries: _Entries
    """Each part's key and body, given the parent's body or the reply to ``request``."""
    api_key: str = ""
    """The key of the parent's body that holds them, unless they take a request."""
    request: Request | None = None
    shown_on_parent: bool = False
    """Where a state manages the parent, its drift is reported there, as one of ``shared_fields``."""
    may_be_empty: bool = False
    """The API drops one that has nothing in it, and the provider does not call that gone."""
    private: tuple[str, ...] = ()
    """The attributes in its key that are not its own name, and so stay out of findings if state marks them."""


def _attribute(name: str) -> Callable[[Document], str]:
    return lambda attributes: tail(attributes[name])


def _each(path: str, key: str = "name") -> _Entries:
    return lambda parent: ((tail(entry.get(key, 0)), entry) for entry in pick(parent, path))


def _names(path: str) -> _Entries:
    return lambda parent: ((tail(name), {}) for name in pick(parent, path))


def _inside(collection: str, key: str = "name") -> Part:
    return Part(collection, _attribute(key), _each(collection, key), collection)


def _below(collection: str, permission: str = "get") -> Part:
    return Part(collection, _NAME, _each("items"), request=Request(collection, permission=permission))


def _either(name: str, other: str) -> Callable[[Document], str]:
    """A type that sets some fields of a part has another word for its name."""
    return lambda attributes: str(attributes.get(name) or attributes[other])


def _preserving_config(attributes: Document) -> str:
    """A config that preserves nothing leaves its group stateless. It gets no key, and so is not compared."""
    return _NAME(attributes) if attributes.get("preserved_state") else ""


def _endpoint_key(instance: Any, fqdn: Any, address: Any, port: Any) -> str:
    host = "/".join(tail(each) for each in (instance, fqdn, address) if each)
    return f"{host}:{port}" if int(port or 0) else host


def _endpoints(reply: Document) -> Iterable[tuple[str, Document]]:
    for endpoint in pick(reply, "items.networkEndpoint"):
        yield _endpoint_key(*map(endpoint.get, ("instance", "fqdn", "ipAddress", "port"))), endpoint


def _disk_key(link: str) -> str:
    """Its zone or region, and its name."""
    return "/".join(link.split("/")[-3::2])


def _replications(disk: Document) -> Iterable[tuple[str, Document]]:
    return ((_disk_key(link), {}) for each in pick(disk, "asyncSecondaryDisks") for link in each)


_NAME = _attribute("name")
_RULE, _ASSOCIATION = _inside("rules", "priority"), _inside("associations")
_SIGNING_KEY = Part("signedUrlKeys", _NAME, _names("cdnPolicy.signedUrlKeyNames"), "cdnPolicy")
_ENDPOINTS = Request("listNetworkEndpoints", "POST")
_ENDPOINT = Part(
    "networkEndpoints",
    lambda attributes: _endpoint_key(*map(attributes.get, ("instance", "fqdn", "ip_address", "port"))),
    _endpoints,
    request=_ENDPOINTS,
    private=("instance", "fqdn", "ip_address"),
)
# Asked for an older version, the API leaves conditions out.
_POLICY = Request("getIamPolicy", permission="getIamPolicy", query={"optionsRequestedPolicyVersion": "3"})
_PARENT = Request("")

PARTS = {
    "routerNats": Part("nats", _either("name", "router_nat"), _each("nats"), "nats"),
    "routerInterfaces": _inside("interfaces"),
    "routerPeers": _inside("bgpPeers"),
    "routePolicies": Part(
        "routePolicies",
        _NAME,
        _each("resource"),
        request=Request("getRoutePolicy", permission="getRoutePolicy", key_parameter="policy"),
    ),
    "networkPeerings": Part("peerings", _either("name", "peering"), _each("peerings"), "peerings"),
    "wireGroups": _below("wireGroups", "compute.wireGroups.list"),
    "firewallPolicyRules": _RULE,
    "networkFirewallPolicyRules": _RULE,
    "securityPolicyRules": _RULE,
    "organizationSecurityPolicyRules": _RULE,
    "firewallPolicyAssociations": _ASSOCIATION,
    "networkFirewallPolicyAssociations": _ASSOCIATION,
    "organizationSecurityPolicyAssociations": _ASSOCIATION,
    "backendBucketKeys": _SIGNING_KEY,
    "backendServiceKeys": _SIGNING_KEY,
    "networkEndpoints": _ENDPOINT,
    "globalNetworkEndpoints": _ENDPOINT,
    "networkEndpointSets": Part(
        "endpoints",
        lambda _: "all",
        lambda reply: [("all", {"items": pick(reply, "items.networkEndpoint")})],
        request=_ENDPOINTS,
    ),
    "diskPolicies": Part("resourcePolicies", _NAME, _names("resourcePolicies"), "resourcePolicies"),
    "diskReplications": Part(
        "asyncSecondaryDisks",
        lambda attributes: _disk_key(pick(attributes, "secondary_disk.disk")[0]),
        _replications,
        "asyncSecondaryDisks",
    ),
    "perInstanceConfigs": Part(
        "perInstanceConfigs", _preserving_config, _each("items"), request=Request("listPerInstanceConfigs", "POST")
    ),
    "resizeRequests": _below("resizeRequests"),
    "attachedDisks": Part("disks", _attribute("disk"), _each("disks", "source"), request=_PARENT, shown_on_parent=True),
    "instancePolicies": Part(
        "resourcePolicies", _NAME, _names("resourcePolicies"), request=_PARENT, shown_on_parent=True
    ),
    "namedPorts": Part(
        "namedPorts",
        lambda attributes: f"{attributes['name']}:{attributes['port']}",
        lambda group: ((f"{each.get('name')}:{each.get('port')}", {}) for each in pick(group, "namedPorts")),
        request=_PARENT,
        shown_on_parent=True,
    ),
    "instanceGroupMembers": Part(
        "instances",
        _attribute("instance"),
        _names("items.instance"),
        request=Request("listInstances", "POST", "list", body={"instanceState": "ALL"}),
        shown_on_parent=True,
    ),
    "projectMetadataItems": Part(
        "metadata", _attribute("key"), _each("commonInstanceMetadata.items", "key"), "commonInstanceMetadata"
    ),
    "sharedVpcHosts": Part("xpnHost", _attribute("host_project"), _names("name"), request=Request("getXpnHost")),
    "iamMembers": Part("iamMembers", grants.member_key, grants.members, request=_POLICY, private=("member",)),
    "iamBindings": Part("iamBindings", grants.binding_key, grants.bindings, request=_POLICY, may_be_empty=True),
    "iamPolicies": Part("iamPolicies", lambda _: "policy", lambda policy: [("policy", policy)], request=_POLICY),
}
"""By kind. The IAM kinds of all parents share the last three."""
