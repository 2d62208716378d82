"""Create, change and delete a resource of any collection. Whatever can be refused is checked before any change."""

import re
from dataclasses import dataclass

from driftd.sim.bodies import check_fingerprint, fingerprint, masked_patch, merge_patch, pruned, strings
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.constraints import check_constraints
from driftd.sim.compute.derived import defaults_of, with_defaults
from driftd.sim.compute.discovery import collection_or_default
from driftd.sim.compute.paths import Target, relative, singular, snake_case
from driftd.sim.compute.schema import OPTIONAL_FINGERPRINT, OUTPUT_ONLY, SETTERS, USERS
from driftd.sim.errors import already_exists, in_use, invalid
from driftd.sim.messages import Body

_NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_IDENTITY = ("kind", "id", "name", "creationTimestamp", "selfLink", "zone", "region")


@dataclass(frozen=True)
class WriteRequest:
    """A parsed write. `target` has a name in place of any numeric ID, and the links in `sent` are spelled in full."""

    cloud: Cloud
    target: Target
    sent: Body
    query: dict[str, str]

    @property
    def current(self) -> Body:
        return self.cloud.get(self.target)


def check_name(cloud: Cloud, target: Target) -> None:
    if target.project and not _NAME.fullmatch(target.name):
        raise invalid("resource.name", target.name)
    if target.path in cloud.world:
        raise already_exists(target.path)


def check_unused(cloud: Cloud, target: Target) -> None:
    users = USERS.get(target.collection, ())
    for path, body in list(cloud.world.items()):
        if path.rpartition("/")[0].endswith(users) and _refers(cloud, path, body, target):
            raise in_use(snake_case(singular(target.collection)), target.path, path)


def _refers(cloud: Cloud, path: str, body: Body, target: Target) -> bool:
    """Return whether `body` refers to the target. A forwarding rule refers to its address by the IP."""
    if target.collection == "addresses" and "IPAddress" in body:
        address = cloud.get(target)
        is_beside = path.rsplit("/", 2)[0] == target.path.rsplit("/", 2)[0]
        is_same = (body["IPAddress"], body.get("subnetwork")) == (address.get("address"), address.get("subnetwork"))
        return is_beside and is_same
    return target.path in map(relative, strings(body))


def create(cloud: Cloud, target: Target, fields: Body) -> Body:
    check_name(cloud, target)
    body: Body = merge_patch(defaults_of(target, fields), pruned(fields)) | {
        "kind": collection_or_default(target).kind or None,
        "id": cloud.new_id() if target.project else target.name,
        "name": target.name,
        "creationTimestamp": cloud.now(),
        "selfLink": target.link,
        **target.location_fields,
    }
    check_constraints(target, None, body)
    cloud.world[target.path] = body = with_defaults(cloud, target, body)
    change(cloud, target, {})
    return body


def change(cloud: Cloud, target: Target, fields: Body) -> None:
    """Replace top-level fields, and remove those given as empty. It edits in place, since a test may hold the body."""
    body = cloud.world[target.path]
    changed = pruned(body | fields)
    fingerprints = collection_or_default(target).fingerprints
    if "labelFingerprint" in fingerprints:
        changed["labelFingerprint"] = fingerprint(changed.get("labels", {}))
    if target.collection == "instances":
        for part in ("metadata", "tags"):
            changed.setdefault(part, {})["fingerprint"] = fingerprint(changed.get(part, {}).get("items"))
    if "fingerprint" in fingerprints:
        changed["fingerprint"] = fingerprint(changed | {"fingerprint": None})
    body.clear()
    body.update(changed)


def rewrite(cloud: Cloud, target: Target, body: Body) -> None:
    """Replace everything but the resource's identity."""
    current = cloud.world[target.path]
    identity = {key: current.get(key) for key in _IDENTITY}
    change(cloud, target, dict.fromkeys(current) | with_defaults(cloud, target, pruned(body | identity)))


def _replace(write: WriteRequest, body: Body) -> None:
    current, collection = write.current, write.target.collection
    check_fingerprint(current, write.sent, required=collection not in OPTIONAL_FINGERPRINT)
    body = body | {field: current.get(field) for field in (*_IDENTITY, *OUTPUT_ONLY.get(collection, ()))}
    check_constraints(write.target, pruned(current), pruned(body))
    rewrite(write.cloud, write.target, body)


def insert(write: WriteRequest) -> None:
    create(write.cloud, write.target, write.sent)


def patch(write: WriteRequest) -> None:
    _replace(write, masked_patch(write.current, write.sent, write.query))


def update(write: WriteRequest) -> None:
    _replace(write, merge_patch(defaults_of(write.target, write.sent), pruned(write.sent)))


def delete(write: WriteRequest) -> None:
    check_unused(write.cloud, write.target)
    write.cloud.remove(write.target)


def set_labels(write: WriteRequest) -> None:
    check_fingerprint(write.current, write.sent, "labelFingerprint")
    change(write.cloud, write.target, {"labels": write.sent.get("labels")})


def set_fields(write: WriteRequest) -> None:
    fields = SETTERS[write.target.collection, write.target.verb]
    change(write.cloud, write.target, {field: _unless_blank(write.sent.get(field)) for field in fields})


def _unless_blank(value: object) -> object:
    return None if value == "" else value
