"""Networks and what is defined on them."""

from driftd.catalog.common import CREATED
from driftd.catalog.entry import Field
from driftd.catalog.kinds import kind

FIREWALLS = kind("firewalls", CREATED)
NETWORKS = kind(
    "networks",
    CREATED,
    # The network that Google makes with a project is in auto mode.
    Field(
        "service_owned",
        lambda flags, ref: ref.name == "default" and any(flags),
        api=("autoCreateSubnetworks",),
        uses_name=True,
    ),
)
NETWORK_POLICIES = kind(
    "networkFirewallPolicies",
    # No user can change or delete one that a service made.
    Field("service_owned", lambda sources, _: "SYSTEM" in sources, api=("policySource",)),
)
SUBNETWORKS = kind("subnetworks")
ROUTES = kind(
    "routes",
    # No user can make a route with one of these next hops.
    Field("service_owned", lambda hops, _: bool(hops), api=("nextHopNetwork", "nextHopPeering", "nextHopHub")),
)
