"""A project's metadata, network tier and Shared VPC, and the settings that every project or zone has."""

from driftd.sim.bodies import check_fingerprint, fingerprint, pruned
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.families.lookups import place, xpn_host
from driftd.sim.compute.paths import Target
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.errors import ApiError, invalid
from driftd.sim.messages import Body

SETTINGS = frozenset({"instanceSettings", "snapshotSettings"})


def set_metadata(write: WriteRequest) -> None:
    check_fingerprint(_project(write)["commonInstanceMetadata"], write.sent, required=False)
    items = write.sent.get("items") or None
    metadata = {"kind": "compute#metadata", "items": items, "fingerprint": fingerprint(items)}
    _change(write, {"commonInstanceMetadata": pruned(metadata)})


def set_network_tier(write: WriteRequest) -> None:
    _change(write, {"defaultNetworkTier": write.sent["networkTier"]})


def enable_host(write: WriteRequest) -> None:
    _change(write, {"xpnProjectStatus": "HOST"})


def disable_host(write: WriteRequest) -> None:
    for path, host in list(write.cloud.world.items()):
        if path.endswith("/xpnHost") and host.get("name") == write.target.project:
            raise ApiError(400, "invalid", f"'{path.removesuffix('/xpnHost')}' is still a service project of this one.")
    _change(write, {"xpnProjectStatus": "UNSPECIFIED_XPN_PROJECT_STATUS"})


def enable_service(write: WriteRequest) -> None:
    host = _project(write)
    if host["xpnProjectStatus"] != "HOST":
        raise ApiError(400, "invalid", f"'{write.target.path}' is not a Shared VPC host project.")
    shown = {field: host[field] for field in ("kind", "id", "name", "selfLink", "xpnProjectStatus")}
    write.cloud.world[f"projects/{_service(write)}/xpnHost"] = shown


def disable_service(write: WriteRequest) -> None:
    service = _service(write)
    if xpn_host(write.cloud, service).get("name") != write.target.project:
        raise invalid("xpnResource.id", service)
    del write.cloud.world[f"projects/{service}/xpnHost"]


def _service(write: WriteRequest) -> str:
    return write.cloud.project_id(write.sent["xpnResource"]["id"])


def _project(write: WriteRequest) -> Body:
    return place(write.cloud, write.target.path)


def _change(write: WriteRequest, fields: Body) -> None:
    changed = _project(write) | fields
    write.cloud.world.setdefault(write.target.path, {}).update(changed)


def get_settings(cloud: Cloud, target: Target) -> Body:
    if target.path in cloud.world:
        return cloud.world[target.path]
    if target.collection == "snapshotSettings":
        return {"storageLocation": {"policy": "NEAREST_MULTI_REGION"}}
    return {"kind": "compute#instanceSettings", "fingerprint": fingerprint(None), **target.location_fields}


def patch_settings(write: WriteRequest) -> None:
    current = get_settings(write.cloud, write.target)
    check_fingerprint(current, write.sent, required=False)
    # Each part that is sent is replaced whole, or no key of the metadata could be removed.
    changed = pruned(current | write.sent | {"fingerprint": None})
    if write.target.collection == "instanceSettings":
        changed |= write.target.location_fields | {"fingerprint": fingerprint(changed.get("metadata"))}
    write.cloud.world[write.target.path] = changed
