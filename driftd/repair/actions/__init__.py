"""The repairs, one module each. Nothing outside this package asks which repair it is handling."""

from driftd.repair.actions import delete_template, detach_pool, remove_pool_member, restore_labels, revert

REPAIRS = {
    repair.check.name: repair
    for repair in (
        detach_pool.REPAIR,
        remove_pool_member.REPAIR,
        restore_labels.REPAIR,
        delete_template.REPAIR,
        *revert.REPAIRS,
    )
}
"""Each repair, by the name of the check whose findings it repairs."""

STEP_KINDS = {kind.part: kind for repair in REPAIRS.values() for kind in repair.step_kinds}
