"""Advice for code that was not applied. Only a person can say which side is right, so it gives a plan and no apply."""

from driftd.advice.commands import TERRAFORM
from driftd.advice.context import Context
from driftd.catalog.applies import caution_on, forces_replacement
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.checks.unapplied import NO_BLOCK, NO_OBJECT, REPLACEMENT
from driftd.model.advice import Advice, Option
from driftd.model.findings import Basis, Finding
from driftd.model.text import series

_PLACE = ("name", "project", "zone", "region", "key", "role", "member", "condition")


def not_applied(finding: Finding, _: Context) -> Advice:
    warnings = []
    if NO_OBJECT in finding.changes:
        effect, keep = "creates it", "If it is not wanted, remove its block. If it already exists, import it."
    elif NO_BLOCK in finding.changes:
        effect, keep = "destroys it", "Put its block back. Or add a `moved` or a `removed` block for it."
    else:
        fields = series(change.field for change in finding.changes if change != REPLACEMENT)
        effect = "changes it"
        keep = f"If the cloud is right, give {fields} the live value in the code." if fields else ""
        if _is_replaced(finding):
            warnings.append("An apply may destroy this resource and create it again.")
        cautions = (caution_on(finding.block_type, change) for change in finding.changes)
        # A plan says by itself whether it replaces the resource.
        warnings += (each.warning for each in cautions if each) if finding.basis is not Basis.PLAN else ()
    undo = Option(f"If the code is right, read the plan and then apply it, which {effect}.", ((TERRAFORM, "plan"),))
    return Advice(tuple(warnings), undo, Option(keep))


def _is_replaced(finding: Finding) -> bool:
    is_compared = finding.block_type in TERRAFORM_TYPES
    places = (*_PLACE, *TERRAFORM_TYPES[finding.block_type][0].named_by) if is_compared else ()
    return any(
        change == REPLACEMENT
        or change.attribute in places
        or (is_compared and forces_replacement(finding.block_type, change.field))
        for change in finding.changes
    )
