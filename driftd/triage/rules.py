"""The user's word on findings and gaps: which checks run, how severe they are, and what is known already."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from driftd.checks import CHECKS, DEFAULT_CHECKS
from driftd.checks.check import Check
from driftd.model.errors import ConfigError
from driftd.model.findings import Finding, Severity, Status
from driftd.model.gaps import Gap
from driftd.model.text import matches


@dataclass(frozen=True, kw_only=True)
class _Rule:
    note: str | None = None
    until: date | None = None
    """The last day, in UTC, on which the rule applies."""

    def __post_init__(self) -> None:
        if not self._patterns():
            raise ValueError("a rule needs at least one key to match on; to match everything, use `*`")

    def _patterns(self) -> dict[str, str]:
        return {key: value for key, value in vars(self).items() if value is not None and key not in ("note", "until")}

    def covers(self, subject: Finding | Gap, today: date) -> bool:
        if self.until is not None and today > self.until:
            return False
        return all(matches(glob, getattr(subject, key)) for key, glob in self._patterns().items() if key != "field")


@dataclass(frozen=True, kw_only=True)
class IgnoreRule(_Rule):
    id: str | None = None
    check: str | None = None
    resource: str | None = None
    address: str | None = None
    source: str | None = None
    field: str | None = None


@dataclass(frozen=True, kw_only=True)
class GapRule(_Rule):
    reason: str | None = None
    source: str | None = None
    project: str | None = None
    collection: str | None = None


def toggled(on: Collection[str], enable: Sequence[str], disable: Sequence[str]) -> list[str]:
    """The checks left on. Where both lists match one, the more specific pattern decides, and then ``disable``."""
    return [name for name in CHECKS if _fit(disable, name) < max(_fit(enable, name), 0 if name in on else -1)]


def select(enable: Sequence[str], disable: Sequence[str], *, for_plans: bool = False) -> list[Check]:
    if not (names := [n for n in toggled(DEFAULT_CHECKS, enable, disable) if CHECKS[n].for_plans == for_plans]):
        raise ConfigError("Every check is disabled, so there is nothing to scan. Enable at least one.")
    return [CHECKS[name] for name in names]


def turned_off(selected: Sequence[Check]) -> tuple[str, ...]:
    peers = (check for check in CHECKS.values() if check.for_plans == selected[0].for_plans)
    return tuple(check.name for check in peers if check.on_by_default and check not in selected)


def _fit(patterns: Iterable[str], name: str) -> int:
    """How many characters of the name the best pattern spells out; -1 if none matches."""
    return max(
        (len(p.replace("*", "").replace("?", "")) + (p == name) for p in patterns if matches(p, name)), default=-1
    )


def severities(check: Check, overrides: Mapping[str, Severity]) -> tuple[Severity, ...]:
    best = max(overrides, key=lambda pattern: _fit([pattern], check.name), default=None)
    return (overrides[best],) if best is not None and matches(best, check.name) else check.severities


def rate(finding: Finding, possible: Mapping[str, tuple[Severity, ...]]) -> Finding:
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
