"""Disks and snapshots."""

from driftd.catalog.attributes import disks
from driftd.catalog.common import labels, numeric_id
from driftd.catalog.entry import Field, Kind, Scope
from driftd.catalog.services import LABELLED_SERVICE_MARKS
from driftd.model.refs import GLOBAL, REGIONS, ZONES

DISKS = Kind(
    name="disks",
    noun="disk",
    argument="disk",
    scopes=(
        Scope(ZONES, "Disks", ("google_compute_disk",)),
        Scope(REGIONS, "RegionDisks", ("google_compute_region_disk",)),
    ),
    fields=(numeric_id("disk_id"), labels(), *LABELLED_SERVICE_MARKS),
    attributes=disks.DISK,
    gcloud="disks",
)

SNAPSHOTS = Kind(
    name="snapshots",
    noun="snapshot",
    argument="snapshot",
    scopes=(Scope(GLOBAL, "Snapshots", ("google_compute_snapshot",)),),
    fields=(
        numeric_id("snapshot_id"),
        labels(),
        *LABELLED_SERVICE_MARKS,
        Field("service_owned", lambda flags, _: any(flags), api=("autoCreated",)),
    ),
    gcloud="snapshots",
)
