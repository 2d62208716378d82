"""The IAM policy of a resource, which a world keeps at `RESOURCE/iamPolicy`."""

import base64

from driftd.sim.bodies import EMPTY_ETAG, policy_in_version, pruned
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.paths import Target
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.errors import ApiError, invalid
from driftd.sim.messages import Body


def get_policy(cloud: Cloud, target: Target, query: dict[str, str]) -> Body:
    version = query.get("optionsRequestedPolicyVersion", "0")
    if version not in ("0", "1", "3"):
        raise invalid("optionsRequestedPolicyVersion", version)
    return policy_in_version(cloud.world.get(_path(cloud, target), {}), version)


def _path(cloud: Cloud, target: Target) -> str:
    return f"{cloud.locate(target).path}/iamPolicy"


def set_policy(write: WriteRequest) -> Body:
    path, sent = _path(write.cloud, write.target), write.sent.get("policy") or {}
    if sent.get("etag") not in (None, write.cloud.world.get(path, {}).get("etag", EMPTY_ETAG)):
        raise ApiError(409, "aborted", "There were concurrent policy changes.", status="ABORTED")
    bindings = [
        binding | {"members": sorted(set(binding["members"]))}
        for binding in pruned(sent.get("bindings") or [])
        if "members" in binding
    ]
    conditional = any("condition" in binding for binding in bindings)
    if conditional and sent.get("version") != 3:
        raise invalid("policy.version", sent.get("version"))
    policy = {
        "version": 3 if conditional else 1,
        "bindings": sorted(bindings, key=lambda binding: binding["role"]),
        "etag": base64.b64encode(write.cloud.new_id()[-9:].encode()).decode(),
    }
    write.cloud.world[path] = pruned(sent | policy)
    return write.cloud.world[path]
