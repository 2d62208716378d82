"""VMs, their templates, and the capacity that they run on."""

import hashlib
import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace

from driftd.catalog import values
from driftd.catalog.compute.fields import CREATED, LOGINS, SSH_LOGINS, lasting_keys, metadata, read_templates
from driftd.catalog.compute.marks import TEMPLATE_MARK, is_service_label, read_cluster_ranges
from driftd.catalog.compute.storage import read_images
from driftd.catalog.entry import Field, Kind
from driftd.catalog.index import Scope
from driftd.catalog.kinds import kind
from driftd.catalog.overrides import ASSIGNED, AT_CREATION, FILLED_IN, KEY, NAME, Override, Table, default, link
from driftd.catalog.tree import UNKNOWN, Block, Convert, Document, LeftOut, pick
from driftd.model.changes import Value
from driftd.model.refs import ZONES, Ref, localise, parse_link
from driftd.model.resources import Resource

_COPIES = ("google_compute_instance_from_template", "google_compute_instance_from_machine_image")
BOOT_PARAMS = "boot_disk.initialize_params."


def _metadata_link(items: list[Any], key: str, collection: str, vm: Ref) -> Ref | None:
    # Users can put anything under these keys, so only a well-formed link counts.
    link = parse_link(str(metadata(items).get(key)))
    return localise(link, vm.project) if link and link.collection == collection else None


def _read_group(items: list[Any], vm: Ref) -> Ref | None:
    return _metadata_link(items, "created-by", "instanceGroupManagers", vm)


def _read_template(items: list[Any], vm: Ref) -> frozenset[Ref]:
    link = _metadata_link(items, "instance-template", "instanceTemplates", vm)
    return frozenset({link} if link else ())


def _read_ssh_keys(items: list[Any], _: Ref) -> frozenset[tuple[str, str, str]]:
    """Each line is one key. Only the user and a digest are kept, in case a private key was pasted there."""
    values = metadata(items)
    return frozenset(
        (name, user, hashlib.sha256(key.encode()).hexdigest())
        for name in LOGINS
        if values.get(name)
        for key in lasting_keys(values[name])
        if (user := _ssh_user(key) if name in SSH_LOGINS else _windows_user(key))
    )


def _ssh_user(key: str) -> str | None:
    match = re.match(r"([\w.@-]{1,64}):(?:.*\s)?(?:ssh|ecdsa|sk)-", key)
    return match[1] if match else None


def _windows_user(key: str) -> str | None:
    """A Windows key is a JSON object. One whose user has no plain name still counts."""
    if not key.startswith("{"):
        return None
    match = re.search(r'"userName"\s*:\s*"([\w.@ -]{1,64})"', key)
    return match[1] if match else "(unnamed)"


def _with_access_configs(vm: Resource, body: Document) -> Resource:
    nics = body.get("networkInterfaces") or ()
    names = ((str(nic.get("name") or ""), str(next(iter(pick(nic, "accessConfigs.name")), ""))) for nic in nics if nic)
    return replace(vm, access_configs=tuple(names))


def _read_unique_id(links: list[Any], _: Ref) -> str | None:
    """Before provider 6, this link is the only place that has a template's ID."""
    return next((number for link in links if (number := link.partition("?uniqueId=")[2]).isdigit()), None)


INSTANCES = kind(
    "instances",
    Field("running", lambda statuses, _: statuses == ["RUNNING"], api=("status",)),
    Field("group", _read_group, api=("metadata.items",)),
    Field("ssh_keys", _read_ssh_keys, api=("metadata.items",)),
    Field("templates", _read_template, api=("metadata.items",)),
    Field("templates", read_templates, state=("source_instance_template",)),
    details=_with_access_configs,
    gcloud="instances",
    inherits_labels=_COPIES,
)

TEMPLATES = kind(
    "instanceTemplates",
    Field("numeric_id", _read_unique_id, state=("self_link_unique",)),
    CREATED,
    Field("images", read_images, api=("properties.disks.initializeParams.sourceImage",)),
    TEMPLATE_MARK,
)

PROJECTS = kind(
    "projects",
    Field("ssh_keys", _read_ssh_keys, api=("commonInstanceMetadata.items",)),
    Field("cluster_ranges", read_cluster_ranges, api=("commonInstanceMetadata.items",)),
)

RESERVATIONS = kind(
    "reservations", Field("templates", read_templates, api=("specificReservation.sourceInstanceTemplate",))
)

# Only google-beta has a type for these, so the generator does not know them.
FUTURE_RESERVATIONS = Kind(
    name="futureReservations",
    noun="future reservation",
    collection="futureReservations",
    scopes=(Scope(ZONES, service="FutureReservations"),),
    argument="future_reservation",
    fields=(Field("templates", read_templates, api=("specificSkuProperties.sourceInstanceTemplate",)),),
)


def users_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """A boot disk's labels without those of Google's services, which a refresh copies in among Terraform's own."""
    return {key: value for key, value in labels.items() if not is_service_label(key)}


@cache
def _boot_layout() -> tuple[int, int, tuple[str, ...]]:
    """Where ``boot_disk`` is in a VM's attributes, where ``initialize_params`` is in that, and the latter's fields."""
    block, places = INSTANCES.attributes, []
    for name in BOOT_PARAMS.rstrip(".").split("."):
        place, block = next((i, c) for i, c in enumerate(block.children) if c.name == name and isinstance(c, Block))
        places.append(place)
    return places[0], places[1], tuple(child.name for child in block.children)


def boot_source(vm: Resource) -> Value:
    return INSTANCES.attributes.at(vm.attributes, "boot_disk.source") if vm.attributes else None


def boot_values(vm: Resource) -> tuple[Any, ...]:
    """The values under ``BOOT_PARAMS``, or none if it has no such block."""
    outer, inner, _ = _boot_layout()
    disk = vm.attributes[outer]
    return params if isinstance(disk, tuple) and isinstance(params := disk[inner], tuple) else ()


def boot_params(vm: Resource) -> dict[str, Any]:
    """The known ``boot_values``, by name."""
    names = _boot_layout()[2]
    return {name: value for name, value in zip(names, boot_values(vm), strict=False) if value is not UNKNOWN}


def with_boot_params(vm: Resource, values: Mapping[str, Any]) -> Resource:
    outer, inner, names = _boot_layout()
    disk, known = vm.attributes[outer], boot_params(vm) | dict(values)
    assert isinstance(disk, tuple)
    disk = (*disk[:inner], tuple(known.get(name, UNKNOWN) for name in names), *disk[inner + 1 :])
    return replace(vm, attributes=(*vm.attributes[:outer], disk, *vm.attributes[outer + 1 :]))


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
    return _SCOPE_ALIASES.get(raw) or values.as_name(raw, owner)


def _declared_metadata(attributes: Document, _: Ref) -> Any:
    if "metadata" not in attributes:
        return UNKNOWN
    # Logging in from the console adds keys, so they are Terraform's business only where it sets them itself.
    declared = dict.fromkeys(LOGINS, UNKNOWN) | (attributes["metadata"] or {})
    return declared | {_STARTUP: UNKNOWN} if attributes.get("metadata_startup_script") else declared


def _live_metadata(body: Document, _: Ref) -> dict[str, Any]:
    machine = body.get("properties") or body
    return metadata((machine.get("metadata") or machine.get("commonInstanceMetadata") or {}).get("items") or [])


def _as_metadata(raw: Any, owner: Ref) -> dict[str, Any]:
    raw = raw | {name: "\n".join(lasting_keys(raw[name])) for name in LOGINS if isinstance(raw.get(name), str)}
    return {key: value if value is UNKNOWN else values.as_digest(value, owner) for key, value in raw.items() if value}


METADATA = Override(whole=_as_metadata, secret=True, in_state=_declared_metadata, in_api=_live_metadata)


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
    """The blocks of this name, without those that the provider keeps and the API drops."""
    return lambda parent, _: [e for e in parent[name] or () if e and is_real(e)] if name in parent else UNKNOWN


_MACHINE: Table = {
    "machine_type resource_policies *.network_attachment guest_accelerator.type": NAME,
    "min_cpu_platform": Override(convert=_as_platform),
    "metadata": METADATA,
    "metadata_startup_script": Override(
        api="", secret=True, filled_in=True, in_api=lambda body, owner: _live_metadata(body, owner).get(_STARTUP)
    ),
    "key_revocation_action_type": default("NONE"),
    "network_interface": Override(
        first="network subnetwork network_ip nic_type queue_count igmp_query network_attachment vlan stack_type "
        "access_config ipv6_access_config alias_ip_range"
    ),
    "network_interface.network": link("networks"),
    "network_interface.subnetwork": Override(convert=values.as_subnetwork),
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
    "service_account.scopes": Override(convert=_as_scope),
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

_INSTANCE: Table = {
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
    """The API has two places for it, and the provider prefers the outer one."""
    outer = int(disk.get("diskSizeGb") or 0)
    return _size_or_scratch(disk, outer or disk.get("initializeParams", {}).get("diskSizeGb"))


def _as_disk_type(raw: Any, owner: Ref) -> str | None:
    return None if raw.endswith(("pd-standard", "local-ssd")) else values.as_name(raw, owner)


_TEMPLATE: Table = {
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

TABLES: dict[str, Table] = {
    "instances": _INSTANCE,
    "instanceTemplates": _TEMPLATE,
    "attachedDisks": {"mode": default("READ_WRITE"), "device_name": FILLED_IN},
    "instanceSettings": {"metadata.items": Override(secret=True)},
    "nodeGroups": {
        "size": ASSIGNED,
        "maintenance_policy": default("DEFAULT"),
        "autoscaling_policy.mode": default("OFF"),
        "share_settings.share_type": default("LOCAL"),
    },
    "nodeTemplates": {"cpu_overcommit_type": default("NONE")},
    # The probe reads reservations with the older provider, which lacks these.
    "reservations": {
        "delete_at_time": Override(api="deleteAtTime", filled_in=True),
        "reservation_sharing_policy": Override(api="reservationSharingPolicy"),
        "*.service_share_type": Override(api="serviceShareType", default="DISALLOW_ALL"),
        "*.source_instance_template": Override(api="sourceInstanceTemplate"),
    },
}
