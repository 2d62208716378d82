"""The user's rules for ignoring findings and accepting gaps."""

from dataclasses import dataclass
from datetime import date

from driftd.model.findings import Finding
from driftd.model.gaps import Gap
from driftd.model.globs import matches

NOT_MATCHED_ON = ("note", "until")


@dataclass(frozen=True, kw_only=True)
class _Rule:
    note: str | None = None
    until: date | None = None
    """The last day, in UTC, on which the rule applies."""

    def __post_init__(self) -> None:
        if not self._patterns():
            raise ValueError("a rule needs at least one key to match on; to match everything, use `*`")

    def _patterns(self) -> dict[str, str]:
        return {key: value for key, value in vars(self).items() if value is not None and key not in NOT_MATCHED_ON}

    @property
    def blank_keys(self) -> list[str]:
        """The keys that are given with no value, as an unset variable leaves them. Such a rule matches nothing."""
        return [key for key, glob in self._patterns().items() if not glob.strip()]

    def covers(self, subject: Finding | Gap, today: date) -> bool:
        if self.until is not None and today > self.until:
            return False
        matched = all(matches(glob, getattr(subject, key)) for key, glob in self._patterns().items() if key != "field")
        return matched and not self.blank_keys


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
