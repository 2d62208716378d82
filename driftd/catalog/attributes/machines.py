"""VMs and their templates."""

from typing import Any

from driftd.catalog.attributes import builders as w
from driftd.catalog.attributes.builders import Table, flag, link, number, text, texts
from driftd.catalog.common import metadata
from driftd.catalog.tree import UNKNOWN, Document, Leaf, LeftOut, Map
from driftd.model.refs import Ref

_SCOPE_ALIASES = {
    "cloud-source-repos": "source.full_control",
    "cloud-source-repos-ro": "source.read_only",
    "compute-ro": "compute.readonly",
    "compute-rw": "compute",
    "logging-write": "logging.write",
    "monitoring-read": "monitoring.read",
    "monitoring-write": "monitoring.write",
    "service-control": "servicecontrol",
    "service-management": "service.management.readonly",
    "sql": "sqlservice",
    "sql-admin": "sqlservice.admin",
    "storage-full": "devstorage.full_control",
    "storage-ro": "devstorage.read_only",
    "storage-rw": "devstorage.read_write",
    "trace": "trace.append",
    "useraccounts-ro": "cloud.useraccounts.readonly",
    "useraccounts-rw": "cloud.useraccounts",
    "userinfo-email": "userinfo.email",
}
_STARTUP = "startup-script"


def _as_scope(raw: Any, owner: Ref) -> str:
    return _SCOPE_ALIASES.get(raw) or w.as_name(raw, owner)


def _declared_metadata(attributes: Document, _: Ref) -> Any:
    if "metadata" not in attributes:
        return UNKNOWN
    # Logging in from the console adds keys, so they are Terraform's business only where it sets them itself.
    declared = {"ssh-keys": UNKNOWN, "windows-keys": UNKNOWN, **(attributes["metadata"] or {})}
    return declared | {_STARTUP: UNKNOWN} if attributes.get("metadata_startup_script") else declared


def _live_metadata(body: Document, _: Ref) -> dict[str, Any]:
    return metadata((body.get("metadata") or {}).get("items") or [])


def lasting_keys(ssh_keys: str) -> list[str]:
    """Without those that the console adds for a few minutes."""
    return sorted(line.strip() for line in ssh_keys.splitlines() if line.strip() and " google-ssh {" not in line)


def _as_metadata(raw: Any, owner: Ref) -> dict[str, Any]:
    if isinstance(keys := raw.get("ssh-keys"), str):
        raw = raw | {"ssh-keys": "\n".join(lasting_keys(keys))}
    return {key: value if value is UNKNOWN else w.as_digest(value, owner) for key, value in raw.items() if value}


def _as_platform(raw: Any, owner: Ref) -> str | None:
    return None if raw.lower() == "automatic" else w.as_text(raw, owner)


def _as_alias(raw: Any, owner: Ref) -> Any:
    """For a bare size such as /28, a VM gets a range that Google chooses. A template keeps the size."""
    return UNKNOWN if raw.startswith("/") and owner.collection == "instances" else w.as_range(raw, owner)


def _as_account(raw: Any, owner: Ref) -> Any:
    """For ``default``, a VM gets the project's own account. A template keeps the word."""
    return UNKNOWN if raw == "default" and owner.collection == "instances" else w.as_text(raw, owner)


def _technology(config: Document, key: str, switch: str) -> Any:
    """The older switch alone means SEV, which the API may or may not spell out."""
    return config.get(key) or ("SEV" if config.get(switch) is True else None)


def _declared_model(scheduling: Document, _: Ref) -> Any:
    """The API may spell out either model for a VM that is only marked as preemptible."""
    model = scheduling.get("provisioning_model", UNKNOWN)
    return UNKNOWN if not model and scheduling.get("preemptible") else model


_CONFIDENTIAL: Table = {
    "enable_confidential_compute": flag(),
    "confidential_instance_type": text(
        in_state=lambda config, _: (
            _technology(config, "confidential_instance_type", "enable_confidential_compute")
            if "confidential_instance_type" in config
            else UNKNOWN
        ),
        in_api=lambda config, _: _technology(config, "confidentialInstanceType", "enableConfidentialCompute"),
    ),
}

_NETWORK_INTERFACE: Table = {
    "network": link("networks", computed=True),
    "subnetwork": text(convert=w.as_subnetwork, computed=True),
    "network_ip": text("networkIP"),
    "nic_type": text(),
    "queue_count": number(),
    "igmp_query": text(default="IGMP_QUERY_DISABLED"),
    "network_attachment": text(convert=w.as_name, computed=True),
    "vlan": number(),
    "stack_type": text(default="IPV4_ONLY"),
    "access_config": w.blocks(
        {
            "nat_ip": text("natIP", computed=True),
            "network_tier": text(default="PREMIUM"),
            # The name outlives the record, and the provider reads it only while that is on.
            "public_ptr_domain_name": text(
                in_api=lambda access, _: access.get("publicPtrDomainName") if access.get("setPublicPtr") else None
            ),
        },
        "accessConfigs",
    ),
    "ipv6_access_config": w.blocks(
        {
            "network_tier": text(default="PREMIUM"),
            "public_ptr_domain_name": text(),
            **w.leave(w.ASSIGNED, "external_ipv6 external_ipv6_prefix_length name"),
        },
        "ipv6AccessConfigs",
    ),
    "alias_ip_range": w.members(
        {
            "ip_cidr_range": text(convert=_as_alias),
            "subnetwork_range_name": text(),
        },
        "aliasIpRanges",
    ),
    "subnetwork_project": LeftOut("Part of `subnetwork`"),
    **w.leave(w.ASSIGNED, "ipv6_address internal_ipv6_prefix_length"),
}

_MACHINE: Table = {
    "machine_type": text(convert=w.as_name),
    "min_cpu_platform": text(convert=_as_platform),
    "can_ip_forward": flag(),
    "tags": texts("tags.items"),
    "metadata": Map(
        api="metadata.items", convert=_as_metadata, secret=True, in_state=_declared_metadata, in_api=_live_metadata
    ),
    "metadata_startup_script": text(
        "metadata.items",
        convert=w.as_digest,
        secret=True,
        computed=True,
        in_api=lambda body, owner: _live_metadata(body, owner).get(_STARTUP),
    ),
    "network_interface": w.blocks(_NETWORK_INTERFACE, "networkInterfaces"),
    "service_account": w.block(
        {
            "email": text(convert=_as_account, computed=True),
            "scopes": texts(convert=_as_scope),
        },
        "serviceAccounts",
        # The provider keeps a block with neither, which the API drops.
        in_state=lambda attributes, _: (
            [entry for entry in attributes["service_account"] or () if entry and any(entry.values())]
            if "service_account" in attributes
            else UNKNOWN
        ),
    ),
    "scheduling": w.settings(
        {
            "automatic_restart": flag(default=True),
            "on_host_maintenance": text(default="MIGRATE", computed=True),
            "preemptible": flag(),
            "provisioning_model": text(default="STANDARD", in_state=_declared_model),
            "instance_termination_action": text(computed=True),
            "min_node_cpus": number(),
            "max_run_duration": w.settings(w.DURATION),
            "node_affinities": w.members({"key": text(), "operator": text(), "values": texts()}),
            "termination_time": w.ASSIGNED,
            "availability_domain": number(),
            "local_ssd_recovery_timeout": w.block(w.DURATION),
            "on_instance_stop_action": w.settings({"discard_local_ssd": flag()}),
        },
        computed=True,
    ),
    "shielded_instance_config": w.settings(
        {"enable_secure_boot": flag(), "enable_vtpm": flag(), "enable_integrity_monitoring": flag()}, computed=True
    ),
    "confidential_instance_config": w.settings(_CONFIDENTIAL),
    "advanced_machine_features": w.settings(
        {
            "enable_nested_virtualization": flag(),
            "enable_uefi_networking": flag(),
            "threads_per_core": number(),
            "visible_core_count": number(),
            "performance_monitoring_unit": text(),
            "turbo_mode": text(),
        }
    ),
    "guest_accelerator": w.members(
        {"type": text("acceleratorType", convert=w.as_name), "count": number("acceleratorCount")},
        "guestAccelerators",
        # A count of 0 is how a configuration asks for none.
        in_state=lambda attributes, _: (
            [entry for entry in attributes["guest_accelerator"] or () if entry.get("count") not in (0, "0")]
            if "guest_accelerator" in attributes
            else UNKNOWN
        ),
    ),
    "reservation_affinity": w.settings(
        {
            "type": text("consumeReservationType", default="ANY_RESERVATION"),
            "specific_reservation": w.settings({"key": text(), "values": texts()}, ""),
        }
    ),
    "network_performance_config": w.settings({"total_egress_bandwidth_tier": text(default="DEFAULT")}),
    "resource_policies": texts(convert=w.as_name),
    "key_revocation_action_type": text(default="NONE"),
    "labels": w.LABELS,
}

_DISK_KEYS = (
    "disk_encryption_key_raw disk_encryption_key_rsa disk_encryption_key_sha256 disk_encryption_service_account"
)
_ATTACHMENT: Table = {
    "source": link("disks", scope=w.own_scope, computed=True),
    "device_name": text(computed=True),
    "mode": text(default="READ_WRITE"),
    **w.leave(w.KEY, f"{_DISK_KEYS} kms_key_self_link"),
    "force_attach": w.WRITE_ONLY,
}

INSTANCE = w.resource(
    {
        **_MACHINE,
        "description": text(),
        "hostname": text(),
        "deletion_protection": flag(),
        "enable_display": flag("displayDevice.enableDisplay"),
        "desired_status": text(
            "status",
            computed=True,
            convert=lambda raw, _: raw if raw in ("RUNNING", "TERMINATED", "SUSPENDED") else UNKNOWN,
        ),
        "boot_disk": w.block(
            {
                **_ATTACHMENT,
                "auto_delete": flag(),
                "initialize_params": w.settings(
                    {
                        "size": number(
                            "diskSizeGb", computed=True, in_api=lambda disk, _: disk.get("diskSizeGb", UNKNOWN)
                        ),
                        **w.leave(w.AT_CREATION, "image snapshot type architecture storage_pool replica_zones"),
                        **w.leave(w.KEY, "source_image_encryption_key source_snapshot_encryption_key"),
                        **w.leave(w.KEY, "enable_confidential_compute"),
                        **w.leave(
                            LeftOut("Kept on the disk. Manage that as a `google_compute_disk` to have it compared"),
                            "labels provisioned_iops provisioned_throughput resource_policies",
                        ),
                        "resource_manager_tags": w.WRITE_ONLY,
                    },
                    "",
                    computed=True,
                ),
                **w.leave(w.AT_CREATION, "guest_os_features interface"),
            },
            "disks",
            where=lambda disk: disk.get("boot"),
            computed=True,
        ),
        "attached_disk": w.members(
            _ATTACHMENT,
            "disks",
            key="source",
            where=lambda disk: not disk.get("boot") and disk.get("type") != "SCRATCH",
        ),
        "scratch_disk": w.blocks(
            {
                "interface": text(computed=True),
                "device_name": text(computed=True),
                "size": number("diskSizeGb", default=375, computed=True),
            },
            "disks",
            where=lambda disk: disk.get("type") == "SCRATCH",
        ),
        "instance_encryption_key": w.KEY,
        "params": w.WRITE_ONLY,
        "allow_stopping_for_update": w.PROVIDER_ONLY,
        "source_instance_template": w.AT_CREATION,
    }
)


def _size_or_scratch(disk: Document, size: Any) -> Any:
    """A scratch disk has a usual size, which either side may leave out."""
    return 375 if disk.get("type") == "SCRATCH" and size in (None, 0, "0") else size


def _declared_size(disk: Document, _: Ref) -> Any:
    return _size_or_scratch(disk, disk.get("disk_size_gb", UNKNOWN))


def _live_size(disk: Document, _: Ref) -> Any:
    """The API has two places for it, and the provider prefers the outer one."""
    outer = int(disk.get("diskSizeGb") or 0)
    return _size_or_scratch(disk, outer or disk.get("initializeParams", {}).get("diskSizeGb"))


_TEMPLATE_DISK: Table = {
    "boot": flag(),
    "type": text(default="PERSISTENT"),
    "device_name": text(computed=True),
    "auto_delete": flag(),
    "mode": text(default="READ_WRITE"),
    "source": text(convert=w.as_name),
    # Only the name: the short forms do not say which project, or whether it is a family.
    "source_image": text("initializeParams.sourceImage", convert=w.as_name),
    "disk_name": text("initializeParams.diskName"),
    "disk_type": text(
        "initializeParams.diskType",
        convert=lambda raw, owner: None if raw.endswith(("pd-standard", "local-ssd")) else w.as_name(raw, owner),
    ),
    "disk_size_gb": number("initializeParams.diskSizeGb", in_state=_declared_size, in_api=_live_size),
    "interface": text(default="SCSI"),
    "guest_os_features": texts(
        convert=lambda raw, owner: w.as_text(raw["type"] if isinstance(raw, dict) else raw, owner)
    ),
    **w.under(
        "initializeParams",
        {
            "labels": Leaf(convert=lambda raw, _: tuple(sorted(f"{k}:{v or ''}" for k, v in raw.items())), empty=()),
            "provisioned_iops": number(),
            "provisioned_throughput": number(),
            "resource_policies": texts(convert=w.as_name),
            "storage_pool": text(convert=w.as_name),
        },
    ),
    **w.leave(w.KEY, "disk_encryption_key source_image_encryption_key source_snapshot_encryption_key"),
    "resource_manager_tags": w.WRITE_ONLY,
    **w.leave(LeftOut("The provider copies it from the configuration"), "architecture source_snapshot"),
}

TEMPLATE = w.resource(
    {
        **w.under(
            "properties",
            {**_MACHINE, "instance_description": text("description"), "disk": w.members(_TEMPLATE_DISK, "disks")},
        ),
        "description": text(),
        "name_prefix": w.PROVIDER_ONLY,
        "resource_manager_tags": w.WRITE_ONLY,
    }
)
