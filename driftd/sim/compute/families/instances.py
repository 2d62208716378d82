"""VMs, with the disks that are made and deleted along with them, and the templates that describe them."""

from driftd.sim.bodies import check_fingerprint, fingerprint, merge_patch, pruned
from driftd.sim.compute import resources
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.families import members
from driftd.sim.compute.families.disks import disk_fields
from driftd.sim.compute.families.networking import address_in
from driftd.sim.compute.links import link, target_of
from driftd.sim.compute.paths import Target, relative
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.compute.schema import SCHEDULING
from driftd.sim.errors import ApiError, invalid
from driftd.sim.messages import Body


def insert_template(write: WriteRequest) -> None:
    # A template's NIC gets no `name`, though Compute Engine gives one: provider 3.0.0 fails on it, and none needs it.
    properties = write.sent.get("properties", {})
    filled = {
        "disks": [_attachment(index, disk) for index, disk in enumerate(properties.get("disks", []))],
        "metadata": {"fingerprint": fingerprint(properties.get("metadata", {}).get("items"))},
    }
    resources.create(write.cloud, write.target, merge_patch(write.sent, {"properties": filled}))


def insert(write: WriteRequest) -> None:
    inherited = {}
    if template := write.query.get("sourceInstanceTemplate"):
        source = link(write.cloud, write.target, template, "instanceTemplates")
        inherited = write.cloud.get(target_of(source)).get("properties", {})
    # Field by field, not merged: a VM that is given any label has none of its template's.
    given = {key: value for key, value in write.sent.items() if pruned(value) not in (None, "", [], {})}
    create(write.cloud, write.target, inherited | given)


def create(cloud: Cloud, vm: Target, fields: Body) -> None:
    resources.check_name(cloud, vm)
    planned = [_plan_disk(cloud, vm, index, disk) for index, disk in enumerate(fields.get("disks", []))]
    filled = {
        "machineType": link(cloud, vm, fields.get("machineType", ""), "machineTypes"),
        "disks": [_attach(cloud, vm, attachment, new) for attachment, new in planned],
        "networkInterfaces": [_nic(cloud, index, nic) for index, nic in enumerate(fields.get("networkInterfaces", []))],
    }
    resources.create(cloud, vm, fields | filled)


def _attachment(index: int, sent: Body) -> Body:
    defaults = {
        "kind": "compute#attachedDisk",
        "type": "PERSISTENT",
        "mode": "READ_WRITE",
        "deviceName": f"persistent-disk-{index}",
        "boot": False,
        "autoDelete": False,
    }
    return defaults | sent | {"index": index}


def _plan_disk(cloud: Cloud, vm: Target, index: int, sent: Body) -> tuple[Body, Body | None]:
    """Return an attachment, and the fields of its disk if that has to be created. Nothing is changed yet."""
    attachment: Body = {"interface": "SCSI"} | _attachment(index, sent)
    wanted = attachment.pop("initializeParams", None) or {}
    if attachment["type"] == "SCRATCH":
        return attachment | {"diskSizeGb": "375"}, None
    if attachment.get("source"):
        return attachment | {"source": link(cloud, vm, attachment["source"], "disks")}, None
    disk = vm.sibling("disks", wanted.get("diskName") or (f"{vm.name}-{index}" if index else vm.name))
    resources.check_name(cloud, disk)
    fields = {
        "type": wanted.get("diskType"),
        "sizeGb": wanted.get("diskSizeGb"),
        "sourceImage": wanted.get("sourceImage"),
        **{key: wanted.get(key) for key in ("labels", "provisionedIops", "provisionedThroughput", "resourcePolicies")},
    }
    return attachment | {"source": disk.link}, disk_fields(cloud, disk, fields)


def _attach(cloud: Cloud, vm: Target, attachment: Body, new: Body | None) -> Body:
    if "source" not in attachment:
        return attachment
    disk = target_of(attachment["source"])
    body = cloud.get(disk) if new is None else resources.create(cloud, disk, new)
    resources.change(cloud, disk, {"users": [*body.get("users", []), vm.link]})
    return attachment | {"diskSizeGb": body.get("sizeGb")}


def _release(cloud: Cloud, vm: Target, attachment: Body) -> None:
    if (disk := cloud.world.get(relative(attachment.get("source", "")))) is not None:
        users = [user for user in disk.get("users", []) if relative(user) != vm.path]
        resources.change(cloud, target_of(attachment["source"]), {"users": users})


def _nic(cloud: Cloud, index: int, sent: Body) -> Body:
    subnetwork = cloud.world.get(relative(sent.get("subnetwork", "")), {})
    defaults = {
        "kind": "compute#networkInterface",
        "network": subnetwork.get("network"),
        "networkIP": address_in(cloud, subnetwork.get("ipCidrRange", "10.128.0.0/20")),
        "stackType": "IPV4_ONLY",
    }
    access = [_access_config(cloud, each) for each in sent.get("accessConfigs", [])]
    return defaults | sent | {"name": f"nic{index}", "accessConfigs": access}


def _access_config(cloud: Cloud, sent: Body) -> Body:
    nat = {"kind": "compute#accessConfig", "name": "external-nat", "networkTier": "PREMIUM", "type": "ONE_TO_ONE_NAT"}
    return nat | {"natIP": address_in(cloud, "198.51.100.0/24")} | sent


def delete(write: WriteRequest) -> None:
    """Delete a VM. It stays listed in its target pools, as on Compute Engine."""
    if write.current.get("deletionProtection"):
        raise ApiError(400, "invalid", "Resource cannot be deleted if it's protected against deletion.")
    destroy(write.cloud, write.target)


def destroy(cloud: Cloud, vm: Target) -> None:
    cloud.abandoned.discard(vm.path)
    members.leave_groups(cloud, vm)
    for attachment in cloud.remove(vm).get("disks", []):
        _release(cloud, vm, attachment)
        if attachment.get("autoDelete") and relative(attachment.get("source", "")) in cloud.world:
            cloud.remove(target_of(attachment["source"]))


def attach_disk(write: WriteRequest) -> None:
    cloud, vm, attached = write.cloud, write.target, write.current.get("disks", [])
    added = _attach(cloud, vm, *_plan_disk(cloud, vm, len(attached), write.sent))
    resources.change(cloud, vm, {"disks": [*attached, added]})


def detach_disk(write: WriteRequest) -> None:
    attached = write.current.get("disks", [])
    detached = {disk["deviceName"]: disk for disk in attached}[write.query["deviceName"]]
    _release(write.cloud, write.target, detached)
    resources.change(write.cloud, write.target, {"disks": [disk for disk in attached if disk is not detached]})


def add_access_config(write: WriteRequest) -> None:
    nics = write.current["networkInterfaces"]
    named = {nic["name"]: nic for nic in nics}[write.query["networkInterface"]]
    if named.get("accessConfigs"):
        raise ApiError(400, "invalid", "At most one access config is supported for a network interface.")
    added = named | {"accessConfigs": [_access_config(write.cloud, write.sent)]}
    resources.change(write.cloud, write.target, {"networkInterfaces": [added if nic is named else nic for nic in nics]})


def delete_access_config(write: WriteRequest) -> None:
    nics, name = write.current["networkInterfaces"], write.query["accessConfig"]
    named = {nic["name"]: nic for nic in nics}[write.query["networkInterface"]]
    if name not in (each["name"] for each in named.get("accessConfigs", [])):
        raise invalid("accessConfig", name)
    kept = [nic | {"accessConfigs": None} if nic is named else nic for nic in nics]
    resources.change(write.cloud, write.target, {"networkInterfaces": kept})


def set_items(write: WriteRequest) -> None:
    """Serve `setMetadata` and `setTags`."""
    part = write.target.verb.removeprefix("set").lower()
    current = write.current.get(part, {})
    check_fingerprint(current, write.sent)
    resources.change(write.cloud, write.target, {part: current | {"items": write.sent.get("items")}})


def set_scheduling(write: WriteRequest) -> None:
    resources.change(write.cloud, write.target, {"scheduling": SCHEDULING | write.sent})


def set_service_account(write: WriteRequest) -> None:
    resources.change(write.cloud, write.target, {"serviceAccounts": [write.sent] if write.sent.get("email") else []})


def set_deletion_protection(write: WriteRequest) -> None:
    protected = write.query.get("deletionProtection", "true").lower() == "true"
    resources.change(write.cloud, write.target, {"deletionProtection": protected})


def set_power(write: WriteRequest) -> None:
    """Serve `start` and `stop`."""
    resources.change(write.cloud, write.target, {"status": "TERMINATED" if write.target.verb == "stop" else "RUNNING"})
