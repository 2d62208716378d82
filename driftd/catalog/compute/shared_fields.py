"""Read which resource a Terraform object adds to, and what it adds. ``compare/setters.py`` lists their fields."""

from collections.abc import Callable, Iterator, Mapping

from driftd.catalog.compute.fields import location_of
from driftd.catalog.tree import Document, pick
from driftd.model.refs import REGIONS, ZONES, Ref, parse_link, resolve

ANY_SUBNETWORK = Ref.of("*", f"{REGIONS}/*", "subnetworks", "*")

Additions = Iterator[tuple[Ref, str | None]]
"""Each is a resource with the member that is added to it, or with ``None`` where the whole field is set."""
Reader = Callable[[Document], Additions]


def _ref(attributes: Document, key: str, collection: str, place: str = ZONES) -> Ref:
    scope = f"{place}/{location_of(attributes, place)}"
    return resolve(str(attributes.get(key)), Ref.of(str(attributes.get("project")), scope, "", ""), collection, scope)


def named_port(collection: str) -> Reader:
    """A MIG shows the named ports of its instance group, so ``collection`` may be that of either."""

    def read(attributes: Document) -> Additions:
        group = _ref(attributes, "group", "instanceGroups")
        port = f"name={attributes.get('name')} port={attributes.get('port')}"
        yield Ref.of(group.project, group.scope, collection, group.name), port

    return read


def attached_disk(attributes: Document) -> Additions:
    yield _ref(attributes, "instance", "instances"), _ref(attributes, "disk", "disks")


def group_member(attributes: Document) -> Additions:
    yield _ref(attributes, "instance_group", "instanceGroups"), _ref(attributes, "instance", "instances")


def resource_policy(attributes: Document) -> Additions:
    yield _ref(attributes, "instance", "instances"), str(attributes.get("name")).rpartition("/")[2]


def group_size(key: str, place: str) -> Reader:
    """The attribute ``key`` names the MIG whose size the object sets."""
    return lambda attributes: iter([(_ref(attributes, key, "instanceGroupManagers", place), None)])


def pod_ranges(attributes: Document) -> Additions:
    """Yield the ranges that GKE makes for a node pool, or for a cluster's own node pools."""
    if link := parse_link(str(attributes.get("subnetwork"))):
        # GKE makes a cluster's first ranges under names of its own.
        yield link, None
    pools = (pool for pool in (attributes, *pick(attributes, "node_pool")) if isinstance(pool, Mapping))
    for network in (each for pool in pools for each in pick(pool, "network_config") if isinstance(each, Mapping)):
        if network.get("create_pod_range") and (name := network.get("pod_range")):
            # Older providers record no subnetwork for a node pool.
            subnetwork = parse_link(str(network.get("subnetwork") or attributes.get("subnetwork")))
            yield subnetwork or ANY_SUBNETWORK, str(name)
