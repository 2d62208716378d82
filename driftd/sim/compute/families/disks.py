"""Disks, and the images and snapshots that they are made from and into."""

from dataclasses import replace

from driftd.sim.compute import resources
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.families.lookups import newest_in_family
from driftd.sim.compute.links import link, target_of
from driftd.sim.compute.paths import ROOT, Target
from driftd.sim.compute.resources import WriteRequest
from driftd.sim.errors import invalid
from driftd.sim.messages import Body


def disk_fields(cloud: Cloud, disk: Target, sent: Body) -> Body:
    """Return a new disk's fields. Unlike a template, a disk records the image that a family resolved to."""
    fields = sent | {"type": link(cloud, disk, sent.get("type") or "pd-standard", "diskTypes")}
    # The provider spells these as if zones were global resources, and expects the true links back.
    fields["replicaZones"] = [
        f"{ROOT}projects/{disk.project}/zones/{zone.rpartition('/')[2]}" for zone in sent.get("replicaZones", [])
    ]
    size = "10"
    if sent.get("sourceImage"):
        image = target_of(link(cloud, replace(disk, scope="global"), sent["sourceImage"], "images"))
        path = newest_in_family(cloud, image.project, image.verb) if image.verb else cloud.locate(image).path
        fields |= {"sourceImage": ROOT + path, "sourceImageId": cloud.world[path].get("id")}
        size = cloud.world[path].get("diskSizeGb", size)
    return fields | {"sizeGb": str(sent.get("sizeGb") or size)}


def insert(write: WriteRequest) -> None:
    resources.create(write.cloud, write.target, disk_fields(write.cloud, write.target, write.sent))


def resize(write: WriteRequest) -> None:
    resources.change(write.cloud, write.target, {"sizeGb": str(write.sent["sizeGb"])})


def insert_copy(write: WriteRequest) -> None:
    """Create an image, a snapshot or an instant snapshot."""
    fields = write.sent
    if fields.get("sourceDisk"):
        disk = write.cloud.get(target_of(fields["sourceDisk"]))
        fields = fields | {"sourceDiskId": disk.get("id"), "diskSizeGb": disk.get("sizeGb")}
    resources.create(write.cloud, write.target, fields)


def create_snapshot(write: WriteRequest) -> None:
    snapshot = Target(write.target.project, "global", "snapshots", write.sent["name"])
    insert_copy(replace(write, target=snapshot, sent=write.sent | {"sourceDisk": write.target.link}))


def deprecate_image(write: WriteRequest) -> None:
    resources.change(write.cloud, write.target, {"deprecated": write.sent})


def add_resource_policies(write: WriteRequest) -> None:
    """Attach resource policies to a disk or a VM."""
    attached, named = write.current.get("resourcePolicies", []), _named_policies(write)
    if known := set(named) & set(attached):
        raise invalid("resource.resourcePolicies", min(known))
    resources.change(write.cloud, write.target, {"resourcePolicies": attached + named})


def remove_resource_policies(write: WriteRequest) -> None:
    attached, named = write.current.get("resourcePolicies", []), _named_policies(write)
    if unknown := set(named) - set(attached):
        raise invalid("resource.resourcePolicies", min(unknown))
    resources.change(write.cloud, write.target, {"resourcePolicies": [each for each in attached if each not in named]})


def _named_policies(write: WriteRequest) -> list[str]:
    return [link(write.cloud, write.target, policy, "resourcePolicies") for policy in write.sent["resourcePolicies"]]
