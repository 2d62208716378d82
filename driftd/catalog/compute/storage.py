"""Disks, images and snapshots, and the policies that schedule them."""

from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.declare import kind, part
from driftd.catalog.compute.fields import texts
from driftd.catalog.entry import Field
from driftd.catalog.overrides import AT_CREATION, FILLED_IN, IDENTITY, KEY, NAME, Override, Table, default
from driftd.catalog.parts import BY_NAME, PartLayout, names_at
from driftd.catalog.tree import LeftOut, pick
from driftd.model.refs import GLOBAL, REGIONS, ZONES, Ref, parse_link
from driftd.model.resources import ImageSource

# The provider looks for an image in one of these projects if its short name has the word.
_PUBLIC_PROJECTS = {
    "centos": "centos-cloud",
    "coreos": "coreos-cloud",
    "debian": "debian-cloud",
    "fedora-coreos": "fedora-coreos-cloud",
    "opensuse": "opensuse-cloud",
    "rhel": "rhel-cloud",
    "rocky-linux": "rocky-linux-cloud",
    "sles": "suse-cloud",
    "ubuntu": "ubuntu-os-cloud",
    "windows": "windows-cloud",
    "windows-sql": "windows-sql-cloud",
}


def image_source(text: str, project: str) -> ImageSource:
    if link := parse_link(text, project):
        return ImageSource((link,))
    prefix, _, name = text.rpartition("/")
    names = [f"family/{name}"] if prefix.rpartition("/")[2] == "family" else [name, f"family/{name}"]
    if prefix in ("", "family"):
        words = [word for word in _PUBLIC_PROJECTS if word in name]
        projects = [project, _PUBLIC_PROJECTS[max(words, key=len)]] if words else [project]
    else:
        projects = [prefix.partition("/")[0]]
    return ImageSource(tuple(Ref.of(p, GLOBAL, "images", n) for n in names for p in projects))


def read_images(values: list[Any], owner: Ref) -> tuple[ImageSource, ...]:
    return tuple(dict.fromkeys(image_source(text, owner.project) for text in texts(values)))


def _read_obsolete(states: list[Any], _: Ref) -> bool:
    # A DEPRECATED image still makes disks. These two do not.
    return not {"OBSOLETE", "DELETED"}.isdisjoint(texts(states))


_KEYS: Table = {
    "*.kms_key_self_link *.kms_key_name": Override(convert=values.as_key),
    "source_*_encryption_key *.kms_key_service_account": KEY,
}
_INHERITED = LeftOut("Fixed at creation, when Google adds those of the source")

_DISK: Table = {
    **_KEYS,
    "size type access_mode": FILLED_IN,
    "type replica_zones storage_pool": NAME,
    "physical_block_size_bytes": default(4096),
    "image": LeftOut("Fixed at creation. A configuration may name a family, and the API forgets a deleted image"),
    "snapshot source_disk source_instant_snapshot async_primary_disk": AT_CREATION,
    "guest_os_features": _INHERITED,
}


def _disk_key(link: str) -> str:
    """Return a disk's zone or region and its name."""
    return "/".join(link.split("/")[-3::2])


_REPLICATION = PartLayout(
    "asyncSecondaryDisks",
    lambda attributes: _disk_key(pick(attributes, "secondary_disk.disk")[0]),
    lambda disk: ((_disk_key(link), {}) for each in pick(disk, "asyncSecondaryDisks") for link in each),
    "asyncSecondaryDisks",
)
_ATTACHED_POLICY = PartLayout("resourcePolicies", BY_NAME, names_at("resourcePolicies"), "resourcePolicies")

DISKS = kind(
    "disks",
    overrides=_DISK,
    gcloud="disks",
    console_pages={
        ZONES: "compute/disksDetail/zones/{location}/disks/{name}",
        REGIONS: "compute/disksDetail/regions/{location}/disks/{name}",
    },
)
IMAGES = kind(
    "images",
    Field("obsolete", _read_obsolete, api=("deprecated.state",)),
    overrides={**_KEYS, "guest_os_features": _INHERITED, "source_image": AT_CREATION},
    gcloud="images",
    console_pages={GLOBAL: "compute/imagesDetail/projects/{project}/global/images/{name}"},
)

KINDS = (
    DISKS,
    part("diskReplications", _REPLICATION, overrides={"secondary_disk": IDENTITY}),
    part("diskPolicies", _ATTACHED_POLICY, noun="disk's attachment to a resource policy"),
    kind("storagePools"),
    IMAGES,
    kind(
        "snapshots",
        Field("service_owned", lambda flags, _: any(flags), api=("autoCreated",)),
        overrides={**_KEYS, "snapshot_type": default("STANDARD")},
        gcloud="snapshots",
        console_pages={GLOBAL: "compute/snapshotsDetail/projects/{project}/global/snapshots/{name}"},
    ),
    kind("instantSnapshots"),
    kind(
        "snapshotSettings",
        noun="project's snapshot settings",
        is_permanent=True,
        console_pages={GLOBAL: "compute/snapshots"},
    ),
    kind(
        "resourcePolicies",
        overrides={
            "*.on_source_disk_delete": default("KEEP_AUTO_SNAPSHOTS"),
            "disk_consistency_group_policy": Override(api=""),
            # The API has an empty message for it, or none.
            "disk_consistency_group_policy.enabled": Override(
                api="diskConsistencyGroupPolicy", convert=lambda raw, _: raw not in (False, "false")
            ),
        },
    ),
)
