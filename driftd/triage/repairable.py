"""Tell from a scan alone whether a finding can be repaired. Planning refuses by this, and advice can ask it too."""

from collections.abc import Callable, Container

from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.registry import is_kind, kind_of
from driftd.checks import attributes, existence, labels
from driftd.checks.compute import attachments, pools, templates
from driftd.model.actions import ActionName
from driftd.model.findings import Finding, Status
from driftd.triage import reverts
from driftd.triage.risks import Risks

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

_SENSITIVE = "State marks the value as sensitive, so driftd does not keep it. Run `terraform apply`."


def obstacle(finding: Finding, risks: Risks) -> str | None:
    """Return why no setting would let a finding be repaired. Its check must be among ``ACTIONS``."""
    return _OBSTACLES.get(ACTIONS[finding.check], _masked)(finding, risks)


def would_revert(finding: Finding, risks: Risks, assumed_unlocked: Container[str]) -> bool:
    """Return whether `driftd fix --finding ID` would revert something, as far as this scan shows."""
    if ACTIONS.get(finding.check) is not ActionName.REVERT or finding.status in (Status.IGNORED, Status.PROVISIONAL):
        return False
    # Naming a finding answers the ``basis`` guard.
    if obstacle(finding, risks) or any(risk.guard != "basis" for risk in risks.of(finding)):
        return False
    if any(
        not risks.versions[name].lock_visible and name not in assumed_unlocked for name in risks.states_behind(finding)
    ):
        return False
    fields = reverts.Reversal.of(finding, risks.evidence).chosen(["*"])
    return not reverts.Reversal.of(finding, risks.evidence, fields).hazard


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
