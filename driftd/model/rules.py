"""The user's rules for ignoring findings and accepting gaps."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from driftd.model.findings import Finding
from driftd.model.gaps import Gap
from driftd.model.globs import matches, matches_path

NOT_MATCHED_ON = ("note", "until")
ALL, UNKNOWN = "all", "unknown"
"""``ignore_changes`` is a list or one of these. Where it is unknown, nothing is ignored and nothing is repaired."""
_ABOUT_CHANGES = ("field", "ignore_changes")


class AnchoredSource(str):
    """A rule's ``source``, resolved against the folder of its config file. Loading adds a copy of the rule with it."""

    written: str


@dataclass(frozen=True, kw_only=True)
class _Rule:
    note: str | None = None
    until: date | None = None
    """The last day, in UTC, on which the rule applies."""

    def __post_init__(self) -> None:
        if not self._patterns().keys() - {"ignore_changes"}:
            raise ValueError("a rule needs at least one key to match on; to match everything, use `*`")

    def _patterns(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value is not None and key not in NOT_MATCHED_ON}

    @property
    def blank_keys(self) -> list[str]:
        """Return the keys that have no value, as an unset variable leaves them. Such a rule matches nothing."""
        return [key for key, glob in self._patterns().items() if not "".join(glob).strip()]

    def covers(self, subject: Finding | Gap, today: date) -> bool:
        if self.until is not None and today > self.until:
            return False
        globs = ((key, glob) for key, glob in self._patterns().items() if key not in _ABOUT_CHANGES)
        return all(self._matches(key, glob, getattr(subject, key)) for key, glob in globs) and not self.blank_keys

    def _matches(self, key: str, glob: str, text: str | None) -> bool:
        return matches(glob, text)


@dataclass(frozen=True, kw_only=True)
class IgnoreRule(_Rule):
    id: str | None = None
    check: str | None = None
    resource: str | None = None
    address: str | None = None
    source: str | None = None
    field: str | None = None
    block: str | None = None
    ignore_changes: str | tuple[str, ...] | None = None
    """This has the same meaning as in Terraform's ``lifecycle`` block."""
    fingerprint: str | None = None

    def covers(self, subject: Finding | Gap, today: date) -> bool:
        """Return whether the rule applies. An ID outlasts a worsening, so a grave finding needs its fingerprint too."""
        is_grave = isinstance(subject, Finding) and subject.needs_fingerprint
        return not (self.id and is_grave and self.fingerprint is None) and super().covers(subject, today)

    def _matches(self, key: str, glob: str, text: str | None) -> bool:
        if key == "fingerprint":
            return glob == text
        # Such a rule is about one root, and another's states may lie in a folder below its own.
        is_one_root = key == "source" and self.ignore_changes
        return matches_path(glob, text) if is_one_root and text else matches(glob, text)


@dataclass(frozen=True, kw_only=True)
class GapRule(_Rule):
    reason: str | None = None
    source: str | None = None
    project: str | None = None
    collection: str | None = None
