"""Advice on a plan. Most of it says how to keep the planned change, by editing the code so that the apply works."""

from driftd.advice.commands import TERRAFORM, gcloud
from driftd.advice.context import Context, once_per_report
from driftd.catalog.compute.references import TEMPLATE_TYPES
from driftd.checks.check import plan_of
from driftd.checks.plan.failures import collides, in_use
from driftd.model.addresses import without_indices
from driftd.model.advice import Advice, Option
from driftd.model.findings import Finding
from driftd.model.plans import CREATE, DELETE, Planned
from driftd.model.refs import Ref
from driftd.model.text import series

_CREATE_FIRST = "lifecycle {\n  create_before_destroy = true\n}"


def deletes_in_use(finding: Finding, context: Context) -> Advice:
    item, inside, outside = _in_use(context)[finding.address, finding.resource]
    steps, code = [], None
    if inside and item.actions == (DELETE, CREATE):
        steps.append("Have the new one created first, under a new name.")
        code = "\n".join(filter(None, (_new_name(item) if item.keeps_identity else None, _CREATE_FIRST)))
    if stuck := [user.address for user in inside if user.will_use & item.aliases and not item.keeps_identity]:
        target = "the new one by reference" if CREATE in item.actions else "something else"
        steps.append(f"Point {series(stuck)} at {target}, and drop any ignore_changes that holds it back.")
    if item.ref and item.ref.collection == "addresses" and CREATE in item.actions:
        rules = [f"-replace={user.address}" for user in inside if user.type.endswith("_forwarding_rule")]
        if rules:
            steps.append(f"The provider leaves a forwarding rule on its old IP, so plan with {series(rules)}.")
    if outside:
        steps.append("Before applying, move what is outside the plan off it, or delete that.")
    moves = (
        gcloud("instance-groups managed set-instance-template", ref, "--template=TEMPLATE")
        for ref in outside
        if item.type in TEMPLATE_TYPES
    )
    return Advice(keep=Option(" ".join(steps), tuple(moves), code))


@once_per_report
def _in_use(context: Context) -> dict[tuple[str | None, str], tuple[Planned, list[Planned], list[Ref]]]:
    return {
        (item.address, item.ref or ""): (item, inside, outside) for item, inside, outside in in_use(context.evidence)
    }


def name_collision(finding: Finding, context: Context) -> Advice:
    item = _colliding(context)[finding.address]
    sentence = "Let Terraform make each name." if item.has_name_prefix else "Give it a new name along with this change."
    order = "The old one is deleted last, so its VMs must be gone by then, as under a PROACTIVE policy."
    warnings = (order,) if item.type == "google_compute_subnetwork" else ()
    return Advice(warnings, keep=Option(sentence, hcl=_new_name(item)))


@once_per_report
def _colliding(context: Context) -> dict[str | None, Planned]:
    return {item.address: item for item in plan_of(context.evidence).objects if collides(item)}


def _new_name(item: Planned) -> str | None:
    """Return HCL that names a replacement. There is none if the block has several instances and no ``name_prefix``."""
    # A prefix may be no longer than this, and must hold nothing that HCL would interpret.
    prefix = "".join(c if c.isascii() and c.isalnum() else "-" for c in item.name)[:36]
    if item.has_name_prefix:
        return f'# In place of name:\nname_prefix = "{prefix}-"'
    return f'name = "{prefix}-2"' if without_indices(item.address) == item.address else None


def immutable_update(_finding: Finding, _: Context) -> Advice:
    return Advice(("A dummy change would also get past it, but re-creates every VM.",), keep=_upgrade("5.6"))


def ineffective_detach(_finding: Finding, _: Context) -> Advice:
    return Advice(keep=_upgrade("3.25"))


def _upgrade(version: str) -> Option:
    code = f'# In required_providers:\nversion = ">= {version}"'
    return Option(f"Use provider {version} or later.", ((TERRAFORM, "init", "-upgrade"),), code)


def reverts_drift(finding: Finding, _: Context) -> Advice:
    warning = "Ask whoever made the change if it is still needed."
    keep = "Put it in the configuration before applying."
    if not finding.changes:
        warning = "Ask whoever deleted it why."
        keep = "Take it out of the configuration before applying."
    return Advice((warning,), Option("Apply the plan."), Option(keep))
