"""The per-instance configs of managed groups. A config shapes its VM when that is made, and not afterwards."""

from driftd.sim.bodies import fingerprint, pruned
from driftd.sim.compute import resources
from driftd.sim.compute.families import groups
from driftd.sim.compute.families.members import members
from driftd.sim.compute.links import target_of
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.errors import already_exists


def create_instances(write: WriteRequest) -> None:
    cloud, group, configs = write.cloud, write.target, write.sent["instances"]
    taken = {path.rpartition("/")[2]: path for path in members(cloud, group)}
    if clashes := [taken[config["name"]] for config in configs if config["name"] in taken]:
        raise already_exists(clashes[0])
    for config in configs:
        size = write.current.get("targetSize", 0)
        groups.create_vm(cloud, group, target_of(write.current["instanceTemplate"]), size, pruned(config))
        groups.record_size(cloud, group, size + 1)
    _save(write, "instances")


def update_configs(write: WriteRequest) -> None:
    _save(write, "perInstanceConfigs")


def delete_configs(write: WriteRequest) -> None:
    for name in write.sent["names"]:
        write.cloud.world.pop(f"{write.target.path}/perInstanceConfigs/{name}", None)
    _mark(write)


def _save(write: WriteRequest, field: str) -> None:
    write.cloud.world.update(
        {
            f"{write.target.path}/perInstanceConfigs/{config['name']}": config
            | {"status": "EFFECTIVE", "fingerprint": fingerprint(config)}
            for config in pruned(write.sent[field])
        }
    )
    _mark(write)


def _mark(write: WriteRequest) -> None:
    stateful = bool(write.current.get("statefulPolicy") or write.cloud.children(write.target, "perInstanceConfigs"))
    status = write.current.get("status", {})
    marked = status | {"stateful": status.get("stateful", {}) | {"hasStatefulConfig": stateful}}
    resources.change(write.cloud, write.target, {"status": marked})
