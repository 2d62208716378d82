"""VMs, their templates, and the capacity that they run on."""

from typing import Any

from msgspec.structs import replace

from driftd.catalog.compute.declare import SERVICE, kind, part
from driftd.catalog.compute.fields import CREATED, read_templates
from driftd.catalog.compute.machines import TEMPLATE_OVERRIDES, VM_OVERRIDES
from driftd.catalog.compute.marks import TEMPLATE_MARK
from driftd.catalog.compute.metadata import metadata, read_ssh_keys
from driftd.catalog.compute.storage import read_images
from driftd.catalog.entry import Field, Kind
from driftd.catalog.index import Scope
from driftd.catalog.overrides import ASSIGNED, FILLED_IN, Override, default
from driftd.catalog.parts import BY_NAME, GET_PARENT, PartLayout, key_from, names_at, objects_at
from driftd.catalog.tree import Document, pick
from driftd.model.refs import GLOBAL, ZONES, Ref, localise, parse_link
from driftd.model.resources import Resource

_FROM_TEMPLATE = "google_compute_instance_from_template"
_FROM_MACHINE_IMAGE = "google_compute_instance_from_machine_image"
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
    Field("ssh_keys", read_ssh_keys, api=("metadata.items",)),
    Field("templates", _read_template, api=("metadata.items",)),
    Field("templates", read_templates, state=("source_instance_template",)),
    noun="VM",
    overrides=VM_OVERRIDES,
    details=_with_access_configs,
    # Only google-beta has the type that copies a machine image.
    aliases={_FROM_MACHINE_IMAGE: _FROM_TEMPLATE},
    inherits_labels=(_FROM_TEMPLATE, _FROM_MACHINE_IMAGE),
    gcloud="instances",
    console_pages={ZONES: "compute/instancesDetail/zones/{location}/instances/{name}"},
)

TEMPLATES = kind(
    "instanceTemplates",
    Field("numeric_id", _read_unique_id, state=("self_link_unique",)),
    CREATED,
    Field("images", read_images, api=("properties.disks.initializeParams.sourceImage",)),
    TEMPLATE_MARK,
    noun="template",
    overrides=TEMPLATE_OVERRIDES,
    console_pages={GLOBAL: "compute/instanceTemplates/details/{name}"},
)

RESERVATIONS = kind(
    "reservations",
    Field("templates", read_templates, api=("specificReservation.sourceInstanceTemplate",)),
    # The probe reads reservations with the older provider, which lacks these.
    overrides={
        "delete_at_time": Override(api="deleteAtTime", filled_in=True),
        "reservation_sharing_policy": Override(api="reservationSharingPolicy"),
        "*.service_share_type": Override(api="serviceShareType", default="DISALLOW_ALL"),
        "*.source_instance_template": Override(api="sourceInstanceTemplate"),
    },
)

# Only google-beta has a type for these, so the generator does not know them.
FUTURE_RESERVATIONS = Kind(
    service=SERVICE,
    name="futureReservations",
    noun="future reservation",
    collection="futureReservations",
    scopes=(Scope(ZONES, service="FutureReservations"),),
    argument="future_reservation",
    is_listed=True,
    fields=(Field("templates", read_templates, api=("specificSkuProperties.sourceInstanceTemplate",)),),
)

_ATTACHED_DISK = PartLayout("disks", key_from("disk"), objects_at("disks", "source"), request=GET_PARENT)
_ATTACHED_POLICY = PartLayout("resourcePolicies", BY_NAME, names_at("resourcePolicies"), request=GET_PARENT)

KINDS = (
    INSTANCES,
    part("attachedDisks", _ATTACHED_DISK, overrides={"mode": default("READ_WRITE"), "device_name": FILLED_IN}),
    part("instancePolicies", _ATTACHED_POLICY, noun="VM's attachment to a resource policy"),
    TEMPLATES,
    RESERVATIONS,
    FUTURE_RESERVATIONS,
    kind("regionCommitments", is_permanent=True),
    kind(
        "nodeGroups",
        overrides={
            "size": ASSIGNED,
            "maintenance_policy": default("DEFAULT"),
            "autoscaling_policy.mode": default("OFF"),
            "share_settings.share_type": default("LOCAL"),
        },
    ),
    kind("nodeTemplates", overrides={"cpu_overcommit_type": default("NONE")}),
)
