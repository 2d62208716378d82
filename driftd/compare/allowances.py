"""Differences that are no drift, because another resource, a controller or Google sets that field."""

import re
from collections.abc import Callable, Iterable, Iterator

from driftd.catalog import is_kind, kind_of, value_of
from driftd.catalog.compute.balancers import BACKEND_SERVICES
from driftd.catalog.compute.groups import GROUPS, INSTANCE_GROUPS, POOLS
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.catalog.compute.marks import CLUSTER_HASH, is_volume_name
from driftd.catalog.compute.networks import ADDRESSES, SUBNETWORKS
from driftd.catalog.compute.routing import DEFAULT_PRIORITY
from driftd.catalog.compute.shared_fields import ANY_SUBNETWORK
from driftd.catalog.entry import Kind
from driftd.catalog.sets import members_of
from driftd.checks.compute.rollouts import id_lists
from driftd.checks.compute.templates import spellings
from driftd.compare import gke
from driftd.compare.comparisons import compare
from driftd.compare.evidence import Evidence
from driftd.compare.members import has_members, own_sides
from driftd.compare.shared_sets import shared_changes
from driftd.model.changes import Change, Edit
from driftd.model.reads import ListAll, ListMembers, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource

_Rule = Callable[[Evidence, Claim, Resource, Change], Change | None]

_GKE_RANGE = re.compile(rf"gke-.+-{CLUSTER_HASH}")


def suspects(evidence: Evidence, kind: Kind) -> Iterable[tuple[Claim, Resource]]:
    """The pairs for which ``reads`` or ``unexcused`` can give anything: most agree, and involve no other resource."""
    if kind is INSTANCE_GROUPS or has_members(kind):
        return evidence.pairs(kind)
    if not (shared := evidence.estate.shared_fields):
        return evidence.differing(kind)
    differing = {claim.ref for claim, _ in evidence.differing(kind)}
    return [(claim, live) for claim, live in evidence.pairs(kind) if claim.ref in differing or claim.ref in shared]


def reads(evidence: Evidence, claim: Claim, live: Resource) -> Iterator[Read]:
    if is_kind(claim.ref, INSTANCE_GROUPS):
        yield ListMembers(claim.ref)
    for change in evidence.differences(claim, live):
        if change.field.endswith("nat_ip") and is_kind(claim.ref, INSTANCES):
            yield ListAll(claim.ref.project, ADDRESSES.name)
        elif change.field == "instances" and is_kind(claim.ref, POOLS):
            yield from (ListAll(claim.ref.project, kind.name) for kind in (INSTANCES, GROUPS))
        elif change.field == "version" and is_kind(claim.ref, GROUPS):
            yield from id_lists([claim.resource, live])
        elif (kind_of(claim.ref), change.field) in ((INSTANCES, "attached_disk"), (BACKEND_SERVICES, "backend")):
            for member in members_of(change.actual):
                yield from gke.member_reads(evidence, Ref(member))
        elif change.field == "secondary_ip_range" and is_kind(claim.ref, SUBNETWORKS):
            added = (edit for edit in change.edits if edit.before is None and _GKE_RANGE.fullmatch(_key(edit)))
            if not all(_is_clusters_range(evidence, claim, edit) for edit in added):
                yield from gke.range_reads(claim.ref)


def unexcused(evidence: Evidence, claim: Claim, live: Resource) -> list[Change]:
    changes = {change.field: change for change in _own_differences(evidence, claim, live)}
    changes |= shared_changes(evidence, claim, live, changes)
    kind = kind_of(claim.ref).name
    judged = (
        _RULES.get((kind, re.sub(r"\.\d+", "", field)), _keep)(evidence, claim, live, change)
        for field, change in changes.items()
    )
    return [change for change in judged if change and (change.digests or change.expected != change.actual)]


def _own_differences(evidence: Evidence, claim: Claim, live: Resource) -> Iterable[Change]:
    expected, actual = own_sides(evidence.estate, claim, live)
    if actual is live:
        return evidence.differences(claim, live)
    return compare(expected, actual, evidence.estate.project_ids)


def _keep(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    return change


def _key(edit: Edit) -> str:
    return edit.member.key if edit.member else ""


def _attached_disks(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """Kubernetes attaches and detaches volumes, and a refresh may have caught one. No state holds such a disk."""

    def is_volume(edit: Edit) -> bool:
        disk = Ref(_key(edit))
        if edit.before is None:
            return gke.is_volume(evidence, disk)
        return disk not in evidence.estate.known and is_volume_name(disk.name)

    return change.only(lambda edit: not is_volume(edit))


def _backends(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """GKE adds its groups. Configurations commonly name them too, and the loss of one is an outage."""
    return change.only(lambda edit: edit.before is not None or not gke.is_backend(evidence, Ref(_key(edit))))


def _is_gkes_reservation(link: object) -> bool:
    return _GKE_RANGE.fullmatch(str(link).rpartition("/internalRanges/")[2]) is not None


def _is_clusters_range(evidence: Evidence, claim: Claim, added: Edit) -> bool:
    """Whether a node pool in state makes a range, or GKE named it and either reserves it or has a cluster there."""
    shared, name = evidence.estate.shared_fields, _key(added)
    shares = [each for ref in (claim.ref, ANY_SUBNETWORK) for each in shared.get(ref, {}).get("secondary_ip_range", ())]
    reservation = added.after.get("reserved_internal_range") if isinstance(added.after, dict) else None
    return name in shares or bool(_GKE_RANGE.fullmatch(name) and (shares or _is_gkes_reservation(reservation)))


def _secondary_ranges(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """GKE adds ranges, and keeps a record of each. A refresh may have caught one that is now gone."""

    def is_gkes(edit: Edit) -> bool:
        is_generated = _GKE_RANGE.fullmatch(_key(edit)) is not None
        if edit.before is not None:
            return is_generated
        is_recorded = is_generated and gke.is_recorded_range(evidence, claim.ref, _key(edit))
        return is_recorded or _is_clusters_range(evidence, claim, edit)

    return change.only(lambda edit: not is_gkes(edit))


def _range_reservations(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """GKE ties a range that it uses to an internal range. That alters no address, and addresses are compared."""
    return change.only(lambda edit: edit.before or not _is_gkes_reservation(edit.after))


def _pool_members(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """A MIG's VMs are the MIG's to add and remove, and one that no longer exists may have been a MIG's."""

    def is_standalone(ref: Ref) -> bool:
        if not (is_kind(ref, INSTANCES) and (vm := evidence.live(ref))):
            return False
        # Anyone can name a MIG in a VM's metadata.
        return not vm.group or evidence.listing(ref.project, GROUPS).rules_out(vm.group)

    return change.only(lambda edit: is_standalone(Ref(_key(edit))))


def _size(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    has_owner = live.autoscaled or "target_size" in evidence.estate.shared_fields.get(claim.ref, {})
    return None if has_owner or evidence.estate.is_uncertain(claim.ref.project) else change


def _boot_size(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    has_owner = value_of(live, "boot_disk.source") in evidence.estate.owners
    return None if has_owner or evidence.estate.is_uncertain(claim.ref.project) else change


def _nat_addresses(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """A resource of its own may set them, and the NAT's entry then holds only a copy."""
    is_setter_read = any(each.type == "google_compute_router_nat_address" for each in claim.joined or (claim,))
    return change if is_setter_read or not evidence.estate.is_uncertain(claim.ref.project) else None


def _route_priority(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """An older provider's state does not say whether a peer has the priority 0 or the default."""
    return None if change.expected is None and change.actual in (0, DEFAULT_PRIORITY) else change


def _external_address(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """An ephemeral address changes at each start, and looks in state just like a reserved one."""
    listed = evidence.listing(claim.ref.project, ADDRESSES).resources.values()
    declared = (each.resource for each in evidence.estate.claims(ADDRESSES))
    return change if any(value_of(address, "address") == change.expected for address in (*listed, *declared)) else None


def _versions(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    lists = [evidence.listing(read.project, TEMPLATES) for read in id_lists([claim.resource, live])]
    if not all(answer.complete for answer in lists):
        return None
    names: dict[str, str] = {s: t.ref for answer in lists for t in answer.resources.values() for s in spellings(t)}
    expected, actual = (tuple(names.get(m, m) for m in members_of(side)) for side in (change.expected, change.actual))
    respelled = set(expected) & set(actual)
    return change.only(lambda edit: names.get(_key(edit), _key(edit)) not in respelled)


_RULES: dict[tuple[str, str], _Rule] = {
    (INSTANCES.name, "attached_disk"): _attached_disks,
    (INSTANCES.name, "boot_disk.initialize_params.size"): _boot_size,
    (INSTANCES.name, "network_interface.access_config.nat_ip"): _external_address,
    (BACKEND_SERVICES.name, "backend"): _backends,
    (SUBNETWORKS.name, "secondary_ip_range"): _secondary_ranges,
    (SUBNETWORKS.name, "secondary_ip_range.reserved_internal_range"): _range_reservations,
    (POOLS.name, "instances"): _pool_members,
    (GROUPS.name, "target_size"): _size,
    (GROUPS.name, "target_stopped_size"): _size,
    (GROUPS.name, "target_suspended_size"): _size,
    (GROUPS.name, "version"): _versions,
    ("routerNats", "nat_ips"): _nat_addresses,
    ("routerNats", "drain_nat_ips"): _nat_addresses,
    ("routerPeers", "advertised_route_priority"): _route_priority,
    ("routerPeers", "custom_learned_route_priority"): _route_priority,
}
"""By kind and field, without indices."""
