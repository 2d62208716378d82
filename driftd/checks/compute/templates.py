"""Checks for instance templates that are left over, can no longer make a VM, or are not yet rolled out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta

from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.catalog.compute.references import referring_kinds
from driftd.catalog.compute.storage import IMAGES
from driftd.catalog.registry import is_kind, kind_of
from driftd.checks.check import Check
from driftd.compare.evidence import Evidence
from driftd.compare.template_ids import aliases, id_lists
from driftd.model.changes import Change
from driftd.model.findings import Finding, Severity
from driftd.model.reads import Get, ListAll, ListMembers, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, ImageSource, Resource, State, once_per_state
from driftd.model.text import series, share

_MINIMUM_AGE = timedelta(hours=1)
"""An apply can create a template well before it writes the state."""
_REFERRERS = referring_kinds(TEMPLATES)


def _index(referrers: Iterable[Resource]) -> Mapping[Ref, set[Ref]]:
    users: dict[Ref, set[Ref]] = defaultdict(set)
    for referrer in referrers:
        for template in referrer.templates:
            users[template].add(referrer.ref)
    return users


def _users(index: Mapping[Ref, set[Ref]], template: Resource) -> set[Ref]:
    return {user for alias in aliases(template) for user in index.get(alias, ())}


def _live_index(evidence: Evidence) -> Mapping[Ref, set[Ref]]:
    return _index(resource for kind in _REFERRERS for resource in evidence.listed(kind))


def users_of(evidence: Evidence, template: Resource) -> set[Ref]:
    """Return the MIGs, VMs and reservations that refer to a template, from every list that was read."""
    return _users(_live_index(evidence), template)


def _all_groups(evidence: Evidence) -> Iterator[Read]:
    """A MIG may use another project's template, whether or not this scan covers the MIG's own project."""
    return (ListAll(project, GROUPS.name) for project in evidence.estate.all_projects)


def referrer_reads(evidence: Evidence, projects: set[str]) -> Iterator[Read]:
    yield from (ListAll(project, kind.name) for project in projects for kind in _REFERRERS)
    if projects:
        yield from _all_groups(evidence)


def saw_all_referrers(evidence: Evidence, project: str) -> bool:
    return all(evidence.listing(project, kind).complete for kind in _REFERRERS)


def projects_with_unread_groups(evidence: Evidence) -> list[str]:
    return sorted(project for project in evidence.estate.all_projects if not evidence.listing(project, GROUPS).complete)


def is_old(evidence: Evidence, template: Resource) -> bool:
    return template.created is not None and evidence.now - template.created > _MINIMUM_AGE


def remembered_owners(evidence: Evidence, template: Resource) -> list[str]:
    """Return the states outside this scan that held or referred to the template when the ledger last saw them."""
    links = aliases(template)
    return sorted(s.name for s in evidence.estate.unread_states if links & s.resources or links & s.templates)


def _unowned(evidence: Evidence) -> list[Resource]:
    estate = evidence.estate
    return [
        template
        for template in evidence.listed(TEMPLATES)
        if template.ref not in estate.known
        and template.ref.project in estate.projects
        and template.ref.project not in estate.uncertain
        and estate.known.isdisjoint(aliases(template))
        and not template.service_owned
        and is_old(evidence, template)
    ]


def _orphan_reads(evidence: Evidence) -> Iterator[Read]:
    yield from (ListAll(project, TEMPLATES.name) for project in evidence.estate.projects - evidence.estate.uncertain)
    yield from referrer_reads(evidence, {template.ref.project for template in _unowned(evidence)})


def _orphans(evidence: Evidence) -> Iterator[Finding]:
    if not (unowned := _unowned(evidence)):
        return
    index = _live_index(evidence)
    sharing = _projects_sharing_templates(evidence) if projects_with_unread_groups(evidence) else set()
    for template in unowned:
        project = template.ref.project
        if not saw_all_referrers(evidence, project) or project in sharing or _users(index, template):
            continue
        message = "This template is in no state that driftd read, and no MIG, VM or reservation refers to it."
        yield ORPHANED.finding(template.ref, message)


def _projects_sharing_templates(evidence: Evidence) -> set[str]:
    """Return the projects whose templates other projects are known to use. An unread MIG might use one too."""
    return _sharing_projects(evidence.listed(GROUPS)).union(*map(_declared_sharing_projects, evidence.estate.states))


def _sharing_projects(users: Iterable[Resource]) -> set[str]:
    return {template.project for user in users for template in user.templates if template.project != user.ref.project}


@once_per_state
def _declared_sharing_projects(state: State) -> set[str]:
    return _sharing_projects(claim.resource for claim in state.claims)


def _deposed_pairs(evidence: Evidence) -> Iterator[tuple[Claim, Resource]]:
    for ref, claim in evidence.estate.deposed.items():
        if is_kind(ref, TEMPLATES) and (live := evidence.live(ref)):
            yield claim, live


def _deposed_reads(evidence: Evidence) -> Iterator[Read]:
    yield from (ListAll(ref.project, TEMPLATES.name) for ref in evidence.estate.deposed if is_kind(ref, TEMPLATES))
    yield from referrer_reads(evidence, {claim.ref.project for claim, _ in _deposed_pairs(evidence)})


def _deposed(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.estate.deposed:
        return
    index = _live_index(evidence)
    for claim, live in _deposed_pairs(evidence):
        blockers = sorted(user for user in _users(index, live) if not is_kind(user, INSTANCES))
        message = "Left behind by a replacement that failed"
        if blockers:
            named = series(f"{kind_of(blocker).noun} {blocker.name}" for blocker in blockers)
            message += f", and still in use by {named}"
        yield DEPOSED.finding(claim, f"{message}.", related=blockers)


def _is_lost(evidence: Evidence, image: Ref) -> bool:
    return evidence.is_gone(image) or any(found.obsolete for found in evidence.lookup(image).resources.values())


def _image_sources(evidence: Evidence) -> set[ImageSource]:
    return {source for _, live in evidence.pairs(TEMPLATES) for source in live.images}


def _lost_sources(evidence: Evidence) -> set[ImageSource]:
    return {each for each in _image_sources(evidence) if all(_is_lost(evidence, image) for image in each.candidates)}


def _image_reads(evidence: Evidence) -> Iterator[Read]:
    yield from evidence.lists_for(TEMPLATES, TEMPLATES)
    for source in _image_sources(evidence):
        for image in source.candidates:
            if is_kind(image, IMAGES):
                yield Get(image)
            if not _is_lost(evidence, image):
                break
    if _lost_sources(evidence):
        yield from _all_groups(evidence)


def _images_missing(evidence: Evidence) -> Iterator[Finding]:
    if not (lost_sources := _lost_sources(evidence)):
        return
    index = _index(evidence.listed(GROUPS))
    for claim, live in evidence.pairs(TEMPLATES):
        if not (lost := [source.candidates[0] for source in live.images if source in lost_sources]):
            continue
        groups = _users(index, live)
        message = f"No VM can be created from it: {series(_describe_loss(evidence, image) for image in lost)}."
        if groups:
            message += f" MIG {series(sorted(group.name for group in groups))} cannot heal or scale out."
        changes = [Change("disk.source_image", tuple(sorted(lost)), None)]
        severity = Severity.CRITICAL if groups else Severity.WARNING
        yield IMAGE_MISSING.finding(claim, message, changes, [*lost, *groups], severity)


def _describe_loss(evidence: Evidence, image: Ref) -> str:
    if image.name.startswith("family/"):
        return f"image family {image.name.removeprefix('family/')} is empty"
    return f"image {image.name} is {'gone' if evidence.is_gone(image) else 'obsolete'}"


def _aliases(evidence: Evidence) -> dict[Ref, Ref]:
    return {alias: template.ref for template in evidence.listed(TEMPLATES) for alias in aliases(template)}


def _named(resource: Resource, aliases: Mapping[Ref, Ref]) -> set[Ref]:
    return {aliases.get(template, template) for template in resource.templates}


def _outdated(group: Resource, vms: Iterable[Resource], aliases: Mapping[Ref, Ref]) -> list[Resource]:
    versions = _named(group, aliases)
    return [vm for vm in vms if _named(vm, aliases) - versions]


def _rollout_reads(evidence: Evidence) -> Iterator[Read]:
    yield from evidence.lists_for(GROUPS, GROUPS, INSTANCES)
    with_vms = [(claim, group) for claim, group in evidence.pairs(GROUPS) if claim.ref in evidence.vms_by_group]
    aliases = _aliases(evidence) if with_vms else {}
    for claim, group in with_vms:
        if _outdated(group, evidence.vms_by_group[claim.ref], aliases):
            yield ListMembers(claim.ref)
            yield from id_lists([group, *evidence.members(claim.ref).resources.values()])


def _rollouts(evidence: Evidence) -> Iterator[Finding]:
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
            f"This MIG still runs template {series(sorted(template.name for template in old))} "
            f"on {share(len(vms), len(members), 'VM')}."
        )
        change = Change("version.instance_template", tuple(sorted(versions)), tuple(sorted(old)))
        yield OUTDATED.finding(claim, summary, [change], vms)


ORPHANED = Check(
    name="template-orphaned",
    severities=(Severity.WARNING,),
    meaning="A template is in no state, is used by nothing, belongs to no Google service and is over an hour old.",
    causes=(
        "`terraform state rm` after a failed replacement, a lost state, or a template made by hand. It may also "
        "belong to a state that driftd was not given, or to a script."
    ),
    cure="Give driftd every state of the project. If the template is still reported, delete or import it.",
    reads=_orphan_reads,
    findings=_orphans,
    relational=True,
    needs_every_state=True,
)

DEPOSED = Check(
    name="template-deposed",
    severities=(Severity.WARNING,),
    meaning="A template was replaced under create_before_destroy, but the old one was not deleted.",
    causes="A MIG, often one outside Terraform, still uses the old template, so every apply fails to delete it.",
    cure="Move that MIG to another template, then apply. `state rm` would only turn it into an orphan.",
    reads=_deposed_reads,
    findings=_deposed,
)

IMAGE_MISSING = Check(
    name="template-image-missing",
    severities=(Severity.WARNING, Severity.CRITICAL),
    meaning="A template's image is gone or obsolete, or its family is empty. Critical if a MIG uses the template.",
    causes="A clean-up job deleted old images. Running VMs are unharmed, so it shows only when a new one is needed.",
    cure="Point source_image at an image or family that exists, and apply.",
    reads=_image_reads,
    findings=_images_missing,
    relational=True,
)

OUTDATED = Check(
    name="mig-outdated-instances",
    severities=(Severity.INFO,),
    meaning="VMs of a MIG in state run a template that is none of the MIG's versions.",
    causes="Under the default OPPORTUNISTIC policy a new template applies only to new VMs. Or a rollout is under way.",
    cure="Update the VMs with `gcloud compute instance-groups managed update-instances`, or make the policy PROACTIVE.",
    reads=_rollout_reads,
    findings=_rollouts,
    relational=True,
)
