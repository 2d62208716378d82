"""The check for live resources that no state holds and that nothing else made."""

from collections.abc import Callable, Iterable, Iterator

from driftd.catalog.compute.groups import AUTOSCALERS, GROUPS, INSTANCE_GROUPS, instance_group_of
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.catalog.compute.networks import FIREWALLS, NETWORKS, SUBNETWORKS
from driftd.catalog.compute.storage import DISKS
from driftd.catalog.entry import Kind
from driftd.catalog.registry import KINDS, is_kind, value_of
from driftd.checks import grants
from driftd.checks.check import Check
from driftd.checks.compute import access, templates
from driftd.compare.evidence import Evidence
from driftd.compare.firewalls import is_default_rule, public_reach
from driftd.compare.gke import Clusters
from driftd.compare.template_ids import aliases
from driftd.model.findings import Finding, Severity
from driftd.model.reads import ListAll, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource

# A commitment is a purchase, which nothing can delete.
_IMPORTABLE = [
    kind
    for kind in KINDS.values()
    if kind.is_listed and kind.scopes[0].terraform_types and kind.name != "regionCommitments"
]


def _disks_of(vm: Resource) -> Iterator[object]:
    """Yield a VM's boot disk, and its other disks too if a MIG or a service made the VM."""
    yield value_of(vm, "boot_disk.source")
    attached = value_of(vm, "attached_disk")
    if (vm.group or vm.service_owned) and isinstance(attached, tuple):
        yield from attached


def _automatic_subnets(network: Resource) -> Iterator[object]:
    if value_of(network, "auto_create_subnetworks") or network.service_owned:
        yield network.ref, network.ref.name


_PARENTS: dict[str, tuple[Kind, Callable[[Resource], Iterable[object]], Callable[[Resource], object]]] = {
    DISKS.name: (INSTANCES, _disks_of, lambda disk: disk.ref),
    INSTANCE_GROUPS.name: (GROUPS, lambda group: [instance_group_of(group.ref)], lambda group: group.ref),
    SUBNETWORKS.name: (NETWORKS, _automatic_subnets, lambda subnet: (value_of(subnet, "network"), subnet.ref.name)),
    AUTOSCALERS.name: (GROUPS, lambda g: [g.ref] if g.service_owned else [], lambda each: value_of(each, "target")),
    TEMPLATES.name: (GROUPS, lambda g: g.templates if g.service_owned else (), lambda template: template.ref),
}
"""For each kind that another resource can make: the maker's kind, the keys of what one made, and a child's key."""


def _projects(evidence: Evidence) -> frozenset[str]:
    return frozenset(project for project in evidence.estate.projects if not evidence.estate.is_uncertain(project))


def _reads(evidence: Evidence) -> Iterator[Read]:
    yield from (ListAll(project, kind.name) for project in _projects(evidence) for kind in _IMPORTABLE)
    yield from grants.reads_for_others(evidence)


def _belongs_to_another(evidence: Evidence, clusters: Clusters, resource: Resource) -> bool:
    """Return whether a MIG, Google or Kubernetes made it. A service's marks do not excuse a public firewall rule."""
    if is_kind(resource.ref, FIREWALLS):
        network = Ref(value_of(resource, "network") or "")
        is_unseen = network.endswith("/default") and not evidence.listing(network.project, NETWORKS).complete
        if is_unseen or is_default_rule(resource, evidence.live(network) if network else None):
            return True
        if public_reach(resource):
            return clusters.is_confined(resource) or clusters.serves_load_balancer(resource)
    return resource.service_owned or bool(resource.group)


def _unclaimed(evidence: Evidence, project: str, kind: Kind, clusters: Clusters) -> Iterator[Resource]:
    unclaimed = (
        resource
        for resource in evidence.listing(project, kind).resources.values()
        if not _belongs_to_another(evidence, clusters, resource) and evidence.estate.known.isdisjoint(aliases(resource))
    )
    if kind.name not in _PARENTS:
        return unclaimed
    parent_kind, children_of, mark_of = _PARENTS[kind.name]
    parents = evidence.listing(project, parent_kind)
    children = {mark for parent in parents.resources.values() for mark in children_of(parent)}
    return (resource for resource in unclaimed if parents.complete and mark_of(resource) not in children)


def _disks_from_templates(evidence: Evidence) -> Iterator[Ref]:
    """Yield the disks of managed VMs that were made from a template or machine image, which made the disks too."""
    for claim in evidence.estate.claims(INSTANCES):
        disks = value_of(claim.resource, "attached_disk")
        if claim.type in INSTANCES.inherits_labels and isinstance(disks, tuple):
            yield from map(Ref, disks)


def _findings(evidence: Evidence) -> Iterator[Finding]:
    yield from grants.others(UNMANAGED, evidence)
    is_on = templates.ORPHANED.name in evidence.checks
    closer = (check for check in (templates.ORPHANED, access.FIREWALL_UNMANAGED) if check.name in evidence.checks)
    accounted_for = {finding.resource for check in closer for finding in check.findings(evidence)}
    accounted_for.update(_disks_from_templates(evidence))
    clusters = Clusters(evidence)
    for project in _projects(evidence):
        # With a gap, a template that would be reported as an orphan must not turn up here instead.
        is_blind = is_on and not templates.saw_all_referrers(evidence, project)
        for kind in _IMPORTABLE:
            summary = f"This {kind.noun} is in no state that driftd read."
            for resource in _unclaimed(evidence, project, kind, clusters):
                may_be_orphan = is_blind and kind is TEMPLATES and templates.is_old(evidence, resource)
                if resource.ref not in accounted_for and not may_be_orphan:
                    yield UNMANAGED.finding(resource.ref, summary)


UNMANAGED = Check(
    name="resource-unmanaged",
    severities=(Severity.INFO,),
    meaning="A live resource or grant is in no state, and was not made by Google or by another resource.",
    causes="It was made by hand or by a script, or it belongs to a state that driftd was not given.",
    cure="Import it with the block that the finding gives, delete it, or add an ignore rule.",
    reads=_reads,
    findings=_findings,
    needs_every_state=True,
    relational=True,
    on_by_default=False,
)
