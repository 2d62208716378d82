"""Addresses, forwarding rules, backend services and the members of target pools."""

from collections.abc import Iterable
from ipaddress import ip_network

from driftd.sim.compute import resources
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.links import link, target_of
from driftd.sim.compute.paths import ROOT, relative
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.errors import ApiError, invalid

# Reserved for documentation, so that nothing made up here is anyone's real address.
EXTERNAL = "203.0.113.0/24"


def address_in(cloud: Cloud, block: str) -> str:
    """Return the next address that Compute Engine does not reserve. Addresses repeat once the range is used up."""
    network = ip_network(block)
    return str(network[2 + cloud.serial() % (network.num_addresses - 4)])


def insert_address(write: WriteRequest) -> None:
    resources.create(write.cloud, write.target, {"address": address_in(write.cloud, EXTERNAL)} | write.sent)


def insert_forwarding_rule(write: WriteRequest) -> None:
    address = write.sent.get("IPAddress") or address_in(write.cloud, EXTERNAL)
    if "/addresses/" in address:
        address = write.cloud.get(target_of(link(write.cloud, write.target, address)))["address"]
    ports = write.sent.get("portRange")
    filled = {"IPAddress": address, "portRange": f"{ports}-{ports}" if ports and "-" not in ports else ports}
    resources.create(write.cloud, write.target, write.sent | filled)


def set_edge_security_policy(write: WriteRequest) -> None:
    resources.change(write.cloud, write.target, {"edgeSecurityPolicy": write.sent.get("securityPolicy")})


def join(cloud: Cloud, pools: Iterable[str], vms: list[str]) -> None:
    for pool in map(target_of, pools):
        if pool.path in cloud.leaving:
            cloud.leaving[pool.path] = [vm for vm in cloud.leaving[pool.path] if vm not in vms]
        if pool.path in cloud.world:
            listed = cloud.world[pool.path].get("instances", [])
            known = set(map(relative, listed))
            resources.change(
                cloud, pool, {"instances": listed + [ROOT + vm for vm in dict.fromkeys(vms) if vm not in known]}
            )


def leave(cloud: Cloud, pools: Iterable[str], vms: list[str]) -> None:
    for pool in map(target_of, pools):
        if pool.path in cloud.world:
            listed = cloud.world[pool.path].get("instances", [])
            resources.change(cloud, pool, {"instances": [vm for vm in listed if relative(vm) not in vms]})


def drain(cloud: Cloud) -> None:
    """Remove half of the VMs that are due to leave each pool. It is called after a read, to make that read stale."""
    for pool, vms in list(cloud.leaving.items()):
        half = len(vms) // 2
        leave(cloud, [pool], vms[half:])
        cloud.leaving[pool] = vms[:half]


def named_vms(write: WriteRequest) -> list[str]:
    return [relative(link(write.cloud, write.target, each["instance"])) for each in write.sent.get("instances", [])]


def add_instance(write: WriteRequest) -> None:
    join(write.cloud, [write.target.path], [write.cloud.locate(target_of(vm)).path for vm in named_vms(write)])


def remove_instance(write: WriteRequest) -> None:
    vms = named_vms(write)
    if unknown := set(vms) - set(map(relative, write.current.get("instances", []))):
        raise invalid("resource.instances", min(unknown))
    leave(write.cloud, [write.target.path], vms)


def set_backup(write: WriteRequest) -> None:
    """Set a pool's backup. Without a ratio, or without a target, the pool has none."""
    ratio, backup = write.query.get("failoverRatio"), write.sent.get("target")
    fields = {"backupPool": backup, "failoverRatio": float(ratio or 0)}
    resources.change(write.cloud, write.target, fields if ratio and backup else dict.fromkeys(fields))


def add_health_check(write: WriteRequest) -> None:
    checks = [*write.current.get("healthChecks", []), *(each["healthCheck"] for each in write.sent["healthChecks"])]
    if len(checks) > 1:
        raise ApiError(400, "invalid", "A target pool can have only one health check.")
    resources.change(write.cloud, write.target, {"healthChecks": checks})


def remove_health_check(write: WriteRequest) -> None:
    gone = {relative(each["healthCheck"]) for each in write.sent["healthChecks"]}
    kept = [check for check in write.current.get("healthChecks", []) if relative(check) not in gone]
    resources.change(write.cloud, write.target, {"healthChecks": kept})


def add_signed_url_key(write: WriteRequest) -> None:
    """Add a key. Only its name is stored."""
    names = _key_names(write)
    if write.sent["keyName"] in names:
        raise invalid("resource.keyName", write.sent["keyName"])
    _save_key_names(write, [*names, write.sent["keyName"]])


def delete_signed_url_key(write: WriteRequest) -> None:
    names = _key_names(write)
    if write.query["keyName"] not in names:
        raise invalid("keyName", write.query["keyName"])
    _save_key_names(write, [name for name in names if name != write.query["keyName"]])


def update_backend(write: WriteRequest) -> None:
    """Replace a backend service or bucket. It keeps its signed URL keys, which no update can set."""
    names = _key_names(write)
    resources.update(write)
    _save_key_names(write, names)


def patch_backend(write: WriteRequest) -> None:
    names = _key_names(write)
    resources.patch(write)
    _save_key_names(write, names)


def _key_names(write: WriteRequest) -> list[str]:
    return list(write.current.get("cdnPolicy", {}).get("signedUrlKeyNames", []))


def _save_key_names(write: WriteRequest, names: list[str]) -> None:
    policy = write.current.get("cdnPolicy", {}) | {"signedUrlKeyNames": names}
    resources.change(write.cloud, write.target, {"cdnPolicy": policy})
