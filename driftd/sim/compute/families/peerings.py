"""Peerings, which are a list in each network's body and are active only while both sides have one."""

from driftd.sim.bodies import merge_patch
from driftd.sim.compute import resources
from driftd.sim.compute.links import target_of
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.compute.schema import PEERING
from driftd.sim.errors import ApiError, invalid
from driftd.sim.messages import Body
from driftd.sim.paths import relative


def add(write: WriteRequest) -> None:
    peering, peerings = merge_patch(PEERING, write.sent["networkPeering"]), _by_name(write)
    if peering["name"] in peerings:
        raise invalid("networkPeering.name", peering["name"])
    _save(write, peerings | {peering["name"]: peering}, peering["network"])


def update(write: WriteRequest) -> None:
    sent = write.sent["networkPeering"]
    peering = merge_patch(_existing(write, sent["name"]), sent)
    _save(write, _by_name(write) | {sent["name"]: peering}, peering["network"])


def remove(write: WriteRequest) -> None:
    gone = _existing(write, write.sent["name"])
    _save(write, {name: each for name, each in _by_name(write).items() if each is not gone}, gone["network"])


def _by_name(write: WriteRequest) -> dict[str, Body]:
    return {peering["name"]: peering for peering in write.current.get("peerings", [])}


def _existing(write: WriteRequest, name: str) -> Body:
    if name not in (peerings := _by_name(write)):
        raise ApiError(400, "invalid", f"There is no peering '{name}' in the network.")
    return peerings[name]


def _save(write: WriteRequest, peerings: dict[str, Body], peer: str) -> None:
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
