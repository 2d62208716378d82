"""Zonal and regional disks."""

from driftd.catalog.attributes import builders as w
from driftd.catalog.attributes.builders import number, text, texts

DISK = w.resource(
    {
        "description": text(),
        "size": number("sizeGb", computed=True),
        "type": text(convert=w.as_name, computed=True),
        "provisioned_iops": number(computed=True),
        "provisioned_throughput": number(computed=True),
        "access_mode": text(computed=True),
        "physical_block_size_bytes": number(default=4096),
        "replica_zones": texts(convert=w.as_name),
        "labels": w.LABELS,
        **w.leave(
            w.AT_CREATION, "image snapshot source_disk source_instant_snapshot source_storage_object storage_pool"
        ),
        **w.leave(w.AT_CREATION, "architecture guest_os_features licenses async_primary_disk"),
        **w.leave(w.KEY, "disk_encryption_key source_image_encryption_key source_snapshot_encryption_key"),
        "enable_confidential_compute": w.KEY,
        **w.leave(w.PROVIDER_ONLY, "create_snapshot_before_destroy create_snapshot_before_destroy_prefix"),
        "params": w.WRITE_ONLY,
    }
)
