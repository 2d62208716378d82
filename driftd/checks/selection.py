"""Which checks run, and at what severity, given the user's patterns."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from driftd.checks import CHECKS, DEFAULT_CHECKS
from driftd.checks.check import Check
from driftd.model.errors import ConfigError
from driftd.model.findings import Severity
from driftd.model.globs import matches


def toggled(on: Collection[str], enable: Sequence[str], disable: Sequence[str]) -> list[str]:
    """The checks left on. Where both lists match one, the more specific pattern decides, and then ``disable``."""
    return [
        name
        for name in CHECKS
        if _specificity(disable, name) < max(_specificity(enable, name), 0 if name in on else -1)
    ]


def select(enable: Sequence[str], disable: Sequence[str], *, for_plans: bool = False) -> list[Check]:
    if not (names := [n for n in toggled(DEFAULT_CHECKS, enable, disable) if CHECKS[n].for_plans == for_plans]):
        raise ConfigError("Every check is disabled, so there is nothing to scan. Enable at least one.")
    return [CHECKS[name] for name in names]


def turned_off(selected: Sequence[Check]) -> tuple[str, ...]:
    """The checks that run by default and were not selected."""
    peers = (check for check in CHECKS.values() if check.for_plans == selected[0].for_plans)
    return tuple(check.name for check in peers if check.on_by_default and check not in selected)


def _specificity(patterns: Iterable[str], name: str) -> int:
    """How many characters of the name the best pattern spells out; -1 if none matches."""
    return max(
        (len(p.replace("*", "").replace("?", "")) + (p == name) for p in patterns if matches(p, name)), default=-1
    )


def severities(check: Check, overrides: Mapping[str, Severity]) -> tuple[Severity, ...]:
    best = max(overrides, key=lambda pattern: _specificity([pattern], check.name), default=None)
    return (overrides[best],) if best is not None and matches(best, check.name) else check.severities
