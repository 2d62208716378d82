"""VMs, their templates, the reservations that refer to templates, and the project whose metadata VMs inherit."""

import re
from typing import Any

from driftd.catalog.common import CREATED, lasting_keys, metadata, read_templates
from driftd.catalog.entry import Field, Kind
from driftd.catalog.images import read_images
from driftd.catalog.index import Scope
from driftd.catalog.kinds import kind
from driftd.catalog.services import TEMPLATE_MARK
from driftd.model.refs import ZONES, Ref, localise, parse_link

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
    keys = lasting_keys(metadata(items).get("ssh-keys") or "")
    return frozenset(match[1] for key in keys if (match := re.match(r"([\w.@-]{1,64}):\s*(ssh|ecdsa|sk)-", key)))


def _read_unique_id(links: list[Any], _: Ref) -> str | None:
    """Before provider 6, this link is the only place that has a template's ID."""
    return next((number for link in links if (number := link.partition("?uniqueId=")[2]).isdigit()), None)


INSTANCES = kind(
    "instances",
    Field("running", lambda statuses, _: statuses == ["RUNNING"], api=("status",)),
    Field("group", _read_group, api=("metadata.items",)),
    Field("ssh_users", _read_ssh_users, api=("metadata.items",)),
    Field("templates", _read_template, api=("metadata.items",)),
    Field("templates", read_templates, state=("source_instance_template",)),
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

PROJECTS = kind("projects", Field("ssh_users", _read_ssh_users, api=("commonInstanceMetadata.items",)))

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
