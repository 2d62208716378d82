"""Live resources that no state holds, less those that belong to something else."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator

from driftd.catalog import KINDS, is_kind, value_of
from driftd.catalog.compute.groups import AUTOSCALERS, GROUPS, INSTANCE_GROUPS, instance_group_of
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.catalog.compute.networks import FIREWALLS, NETWORKS, SUBNETWORKS
from driftd.catalog.compute.storage import DISKS
from driftd.catalog.entry import Kind
from driftd.checks.check import Check, Wording
from driftd.checks.compute import access, templates
from driftd.compare.evidence import Evidence
from driftd.compare.firewalls import is_default_rule, public_reach
from driftd.compare.gke import Clusters
from driftd.model.findings import Finding, Severity
from driftd.model.reads import ListAll, Read
from driftd.model.refs import GLOBAL, Ref
from driftd.model.resources import Resource
from driftd.model.text import count

# A commitment is a purchase, which nothing can delete.
_IMPORTABLE = [
    kind
    for kind in KINDS.values()
    if kind.is_listed and kind.scopes[0].terraform_types and kind.name != "regionCommitments"
]


def _disks_of(vm: Resource) -> Iterator[object]:
    """Its boot disk, and all the disks of a VM that is itself something else's."""
    yield value_of(vm, "boot_disk.source")
    attached = value_of(vm, "attached_disk")
    if (vm.group or vm.service_owned) and isinstance(attached, tuple):
        yield from attached


def _automatic_subnets(network: Resource) -> Iterator[object]:
    if value_of(network, "auto_create_subnetworks") or network.service_owned:
        yield network.ref, network.ref.name


def _instance_group(group: Resource) -> Iterator[object]:
    yield instance_group_of(group.ref)


_PARENTS: dict[str, tuple[Kind, Callable[[Resource], Iterator[object]], Callable[[Resource], object]]] = {
    DISKS.name: (INSTANCES, _disks_of, lambda disk: disk.ref),
    INSTANCE_GROUPS.name: (GROUPS, _instance_group, lambda group: group.ref),
    SUBNETWORKS.name: (NETWORKS, _automatic_subnets, lambda subnet: (value_of(subnet, "network"), subnet.ref.name)),
    AUTOSCALERS.name: (GROUPS, lambda g: iter([g.ref] * g.service_owned), lambda scaler: value_of(scaler, "target")),
    TEMPLATES.name: (GROUPS, lambda g: iter(g.templates if g.service_owned else ()), lambda template: template.ref),
}
"""For a kind that can be a child: the parents' kind, the marks of a parent's children, and a child's mark."""


def _projects(evidence: Evidence) -> frozenset[str]:
    return frozenset(project for project in evidence.estate.projects if not evidence.estate.is_uncertain(project))


def _reads(evidence: Evidence) -> Iterator[Read]:
    return (ListAll(project, kind.name) for project in _projects(evidence) for kind in _IMPORTABLE)


def _belongs_to_another(evidence: Evidence, clusters: Clusters, resource: Resource) -> bool:
    """Whether a MIG, Google or Kubernetes made it. A service's marks do not excuse a rule that lets the internet in."""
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
        if not _belongs_to_another(evidence, clusters, resource)
        and evidence.estate.known.isdisjoint(templates.spellings(resource))
    )
    if kind.name not in _PARENTS:
        return unclaimed
    parent_kind, children_of, mark_of = _PARENTS[kind.name]
    parents = evidence.listing(project, parent_kind)
    children = {mark for parent in parents.resources.values() for mark in children_of(parent)}
    return (resource for resource in unclaimed if parents.complete and mark_of(resource) not in children)


def _disks_from_templates(evidence: Evidence) -> Iterator[Ref]:
    """The disks that a managed VM records, if a template or machine image made that VM and so them."""
    for claim in evidence.estate.claims(INSTANCES):
        disks = value_of(claim.resource, "attached_disk")
        if claim.type in INSTANCES.inherits_labels and isinstance(disks, tuple):
            yield from map(Ref, disks)


def _findings(evidence: Evidence) -> Iterator[Finding]:
    is_on = templates.ORPHANED.name in evidence.checks
    closer = (check for check in (templates.ORPHANED, access.FIREWALL_UNMANAGED) if check.name in evidence.checks)
    accounted_for = {finding.resource for check in closer for finding in check.findings(evidence)}
    accounted_for.update(_disks_from_templates(evidence))
    taken: set[str] = set()
    clusters = Clusters(evidence)
    for project in _projects(evidence):
        # With a gap, a template that would be reported as an orphan must not turn up here instead.
        is_blind = is_on and not templates.saw_all_referrers(evidence, project)
        for kind in _IMPORTABLE:
            reported = [
                resource
                for resource in _unclaimed(evidence, project, kind, clusters)
                if resource.ref not in accounted_for
                and not (is_blind and kind is TEMPLATES and templates.is_old(evidence, resource))
            ]
            if reported and not taken:
                taken.update(c.address.partition("[")[0] for state in evidence.estate.states for c in state.claims)
            for ref, address in _addresses(evidence, kind, reported, taken).items():
                yield UNMANAGED.finding(ref, _wording(evidence, kind, ref, address))


def _addresses(evidence: Evidence, kind: Kind, resources: list[Resource], taken: set[str]) -> dict[Ref, str]:
    """Where to import each of one project's resources. No two get one address, nor one that is already ``taken``.

    A shard or a partial scan does not see the other projects' resources, so with several the project is always named.
    """
    types = {each.ref: _type_to_import(kind, each) for each in resources}
    sharing, addresses = Counter((type_name, ref.name) for ref, type_name in types.items()), {}
    for ref, type_name in sorted(types.items()):
        words = [ref.name]
        words += [ref.location] if sharing[type_name, ref.name] > 1 and ref.scope_type != GLOBAL else []
        words += [ref.project] if len(evidence.estate.all_projects) > 1 else []
        label = re.sub(r"\W|^(?=\d)", "_", "_".join(words), flags=re.ASCII)
        first = f"{type_name}.{label}"
        choices = itertools.chain([first], (f"{first}_{number}" for number in itertools.count(2)))
        addresses[ref] = next(address for address in choices if address not in taken)
        taken.add(addresses[ref])
    return addresses


def _type_to_import(kind: Kind, resource: Resource) -> str:
    usual, *others = kind.scope_of(resource.ref).terraform_types
    if kind.name == "sslCertificates" and others and value_of(resource, "type") == "MANAGED":
        return "google_compute_managed_ssl_certificate"
    # The usual type would leave the policy's rules in no state.
    if kind.name == "networkFirewallPolicies" and value_of(resource, "rule"):
        return f"{usual}_with_rules"
    return usual


def _wording(evidence: Evidence, kind: Kind, ref: Ref, address: str) -> Wording:
    identifier = json.dumps(ref).replace("${", "$${").replace("%{", "%%{")
    return Wording(
        f"This {kind.noun} is not in the {count(len(evidence.estate.states), 'state')} read.",
        "Delete it, or add this block and a resource to match. `terraform plan -generate-config-out=FILE` drafts one.",
        snippet=f"import {{\n  to = {address}\n  id = {identifier}\n}}",
    )


UNMANAGED = Check(
    name="resource-unmanaged",
    severities=(Severity.INFO,),
    meaning="A live resource is in no state, is not part of another resource, and was not made by a Google service.",
    causes="It was made by hand or by a script, or it belongs to a state that driftd was not given.",
    cure="Import it with the block that the finding gives, delete it, or add an ignore rule.",
    reads=_reads,
    findings=_findings,
    needs_every_state=True,
    relational=True,
    on_by_default=False,
)
