"""Apply the user's severities, ignore rules and accepted gaps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

from driftd.checks import CHECKS
from driftd.model.findings import Finding, Severity, Status
from driftd.model.gaps import Gap
from driftd.model.globs import matches
from driftd.model.rules import GapRule, IgnoreRule
from driftd.model.text import series


def with_severity(finding: Finding, possible: Mapping[str, tuple[Severity, ...]]) -> Finding:
    allowed = possible[finding.check]
    return finding if finding.severity in allowed else replace(finding, severity=allowed[0])


def ignore(finding: Finding, rules: Sequence[IgnoreRule], today: date) -> Finding:
    fields = [rule.field for rule in rules if rule.covers(finding, today)]
    kept = tuple(c for c in finding.changes if not any(field and matches(field, c.field) for field in fields))
    if None in fields or (finding.changes and not kept):
        return replace(finding, status=Status.IGNORED)
    return finding if kept == finding.changes else CHECKS[finding.check].with_changes(finding, kept)


def accept(gap: Gap, rules: Sequence[GapRule], today: date) -> Gap:
    return replace(gap, accepted=any(rule.covers(gap, today) for rule in rules))


def notes(ignore: Sequence[IgnoreRule], accept_gaps: Sequence[GapRule]) -> Iterator[str]:
    """A note for each rule that a blank key disables. It gives no values, since a source may hold a password."""
    for setting, rules in (("ignore", ignore), ("accept_gaps", accept_gaps)):
        for number, rule in enumerate(rules):
            if keys := series(f"`{key}`" for key in rule.blank_keys):
                yield f"The rule `{setting}[{number}]` matches nothing, as it leaves {keys} blank."
