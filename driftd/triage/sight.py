"""Whether this scan was in a position to see an earlier finding again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from driftd.catalog import kind_of
from driftd.checks.check import Check
from driftd.checks.evidence import Evidence
from driftd.checks.existence import CLAIMED_TWICE, MISSING
from driftd.model.memory import Record
from driftd.model.reads import UNASKED, ListAll, Read
from driftd.model.territory import Territory


class View(Enum):
    CLEAR = auto()
    BLOCKED = auto()
    """A gap or a busy state is in the way."""
    ELSEWHERE = auto()
    """The scan was not asked to look there."""


@dataclass(frozen=True)
class Sight:
    evidence: Evidence
    checks: Sequence[Check]
    keys: Mapping[str, str]
    """The key of each source that was read, by its name."""
    blocked_sources: frozenset[str]
    """Keys of the sources that are unreadable, busy or vanished."""
    blocked_projects: frozenset[str]
    """Where those may own resources."""
    territory: Territory

    def origin(self, record: Record) -> str | None:
        """A resource may have moved to another state since the record was made."""
        claims = self.evidence.estate.owners.get(record.finding.resource)
        return self.keys[claims[0].source] if claims else record.origin

    def view(self, record: Record) -> View:
        estate, ref = self.evidence.estate, record.finding.resource
        check = self._checks.get(record.finding.check)
        origin = self.origin(record)
        if check is None or ref.project not in self.territory:
            return View.ELSEWHERE
        if origin in self.blocked_sources:
            return View.BLOCKED
        rests_on_all_states = origin is None or check is CLAIMED_TWICE
        if rests_on_all_states and ref.project in self.blocked_projects and not self._is_gone(record):
            return View.BLOCKED
        if origin not in self._read_keys and (origin or ref.project not in estate.projects):
            return View.ELSEWHERE
        if check is CLAIMED_TWICE or (origin and ref not in estate.owners and ref not in estate.deposed):
            return View.CLEAR
        if ref in estate.owners and ref not in estate.managed:
            return View.ELSEWHERE
        return View.CLEAR if self._saw_cloud(check, record) else View.BLOCKED

    def _saw_cloud(self, check: Check, record: Record) -> bool:
        finding = record.finding
        live, claim = self.evidence.live(finding.resource), self.evidence.estate.managed.get(finding.resource)
        if live is None:
            return check is not MISSING and self._is_gone(record)
        follow_ups = check.follow_ups(self.evidence, claim, live) if claim else ()
        if not all(self.evidence.answers.get(read, UNASKED).complete for read in follow_ups):
            return False
        return not check.relational or not any(
            read.project == finding.project
            if isinstance(read, ListAll)
            else read.ref in (finding.resource, *finding.related)
            for read in self._failed_reads[check.name]
        )

    def _is_gone(self, record: Record) -> bool:
        """Not listed, and no attempt to confirm that came to nothing."""
        ref = record.finding.resource
        confirmation = self.evidence.lookup(ref)
        listed = self.evidence.listing(ref.project, kind_of(ref))
        return listed.rules_out(ref) and not confirmation.gaps and not confirmation.resources

    @cached_property
    def _checks(self) -> dict[str, Check]:
        return {check.name: check for check in self.checks}

    @cached_property
    def _read_keys(self) -> frozenset[str]:
        return frozenset(self.keys.values())

    @cached_property
    def _failed_reads(self) -> dict[str, set[Read]]:
        failed = {read for read, answer in self.evidence.answers.items() if not answer.complete}
        return {check.name: failed and failed & set(check.reads(self.evidence)) for check in self.checks}
