"""Networks and what is defined on them. A router's NATs, peers and interfaces are other Terraform types."""

from driftd.catalog.attributes import networking
from driftd.catalog.common import numeric_id
from driftd.catalog.entry import Field, Kind, Scope
from driftd.catalog.services import SERVICE_MARKS
from driftd.model.refs import GLOBAL, REGIONS

_DEFAULT_RULES = frozenset(f"default-allow-{what}" for what in ("icmp", "internal", "rdp", "ssh"))

FIREWALLS = Kind(
    name="firewalls",
    noun="firewall",
    argument="firewall",
    scopes=(Scope(GLOBAL, "Firewalls", ("google_compute_firewall",)),),
    fields=(
        numeric_id(),
        *SERVICE_MARKS,
        Field("service_owned", lambda _, ref: ref.name in _DEFAULT_RULES, api=("name",)),
    ),
    attributes=networking.FIREWALL,
)

NETWORKS = Kind(
    name="networks",
    noun="network",
    argument="network",
    scopes=(Scope(GLOBAL, "Networks", ("google_compute_network",)),),
    fields=(
        numeric_id("network_id", "numeric_id"),
        Field("service_owned", lambda _, ref: ref.name == "default", api=("name",)),
    ),
    attributes=networking.NETWORK,
)

SUBNETWORKS = Kind(
    name="subnetworks",
    noun="subnetwork",
    argument="subnetwork",
    scopes=(Scope(REGIONS, "Subnetworks", ("google_compute_subnetwork",)),),
    fields=(numeric_id("subnetwork_id"), *SERVICE_MARKS),
    attributes=networking.SUBNETWORK,
)

ROUTES = Kind(
    name="routes",
    noun="route",
    argument="route",
    scopes=(Scope(GLOBAL, "Routes", ("google_compute_route",)),),
    fields=(
        numeric_id(),
        *SERVICE_MARKS,
        # No user can make a route with one of these next hops.
        Field("service_owned", lambda hops, _: bool(hops), api=("nextHopNetwork", "nextHopPeering", "nextHopHub")),
    ),
    attributes=networking.ROUTE,
)

ROUTERS = Kind(
    name="routers",
    noun="router",
    argument="router",
    scopes=(Scope(REGIONS, "Routers", ("google_compute_router",)),),
    fields=(numeric_id(),),
    attributes=networking.ROUTER,
)
