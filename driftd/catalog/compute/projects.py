"""A project's own settings."""

from typing import Any

from driftd.catalog.compute.declare import kind, part
from driftd.catalog.compute.marks import read_cluster_ranges
from driftd.catalog.compute.metadata import LOGINS, METADATA, lasting_keys, read_ssh_keys
from driftd.catalog.entry import Field
from driftd.catalog.overrides import Override, default
from driftd.catalog.parts import PartLayout, Request, key_from, names_at, objects_at
from driftd.catalog.tree import UNKNOWN, Document
from driftd.model.refs import ZONES, Ref


def _value(item: Document, _: Ref) -> Any:
    value = item.get("value")
    return "\n".join(lasting_keys(value)) if value and item.get("key") in LOGINS else value


def _is_host(attributes: Document, _: Ref) -> Any:
    """The type that makes a project a host is the only one of its kind that sets nothing else."""
    return True if attributes.keys().isdisjoint(("metadata", "network_tier", "cloud_armor_tier")) else UNKNOWN


_METADATA_PAGE = "compute/metadata"
_METADATA_ITEM = PartLayout(
    "metadata", key_from("key"), objects_at("commonInstanceMetadata.items", "key"), "commonInstanceMetadata"
)
_HOST = PartLayout("xpnHost", key_from("host_project"), names_at("name"), request=Request("getXpnHost"))

PROJECTS = kind(
    "projects",
    Field("ssh_keys", read_ssh_keys, api=("commonInstanceMetadata.items",)),
    Field("cluster_ranges", read_cluster_ranges, api=("commonInstanceMetadata.items",)),
    overrides={
        "metadata": METADATA,
        "network_tier": default("PREMIUM"),
        "cloud_armor_tier": default("CA_STANDARD"),
        "shared_vpc_host": Override(
            type="flag", api="xpnProjectStatus", in_state=_is_host, convert=lambda raw, _: raw in (True, "HOST")
        ),
    },
    console_pages={"projects": _METADATA_PAGE},
)

KINDS = (
    PROJECTS,
    part(
        "projectMetadataItems",
        _METADATA_ITEM,
        overrides={"value": Override(api="value", secret=True, in_state=_value, in_api=_value)},
    ),
    part("sharedVpcHosts", _HOST, noun="attachment to a Shared VPC host"),
    kind(
        "instanceSettings",
        noun="zone's instance settings",
        overrides={"metadata.items": Override(secret=True)},
        is_permanent=True,
        console_pages={ZONES: _METADATA_PAGE},
    ),
    kind("previewFeatures", is_listed=False, is_permanent=True),
)
