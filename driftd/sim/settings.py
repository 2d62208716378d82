"""Settings that every project or zone has one of, whether or not a world spells them out."""

from driftd.sim.bodies import fingerprint
from driftd.sim.cloud import Cloud
from driftd.sim.messages import Body
from driftd.sim.paths import Target

SETTINGS = frozenset({"instanceSettings", "snapshotSettings"})


def get_settings(cloud: Cloud, target: Target) -> Body:
    if target.path in cloud.world:
        return cloud.world[target.path]
    if target.collection == "snapshotSettings":
        return {"storageLocation": {"policy": "NEAREST_MULTI_REGION"}}
    return {"kind": "compute#instanceSettings", "fingerprint": fingerprint(None), **target.whereabouts}
