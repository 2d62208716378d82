"""Managed instance groups, which reach their target size at once and repair nothing afterwards.

A per-instance config shapes its VM when that is created, and not afterwards.
"""

import hashlib
import math
from collections import Counter
from dataclasses import replace

from driftd.sim.bodies import check_fingerprint, fingerprint, merge_patch, pruned
from driftd.sim.compute import resources
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.families import instances
from driftd.sim.compute.families.lookups import zones_of
from driftd.sim.compute.families.members import members, template_of
from driftd.sim.compute.families.networking import join, leave
from driftd.sim.compute.links import link, target_of
from driftd.sim.compute.operations import record_for_group
from driftd.sim.compute.paths import Target, relative
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.errors import ApiError, already_exists, invalid
from driftd.sim.messages import Body
from driftd.sim.store import project_number


def insert(write: WriteRequest) -> None:
    cloud, group = write.cloud, write.target
    fields = write.sent | _versions(write.sent, write.sent.get("targetSize", 0))
    if not fields.get("versions"):
        raise invalid("resource.instanceTemplate", "")
    if group.scope.startswith("regions/"):
        policy = {"targetShape": "EVEN"} | fields.get("distributionPolicy", {})
        zones = policy.get("zones") or [{"zone": zone} for zone in zones_of(group.project, group.scope)]
        fields["distributionPolicy"] = policy | {"zones": zones}
    instance_group = group.sibling("instanceGroups", group.name)
    resources.check_name(cloud, group)
    resources.create(cloud, instance_group, {"namedPorts": fields.get("namedPorts")})
    resources.create(cloud, group, fields | {"instanceGroup": instance_group.link})
    _scale(cloud, group)


def patch(write: WriteRequest) -> None:
    # The API's reference asks for a fingerprint, but gcloud sends none.
    check_fingerprint(write.current, write.sent, required=False)
    _update(write, write.sent)


def set_target_pools(write: WriteRequest) -> None:
    check_fingerprint(write.current, write.sent, required=False)
    pools = {"targetPools": write.sent.get("targetPools", [])}
    cloud, group = write.cloud, write.target
    old, new = ({relative(pool) for pool in body.get("targetPools", [])} for body in (write.current, pools))
    resources.change(cloud, group, pools)
    # As documented: the zonal method moves the VMs that exist, after its operation is done. The regional one does not.
    if group.scope.startswith("zones/"):
        vms = list(members(cloud, group))
        join(cloud, new - old, vms)
        for pool in old - new:
            cloud.leaving.setdefault(pool, []).extend(vms)


def set_instance_template(write: WriteRequest) -> None:
    _update(write, {"instanceTemplate": write.sent["instanceTemplate"]})


def apply_updates(write: WriteRequest) -> None:
    """Recreate outdated VMs under the same names. Per-instance configs take effect at once, so they need no update."""
    cloud, group, body = write.cloud, write.target, write.current
    vms = members(cloud, group)
    named = {relative(link(cloud, group, vm)) for vm in write.sent.get("instances", [])}
    if unknown := named - vms.keys():
        raise invalid("resource.instances", min(unknown))
    for path in sorted(vms if write.sent.get("allInstances") else named):
        if template_of(cloud, group, vms[path]) not in _templates(body):
            vm = target_of(path)
            config = cloud.world.get(f"{group.path}/perInstanceConfigs/{vm.name}", {"name": vm.name})
            _destroy(cloud, group, [path])
            create_vm(cloud, group, target_of(body["instanceTemplate"]), _zones(body, group).index(vm.scope), config)


def resize(write: WriteRequest) -> None:
    if not write.query["size"].isdecimal():
        raise invalid("size", write.query["size"])
    _update(write, {"targetSize": int(write.query["size"])})


def release_instances(write: WriteRequest) -> None:
    """Serve `abandonInstances` and `deleteInstances`."""
    cloud, group, body = write.cloud, write.target, write.current
    vms = sorted({relative(link(cloud, group, vm)) for vm in write.sent["instances"]})
    if unknown := set(vms) - members(cloud, group).keys():
        raise invalid("resource.instances", min(unknown))
    if group.verb == "abandonInstances":
        leave(cloud, body.get("targetPools", []), vms)
        cloud.abandoned.update(vms)
    else:
        _destroy(cloud, group, vms)
    for vm in vms:
        cloud.world.pop(f"{group.path}/perInstanceConfigs/{target_of(vm).name}", None)
    record_size(cloud, group, max(body.get("targetSize", 0) - len(vms), 0))


def record_size(cloud: Cloud, group: Target, size: int) -> None:
    """Set the target size, for a call that has already added or removed the VMs."""
    resources.change(cloud, group, {"targetSize": size} | _versions(cloud.get(group), size))
    _count(cloud, group)


def delete(write: WriteRequest) -> None:
    cloud, group = write.cloud, write.target
    instance_group = group.sibling("instanceGroups", group.name)
    resources.check_unused(cloud, group)
    resources.check_unused(cloud, instance_group)
    _destroy(cloud, group, list(members(cloud, group)))
    cloud.world.pop(instance_group.path, None)
    cloud.remove(group)


def set_named_ports(write: WriteRequest) -> None:
    """Set the named ports of an instance group and of its manager."""
    check_fingerprint(write.current, write.sent, required=False)
    for target in (write.target, write.target.sibling("instanceGroupManagers", write.target.name)):
        if target.path in write.cloud.world:
            resources.change(write.cloud, target, {"namedPorts": write.sent.get("namedPorts")})


def insert_autoscaler(write: WriteRequest) -> None:
    """Create an autoscaler. Its group keeps its size, since there is no load to follow."""
    group = write.cloud.get(target_of(write.sent["target"]))
    resources.insert(write)
    group.setdefault("status", {})["autoscaler"] = write.target.link


def delete_autoscaler(write: WriteRequest) -> None:
    group = write.cloud.world.get(relative(write.current.get("target", "")), {})
    resources.delete(write)
    group.get("status", {}).pop("autoscaler", None)


def _update(write: WriteRequest, sent: Body) -> None:
    cloud, group, before = write.cloud, write.target, dict(write.current)
    if sent.get("instanceTemplate") and not sent.get("versions"):
        sent = sent | {"versions": None}
    wanted = merge_patch(before, sent)
    resources.patch(replace(write, sent=sent | _versions(wanted, wanted.get("targetSize", 0))))

    old, new = ({relative(pool) for pool in body.get("targetPools", [])} for body in (before, wanted))
    vms = members(cloud, group)
    leave(cloud, old - new, list(vms))
    join(cloud, new - old, list(vms))
    outdated = []
    if wanted.get("updatePolicy", {}).get("type") == "PROACTIVE" and _templates(wanted) != _templates(before):
        outdated = [path for path, vm in vms.items() if template_of(cloud, group, vm) not in _templates(wanted)]
        _destroy(cloud, group, outdated)
    # Other changes do not rescale, since a hand-written world may give a group a size and no VMs.
    if outdated or wanted.get("targetSize") != before.get("targetSize"):
        _scale(cloud, group)


def _templates(body: Body) -> set[str]:
    return {version["instanceTemplate"] for version in _versions(body, 0).get("versions", [])}


def _versions(body: Body, size: int) -> Body:
    """Return `versions`, each with its share of the VMs, and the `instanceTemplate` of the one that takes the rest."""
    versions = body.get("versions") or [{"instanceTemplate": body.get("instanceTemplate")}]
    if not versions[0].get("instanceTemplate"):
        return {}
    limits = [version.get("targetSize") or {} for version in versions]
    shares = [limit.get("fixed") or math.ceil(size * (limit.get("percent") or 0) / 100) for limit in limits]
    main = shares.index(min(shares))
    shares[main] += max(size - sum(shares), 0)
    return {
        "instanceTemplate": versions[main]["instanceTemplate"],
        "versions": [
            version | {"targetSize": limit | {"calculated": share}}
            for version, limit, share in zip(versions, limits, shares, strict=True)
        ],
    }


def _scale(cloud: Cloud, group: Target) -> None:
    body, vms = cloud.get(group), members(cloud, group)
    size = body.get("targetSize", 0)
    _destroy(cloud, group, list(vms)[size:])
    lacking = Counter({each["instanceTemplate"]: each["targetSize"]["calculated"] for each in body.get("versions", [])})
    lacking -= Counter(filter(None, (template_of(cloud, group, vm) for vm in vms.values())))
    stable = True
    try:
        for index, template in zip(range(len(vms), size), lacking.elements(), strict=False):
            create_vm(cloud, group, target_of(template), index, {})
    except ApiError:
        # A group whose image is gone is accepted all the same, and never gets its VMs.
        stable = False
    body.setdefault("status", {})["isStable"] = stable
    _count(cloud, group)


def _zones(body: Body, group: Target) -> list[str]:
    links = [each["zone"] for each in body.get("distributionPolicy", {}).get("zones", [])] or [group.scope]
    return [f"zones/{zone.rpartition('/')[2]}" for zone in links]


def create_vm(cloud: Cloud, group: Target, template: Target, index: int, config: Body) -> None:
    """Make one VM. `config` is its per-instance config, if it has one."""
    body = cloud.get(group)
    zones = _zones(body, group)
    suffix = hashlib.sha256(cloud.new_id().encode()).hexdigest()[:6]
    name = config.get("name") or f"{body.get('baseInstanceName', group.name)}-{suffix}"
    vm = Target(group.project, zones[index % len(zones)], "instances", name)

    properties = cloud.get(template).get("properties", {})
    marks = [
        {"key": key, "value": replace(owner, project=project_number(owner.project)).path}
        for key, owner in (("instance-template", template), ("created-by", group))
    ]
    preserved = config.get("preservedState", {})
    marks += [{"key": key, "value": value} for key, value in preserved.get("metadata", {}).items()]
    disks = {disk.get("deviceName", place): disk for place, disk in enumerate(properties.get("disks", []))}
    for device, disk in preserved.get("disks", {}).items():
        disks[device] = {"deviceName": device, "source": disk["source"], "mode": disk.get("mode", "READ_WRITE")}
    added = {
        "disks": list(disks.values()),
        "labels": body.get("allInstancesConfig", {}).get("properties", {}).get("labels", {}),
        "metadata": {"items": properties.get("metadata", {}).get("items", []) + marks},
    }
    instances.create(cloud, vm, merge_patch(properties, added))
    record_for_group(cloud, vm, "insert")
    join(cloud, body.get("targetPools", []), [vm.path])


def _destroy(cloud: Cloud, group: Target, vms: list[str]) -> None:
    leave(cloud, cloud.get(group).get("targetPools", []), vms)
    for vm in vms:
        instances.destroy(cloud, target_of(vm))
        record_for_group(cloud, target_of(vm), "delete")


def _count(cloud: Cloud, group: Target) -> None:
    instance_group = group.sibling("instanceGroups", group.name)
    if instance_group.path in cloud.world:
        resources.change(cloud, instance_group, {"size": len(members(cloud, group))})


def create_instances(write: WriteRequest) -> None:
    cloud, group, configs = write.cloud, write.target, write.sent["instances"]
    taken = {path.rpartition("/")[2]: path for path in members(cloud, group)}
    if clashes := [taken[config["name"]] for config in configs if config["name"] in taken]:
        raise already_exists(clashes[0])
    for config in configs:
        size = write.current.get("targetSize", 0)
        create_vm(cloud, group, target_of(write.current["instanceTemplate"]), size, pruned(config))
        record_size(cloud, group, size + 1)
    _save_configs(write, "instances")


def update_configs(write: WriteRequest) -> None:
    _save_configs(write, "perInstanceConfigs")


def delete_configs(write: WriteRequest) -> None:
    for name in write.sent["names"]:
        write.cloud.world.pop(f"{write.target.path}/perInstanceConfigs/{name}", None)
    _mark_stateful(write)


def _save_configs(write: WriteRequest, field: str) -> None:
    write.cloud.world.update(
        {
            f"{write.target.path}/perInstanceConfigs/{config['name']}": config
            | {"status": "EFFECTIVE", "fingerprint": fingerprint(config)}
            for config in pruned(write.sent[field])
        }
    )
    _mark_stateful(write)


def _mark_stateful(write: WriteRequest) -> None:
    stateful = bool(write.current.get("statefulPolicy") or write.cloud.children(write.target, "perInstanceConfigs"))
    status = write.current.get("status", {})
    marked = status | {"stateful": status.get("stateful", {}) | {"hasStatefulConfig": stateful}}
    resources.change(write.cloud, write.target, {"status": marked})
