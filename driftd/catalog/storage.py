"""Disks and snapshots."""

from driftd.catalog.entry import Field
from driftd.catalog.kinds import kind

DISKS = kind("disks", gcloud="disks")
SNAPSHOTS = kind(
    "snapshots", Field("service_owned", lambda flags, _: any(flags), api=("autoCreated",)), gcloud="snapshots"
)
