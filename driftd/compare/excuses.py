"""Decide whether a controller, Google or another resource explains a difference. ``setters`` says where each applies.

An excuse returns what is left of a change, or ``None`` if nothing is. A function named ``..._reads`` names the reads
that an excuse needs first.
"""

import re
from collections.abc import Iterable

from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.catalog.compute.marks import CLUSTER_HASH, is_volume_name
from driftd.catalog.compute.networks import ADDRESSES
from driftd.catalog.compute.policies import DEFAULT_RULE
from driftd.catalog.compute.routing import DEFAULT_PRIORITY
from driftd.catalog.compute.shared_fields import ANY_SUBNETWORK
from driftd.catalog.registry import is_kind, value_of
from driftd.catalog.sets import members_of
from driftd.compare import gke
from driftd.compare.boot_disks import boot_disk_of
from driftd.compare.estate import Estate
from driftd.compare.evidence import Evidence
from driftd.compare.firewalls import as_rule
from driftd.compare.template_ids import aliases, id_lists
from driftd.model.changes import Change, Edit
from driftd.model.reads import Get, ListAll, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource

_GKE_RANGE = re.compile(rf"gke-.+-{CLUSTER_HASH}")
_GKE_METADATA_KEY = re.compile(rf"gke-.+-{CLUSTER_HASH}-(secondary-ranges|cidr)")


def _key(edit: Edit) -> str:
    return edit.member.key if edit.member else ""


def gke_member_reads(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Iterable[Read]:
    return (read for member in members_of(change.actual) for read in gke.member_reads(evidence, Ref(member)))


def kubernetes_volumes(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """Kubernetes attaches and detaches volumes, and a refresh may have copied one. No state holds such a disk."""

    def is_volume(edit: Edit) -> bool:
        disk = Ref(_key(edit))
        if edit.before is None:
            return gke.is_volume(evidence, disk)
        return disk not in evidence.estate.known and is_volume_name(disk.name)

    return change.only(lambda edit: not is_volume(edit))


def gke_backends(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """GKE adds its groups as backends. A lost one is still drift, since configurations often name them too."""
    return change.only(lambda edit: edit.before is not None or not gke.is_backend(evidence, Ref(_key(edit))))


def _is_gkes_reservation(link: object) -> bool:
    return _GKE_RANGE.fullmatch(str(link).rpartition("/internalRanges/")[2]) is not None


def _is_clusters_range(evidence: Evidence, claim: Claim, added: Edit) -> bool:
    """Return whether a node pool in state makes a range, or GKE named it and reserves it or has a cluster there."""
    shared, name = evidence.estate.shared_fields, _key(added)
    shares = [each for ref in (claim.ref, ANY_SUBNETWORK) for each in shared.get(ref, {}).get("secondary_ip_range", ())]
    reservation = added.after.get("reserved_internal_range") if isinstance(added.after, dict) else None
    return name in shares or bool(_GKE_RANGE.fullmatch(name) and (shares or _is_gkes_reservation(reservation)))


def gke_range_reads(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Iterable[Read]:
    added = (edit for edit in change.edits if edit.before is None and _GKE_RANGE.fullmatch(_key(edit)))
    return () if all(_is_clusters_range(evidence, claim, edit) for edit in added) else [Get(_project_of(claim.ref))]


def _project_of(ref: Ref) -> Ref:
    return Ref(f"projects/{ref.project}")


def _is_recorded_range(evidence: Evidence, subnetwork: Ref, name: str) -> bool:
    """Return whether the project's metadata gives a secondary range to a cluster, or could not be read."""
    if (project := evidence.live(_project_of(subnetwork))) is None:
        return not evidence.lookup(_project_of(subnetwork)).complete
    return any(f"{subnetwork.name}:{name}" in ranges for ranges in (project.cluster_ranges or {}).values())


def gke_ranges(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """GKE adds ranges, and keeps a record of each. A refresh may have copied one that is now gone."""

    def is_gkes(edit: Edit) -> bool:
        is_generated = _GKE_RANGE.fullmatch(_key(edit)) is not None
        if edit.before is not None:
            return is_generated
        is_recorded = is_generated and _is_recorded_range(evidence, claim.ref, _key(edit))
        return is_recorded or _is_clusters_range(evidence, claim, edit)

    return change.only(lambda edit: not is_gkes(edit))


def gke_reservations(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """GKE ties a range that it uses to an internal range. That alters no address, and addresses are compared."""
    return change.only(lambda edit: edit.before or not _is_gkes_reservation(edit.after))


def group_vm_reads(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Iterable[Read]:
    return (ListAll(claim.ref.project, kind.name) for kind in (INSTANCES, GROUPS))


def group_vms(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """A MIG adds its own VMs to a pool and removes them. A VM that no longer exists may have been a MIG's."""

    def is_standalone(ref: Ref) -> bool:
        if not (is_kind(ref, INSTANCES) and (vm := evidence.live(ref))):
            return False
        # Anyone can name a MIG in a VM's metadata.
        return not vm.group or evidence.listing(ref.project, GROUPS).rules_out(vm.group)

    return change.only(lambda edit: is_standalone(Ref(_key(edit))))


def autoscaled_size(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """An autoscaler, a per-instance config or a resize request sets a MIG's size."""
    has_owner = live.autoscaled or "target_size" in evidence.estate.shared_fields.get(claim.ref, {})
    return None if has_owner or evidence.estate.is_uncertain(claim.ref.project) else change


def managed_disk_size(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """A disk that is managed as a resource of its own sets its own size."""
    has_owner = boot_disk_of(live) in evidence.estate.owners
    return None if has_owner or evidence.estate.is_uncertain(claim.ref.project) else change


def unread_nat_addresses(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """An unread state may set a NAT's addresses with a separate resource. The NAT's entry then holds only a copy."""
    is_setter_read = any(each.type == "google_compute_router_nat_address" for each in claim.joined or (claim,))
    return change if is_setter_read or not evidence.estate.is_uncertain(claim.ref.project) else None


def unrecorded_priority(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """An older provider's state does not say whether a peer has the priority 0 or the default."""
    return None if change.expected is None and change.actual in (0, DEFAULT_PRIORITY) else change


def address_reads(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Iterable[Read]:
    return [ListAll(claim.ref.project, ADDRESSES.name)]


def ephemeral_address(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """An ephemeral address changes at each start, and looks in state just like a reserved one."""
    listed = evidence.listing(claim.ref.project, ADDRESSES).resources.values()
    declared = (each.resource for each in evidence.estate.claims(ADDRESSES))
    return change if any(value_of(address, "address") == change.expected for address in (*listed, *declared)) else None


def template_reads(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Iterable[Read]:
    return id_lists([claim.resource, live])


def template_by_id(evidence: Evidence, claim: Claim, live: Resource, change: Change) -> Change | None:
    """Drop the edits in which state and the API name the same template, one by numeric ID and the other by name."""
    lists = [evidence.listing(read.project, TEMPLATES) for read in id_lists([claim.resource, live])]
    if not all(answer.complete for answer in lists):
        return None
    names: dict[str, str] = {a: t.ref for answer in lists for t in answer.resources.values() for a in aliases(t)}
    expected, actual = (tuple(names.get(m, m) for m in members_of(side)) for side in (change.expected, change.actual))
    on_both_sides = set(expected) & set(actual)
    return change.only(lambda edit: names.get(_key(edit), _key(edit)) not in on_both_sides)


def armor_rule(estate: Estate, claim: Claim, live: Resource, key: str, is_added: bool) -> bool:
    """Google adds a default rule that allows. A refreshed copy of a rule outlives the part that Terraform destroyed."""
    if not is_added:
        return estate.holds_only_copies(claim)
    rules = as_rule(live)["rule rules"] if key == str(DEFAULT_RULE) else ()
    return any(rule["priority"] == DEFAULT_RULE and rule["action"] == "allow" for rule in rules)


def gke_metadata_key(estate: Estate, claim: Claim, live: Resource, key: str, is_added: bool) -> bool:
    """An added key must hold only GKE's record of ranges. A refresh may have copied a key that is now gone."""
    return key in (live.cluster_ranges or ()) if is_added else _GKE_METADATA_KEY.fullmatch(key) is not None
