"""The check for VMs that a MIG has not yet moved to its current template."""

from collections.abc import Iterable, Iterator, Mapping

from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.checks.check import Check
from driftd.compare.evidence import Evidence
from driftd.compare.template_ids import id_lists, spellings
from driftd.model.changes import Change
from driftd.model.findings import Finding, Severity
from driftd.model.reads import ListMembers, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.model.text import count, series


def _aliases(evidence: Evidence) -> dict[Ref, Ref]:
    return {spelling: template.ref for template in evidence.listed(TEMPLATES) for spelling in spellings(template)}


def _named(resource: Resource, aliases: Mapping[Ref, Ref]) -> set[Ref]:
    return {aliases.get(template, template) for template in resource.templates}


def _outdated(group: Resource, vms: Iterable[Resource], aliases: Mapping[Ref, Ref]) -> list[Resource]:
    versions = _named(group, aliases)
    return [vm for vm in vms if _named(vm, aliases) - versions]


def _reads(evidence: Evidence) -> Iterator[Read]:
    yield from evidence.lists_for(GROUPS, GROUPS, INSTANCES)
    with_vms = [(claim, group) for claim, group in evidence.pairs(GROUPS) if evidence.made_by(claim.ref)]
    aliases = _aliases(evidence) if with_vms else {}
    for claim, group in with_vms:
        if _outdated(group, evidence.made_by(claim.ref), aliases):
            yield ListMembers(claim.ref)
            yield from id_lists([group, *evidence.members(claim.ref).resources.values()])


def _findings(evidence: Evidence) -> Iterator[Finding]:
    aliases = _aliases(evidence)
    for claim, group in evidence.pairs(GROUPS):
        members = evidence.members(claim.ref).resources.values()
        outdated = _outdated(group, members, aliases)
        if not outdated or not all(
            evidence.listing(r.project, TEMPLATES).complete for r in id_lists([group, *members])
        ):
            continue
        versions = _named(group, aliases)
        old = {template for vm in outdated for template in _named(vm, aliases)}
        vms = [vm.ref for vm in outdated]
        summary = (
            f"Of its {count(len(members), 'VM')}, {len(vms):,} still {'run' if len(vms) > 1 else 'runs'} "
            f"template {series(sorted(template.name for template in old))}."
        )
        change = Change("version.instance_template", tuple(sorted(versions)), tuple(sorted(old)))
        yield OUTDATED.finding(claim, summary, [change], vms)


OUTDATED = Check(
    name="mig-outdated-instances",
    severities=(Severity.INFO,),
    meaning="VMs of a MIG in state run a template that is none of the MIG's versions.",
    causes="Under the default OPPORTUNISTIC policy a new template applies only to new VMs. Or a rollout is under way.",
    cure="Update the VMs with `gcloud compute instance-groups managed update-instances`, or make the policy PROACTIVE.",
    reads=_reads,
    findings=_findings,
    relational=True,
)
