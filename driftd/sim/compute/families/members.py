"""Which VMs belong to a managed group. A world has no list of members, so this is read from the VMs' metadata."""

from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.listing import PageOfPaths, paginate
from driftd.sim.messages import Body
from driftd.sim.paths import ROOT, Target, relative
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
