"""Tell whether a finding can be repaired. Planning refuses by this, and advice offers `fix` by it."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from driftd.catalog.compute.balancers import FORWARDING_RULES
from driftd.catalog.compute.groups import GROUPS, POOLS
from driftd.catalog.compute.instances import INSTANCES, TEMPLATES
from driftd.catalog.registry import is_kind, kind_of
from driftd.checks import attributes, existence, labels
from driftd.checks.compute import attachments, pools, templates
from driftd.compare.evidence import Evidence
from driftd.compare.firewalls import POLICIES
from driftd.model.actions import ActionName
from driftd.model.findings import Finding, Status
from driftd.model.globs import matches
from driftd.model.reads import UNASKED, Answer, ListAll, ListMembers, ListParts, Read
from driftd.model.refs import GLOBAL, Ref
from driftd.model.resources import Resource
from driftd.model.text import series
from driftd.triage import reverts, vanished
from driftd.triage.adopted import adopted_fields, is_declared
from driftd.triage.differences import split
from driftd.triage.reverts import Reversal
from driftd.triage.risks import Risks, empty_pool

ACTIONS = {
    attachments.STILL_ATTACHED.name: ActionName.DETACH_POOL,
    pools.STALE_MEMBER.name: ActionName.REMOVE_POOL_MEMBER,
    labels.DRIFT.name: ActionName.RESTORE_LABELS,
    templates.ORPHANED.name: ActionName.DELETE_TEMPLATE,
    attributes.DRIFT.name: ActionName.REVERT,
    attributes.WIDENED.name: ActionName.REVERT,
    existence.MISSING.name: ActionName.REVERT,
}
"""The action that repairs each check's findings."""

_ON_POOLS = (ActionName.DETACH_POOL, ActionName.REMOVE_POOL_MEMBER)
_SENSITIVE = "State marks the value as sensitive, so driftd does not keep it. Run `terraform apply`."


def obstacle(finding: Finding, risks: Risks) -> str | None:
    """Return why no setting would let a finding be repaired. Its check must be among ``ACTIONS``."""
    if not finding.resource.is_compute:
        return reverts.ONLY_COMPUTE
    return _OBSTACLES.get(ACTIONS[finding.check], _masked)(finding, risks) or _adopted(finding, risks.evidence)


@dataclass(frozen=True, kw_only=True)
class Consents:
    """What the settings allow a repair that a person asks for."""

    assumed_unlocked: Container[str]
    allow_empty_pool: bool
    may_delete: Callable[[Ref], bool]


def is_candidate(finding: Finding, risks: Risks, consents: Consents) -> bool:
    """Return whether `driftd fix --finding ID` passes the guards that need no further read."""
    if finding.check not in ACTIONS or finding.status in (Status.IGNORED, Status.PROVISIONAL):
        return False
    if ACTIONS[finding.check] is ActionName.DELETE_TEMPLATE and not consents.may_delete(finding.resource):
        return False
    # Naming a finding answers the ``basis`` guard.
    if obstacle(finding, risks) or any(risk.guard != "basis" for risk in risks.of(finding)):
        return False
    if finding.check != existence.MISSING.name and not risks.evidence.live(finding.subject):
        return False
    states = risks.states_behind(finding)
    return all(risks.versions[name].lock_visible or name in consents.assumed_unlocked for name in states)


def reads(finding: Finding, evidence: Evidence) -> set[Read]:
    """Return the reads that ``would_repair`` needs for a candidate."""
    action = ACTIONS[finding.check]
    served = [ListAll(finding.project, FORWARDING_RULES.name)] if action in _ON_POOLS else []
    grants = policy_reads(finding) if action is ActionName.DELETE_TEMPLATE else []
    return {*_READS[action](finding, evidence), *served, *grants}


def would_repair(finding: Finding, evidence: Evidence, consents: Consents) -> bool:
    """Return whether a candidate passes the other guards too, given the answers to its ``reads``."""
    action = ACTIONS[finding.check]
    if not all(evidence.answers.get(read, UNASKED).complete for read in _READS[action](finding, evidence)):
        return False
    if action is ActionName.REVERT:
        reversal = Reversal.of(finding, evidence, Reversal.of(finding, evidence).chosen(["*"]))
        # With its accepted changes kept, a policy's rule could be wider than either side. Only a write checks that.
        may_widen = finding.is_partial and kind_of(reversal.claim.ref) in POLICIES and not reversal.narrows
        return not (may_widen or reversal.hazard)
    if action is ActionName.DELETE_TEMPLATE:
        policies = [evidence.answers.get(read, UNASKED) for read in policy_reads(finding)]
        is_shared = any(grants_in(policy) or not policy.complete for policy in policies)
        live = evidence.live(finding.resource) or Resource(finding.resource)
        return not is_shared and not templates.users_of(evidence, live)
    if action in _ON_POOLS and not consents.allow_empty_pool:
        extra = extra_members(finding)
        touched = extra if action is ActionName.DETACH_POOL else [finding.resource]
        return not empty_pool(touched, {(finding.resource, member) for member in extra}, evidence)
    return True


def left(finding: Finding, evidence: Evidence) -> list[str]:
    """Return the fields that the repair of a named finding leaves as they are."""
    if ACTIONS[finding.check] is ActionName.REVERT:
        return Reversal.of(finding, evidence).never
    if ACTIONS[finding.check] is ActionName.RESTORE_LABELS:
        return [change.field for change in finding.changes if not (labels.is_own(change) and change.expected)]
    return []


def is_matched(ref: Ref, globs: Sequence[str]) -> bool:
    """Match a glob against the resource's name, or against its whole path if the glob has a slash."""
    return any(matches(glob, ref if "/" in glob else ref.name) for glob in globs)


def label_reads(finding: Finding, _: Evidence) -> Iterator[Read]:
    yield ListAll(finding.project, kind_of(finding.resource).name)


def pool_reads(finding: Finding, _: Evidence) -> Iterator[Read]:
    yield from (ListAll(finding.project, kind.name) for kind in (GROUPS, POOLS, INSTANCES))
    yield from map(ListMembers, groups_of(finding))


def groups_of(finding: Finding) -> list[Ref]:
    return [ref for ref in (finding.resource, *finding.related) if is_kind(ref, GROUPS)]


def extra_members(finding: Finding) -> list[Ref]:
    """Return the members of a set that the finding says should not be there."""
    return [Ref(difference.member) for difference in split(finding) if difference.member]


def template_reads(finding: Finding, evidence: Evidence) -> Iterator[Read]:
    yield ListAll(finding.project, TEMPLATES.name)
    yield from templates.referrer_reads(evidence, {finding.project})
    # A user of the template may be in any project, even one outside the scan or in a state that was not read.
    estate = evidence.estate
    projects = estate.all_projects.union(estate.uncertain, *(state.projects for state in estate.unread_states))
    yield from (ListAll(project, kind.name) for project in projects for kind in (GROUPS, INSTANCES))
    yield from vanished.reads(vanished.missed_states(finding.project, estate))


def policy_reads(finding: Finding) -> list[Read]:
    """Only a global template has an IAM policy."""
    return [ListParts(finding.resource, "getIamPolicy")] if finding.resource.scope_type == GLOBAL else []


def grants_in(policy: Answer) -> int:
    return sum(kind_of(part).name == f"{TEMPLATES.name}.iamMembers" for part in policy.parts)


def _adopted(finding: Finding, evidence: Evidence) -> str | None:
    """A repair writes what state says, and so would undo drift that the code has adopted ahead of its apply."""
    if finding.check == existence.MISSING.name:
        is_dropped = is_declared(finding, evidence) is False
        return "The code no longer declares it. Apply the code, or declare it again." if is_dropped else None
    if ACTIONS[finding.check] in (ActionName.REMOVE_POOL_MEMBER, ActionName.DELETE_TEMPLATE):
        return None
    if fields := [field for field in adopted_fields(finding, evidence, any) if field not in left(finding, evidence)]:
        return (
            f"The code has adopted a change to {series(fields)}, which this repair would undo. "
            "Apply the code, or take the change out of it."
        )
    return None


def _masked(finding: Finding, _: Risks) -> str | None:
    return _SENSITIVE if any(change.digests for change in finding.changes) else None


def _of_labels(finding: Finding, _: Risks) -> str | None:
    ref, changes = finding.resource, list(filter(labels.is_own, finding.changes))
    if any(change.digests for change in changes):
        return _SENSITIVE
    if is_kind(ref, TEMPLATES):
        return "A template's labels cannot be changed. Replace it with Terraform."
    if not kind_of(ref).scope_of(ref).sets_labels:
        return f"The API cannot set the labels of a {kind_of(ref).noun}. Run `terraform apply`."
    if not changes:
        return "These labels are on the boot disk, and driftd does not set those. Follow the advice."
    if not any(change.expected for change in changes):
        return "That would take removing a label, which driftd never does. Run `terraform apply`."
    return None


_OBSTACLES: dict[ActionName, Callable[[Finding, Risks], str | None]] = {
    ActionName.RESTORE_LABELS: _of_labels,
    ActionName.REVERT: reverts.obstacle,
}
_READS: dict[ActionName, Callable[[Finding, Evidence], Iterable[Read]]] = {
    ActionName.DETACH_POOL: pool_reads,
    ActionName.REMOVE_POOL_MEMBER: pool_reads,
    ActionName.RESTORE_LABELS: label_reads,
    ActionName.DELETE_TEMPLATE: template_reads,
    ActionName.REVERT: lambda finding, evidence: Reversal.of(finding, evidence).reads,
}
"""The reads that must be complete before each action runs."""
