"""Build a finding's advice. A new check needs one entry in ``BY_CHECK``."""

import shlex
from collections.abc import Callable
from dataclasses import replace

from driftd.advice import attributes, compute, grants, plans, resources, unapplied
from driftd.advice.commands import TERRAFORM, needs_variables
from driftd.advice.context import Context
from driftd.checks import CHECKS
from driftd.compare import masking
from driftd.model.advice import Advice, Command, Option
from driftd.model.findings import Basis, Finding
from driftd.model.text import series
from driftd.triage import repairable

BY_CHECK: dict[str, Callable[[Finding, Context], Advice | None]] = {
    "attribute-drift": grants.for_grants(grants.drifted, attributes.drifted),
    "firewall-widened": attributes.drifted,
    "access-widened": grants.for_grants(grants.drifted, attributes.drifted),
    "grant-unmanaged": grants.unmanaged,
    "label-drift": resources.label_drift,
    "label-unmanaged": resources.label_unmanaged,
    "resource-missing": grants.for_grants(grants.missing, resources.missing),
    "resource-replaced": resources.replaced,
    "resource-claimed-twice": resources.claimed_twice,
    "resource-unmanaged": grants.for_grants(grants.unmanaged, resources.unmanaged),
    "code-not-applied": unapplied.not_applied,
    "firewall-unmanaged": compute.unmanaged_rule,
    "ssh-key-added": compute.added_key,
    "target-pool-still-attached": compute.still_attached,
    "target-pool-detached": compute.detached,
    "target-pool-stale-member": compute.stale_members,
    "target-pool-dead-member": compute.dead_members,
    "mig-outdated-instances": compute.outdated_vms,
    "template-orphaned": compute.orphaned_template,
    "template-deposed": compute.deposed_template,
    "template-image-missing": compute.missing_image,
    "plan-deletes-in-use": plans.deletes_in_use,
    "plan-name-collision": plans.name_collision,
    "plan-immutable-update": plans.immutable_update,
    "plan-ineffective-detach": plans.ineffective_detach,
    "plan-reverts-drift": plans.reverts_drift,
}
"""A function returns ``None`` where exact advice is not possible, and the finding then gets its check's cure."""


def advised(finding: Finding, context: Context) -> Finding:
    """Return the finding with its advice: built, masked, fitted to where its commands run, and warned about."""
    check = CHECKS[finding.check]
    # A finding from the ledger may hold a value that state has marked sensitive since.
    finding = check.without_secrets(finding, context.evidence)
    advice = BY_CHECK[finding.check](finding, context) or Advice(undo=Option(check.cure))
    if finding.basis is Basis.HISTORY:
        advice = _with_acknowledgement(advice, finding, context)
    secrets = context.evidence.secrets(finding.resource)
    advice = masking.in_advice(advice, secrets, check.cure)
    commands, advice = advice.commands, _fitted(advice, finding, context)
    if earlier := _from_last_report(finding, context):
        advice = masking.in_advice(replace(earlier, warnings=advice.warnings), secrets, check.cure)
        commands += advice.commands
    warnings = (*context.warnings(finding, commands), *advice.warnings)
    fix = _fix(finding, context)
    if secrets.are_in([fix.sentence, *(word for command in fix.commands for word in command)]):
        fix = Option()
    return replace(finding, advice_parts=replace(advice, warnings=warnings, fix=fix))


def _fix(finding: Finding, context: Context) -> Option:
    if not (command := context.fixes.get(finding.id)):
        return Option()
    left = repairable.left(finding, context.evidence)
    condition = "If a refresh hid it, " if finding.basis is Basis.HISTORY else ""
    repaired = f"all of this but {series(left)}" if left else "this"
    sentence = f"{condition}driftd can repair {repaired}. It shows the change and asks first."
    return Option(sentence, (command,), is_plain=not (condition or left))


def _from_last_report(finding: Finding, context: Context) -> Advice | None:
    """Return the advice of a finding that this scan could not see, if that still fits all of its changes."""
    is_unseen = finding.last_seen is not None and finding.last_seen < context.evidence.now
    return context.earlier.get(finding.id) if is_unseen and not finding.is_partial else None


def _with_acknowledgement(advice: Advice, finding: Finding, context: Context) -> Advice:
    """State already holds an absorbed change, so keeping it takes an acknowledgement and maybe an edit."""
    sentence = "If the change was meant, acknowledge it."
    if advice.keep.hcl:
        sentence = f"{sentence} {advice.keep.sentence}"
    ack = ("driftd", "ack", finding.id, *context.ack_flags)
    return replace(advice, keep=replace(advice.keep, sentence=sentence, commands=(ack,)))


def _fitted(advice: Advice, finding: Finding, context: Context) -> Advice:
    """Make the Terraform commands run in the finding's root. Where its variables' values are in doubt, give none."""
    program, root = context.program(finding), context.roots.get(context.source_of(finding))
    own = [command for command in advice.commands if command[0] == TERRAFORM]
    is_in_doubt = root is not None and root.var_files is None and any(map(needs_variables, own))

    def fitted(command: Command) -> list[Command]:
        if command[0] != TERRAFORM:
            return [command]
        if root is None:
            return [(program, *command[1:])]
        return [] if is_in_doubt else root.commands(program, command)

    warnings = list(advice.warnings)
    if root and is_in_doubt:
        wanted = series(f"`{shlex.join(command[1:])}`" for command in own)
        warnings.append(
            "No Terraform command is given, since driftd cannot tell which `-var-file` this state needs, and another "
            f"environment's values could destroy resources. Run {wanted} in {root.folder} with this environment's "
            "backend, workspace and values."
        )
    undo, keep = (
        replace(option, commands=tuple(each for command in option.commands for each in fitted(command)))
        for option in (advice.undo, advice.keep)
    )
    return Advice(tuple(warnings), undo, keep)
