"""Advice on firewall rules, SSH keys, target pools, MIGs and templates."""

from driftd.advice.block_hcl import keep_option
from driftd.advice.commands import change_pool, gcloud, names, terraform_apply
from driftd.advice.context import Context, once_per_report
from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.compute.networks import FIREWALLS
from driftd.catalog.registry import is_kind, kind_of
from driftd.catalog.sets import members_of
from driftd.checks.compute import templates
from driftd.compare.firewalls import FIREWALL_RULES
from driftd.model.advice import Advice, Command, Option
from driftd.model.findings import Basis, Finding
from driftd.model.refs import GLOBAL, LOCATIONS, REGIONS, Ref
from driftd.model.text import series


def unmanaged_rule(finding: Finding, _: Context) -> Advice:
    rule = finding.resource
    if is_kind(rule, FIREWALLS):
        command = gcloud("firewall-rules update", rule, "--disabled")
    else:
        command = _disable(rule) if kind_of(rule) in FIREWALL_RULES else _preview(rule)
    undo = Option("Find out who needs it. Then disable it.", (command,))
    return Advice(undo=undo, keep=Option("Narrow it and import it."))


def _disable(rule: Ref) -> Command:
    """An organisation's policy is named by its numeric ID, which needs no ``--organization``."""
    update = ("rules", "update", rule.name, f"--firewall-policy={rule.whole.name}")
    if rule.scope_type == LOCATIONS:
        return ("gcloud", "compute", "firewall-policies", *update, "--disabled")
    place = "--global-firewall-policy" if rule.scope_type == GLOBAL else f"--firewall-policy-region={rule.location}"
    return ("gcloud", "compute", "network-firewall-policies", *update, f"--project={rule.project}", place, "--disabled")


def _preview(rule: Ref) -> Command:
    """Cloud Armor cannot disable a rule, but it does not enforce one that is in preview."""
    policy = f"--security-policy={rule.whole.name}"
    if rule.scope_type == LOCATIONS:
        return ("gcloud", "compute", "org-security-policies", "rules", "update", rule.name, policy, "--preview")
    return gcloud("security-policies rules update", rule, policy, "--preview")


def added_key(finding: Finding, _: Context) -> Advice:
    keys = series(sorted(f"`{change.field.removeprefix('metadata.')}`" for change in finding.changes))
    undo = Option(f"Remove the key from the {kind_of(finding.resource).noun}'s {keys} metadata.")
    return Advice(undo=undo, keep=Option("Add the key to the configuration."))


def still_attached(finding: Finding, context: Context) -> Advice:
    evidence, group = context.evidence, finding.resource
    keep = keep_option(finding, evidence, without_hcl="Add the pool to target_pools.")
    if finding.basis is Basis.HISTORY:
        return Advice(undo=Option("If a refresh hid it, detach the pool and take the MIG's VMs out."), keep=keep)
    sentence, commands = "Detach the pool.", _set_pools(finding)
    if group.scope_type == REGIONS:
        sentence += " A regional MIG may leave its VMs in the pool, so remove them too, and then scan again."
        vms = evidence.members(group).resources.keys()
        pools = filter(None, map(evidence.live, finding.related if commands else ()))
        # The removals come first, since Google refuses to remove a VM that the detach has taken out after all.
        commands = (
            *(each for pool in pools for each in change_pool("remove", pool.ref, vms & pool.members)),
            *commands,
        )
    return Advice(undo=Option(sentence, commands), keep=keep)


def detached(finding: Finding, context: Context) -> Advice:
    undo = Option("Attach the pool again.", _set_pools(finding))
    if finding.basis is Basis.HISTORY:
        sentence = f"If a refresh hid it, `{context.program(finding)} apply` puts it back."
        undo = Option(sentence, (terraform_apply(f"-target={finding.address}"),))
    keep = keep_option(finding, context.evidence, without_hcl="Take the pool out of target_pools.")
    return Advice(undo=undo, keep=keep)


def _set_pools(finding: Finding) -> tuple[Command, ...]:
    """gcloud sets the whole list, so it is given only for a finding that has the whole difference."""
    if finding.is_partial:
        return ()
    pools = names(map(Ref, members_of(finding.changes[0].expected)))
    return (gcloud("instance-groups managed set-target-pools", finding.resource, f"--target-pools={pools}"),)


def stale_members(finding: Finding, _: Context) -> Advice:
    undo = Option("Remove the VMs from the pool.", _remove_members(finding))
    return Advice(undo=undo, keep=Option("Add the pool to the MIG's target_pools."))


def dead_members(finding: Finding, _: Context) -> Advice:
    sentence = "Remove them here and from `instances`: a new VM of the same name would get the pool's traffic."
    return Advice(undo=Option(sentence, _remove_members(finding)))


def _remove_members(finding: Finding) -> tuple[Command, ...]:
    vms = () if finding.is_partial else members_of(finding.changes[0].actual)
    return change_pool("remove", finding.resource, map(Ref, vms))


def outdated_vms(finding: Finding, _: Context) -> Advice:
    vms = f"--instances={names(finding.related)}"
    update = gcloud("instance-groups managed update-instances", finding.resource, vms)
    sentence = 'Update them, which may restart them, or set update_policy.type = "PROACTIVE".'
    return Advice(undo=Option(sentence, () if finding.is_partial else (update,)))


def orphaned_template(finding: Finding, context: Context) -> Advice:
    """The command to delete a template is given only if this scan saw it, and all that could own or use it."""
    evidence = context.evidence
    live = evidence.live(finding.resource)
    if live and templates.remembered_owners(evidence, live):
        # It may not be an orphan at all, which the warning of the EARLIER_OWNER risk says.
        return Advice()
    warnings = []
    if unread := templates.projects_with_unread_groups(evidence):
        warnings.append(f"Before deleting it, check the MIGs of project {series(unread)}, which could not be read.")
    commands = (gcloud("instance-templates delete", finding.resource),) if live and not unread else ()
    undo = Option("Delete it if no other state or script uses it.", commands)
    return Advice(tuple(warnings), undo, Option("If it is still needed, import it into a state."))


def deposed_template(finding: Finding, context: Context) -> Advice:
    sentence, moves = "The next apply deletes it.", []
    if finding.related:
        sentence = "Move what uses it to another template. The next apply then deletes it."
        if successor := _managed_templates(context).get((finding.source, finding.address)):
            verb = "instance-groups managed set-instance-template"
            moves = [gcloud(verb, ref, f"--template={successor}") for ref in finding.related if is_kind(ref, GROUPS)]
    elif finding.is_partial or not templates.saw_all_referrers(context.evidence, finding.project):
        sentence = "The next apply deletes it, unless something that this scan could not see still uses it."
    return Advice(undo=Option(sentence, (*moves, terraform_apply(f"-target={finding.address}"))))


@once_per_report
def _managed_templates(context: Context) -> dict[tuple[str | None, str | None], Ref]:
    return {(claim.source, claim.address): claim.ref for claim in context.evidence.estate.claims(TEMPLATES)}


def missing_image(_finding: Finding, _: Context) -> Advice:
    keep = Option("Point source_image at an image that exists, and apply.")
    return Advice(undo=Option("Publish the image again."), keep=keep)
