"""What someone chose to live with: rules that match findings or gaps, and findings accepted at their values.

The ledger stores ``TimedIgnore`` as JSON under its field names, so a new field needs a default.
"""

import posixpath
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from driftd.model.changes import Change
from driftd.model.findings import Basis, Finding, Severity
from driftd.model.gaps import Gap
from driftd.model.globs import matches, matches_path
from driftd.model.memory import Difference
from driftd.model.refs import Ref
from driftd.model.urls import is_url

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Accepted:
    """One finding as it was accepted."""

    check: str
    resource: Ref
    address: str | None = None
    severity: Severity
    changes: tuple[Change, ...] = ()
    basis: Basis = Basis.STATE
    lineage: str | None = None
    """The lineage of the finding's state. It tells a scan that lacks that state from one that finds the drift gone."""
    plan: str | None = None
    """The plan's name, for a finding with no resource, whose address identifies it only within its plan."""

    @property
    def subject(self) -> tuple[str, str]:
        return (self.resource, "") if self.resource else (self.address or "", self.plan or "")


@dataclass(frozen=True, slots=True, kw_only=True)
class TimedIgnore:
    """What ``driftd ignore`` keeps in the ledger."""

    finding_id: str
    accepted: Accepted
    since: datetime
    until: datetime
    note: str | None = None
    absorbed: tuple[Difference, ...] = ()
    """The absorbed drift that is ignored too. It was shown when this ignore, or one that it renews, was set."""


@dataclass(frozen=True, slots=True)
class Baseline:
    entries: tuple[Accepted, ...] = ()
    folder: str = "/"
    """The absolute path of the file's folder."""
    working_folder: str = "/"

    def plan_name(self, source: str) -> str:
        """Return a plan's path from the baseline's folder, which is the same in every checkout."""
        if is_url(source) or source == "-":
            return source
        return posixpath.relpath(posixpath.join(self.working_folder, source), self.folder)
