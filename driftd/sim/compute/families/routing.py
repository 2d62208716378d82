"""VPN gateways and tunnels, route policies, and peerings. A peering is active only while both networks list it."""

from driftd.sim.bodies import check_fingerprint, fingerprint, merge_patch, pruned
from driftd.sim.compute import resources
from driftd.sim.compute.families.children import route_policy_path
from driftd.sim.compute.families.networking import EXTERNAL, address_in
from driftd.sim.compute.links import target_of
from driftd.sim.compute.paths import relative
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.compute.schema import PEERING
from driftd.sim.errors import ApiError, invalid
from driftd.sim.messages import Body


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


def add_peering(write: WriteRequest) -> None:
    peering, peerings = merge_patch(PEERING, write.sent["networkPeering"]), _peerings(write)
    if peering["name"] in peerings:
        raise invalid("networkPeering.name", peering["name"])
    _save_peerings(write, peerings | {peering["name"]: peering}, peering["network"])


def update_peering(write: WriteRequest) -> None:
    sent = write.sent["networkPeering"]
    peering = merge_patch(_peering(write, sent["name"]), sent)
    _save_peerings(write, _peerings(write) | {sent["name"]: peering}, peering["network"])


def remove_peering(write: WriteRequest) -> None:
    gone = _peering(write, write.sent["name"])
    _save_peerings(write, {name: each for name, each in _peerings(write).items() if each is not gone}, gone["network"])


def _peerings(write: WriteRequest) -> dict[str, Body]:
    return {peering["name"]: peering for peering in write.current.get("peerings", [])}


def _peering(write: WriteRequest, name: str) -> Body:
    if name not in (peerings := _peerings(write)):
        raise ApiError(400, "invalid", f"There is no peering '{name}' in the network.")
    return peerings[name]


def _save_peerings(write: WriteRequest, peerings: dict[str, Body], peer: str) -> None:
    own, other = write.target.path, target_of(peer).path
    resources.change(write.cloud, write.target, {"peerings": list(peerings.values())})
    sides = [
        peering
        for here, there in ((own, other), (other, own))
        for peering in write.cloud.world.get(here, {}).get("peerings", [])
        if relative(peering["network"]) == there
    ]
    state, details = ("ACTIVE", "Connected") if len(sides) > 1 else ("INACTIVE", "Waiting for peer network to connect")
    for peering in sides:
        peering |= {"state": state, "stateDetails": f"[{write.cloud.now()}]: {details}."}
