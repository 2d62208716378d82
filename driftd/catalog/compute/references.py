"""Which resources refer to which, and so keep them from being deleted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from driftd.catalog import KINDS, kind_of, value_of
from driftd.catalog.compute.fields import read_templates
from driftd.catalog.compute.groups import GROUPS, instance_group_of
from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.entry import Kind
from driftd.catalog.sets import members_of
from driftd.catalog.tree import Document, pick
from driftd.model.refs import Ref, localise
from driftd.model.resources import Resource

# Disks are absent, because the provider detaches one before it deletes it.
HOLDERS = {
    "addresses": ("forwardingRules", "routers"),
    "backendBuckets": ("urlMaps",),
    "backendServices": ("forwardingRules", "targetSslProxies", "targetTcpProxies", "urlMaps"),
    "externalVpnGateways": ("vpnTunnels",),
    "forwardingRules": ("packetMirrorings", "serviceAttachments"),
    "healthChecks": ("backendServices", "instanceGroupManagers"),
    "httpHealthChecks": ("backendServices", "targetPools"),
    "httpsHealthChecks": ("backendServices",),
    "instanceGroupManagers": ("autoscalers", "backendServices"),
    "instanceGroups": ("backendServices",),
    "networkEndpointGroups": ("backendServices",),
    "networks": (
        "addresses",
        "firewalls",
        "forwardingRules",
        "instances",
        "networkEndpointGroups",
        "routers",
        "routes",
        "subnetworks",
        "targetVpnGateways",
        "vpnGateways",
    ),
    "nodeTemplates": ("nodeGroups",),
    "resourcePolicies": ("disks", "instances"),
    "routers": ("interconnectAttachments", "vpnTunnels"),
    "securityPolicies": ("backendBuckets", "backendServices"),
    "sslCertificates": ("targetHttpsProxies", "targetSslProxies"),
    "sslPolicies": ("targetHttpsProxies", "targetSslProxies"),
    "subnetworks": (
        "addresses",
        "forwardingRules",
        "instances",
        "networkEndpointGroups",
        "routers",
        "serviceAttachments",
    ),
    "targetGrpcProxies": ("forwardingRules",),
    "targetHttpProxies": ("forwardingRules",),
    "targetHttpsProxies": ("forwardingRules",),
    "targetInstances": ("forwardingRules",),
    "targetPools": ("forwardingRules", "instanceGroupManagers"),
    "targetSslProxies": ("forwardingRules",),
    "targetTcpProxies": ("forwardingRules",),
    "targetVpnGateways": ("forwardingRules", "vpnTunnels"),
    "urlMaps": ("targetGrpcProxies", "targetHttpProxies", "targetHttpsProxies"),
    "vpnGateways": ("vpnTunnels",),
}
"""By collection, the collections whose resources, or parts of them, keep one of its own from being deleted."""

HOLDING = frozenset(collection for holders in HOLDERS.values() for collection in holders)
_POLICIES = "resourcePolicies"


class Ip(str):
    """An address as a forwarding rule records it. An internal one is unique only within its subnetwork."""

    __slots__ = ()


def holding_kinds(ref: Ref) -> list[Kind]:
    return [kind for kind in KINDS.values() if kind.collection in HOLDERS[ref.collection] and not kind.parent]


def spellings_of(held: Resource) -> frozenset[str]:
    """How ``held_by`` may name a resource. A MIG's instance group goes with it."""
    ref = held.ref
    if ref.collection == GROUPS.collection:
        return frozenset({ref, instance_group_of(ref)})
    return frozenset({ref, *(_ip(held, "address") if ref.collection == "addresses" else ())})


def held_by(holder: Resource) -> frozenset[str]:
    """What a resource or part keeps from being deleted."""
    ref, own = holder.ref, holder.ref.whole.collection
    links = (*links_in((holder.attributes, holder.target, *(holder.pools or ()))), *_policies(holder))
    held = (localise(link, ref.project) for link in links if own in HOLDERS.get(link.collection, ()))
    return frozenset({*held, *(_ip(holder, "ip_address") if own == "forwardingRules" else ())})


def links_in(value: object) -> Iterator[Ref]:
    """At any depth of a resource's attributes."""
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, tuple):
        for each in value:
            yield from links_in(each)


def _policies(holder: Resource) -> Iterator[Ref]:
    """The catalog keeps only their names. An attachment has its policy's name for a key."""
    ref = holder.ref
    is_attachment = kind_of(ref).parent and ref.collection == _POLICIES
    for name in (ref.name,) if is_attachment else members_of(value_of(holder, "resource_policies")):
        yield Ref.of(ref.project, ref.region, _POLICIES, name)


def _ip(resource: Resource, field: str) -> Iterator[Ip]:
    if ip := value_of(resource, field):
        yield Ip(f"{resource.ref.project} {resource.ref.scope} {value_of(resource, 'subnetwork')} {ip}")


@dataclass(frozen=True)
class Launcher:
    blueprint_types: tuple[str, ...]
    group_types: tuple[str, ...]
    spellings: Callable[[Document, Ref], frozenset[str]]
    uses: Callable[[Document, Ref], frozenset[str]]
    in_use_error: str
    exists_error: str


def _types(kind: Kind) -> tuple[str, ...]:
    return tuple(name for scope in kind.scopes for name in scope.terraform_types)


def _template_spellings(values: Document, ref: Ref) -> frozenset[str]:
    ids = (values.get("numeric_id"), str(values.get("self_link_unique")).partition("uniqueId=")[2])
    return frozenset({ref, *(Ref.of(ref.project, ref.scope, ref.collection, str(each)) for each in ids if each)})


GOOGLE = Launcher(
    _types(TEMPLATES),
    _types(GROUPS),
    _template_spellings,
    lambda values, ref: read_templates(
        [*pick(values, "instance_template"), *pick(values, "version.instance_template")], ref
    ),
    in_use_error="400 resourceInUseByAnotherResource",
    exists_error="409 alreadyExists",
)

AWS = Launcher(
    ("aws_launch_configuration",),
    ("aws_autoscaling_group",),
    lambda values, owner: frozenset(f"{owner.project}/{name}" for name in pick(values, "name")),
    lambda values, owner: frozenset(f"{owner.project}/{name}" for name in pick(values, "launch_configuration")),
    in_use_error="ResourceInUse",
    exists_error="AlreadyExists",
)

LAUNCHERS = (GOOGLE, AWS)
BLUEPRINTS = {name: launcher for launcher in LAUNCHERS for name in launcher.blueprint_types}
"""By the type of a template or launch configuration."""
