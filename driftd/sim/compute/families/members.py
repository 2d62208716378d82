"""The VMs of instance groups, which no resource's body lists.

A managed group's are found by their metadata. An unmanaged group's are kept in `Cloud.grouped`.
"""

from driftd.sim.compute import resources
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.families.networking import named_vms
from driftd.sim.compute.links import target_of
from driftd.sim.compute.listing import PageOfPaths, paginate
from driftd.sim.compute.paths import ROOT, Target, relative
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.errors import ApiError, invalid
from driftd.sim.messages import Body
from driftd.sim.store import project_number


def members(cloud: Cloud, group: Target) -> dict[str, Body]:
    # Metadata names the project by a number, which a world doesn't record. A group's VMs are always in its project.
    suffix = f"/{group.scope}/instanceGroupManagers/{group.name}"
    return {
        path: vm
        for path, vm in cloud.bodies(group.project, "instances").items()
        if _metadata(vm, "created-by").endswith(suffix) and path not in cloud.abandoned
    }


def list_managed_instances(cloud: Cloud, target: Target, query: dict[str, str]) -> Body:
    group = cloud.locate(target)
    vms = members(cloud, group)
    paged = cloud.get(group).get("listManagedInstancesResults") == "PAGINATED"
    page = paginate(cloud, list(vms), query) if paged else PageOfPaths(list(vms), None)
    response = {
        "managedInstances": [_describe(cloud, group, path, vms[path]) for path in page.paths],
        "nextPageToken": page.token,
    }
    return {key: value for key, value in response.items() if value}


def _describe(cloud: Cloud, group: Target, path: str, vm: Body) -> Body:
    entry = {
        "instance": ROOT + path,
        "name": path.rpartition("/")[2],
        "id": vm.get("id"),
        "instanceStatus": vm.get("status", "RUNNING"),
        "currentAction": "NONE",
        "version": {"instanceTemplate": template} if (template := template_of(cloud, group, vm)) else None,
    }
    return {key: value for key, value in entry.items() if value}


def template_of(cloud: Cloud, group: Target, vm: Body) -> str | None:
    """Return the template that a VM was made from, with the project's ID in place of its number."""
    template = Target.parse(relative(_metadata(vm, "instance-template")))
    if template is None:
        return None
    if f"projects/{template.project}/" in _metadata(vm, "created-by"):
        project = group.project
    else:
        projects = {path.split("/")[1] for path in list(cloud.world)}
        project = next((each for each in projects if project_number(each) == template.project), template.project)
    return Target(project, template.scope, template.collection, template.name).link


def _metadata(vm: Body, key: str) -> str:
    return next((item.get("value", "") for item in vm.get("metadata", {}).get("items", []) if item["key"] == key), "")


def list_instances(cloud: Cloud, target: Target, query: dict[str, str]) -> Body:
    group = cloud.locate(target)
    manager = group.sibling("instanceGroupManagers", group.name)
    vms = members(cloud, manager).keys() if manager.path in cloud.world else _grouped(cloud, group)
    page = paginate(cloud, sorted(vms), query)
    response = {
        "kind": "compute#instanceGroupsListInstances",
        "items": [{"instance": ROOT + vm, "status": cloud.world[vm].get("status", "RUNNING")} for vm in page.paths],
        "nextPageToken": page.token,
    }
    return {key: value for key, value in response.items() if value}


def add_instances(write: WriteRequest) -> None:
    cloud, group = write.cloud, write.target
    vms = {cloud.locate(target_of(vm)).path for vm in named_vms(write)}
    if unknown := {vm for vm in vms if target_of(vm).location != group.location}:
        raise invalid("resource.instances", min(unknown))
    if known := vms & _grouped(cloud, group):
        raise ApiError(
            400, "memberAlreadyExists", f"The resource '{min(known)}' is already a member of '{group.path}'."
        )
    _save(cloud, group, _grouped(cloud, group) | vms)


def remove_instances(write: WriteRequest) -> None:
    cloud, group, vms = write.cloud, write.target, set(named_vms(write))
    if unknown := vms - _grouped(cloud, group):
        raise ApiError(400, "memberNotFound", f"The resource '{min(unknown)}' is not a member of '{group.path}'.")
    _save(cloud, group, _grouped(cloud, group) - vms)


def delete_group(write: WriteRequest) -> None:
    resources.delete(write)
    write.cloud.grouped.pop(write.target.path, None)


def leave_groups(cloud: Cloud, vm: Target) -> None:
    """Remove a deleted VM from its instance groups. Its target pools still list it."""
    for path, vms in cloud.grouped.items():
        if vm.path in vms and path in cloud.world:
            _save(cloud, target_of(path), vms - {vm.path})


def _grouped(cloud: Cloud, group: Target) -> set[str]:
    return {vm for vm in cloud.grouped.get(group.path, ()) if vm in cloud.world}


def _save(cloud: Cloud, group: Target, vms: set[str]) -> None:
    cloud.grouped[group.path] = vms
    # A group takes the network of its first member.
    nics = [nic for vm in sorted(vms) for nic in cloud.world.get(vm, {}).get("networkInterfaces", [])]
    inherited = {key: nic[key] for nic in nics[:1] for key in ("network", "subnetwork") if key in nic}
    resources.change(cloud, group, inherited | {"size": len(vms)})
