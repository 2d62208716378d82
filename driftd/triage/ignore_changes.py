"""Work out which of a finding's changes a block's `ignore_changes` keeps out of Terraform's plan."""

from collections.abc import Sequence

from driftd.checks import CHECKS, labels
from driftd.checks.compute import access
from driftd.compare.estate import Estate
from driftd.model.addresses import AttributePath, attribute_path
from driftd.model.changes import Change, Edit, Member, Step
from driftd.model.findings import Finding
from driftd.model.rules import ALL, UNKNOWN

_CHECKS = {name for name, check in CHECKS.items() if check.absorbs} | {labels.UNMANAGED.name, access.SSH_KEY_ADDED.name}
"""The checks whose changes are to the block's own attributes."""


def still_planned(finding: Finding, ignored: str | Sequence[str], estate: Estate) -> tuple[Change, ...]:
    """Return the finding's changes without those that Terraform ignores."""
    if finding.check not in _CHECKS or ignored == UNKNOWN:
        return finding.changes
    paths = [()] if ignored == ALL else list(map(attribute_path, ignored))
    claim = estate.managed.get(finding.subject)
    default_labels = {("labels", key) for key in claim.default_labels} if claim else set()
    shared = {field: set(members) for field, members in estate.shared_fields.get(finding.subject, {}).items()}

    def is_ignored_by(path: AttributePath, edit: Edit) -> bool:
        if path[:1] == ("effective_labels",):
            # The provider sends this map, which also has its default labels.
            return _leads_to(("labels", *path[1:]), edit.path)
        return not path or (edit.path not in default_labels and _leads_to(path, edit.path))

    def is_planned(edit: Edit) -> bool:
        # A member that another resource adds, such as an attached disk, is in that resource's plan.
        theirs = shared.get(str(edit.path[0]), set()) - {None}
        if theirs and edit.member and edit.before is not None and (edit.digest or edit.member.key in theirs):
            return True
        return not any(is_ignored_by(path, edit) for path in paths)

    return tuple(filter(None, (change.only(is_planned) for change in finding.changes)))


def _leads_to(ignored: AttributePath, path: Sequence[Step]) -> bool:
    """Return whether an edit's path lies within an ignored path.

    An index ignores nothing once that whole block is added or gone, since Terraform needs it on both sides.
    """
    rest = [step.index if isinstance(step, Member) else step for step in path]
    for step in ignored:
        if rest and str(rest[0]) == str(step):
            rest = rest[1:]
        elif isinstance(step, str) and rest[:2] == [0, step]:
            rest = rest[2:]
        # Terraform gives an index even to a block that cannot be repeated.
        elif not (step == 0 and rest and isinstance(rest[0], str)):
            return False
    return bool(rest) or isinstance(ignored[-1], str)
