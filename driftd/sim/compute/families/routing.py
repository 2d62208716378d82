"""VPN gateways and tunnels, and the route policies of routers."""

from driftd.sim.bodies import check_fingerprint, fingerprint, pruned
from driftd.sim.compute import resources
from driftd.sim.compute.families.children import route_policy_path
from driftd.sim.compute.families.networking import EXTERNAL, address_in
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.paths import relative


def insert_gateway(write: WriteRequest) -> None:
    given = write.sent.get("vpnInterfaces") or [{}, {}]
    interfaces = [{"id": n, "ipAddress": address_in(write.cloud, EXTERNAL)} | each for n, each in enumerate(given)]
    resources.create(write.cloud, write.target, write.sent | {"vpnInterfaces": interfaces})


def insert_tunnel(write: WriteRequest) -> None:
    sent = write.sent
    filled = {"sharedSecretHash": fingerprint([write.target.path, sent["sharedSecret"]])}
    peer = write.cloud.world.get(relative(sent.get("peerExternalGateway") or sent.get("peerGcpGateway") or ""), {})
    wanted = sent.get("peerExternalGatewayInterface", sent.get("vpnGatewayInterface", 0))
    for interface in peer.get("interfaces") or peer.get("vpnInterfaces", []):
        if interface.get("id", 0) == wanted:
            filled["peerIp"] = interface.get("ipAddress")
    resources.create(write.cloud, write.target, sent | filled)


def update_route_policy(write: WriteRequest) -> None:
    """Create or replace a route policy."""
    path = f"{write.target.path}/routePolicies/{write.sent['name']}"
    check_fingerprint(write.cloud.world.get(path, {}), write.sent, required=False)
    policy = pruned(write.sent | {"fingerprint": None})
    write.cloud.world[path] = policy | {"fingerprint": fingerprint(policy)}


def delete_route_policy(write: WriteRequest) -> None:
    del write.cloud.world[route_policy_path(write.cloud, write.target, write.query)]
