"""Which resources refer to which, and so keep them from being deleted."""

from collections.abc import Iterator
from dataclasses import dataclass

from driftd.catalog.compute.fields import read_templates
from driftd.catalog.compute.groups import GROUPS, instance_group_of
from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.compute.service import COMPUTE
from driftd.catalog.entry import Kind
from driftd.catalog.sets import members_of
from driftd.catalog.tree import Document, pick
from driftd.model.changes import Value
from driftd.model.refs import Ref, localise
from driftd.model.resources import Resource

IN_USE_ERROR = "400 resourceInUseByAnotherResource"
EXISTS_ERROR = "409 alreadyExists"


@dataclass(frozen=True)
class Referrers:
    """The collections whose resources, or parts of them, can refer to one collection's."""

    holders: tuple[str, ...]
    """A plan fails if it deletes a resource that one of these still refers to."""
    others: tuple[str, ...] = ()
    """A reference from one of these shows that the resource is in use, but is not held against a plan."""
    is_searched: bool = True
    """The cloud is searched for holders outside a plan. That would mislead where the holders include VMs, disks or
    routes that other resources make, and take away in the same apply."""


# Disks are absent, because the provider detaches one before it deletes it.
REFERRERS = {
    "addresses": Referrers(("forwardingRules", "routers")),
    "backendBuckets": Referrers(("urlMaps",)),
    "backendServices": Referrers(("forwardingRules", "targetSslProxies", "targetTcpProxies", "urlMaps")),
    "externalVpnGateways": Referrers(("vpnTunnels",)),
    "forwardingRules": Referrers(("packetMirrorings", "serviceAttachments")),
    "healthChecks": Referrers(("backendServices", "instanceGroupManagers")),
    "httpHealthChecks": Referrers(("backendServices", "targetPools")),
    "httpsHealthChecks": Referrers(("backendServices",)),
    "instanceGroupManagers": Referrers(("autoscalers", "backendServices")),
    "instanceGroups": Referrers(("backendServices",)),
    "instanceTemplates": Referrers(
        ("instanceGroupManagers",), others=("instances", "reservations", "futureReservations")
    ),
    "networkEndpointGroups": Referrers(("backendServices",)),
    "networks": Referrers(
        (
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
        is_searched=False,
    ),
    "nodeTemplates": Referrers(("nodeGroups",)),
    "resourcePolicies": Referrers(("disks", "instances"), is_searched=False),
    "routers": Referrers(("interconnectAttachments", "vpnTunnels")),
    "securityPolicies": Referrers(("backendBuckets", "backendServices")),
    "sslCertificates": Referrers(("targetHttpsProxies", "targetSslProxies")),
    "sslPolicies": Referrers(("targetHttpsProxies", "targetSslProxies")),
    "subnetworks": Referrers(
        ("addresses", "forwardingRules", "instances", "networkEndpointGroups", "routers", "serviceAttachments"),
        is_searched=False,
    ),
    "targetGrpcProxies": Referrers(("forwardingRules",)),
    "targetHttpProxies": Referrers(("forwardingRules",)),
    "targetHttpsProxies": Referrers(("forwardingRules",)),
    "targetInstances": Referrers(("forwardingRules",)),
    "targetPools": Referrers(("forwardingRules", "instanceGroupManagers")),
    "targetSslProxies": Referrers(("forwardingRules",)),
    "targetTcpProxies": Referrers(("forwardingRules",)),
    "targetVpnGateways": Referrers(("forwardingRules", "vpnTunnels")),
    "urlMaps": Referrers(("targetGrpcProxies", "targetHttpProxies", "targetHttpsProxies")),
    "vpnGateways": Referrers(("vpnTunnels",)),
}

HOLDERS = {collection: referrers.holders for collection, referrers in REFERRERS.items()}
HOLDING = frozenset(collection for holders in HOLDERS.values() for collection in holders)
TEMPLATE_TYPES = tuple(name for scope in TEMPLATES.scopes for name in scope.terraform_types)
_POLICIES = "resourcePolicies"


class Ip(str):
    """An address as a forwarding rule records it. An internal one is unique only within its subnetwork."""

    __slots__ = ()


def referring_kinds(kind: Kind) -> list[Kind]:
    """Return every kind whose resources can refer to this kind's."""
    referrers = REFERRERS[kind.collection]
    return _kinds_in((*referrers.holders, *referrers.others))


def holding_kinds(ref: Ref) -> list[Kind]:
    """Return the kinds among which to search the cloud for what keeps a resource from being deleted."""
    referrers = REFERRERS[ref.collection]
    return _kinds_in(referrers.holders) if referrers.is_searched else []


def _kinds_in(collections: tuple[str, ...]) -> list[Kind]:
    whole = [kind for kind in COMPUTE.by_name.values() if not kind.parent]
    return [kind for collection in collections for kind in whole if kind.collection == collection]


def template_aliases(values: Document, ref: Ref) -> frozenset[str]:
    """Return the links that can name a template in a plan: by its name, and by its numeric ID."""
    ids = (values.get("numeric_id"), str(values.get("self_link_unique")).partition("uniqueId=")[2])
    return frozenset({ref, *(Ref.of(ref.project, ref.scope, ref.collection, str(each)) for each in ids if each)})


def templates_held(kind: Kind, values: Document, owner: Ref) -> frozenset[str]:
    """Return the templates that an object in a plan holds. Unlike ``held_by``, this works before it has a name."""
    is_holder = kind.collection in HOLDERS[TEMPLATES.collection]
    paths = (path for field in kind.fields if is_holder and field.slot == "templates" for path in field.state)
    return read_templates([link for path in paths for link in pick(values, path)], owner)


def aliases_of(held: Resource) -> frozenset[str]:
    """Return the names that ``held_by`` may give a resource. Deleting a MIG also deletes its instance group."""
    ref = held.ref
    if ref.collection == GROUPS.collection:
        return frozenset({ref, instance_group_of(ref)})
    return frozenset({ref, *(_ip(held, "address") if ref.collection == "addresses" else ())})


def held_by(holder: Resource) -> frozenset[str]:
    """Return what a resource or part keeps from being deleted."""
    ref, own = holder.ref, holder.ref.whole.collection
    links = (
        *links_in((holder.attributes, holder.target, *(holder.pools or ()))),
        *holder.templates,
        *_policies(holder),
    )
    held = (localise(link, ref.project) for link in links if own in HOLDERS.get(link.collection, ()))
    return frozenset({*held, *(_ip(holder, "ip_address") if own == "forwardingRules" else ())})


def links_in(value: object) -> Iterator[Ref]:
    """Yield the links at any depth of a resource's attributes."""
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, tuple):
        for each in value:
            yield from links_in(each)


def _value(resource: Resource, field: str) -> Value:
    return COMPUTE.by_place[resource.ref.place].value_of(resource, field)


def _policies(holder: Resource) -> Iterator[Ref]:
    """Yield links to the attached resource policies, which attributes and attachments give only by name."""
    ref = holder.ref
    is_attachment = ref.whole != ref and ref.collection == _POLICIES
    for name in (ref.name,) if is_attachment else members_of(_value(holder, "resource_policies")):
        yield Ref.of(ref.project, ref.region, _POLICIES, name)


def _ip(resource: Resource, field: str) -> Iterator[Ip]:
    if ip := _value(resource, field):
        yield Ip(f"{resource.ref.project} {resource.ref.scope} {_value(resource, 'subnetwork')} {ip}")
