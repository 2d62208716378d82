"""Disks, images and snapshots, and the policies that schedule them."""

from driftd.catalog import values
from driftd.catalog.overrides.override import AT_CREATION, FILLED_IN, IDENTITY, KEY, NAME, Override, Table, default
from driftd.catalog.tree import LeftOut

_KEYS: Table = {
    "*.kms_key_self_link *.kms_key_name": Override(convert=values.as_key),
    "source_*_encryption_key *.kms_key_service_account": KEY,
}
_INHERITED = LeftOut("Fixed at creation, when Google adds those of the source")

TABLES: dict[str, Table] = {
    "disks": {
        **_KEYS,
        "size type access_mode": FILLED_IN,
        "type replica_zones storage_pool": NAME,
        "physical_block_size_bytes": default(4096),
        "image": LeftOut("Fixed at creation. A configuration may name a family, and the API forgets a deleted image"),
        "snapshot source_disk source_instant_snapshot async_primary_disk": AT_CREATION,
        "guest_os_features": _INHERITED,
    },
    "diskReplications": {"secondary_disk": IDENTITY},
    "images": {**_KEYS, "guest_os_features": _INHERITED, "source_image": AT_CREATION},
    "snapshots": {**_KEYS, "snapshot_type": default("STANDARD")},
    "resourcePolicies": {
        "*.on_source_disk_delete": default("KEEP_AUTO_SNAPSHOTS"),
        "disk_consistency_group_policy": Override(api=""),
        # The API has an empty message for it, or none.
        "disk_consistency_group_policy.enabled": Override(
            api="diskConsistencyGroupPolicy", convert=lambda raw, _: raw not in (False, "false")
        ),
    },
}
