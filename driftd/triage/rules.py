"""Apply the user's severities, ignore rules and accepted gaps, and the code's `ignore_changes`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import accumulate, product

from driftd.catalog.registry import kind_of
from driftd.checks import CHECKS, labels, unapplied
from driftd.checks.compute import access
from driftd.compare.estate import Estate
from driftd.model.accepted import ALL, UNKNOWN, GapRule, IgnoreRule
from driftd.model.addresses import AttributePath, attribute_path
from driftd.model.changes import Change, Edit, Member, Step
from driftd.model.findings import Basis, Finding, Severity, Status
from driftd.model.gaps import Gap
from driftd.model.globs import fixed_start, is_glob, matches
from driftd.model.text import series

_ATTRIBUTE_CHECKS = {name for name, check in CHECKS.items() if check.absorbs} | {
    labels.UNMANAGED.name,
    access.SSH_KEY_ADDED.name,
}
"""The checks whose changes are to the block's own attributes."""


def with_severity(finding: Finding, possible: Mapping[str, tuple[Severity, ...]]) -> Finding:
    allowed = possible[finding.check]
    return finding if finding.severity in allowed else replace(finding, severity=allowed[0])


class IgnoreRules:
    """Applies the user's ignore rules, and those made from `ignore_changes`, of which there may be thousands."""

    def __init__(self, rules: Iterable[IgnoreRule], estate: Estate, today: date) -> None:
        self._estate, self._today = estate, today
        self._index: dict[tuple[str | None, str], list[tuple[int, IgnoreRule]]] = defaultdict(list)
        """The numbered rules, by block (unless that is a glob) and by the folder or name that starts the source."""
        for number, rule in enumerate(rules):
            start = fixed_start(source := rule.source or "*")
            block = None if is_glob(rule.block or "*") else rule.block
            self._index[block, start.rpartition("/")[0] if is_glob(source) else source].append((number, rule))

    def covering(self, finding: Finding) -> list[IgnoreRule]:
        return [rule for rule in self._candidates(finding) if rule.covers(finding, self._today)]

    def _candidates(self, finding: Finding) -> list[IgnoreRule]:
        """Return the rules that may match. Those with an ID come last, since a fingerprint covers what others leave."""
        starts = {"", *accumulate((finding.source or "").split("/"), lambda start, step: f"{start}/{step}")}
        found = (each for key in product({None, finding.block}, starts) for each in self._index.get(key, ()))
        return [rule for _, rule in sorted(found, key=lambda each: (bool(each[1].id), each[0]))]

    def in_code(self, finding: Finding) -> Finding | None:
        """Reduce a `code-not-applied` finding to what `ignore_changes` leaves, since Terraform plans nothing else."""
        changes = finding.changes
        if finding.basis is Basis.PLAN or unapplied.NO_BLOCK in changes or unapplied.NO_OBJECT in changes:
            return finding
        for ignored in (rule.ignore_changes for rule in self.covering(finding) if rule.ignore_changes):
            if ignored in (ALL, UNKNOWN):
                return None
            for path in map(attribute_path, ignored):
                changes = tuple(filter(None, (change.only(partial(_is_beside, path)) for change in changes)))
        rest = replace(finding, changes=changes)
        if rest.values == finding.values:
            return finding
        return unapplied.NOT_APPLIED.with_changes(finding, changes) if changes else None

    def applied(self, finding: Finding) -> Finding:
        """Return the finding as ignored, or without its ignored changes."""
        rest = finding
        for rule in self._candidates(finding) if self._index else ():
            if not rule.covers(rest, self._today):
                continue
            if rule.ignore_changes:
                rest = replace(rest, changes=_still_planned(rest, rule.ignore_changes, self._estate))
            elif rule.field:
                rest = replace(rest, changes=tuple(c for c in rest.changes if not matches(rule.field, c.field)))
            if not (rule.ignore_changes or rule.field) or (finding.changes and not rest.changes):
                return replace(finding, status=Status.IGNORED, ignored_by=_described(rule))
        if rest is finding or rest.values == finding.values:
            return finding
        return CHECKS[finding.check].with_changes(finding, rest.changes)


def _still_planned(finding: Finding, ignored: str | Sequence[str], estate: Estate) -> tuple[Change, ...]:
    """Return the finding's changes without those that Terraform ignores."""
    if finding.check not in _ATTRIBUTE_CHECKS or ignored == UNKNOWN:
        return finding.changes
    paths = [()] if ignored == ALL else list(map(attribute_path, ignored))
    claim = estate.managed.get(finding.subject)
    default_labels = {("labels", key) for key in claim.default_labels} if claim else set()
    shared = {field: set(members) for field, members in estate.shared_fields.get(finding.subject, {}).items()}
    own_labels = kind_of(claim.ref).labels_attribute if claim else "labels"

    def is_ignored_by(path: AttributePath, edit: Edit) -> bool:
        path = ("labels", *path[1:]) if path[:1] == (own_labels,) else path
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


def _is_beside(ignored: AttributePath, edit: Edit) -> bool:
    """Return whether an edit is certainly outside an ignored path. The code's order of blocks need not be state's."""
    first = "labels" if ignored[0] in ("effective_labels", "terraform_labels") else ignored[0]
    names = ([step for step in path if isinstance(step, str)] for path in ((first, *ignored[1:]), edit.path))
    return any(one != other for one, other in zip(*names, strict=False))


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


def _described(rule: IgnoreRule) -> str:
    kind = "ignore_changes" if rule.ignore_changes else "an ignore rule"
    return f"{kind}: {rule.note}" if rule.note else kind


def accept(gap: Gap, rules: Sequence[GapRule], today: date) -> Gap:
    return replace(gap, accepted=any(rule.covers(gap, today) for rule in rules))


def notes(ignore: Sequence[IgnoreRule], accept_gaps: Sequence[GapRule]) -> Iterator[str]:
    """Yield a note for each rule that a blank key disables. It has no values, since a source may hold a password."""
    for setting, rules in (("ignore", ignore), ("accept_gaps", accept_gaps)):
        for number, rule in enumerate(rules):
            if keys := series(f"`{key}`" for key in rule.blank_keys):
                yield f"The rule `{setting}[{number}]` matches nothing, as it leaves {keys} blank."
