"""Disks and snapshots."""

from driftd.catalog.common import labels, numeric_id
from driftd.catalog.entry import Kind, Scope
from driftd.model.refs import GLOBAL, REGIONS, ZONES

DISKS = Kind(
    name="disks",
    noun="disk",
    argument="disk",
    scopes=(
        Scope(ZONES, "Disks", ("google_compute_disk",)),
        Scope(REGIONS, "RegionDisks", ("google_compute_region_disk",)),
    ),
    fields=(numeric_id("disk_id"), labels()),
    gcloud="disks",
)

SNAPSHOTS = Kind(
    name="snapshots",
    noun="snapshot",
    argument="snapshot",
    scopes=(Scope(GLOBAL, "Snapshots", ("google_compute_snapshot",)),),
    fields=(numeric_id("snapshot_id"), labels()),
    gcloud="snapshots",
)
