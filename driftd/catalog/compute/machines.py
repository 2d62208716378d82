"""What the attributes of a VM and of an instance template mean. The two share most of them."""

from collections.abc import Callable
from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.fields import as_subnetwork
from driftd.catalog.compute.marks import users_labels
from driftd.catalog.compute.metadata import METADATA, STARTUP_SCRIPT, live_metadata
from driftd.catalog.overrides import ASSIGNED, AT_CREATION, FILLED_IN, KEY, NAME, Override, Table, default, link
from driftd.catalog.tree import UNKNOWN, Convert, Document, LeftOut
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


def as_scope(raw: Any, owner: Ref) -> str:
    return _SCOPE_ALIASES.get(raw) or values.as_name(raw, owner)


def _as_platform(raw: Any, owner: Ref) -> str | None:
    return None if raw.lower() == "automatic" else values.as_text(raw, owner)


def _as_alias(raw: Any, owner: Ref) -> Any:
    """For a bare size such as /28, a VM gets a range that Google chooses. A template keeps the size."""
    return UNKNOWN if raw.startswith("/") and owner.collection == "instances" else values.as_range(raw, owner)


def _as_account(raw: Any, owner: Ref) -> Any:
    """For ``default``, a VM gets the project's own account. A template keeps the word."""
    return UNKNOWN if raw == "default" and owner.collection == "instances" else values.as_text(raw, owner)


def _technology(config: Document, key: str, switch: str) -> Any:
    """The older switch alone means SEV, which the API may or may not spell out."""
    return config.get(key) or ("SEV" if config.get(switch) is True else None)


def _declared_model(scheduling: Document, _: Ref) -> Any:
    """The API may spell out either model for a VM that is only marked as preemptible."""
    model = scheduling.get("provisioning_model", UNKNOWN)
    return UNKNOWN if not model and scheduling.get("preemptible") else model


def _declared_technology(config: Document, _: Ref) -> Any:
    key = "confidential_instance_type"
    return _technology(config, key, "enable_confidential_compute") if key in config else UNKNOWN


def _declared_disk_labels(params: Document, _: Ref) -> dict[str, str]:
    return users_labels(params.get("labels") or {})


def _as_labels(raw: Any, owner: Ref) -> dict[str, Any]:
    """Unlike an entry of other maps, a label with no value still counts."""
    return {key: values.as_text(value, owner) if value else "" for key, value in raw.items()}


def _kept(name: str, is_real: Callable[[Document], object]) -> Convert:
    """Find the blocks of this name, without those that the provider keeps and the API drops."""
    return lambda parent, _: [e for e in parent[name] or () if e and is_real(e)] if name in parent else UNKNOWN


_MACHINE: Table = {
    "machine_type resource_policies *.network_attachment guest_accelerator.type": NAME,
    "min_cpu_platform": Override(convert=_as_platform),
    "metadata": METADATA,
    "metadata_startup_script": Override(
        api="", secret=True, filled_in=True, in_api=lambda body, owner: live_metadata(body, owner).get(STARTUP_SCRIPT)
    ),
    "key_revocation_action_type": default("NONE"),
    "network_interface": Override(
        first="network subnetwork network_ip nic_type queue_count igmp_query network_attachment vlan stack_type "
        "access_config ipv6_access_config alias_ip_range"
    ),
    "network_interface.network": link("networks"),
    "network_interface.subnetwork": Override(convert=as_subnetwork),
    "network_interface.network network_interface.subnetwork *.nat_ip": FILLED_IN,
    "*.igmp_query": default("IGMP_QUERY_DISABLED"),
    "*.stack_type": default("IPV4_ONLY"),
    "*.network_tier": default("PREMIUM"),
    # The name outlives the record, and the provider reads it only while that is on.
    "*.access_config.public_ptr_domain_name": Override(
        in_api=lambda access, _: access.get("publicPtrDomainName") if access.get("setPublicPtr") else None
    ),
    "*.alias_ip_range": Override(type="set"),
    "*.alias_ip_range.ip_cidr_range": Override(convert=_as_alias),
    "*.external_ipv6* *.ipv6_access_config.name *.ipv6_address *.internal_ipv6_prefix_length": ASSIGNED,
    "network_interface.subnetwork_project": LeftOut("Part of `subnetwork`"),
    "service_account": Override(is_switch=True, in_state=_kept("service_account", lambda each: any(each.values()))),
    "service_account.email": Override(convert=_as_account, filled_in=True),
    "service_account.scopes": Override(convert=as_scope),
    "scheduling shielded_instance_config": FILLED_IN,
    "scheduling.automatic_restart": default(value=True),
    "scheduling.on_host_maintenance": default("MIGRATE"),
    "scheduling.provisioning_model": Override(default="STANDARD", in_state=_declared_model),
    "scheduling.instance_termination_action": default("STOP"),
    "scheduling.local_ssd_recovery_timeout": Override(type="block", is_switch=True, first="seconds"),
    "*.confidential_instance_type": Override(
        in_state=_declared_technology,
        in_api=lambda config, _: _technology(config, "confidentialInstanceType", "enableConfidentialCompute"),
    ),
    # A count of 0 is how a configuration asks for none.
    "guest_accelerator": Override(
        type="set", first="type", in_state=_kept("guest_accelerator", lambda each: each.get("count") not in (0, "0"))
    ),
    "reservation_affinity.type": default("ANY_RESERVATION"),
    "*.specific_reservation": Override(api=""),
    "*.specific_reservation.key": Override(api="key"),
    "*.specific_reservation.values": Override(api="values"),
    "*.total_egress_bandwidth_tier": default("DEFAULT"),
}

VM_OVERRIDES: Table = {
    **_MACHINE,
    "desired_status": Override(
        api="status",
        filled_in=True,
        convert=lambda raw, _: raw if raw in ("RUNNING", "TERMINATED", "SUSPENDED") else UNKNOWN,
    ),
    "*_disk.source": link("disks", values.own_scope),
    "*_disk.source *_disk.device_name scratch_disk.interface scratch_disk.size": FILLED_IN,
    "*_disk.mode": default("READ_WRITE"),
    "*_disk.kms_key_self_link *.disk_encryption_key_sha256 instance_encryption_key": KEY,
    "boot_disk": Override(
        is_switch=True, filled_in=True, where=lambda disk: disk.get("boot"), first="source device_name mode auto_delete"
    ),
    "boot_disk.guest_os_features": AT_CREATION,
    "boot_disk.initialize_params": Override(api="", filled_in=True),
    "*.initialize_params.size": Override(
        api="diskSizeGb", filled_in=True, in_api=lambda disk, _: disk.get("diskSizeGb", UNKNOWN)
    ),
    "*_params.image *_params.snapshot *_params.type *_params.architecture *_params.storage_pool": AT_CREATION,
    "*_params.replica_zones *_params.enable_confidential_compute": AT_CREATION,
    # A VM's body lacks these. compare/boot_disks.py takes them from the disk.
    "*_params.labels *_params.provisioned_* *_params.resource_policies": Override(
        api="", filled_in=True, in_api=lambda *_: UNKNOWN
    ),
    "*_params.labels": Override(in_state=_declared_disk_labels, whole=_as_labels),
    "*_params.resource_policies": NAME,
    "attached_disk": Override(key="source", where=lambda disk: not disk.get("boot") and disk.get("type") != "SCRATCH"),
    "scratch_disk": Override(api="disks", where=lambda disk: disk.get("type") == "SCRATCH", first="interface"),
    "scratch_disk.interface": Override(api="interface"),
    "scratch_disk.device_name": Override(api="deviceName"),
    "scratch_disk.size": Override(api="diskSizeGb", default=375),
}


def _size_or_scratch(disk: Document, size: Any) -> Any:
    """A scratch disk has a usual size, which either side may leave out."""
    return 375 if disk.get("type") == "SCRATCH" and size in (None, 0, "0") else size


def _declared_size(disk: Document, _: Ref) -> Any:
    return _size_or_scratch(disk, disk.get("disk_size_gb", UNKNOWN))


def _live_size(disk: Document, _: Ref) -> Any:
    """The API has two places for a disk's size, and the provider prefers the outer one."""
    outer = int(disk.get("diskSizeGb") or 0)
    return _size_or_scratch(disk, outer or disk.get("initializeParams", {}).get("diskSizeGb"))


def _as_disk_type(raw: Any, owner: Ref) -> str | None:
    return None if raw.endswith(("pd-standard", "local-ssd")) else values.as_name(raw, owner)


TEMPLATE_OVERRIDES: Table = {
    **_MACHINE,
    "disk": Override(
        type="set",
        first="boot type device_name auto_delete mode source source_image disk_name disk_type disk_size_gb interface "
        "guest_os_features labels provisioned_iops provisioned_throughput resource_policies storage_pool",
    ),
    "disk.type": default("PERSISTENT"),
    "disk.device_name": FILLED_IN,
    "disk.mode": default("READ_WRITE"),
    "disk.interface": default("SCSI"),
    # Only an image's name: the short forms do not say which project, or whether it is a family.
    "disk.source disk.source_image disk.resource_policies disk.storage_pool": NAME,
    "disk.disk_type": Override(convert=_as_disk_type),
    "disk.disk_size_gb": Override(in_state=_declared_size, in_api=_live_size),
    "disk.labels": Override(type="texts", whole=lambda raw, _: tuple(sorted(f"{k}:{v or ''}" for k, v in raw.items()))),
    "disk.disk_encryption_key": KEY,
    "disk.resource_manager_tags": LeftOut("The API takes it at creation and does not return it"),
}
