"""Findings that someone chose to live with, each at the values that it had then.

The ledger stores ``TimedIgnore`` as JSON under its field names, so a new field needs a default.
"""

import posixpath
from dataclasses import dataclass
from datetime import datetime

from driftd.model.changes import Change
from driftd.model.findings import Basis, Severity
from driftd.model.memory import Difference
from driftd.model.refs import Ref
from driftd.model.urls import is_url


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
