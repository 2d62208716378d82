"""VMs, their templates, and the reservations that refer to templates."""

import re
from typing import Any

from driftd.catalog import services
from driftd.catalog.attributes import machines
from driftd.catalog.common import CREATED, labels, metadata, numeric_id, read_templates
from driftd.catalog.entry import Field, Kind, Scope
from driftd.catalog.images import read_images
from driftd.model.refs import GLOBAL, REGIONS, ZONES, Ref, localise, parse_link

_COPIES = ("google_compute_instance_from_template", "google_compute_instance_from_machine_image")


def _metadata_link(items: list[Any], key: str, collection: str, vm: Ref) -> Ref | None:
    # Users can put anything under these keys, so only a well-formed link counts.
    link = parse_link(str(metadata(items).get(key)))
    return localise(link, vm.project) if link and link.collection == collection else None


def _read_group(items: list[Any], vm: Ref) -> Ref | None:
    return _metadata_link(items, "created-by", "instanceGroupManagers", vm)


def _read_template(items: list[Any], vm: Ref) -> frozenset[Ref]:
    link = _metadata_link(items, "instance-template", "instanceTemplates", vm)
    return frozenset({link} if link else ())


def _read_ssh_users(items: list[Any], _: Ref) -> frozenset[str]:
    """Each line reads ``USER:KEY``. Nothing else of it is kept, in case a private key was pasted there."""
    keys = machines.lasting_keys(metadata(items).get("ssh-keys") or "")
    return frozenset(match[1] for key in keys if (match := re.match(r"([\w.@-]{1,64}):\s*(ssh|ecdsa|sk)-", key)))


def _read_unique_id(links: list[Any], _: Ref) -> str | None:
    """Before provider 6, this link is the only place that has a template's ID."""
    return next((number for link in links if (number := link.partition("?uniqueId=")[2]).isdigit()), None)


INSTANCES = Kind(
    name="instances",
    noun="VM",
    argument="instance",
    scopes=(Scope(ZONES, "Instances", ("google_compute_instance", *_COPIES)),),
    fields=(
        numeric_id("instance_id"),
        labels(),
        Field("running", lambda statuses, _: statuses == ["RUNNING"], api=("status",)),
        Field("group", _read_group, api=("metadata.items",)),
        Field("ssh_users", _read_ssh_users, api=("metadata.items",)),
        Field("templates", _read_template, api=("metadata.items",)),
        Field("templates", read_templates, state=("source_instance_template",)),
        *services.LABELLED_SERVICE_MARKS,
    ),
    attributes=machines.INSTANCE,
    gcloud="instances",
    inherits_labels=_COPIES,
)

TEMPLATES = Kind(
    name="instanceTemplates",
    noun="template",
    argument="instance_template",
    scopes=(
        Scope(GLOBAL, "InstanceTemplates", ("google_compute_instance_template",)),
        Scope(REGIONS, "RegionInstanceTemplates", ("google_compute_region_instance_template",)),
    ),
    fields=(
        numeric_id("numeric_id"),
        Field("numeric_id", _read_unique_id, state=("self_link_unique",)),
        CREATED,
        labels("properties.labels"),
        Field("images", read_images, api=("properties.disks.initializeParams.sourceImage",)),
        *services.TEMPLATE_SERVICE_MARKS,
    ),
    attributes=machines.TEMPLATE,
)

RESERVATIONS = Kind(
    name="reservations",
    noun="reservation",
    argument="reservation",
    scopes=(Scope(ZONES, "Reservations"),),
    fields=(Field("templates", read_templates, api=("specificReservation.sourceInstanceTemplate",)),),
)

FUTURE_RESERVATIONS = Kind(
    name="futureReservations",
    noun="future reservation",
    argument="future_reservation",
    scopes=(Scope(ZONES, "FutureReservations"),),
    fields=(Field("templates", read_templates, api=("specificSkuProperties.sourceInstanceTemplate",)),),
)
