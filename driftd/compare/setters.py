"""The one table of who else may set a resource's field: a part, another Terraform type, a controller or Google.

``allowances`` applies it to comparisons, and the state reader uses it to learn what each object adds to another.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cache

from driftd.catalog.compute import shared_fields as readers
from driftd.catalog.registry import KINDS
from driftd.catalog.tree import Document
from driftd.compare import excuses
from driftd.compare.estate import Estate
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.reads import Read
from driftd.model.refs import REGIONS, ZONES
from driftd.model.resources import Claim, Resource, SharedField


@dataclass(frozen=True)
class Setters:
    """Declares who else sets some fields of one kind."""

    kind: str
    fields: tuple[str, ...]
    """These are dotted paths without indices. ``types`` set the first."""
    _: KW_ONLY
    owned_by: str = ""
    """A part of this kind can own a member of the field. The member's drift is then a finding on the part."""
    added_by: str = ""
    """A part of this kind can add a member to the field. The member's drift is still a finding on the resource."""
    part_key: str = ""
    """This formats a member's attributes as the key of that part. By default, the key is the end of its link."""
    member_fields: tuple[str, ...] = ()
    """An ``added_by`` part also sets these fields of its member."""
    is_listed_apart: bool = False
    """The API gives the members in a list of their own, and not in the resource's body."""
    types: Mapping[str, readers.Reader] = field(default_factory=dict)
    """An object of one of these Terraform types adds a member or sets the field, and its reader says where."""
    partial_types: tuple[str, ...] = ()
    """These Terraform types manage the same resource, but only some fields of it. Their values win."""
    excuse: Callable[[Evidence, Claim, Resource, Change], Change | None] | None = None
    """It returns what is left of a change once the other setter's work is taken out."""
    reads: Callable[[Evidence, Claim, Resource, Change], Iterable[Read]] | None = None
    """It names the reads that ``excuse`` needs."""
    excuse_member: Callable[[Estate, Claim, Resource, str, bool], bool] | None = None
    """With ``owned_by``, it excuses a member that only one side has, given its key and whether that is the cloud."""


SETTERS = (
    Setters(
        "instances",
        ("attached_disk",),
        added_by="attachedDisks",
        member_fields=("device_name", "mode"),
        types={"google_compute_attached_disk": readers.attached_disk},
        excuse=excuses.kubernetes_volumes,
        reads=excuses.gke_member_reads,
    ),
    Setters(
        "instances",
        ("resource_policies",),
        added_by="instancePolicies",
        types={"google_compute_resource_policy_attachment": readers.resource_policy},
    ),
    Setters("instances", ("boot_disk.initialize_params.size",), excuse=excuses.managed_disk_size),
    Setters(
        "instances",
        ("network_interface.access_config.nat_ip",),
        excuse=excuses.ephemeral_address,
        reads=excuses.address_reads,
    ),
    *(
        Setters(
            kind,
            ("named_port",),
            added_by="namedPorts",
            part_key="{name}:{port}",
            types={"google_compute_instance_group_named_port": readers.named_port(kind)},
        )
        for kind in ("instanceGroups", "instanceGroupManagers")
    ),
    Setters(
        "instanceGroups",
        ("instances",),
        added_by="instanceGroupMembers",
        is_listed_apart=True,
        types={"google_compute_instance_group_membership": readers.group_member},
    ),
    Setters(
        "instanceGroupManagers",
        ("target_size", "target_stopped_size", "target_suspended_size"),
        types={
            "google_compute_autoscaler": readers.group_size("target", ZONES),
            "google_compute_region_autoscaler": readers.group_size("target", REGIONS),
            "google_compute_per_instance_config": readers.group_size("instance_group_manager", ZONES),
            "google_compute_region_per_instance_config": readers.group_size("region_instance_group_manager", REGIONS),
            "google_compute_bulk_per_instance_config": readers.group_size("instance_group_manager", ZONES),
            "google_compute_resize_request": readers.group_size("instance_group_manager", ZONES),
            "google_compute_region_resize_request": readers.group_size("instance_group_manager", REGIONS),
        },
        excuse=excuses.autoscaled_size,
    ),
    Setters("instanceGroupManagers", ("version",), excuse=excuses.template_by_id, reads=excuses.template_reads),
    Setters("targetPools", ("instances",), excuse=excuses.group_vms, reads=excuses.group_vm_reads),
    Setters("backendServices", ("backend",), excuse=excuses.gke_backends, reads=excuses.gke_member_reads),
    Setters("networkEndpointSets", ("network_endpoints",), owned_by="networkEndpoints"),
    Setters(
        "subnetworks",
        ("secondary_ip_range",),
        types=dict.fromkeys(("google_container_cluster", "google_container_node_pool"), readers.pod_ranges),
        excuse=excuses.gke_ranges,
        reads=excuses.gke_range_reads,
    ),
    Setters("subnetworks", ("secondary_ip_range.reserved_internal_range",), excuse=excuses.gke_reservations),
    Setters("networkPeerings", (), partial_types=("google_compute_network_peering_routes_config",)),
    Setters(
        "routerNats",
        ("nat_ips", "drain_nat_ips"),
        partial_types=("google_compute_router_nat_address",),
        excuse=excuses.unread_nat_addresses,
    ),
    Setters(
        "routerPeers",
        ("advertised_route_priority", "custom_learned_route_priority"),
        excuse=excuses.unrecorded_priority,
    ),
    Setters("firewallPolicies", ("rule",), owned_by="firewallPolicyRules"),
    Setters("networkFirewallPolicies", ("rule",), owned_by="networkFirewallPolicyRules"),
    Setters("securityPolicies", ("rule", "rules"), owned_by="securityPolicyRules", excuse_member=excuses.armor_rule),
    Setters("projects", (), partial_types=KINDS["projects"].scopes[0].terraform_types),
    Setters("projects", ("metadata",), owned_by="projectMetadataItems", excuse_member=excuses.gke_metadata_key),
)

PARTIAL_TYPES = frozenset(name for row in SETTERS for name in row.partial_types)
SETTER_TYPES = {name: [row for row in SETTERS if name in row.types] for each in SETTERS for name in each.types}


@cache
def setters_of(kind: str) -> Mapping[str, Setters]:
    """Return the rows of a kind, by field."""
    return {name: row for row in SETTERS if row.kind == kind for name in row.fields}


def shared_fields_of(type_name: str, attributes: Document) -> Iterator[SharedField]:
    """Yield what an object of one of the ``SETTER_TYPES`` sets on other resources."""
    for row in SETTER_TYPES[type_name]:
        yield from (SharedField(ref, row.fields[0], member) for ref, member in row.types[type_name](attributes))


def is_reported_on_parent(type_name: str) -> bool:
    """Return whether the drift of this type of part is a finding on its parent, where a state manages that."""
    return any(row.added_by for row in SETTER_TYPES.get(type_name, ()))
