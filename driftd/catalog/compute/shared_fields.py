"""Terraform types that set one part of another resource. The state that holds one decides that part's value."""

from collections.abc import Callable, Iterator, Mapping

from driftd.catalog.compute.fields import location_of
from driftd.catalog.tree import Document, pick
from driftd.model.refs import REGIONS, ZONES, Ref, parse_link, resolve
from driftd.model.resources import SharedField

ANY_SUBNETWORK = Ref.of("*", f"{REGIONS}/*", "subnetworks", "*")


def _ref(attributes: Document, key: str, collection: str, place: str = ZONES) -> Ref:
    scope = f"{place}/{location_of(attributes, place)}"
    return resolve(str(attributes.get(key)), Ref.of(str(attributes.get("project")), scope, "", ""), collection, scope)


def _named_port(attributes: Document) -> Iterator[SharedField]:
    group, port = (
        _ref(attributes, "group", "instanceGroups"),
        f"name={attributes.get('name')} port={attributes.get('port')}",
    )
    # A MIG shows the named ports of its instance group.
    for collection in ("instanceGroups", "instanceGroupManagers"):
        yield SharedField(Ref.of(group.project, group.scope, collection, group.name), "named_port", port)


def _attached_disk(attributes: Document) -> Iterator[SharedField]:
    yield SharedField(_ref(attributes, "instance", "instances"), "attached_disk", _ref(attributes, "disk", "disks"))


def _membership(attributes: Document) -> Iterator[SharedField]:
    yield SharedField(
        _ref(attributes, "instance_group", "instanceGroups"), "instances", _ref(attributes, "instance", "instances")
    )


def _resource_policy(attributes: Document) -> Iterator[SharedField]:
    name = str(attributes.get("name")).rpartition("/")[2]
    yield SharedField(_ref(attributes, "instance", "instances"), "resource_policies", name)


def _size(key: str, place: str) -> Callable[[Document], Iterator[SharedField]]:
    return lambda attributes: iter(
        [SharedField(_ref(attributes, key, "instanceGroupManagers", place), "target_size", None)]
    )


def _pod_ranges(attributes: Document) -> Iterator[SharedField]:
    """The ranges that GKE makes for a node pool, or for a cluster's own node pools."""
    if link := parse_link(str(attributes.get("subnetwork"))):
        # GKE makes a cluster's first ranges under names of its own.
        yield SharedField(link, "secondary_ip_range", None)
    pools = (pool for pool in (attributes, *pick(attributes, "node_pool")) if isinstance(pool, Mapping))
    for network in (each for pool in pools for each in pick(pool, "network_config") if isinstance(each, Mapping)):
        if network.get("create_pod_range") and (name := network.get("pod_range")):
            # Older providers record no subnetwork for a node pool.
            subnetwork = parse_link(str(network.get("subnetwork") or attributes.get("subnetwork")))
            yield SharedField(subnetwork or ANY_SUBNETWORK, "secondary_ip_range", str(name))


SHARED_FIELDS: dict[str, Callable[[Document], Iterator[SharedField]]] = {
    "google_compute_attached_disk": _attached_disk,
    "google_compute_instance_group_named_port": _named_port,
    "google_compute_instance_group_membership": _membership,
    "google_compute_autoscaler": _size("target", ZONES),
    "google_compute_region_autoscaler": _size("target", REGIONS),
    "google_compute_per_instance_config": _size("instance_group_manager", ZONES),
    "google_compute_region_per_instance_config": _size("region_instance_group_manager", REGIONS),
    "google_compute_bulk_per_instance_config": _size("instance_group_manager", ZONES),
    "google_compute_resize_request": _size("instance_group_manager", ZONES),
    "google_compute_region_resize_request": _size("instance_group_manager", REGIONS),
    "google_compute_resource_policy_attachment": _resource_policy,
    "google_container_cluster": _pod_ranges,
    "google_container_node_pool": _pod_ranges,
}
