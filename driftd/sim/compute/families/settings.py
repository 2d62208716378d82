"""Settings that every project or zone has one of, whether or not a world spells them out."""

from driftd.sim.bodies import check_fingerprint, fingerprint, pruned
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.messages import Body
from driftd.sim.paths import Target

SETTINGS = frozenset({"instanceSettings", "snapshotSettings"})


def get_settings(cloud: Cloud, target: Target) -> Body:
    if target.path in cloud.world:
        return cloud.world[target.path]
    if target.collection == "snapshotSettings":
        return {"storageLocation": {"policy": "NEAREST_MULTI_REGION"}}
    return {"kind": "compute#instanceSettings", "fingerprint": fingerprint(None), **target.location_fields}


def patch(write: WriteRequest) -> None:
    current = get_settings(write.cloud, write.target)
    check_fingerprint(current, write.sent, required=False)
    # Each part that is sent is replaced whole, or no key of the metadata could be removed.
    changed = pruned(current | write.sent | {"fingerprint": None})
    if write.target.collection == "instanceSettings":
        changed |= write.target.location_fields | {"fingerprint": fingerprint(changed.get("metadata"))}
    write.cloud.world[write.target.path] = changed
