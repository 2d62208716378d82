"""Recognise what GKE made, from evidence in the cloud.

Anyone can choose a name or a description, so those only say where to look. What decides is where traffic can go, or a
second record of the same thing. Where that cannot be read, the scan has a gap.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from driftd.catalog.compute.balancers import FORWARDING_RULES
from driftd.catalog.compute.groups import INSTANCE_GROUPS
from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.compute.marks import has_controllers_description, has_controllers_name, is_volume_name
from driftd.catalog.compute.storage import DISKS
from driftd.catalog.registry import KINDS, is_kind, read_for, value_of
from driftd.catalog.sets import members_of
from driftd.compare.evidence import Evidence
from driftd.compare.traffic import covers_traffic, is_dangerous
from driftd.model.reads import UNASKED, ListAll, ListMembers, Read
from driftd.model.refs import ZONES, Ref
from driftd.model.resources import Resource

_ENDPOINT_GROUPS, _ENDPOINTS = KINDS["networkEndpointGroups"], KINDS["networkEndpoints"]
_NODE_TAG = re.compile(r"(gke|gk3)-.+-[0-9a-f]{8}-node")
_KUBELET = ("tcp:10250", "tcp:10255")


def _is_node(evidence: Evidence, vm: Resource) -> bool:
    return "goog-gke-node" in (vm.labels or ()) and vm.ref not in evidence.estate.owners


def _are_nodes(evidence: Evidence, vms: Iterable[Ref]) -> bool:
    """A VM that no list shows counts as a node, since Autopilot hides its nodes."""
    return all(_is_node(evidence, vm) for vm in map(evidence.live, vms) if vm)


def _targets_node_tags(rule: Resource) -> bool:
    tags = members_of(value_of(rule, "target_tags"))
    return rule.service_owned and bool(tags) and all(map(_NODE_TAG.fullmatch, tags))


def rule_reads(rule: Resource) -> Iterator[Read]:
    """Name the reads that ``Clusters`` needs to judge a firewall rule."""
    if _targets_node_tags(rule):
        yield from (ListAll(rule.ref.project, kind.name) for kind in (INSTANCES, FORWARDING_RULES))


class Clusters:
    """Judges the firewall rules that claim to be GKE's. Every project counts, since a network can be shared."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    @cached_property
    def _other_tags(self) -> set[str]:
        others = (vm for vm in self._evidence.listed(INSTANCES) if not _is_node(self._evidence, vm))
        return {tag for vm in others for tag in members_of(value_of(vm, "tags"))}

    @cached_property
    def _front_ends(self) -> dict[str, set[str]]:
        """The traffic that Kubernetes' load balancers accept, by address."""
        by_address: dict[str, set[str]] = defaultdict(set)
        for rule in self._evidence.listed(FORWARDING_RULES):
            if rule.service_owned:
                protocol = str(value_of(rule, "ip_protocol")).lower()
                ports = members_of(value_of(rule, "ports")) or [value_of(rule, "port_range")]
                by_address[str(value_of(rule, "ip_address"))].update(f"{protocol}:{each}" for each in ports)
        return by_address

    def is_confined(self, rule: Resource) -> bool:
        """Return whether a rule looks like GKE's, reaches only nodes, and opens no login or kubelet port."""
        traffic = members_of(value_of(rule, "allow"))
        opens_node = is_dangerous(traffic) or any(covers_traffic(traffic, [port]) for port in _KUBELET)
        return self._reaches_only_nodes(rule) and not opens_node

    def serves_load_balancer(self, rule: Resource) -> bool:
        """Return whether a rule lets in only what Kubernetes' load balancers send to nodes."""
        if not self._reaches_only_nodes(rule):
            return False
        traffic = members_of(value_of(rule, "allow"))
        if destinations := members_of(value_of(rule, "destination_ranges")):
            # GKE gives an IPv6 load balancer a whole /96, which starts at its address.
            addresses = (re.sub(r"/(32|96|128)$", "", each) for each in destinations)
            return all(covers_traffic(self._front_ends.get(address, ()), traffic) for address in addresses)
        return self.is_confined(rule) and any(covers_traffic(each, traffic) for each in self._front_ends.values())

    def _reaches_only_nodes(self, rule: Resource) -> bool:
        return _targets_node_tags(rule) and self._other_tags.isdisjoint(members_of(value_of(rule, "target_tags")))


def member_reads(evidence: Evidence, member: Ref) -> Iterator[Read]:
    """Name the reads that ``is_volume`` or ``is_backend`` needs to judge a disk or a group."""
    if not _may_be_controllers(evidence, member):
        return
    if is_kind(member, DISKS):
        yield read_for(member)
    elif is_kind(member, INSTANCE_GROUPS):
        yield from (ListAll(member.project, INSTANCES.name), ListMembers(member))
    elif _is_zonal_endpoint_group(member):
        yield from (ListAll(member.project, INSTANCES.name), read_for(member))
        if evidence.live(member):
            yield _endpoints_of(member)


def is_volume(evidence: Evidence, disk: Ref) -> bool:
    """Return whether Kubernetes provisioned a disk, by the record of its volume that it leaves on the disk."""
    if not (_may_be_controllers(evidence, disk) and is_kind(disk, DISKS)):
        return False
    # A volume can be deleted between the reading of the VM and that of the disks.
    live = evidence.live(disk)
    return is_volume_name(disk.name) and (live is None or "kubernetes.io/created-for/" in _description(live))


def is_backend(evidence: Evidence, group: Ref) -> bool:
    """Return whether a group is GKE's, and sends traffic to nothing but nodes and their pods."""
    if not _may_be_controllers(evidence, group):
        return False
    if is_kind(group, INSTANCE_GROUPS):
        return _are_nodes(evidence, evidence.members(group).resources)
    if not _is_zonal_endpoint_group(group):
        return False
    if (live := evidence.live(group)) is None:
        return True
    parts = evidence.answers.get(_endpoints_of(group), UNASKED).parts
    # An endpoint's key starts with its VM's name.
    names = (part.name.partition("/")[0] for part in parts if is_kind(part, _ENDPOINTS))
    return (
        value_of(live, "network_endpoint_type") in ("GCE_VM_IP_PORT", "GCE_VM_IP")
        and has_controllers_description(_description(live))
        and _are_nodes(evidence, (Ref.of(group.project, group.scope, INSTANCES.collection, name) for name in names))
    )


def _may_be_controllers(evidence: Evidence, member: Ref) -> bool:
    return member not in evidence.estate.known and has_controllers_name(member.name)


def _is_zonal_endpoint_group(ref: Ref) -> bool:
    return is_kind(ref, _ENDPOINT_GROUPS) and ref.scope_type == ZONES


def _endpoints_of(group: Ref) -> Read:
    return read_for(group.part(_ENDPOINTS.collection, "any"))


def _description(resource: Resource) -> str:
    return str(value_of(resource, "description") or "")
