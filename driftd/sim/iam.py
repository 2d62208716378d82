"""The IAM policy of a resource, which a world keeps at `RESOURCE/iamPolicy`."""

import hashlib
import json

from driftd.sim.cloud import Cloud
from driftd.sim.errors import invalid
from driftd.sim.messages import Body
from driftd.sim.paths import Target

_EMPTY_ETAG = "ACAB"


def get_policy(cloud: Cloud, target: Target, query: dict[str, str]) -> Body:
    version = query.get("optionsRequestedPolicyVersion", "0")
    if version not in ("0", "1", "3"):
        raise invalid("optionsRequestedPolicyVersion", version)
    policy: Body = {"etag": _EMPTY_ETAG} | cloud.world.get(_path(cloud, target), {})
    bindings = policy.get("bindings", [])
    if not any("condition" in binding for binding in bindings):
        return policy
    if version == "3":
        return policy | {"version": 3}
    return policy | {"version": 1, "bindings": [_without_condition(binding) for binding in bindings]}


def _path(cloud: Cloud, target: Target) -> str:
    return f"{cloud.locate(target).path}/iamPolicy"


def _without_condition(binding: Body) -> Body:
    if "condition" not in binding:
        return binding
    digest = hashlib.sha256(json.dumps(binding["condition"], sort_keys=True).encode()).hexdigest()[:20]
    return {"role": f"{binding['role']}_withcond_{digest}", "members": binding.get("members", [])}
