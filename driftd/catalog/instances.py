"""VMs, their templates, the reservations that refer to templates, and the project whose metadata VMs inherit."""

import hashlib
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace

from driftd.catalog.common import CREATED, LOGINS, SSH_LOGINS, lasting_keys, metadata, read_templates
from driftd.catalog.entry import Field, Kind
from driftd.catalog.images import read_images
from driftd.catalog.index import Scope
from driftd.catalog.kinds import kind
from driftd.catalog.services import TEMPLATE_MARK, is_service_label, read_cluster_ranges
from driftd.catalog.tree import UNKNOWN, Block, Document, pick
from driftd.model.findings import Value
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
    return values if isinstance(disk, tuple) and isinstance(values := disk[inner], tuple) else ()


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
