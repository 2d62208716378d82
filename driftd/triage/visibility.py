"""Decide whether this scan could have seen an earlier finding again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from driftd.catalog.grants import grant_at
from driftd.catalog.registry import read_for
from driftd.checks import attributes, labels
from driftd.checks.check import Check
from driftd.checks.compute import access
from driftd.checks.existence import CLAIMED_TWICE, MISSING
from driftd.checks.unapplied import NOT_APPLIED
from driftd.compare import grants
from driftd.compare.evidence import Evidence
from driftd.compare.setters import PARTIAL_TYPES
from driftd.compare.unapplied import reports_blocks
from driftd.model.feed import Touched
from driftd.model.findings import Basis
from driftd.model.memory import Record
from driftd.model.reads import UNASKED, ListAll, Read
from driftd.model.refs import MEMBERS, ProjectFilter, Ref


class View(Enum):
    CLEAR = auto()
    """If the finding still held, the scan would have found it."""
    BLOCKED = auto()
    """A gap or a busy state is in the way."""
    OUT_OF_SCOPE = auto()
    """The scan did not include its state, project, resource or check."""


@dataclass(frozen=True)
class Visibility:
    """What one scan read, and what it could not."""

    evidence: Evidence
    checks: Sequence[Check]
    keys: Mapping[str, str]
    """The key of each source that was read, by its name."""
    blocked_sources: frozenset[str]
    """Keys of the sources that are unreadable, busy or vanished."""
    blocked_projects: frozenset[str]
    """The projects in which the blocked sources may own resources."""
    project_filter: ProjectFilter
    held_elsewhere: frozenset[Ref]
    """Resources that, by the ledger, states outside this scan manage."""
    old_copies: frozenset[str]
    """The names of states whose serial is lower than one seen before."""
    touched: Touched | None = None
    """In a partial scan, the only resources that were read again."""
    left_alone: frozenset[str] = frozenset()
    """The IDs of open findings that stay as they are, since an apply may be changing their resources."""

    def origin(self, record: Record) -> str | None:
        """Return the key of the state that a record rests on. Its resource may have moved to another state."""
        finding = record.finding
        if not (claims := self.evidence.estate.owners.get(finding.subject)):
            return self._moved.get(record.origin, record.origin) if finding.check == MISSING.name else record.origin
        # A finding on a type that sets only some fields rests on the state that holds that type.
        if finding.block_type in PARTIAL_TYPES:
            setters = (claim for claim in claims[0].joined or claims if claim.type == finding.block_type)
            return next((self.keys[claim.source] for claim in setters), record.origin)
        return self.keys[claims[0].source]

    def holder(self, ref: Ref) -> str | None:
        """Return the key of a state, not a plan, that manages the resource."""
        states = self.evidence.estate.states
        return next((self.keys[s.source] for s in states if s.basis is Basis.STATE and ref in s.refs), None)

    def view(self, record: Record) -> View:
        estate, ref = self.evidence.estate, record.finding.subject
        check = self._checks.get(record.finding.check)
        if record.finding.id in self.left_alone:
            return View.BLOCKED
        origin = self.origin(record)
        if check is NOT_APPLIED and (view := self._view_of_code(record, origin)):
            return view
        if self.touched is not None and ref not in self.touched:
            return View.OUT_OF_SCOPE
        if check and not ref:
            return self._view_of_deletion(record)
        if check is None or not self.project_filter.covers(ref):
            return View.OUT_OF_SCOPE
        if origin is None and any(
            each in self.held_elsewhere and each not in estate.owners for each in record.finding.related
        ):
            return View.OUT_OF_SCOPE
        if origin in self.blocked_sources:
            return View.BLOCKED
        is_stray_grant = check.needs_every_state and ref.collection == MEMBERS
        rests_on_all_states = origin is None or check is CLAIMED_TWICE or is_stray_grant
        is_uncertain = ref.project in estate.touched_projects and estate.is_uncertain(ref.project)
        if rests_on_all_states and (is_uncertain or ref.project in self.blocked_projects) and not self._is_gone(record):
            return View.BLOCKED
        if origin not in self._read_keys and (origin or ref.project not in estate.touched_projects):
            return View.OUT_OF_SCOPE
        if is_stray_grant:
            return self._view_of_grant(ref)
        if check is CLAIMED_TWICE or (origin and ref not in estate.owners and ref not in estate.deposed):
            return View.CLEAR
        if ref in estate.owners and ref not in estate.managed:
            return View.OUT_OF_SCOPE
        if is_uncertain and self._may_be_withheld(check, record):
            return View.BLOCKED
        return View.CLEAR if self._saw_cloud(check, record) else View.BLOCKED

    def _view_of_grant(self, ref: Ref) -> View:
        """Judge a grant that no state gave. Its finding also ends when no state has a say in that policy any more."""
        evidence, whole, grant = self.evidence, ref.whole, grant_at(ref.name)
        reads = [
            grants.policy_read(whole),
            *(grants.number_reads(whole, grant) if grant and evidence.live(ref) else ()),
        ]
        is_seen = all(evidence.answers.get(read, UNASKED).complete for read in reads)
        return View.CLEAR if is_seen or not grants.is_watched(evidence, whole) else View.BLOCKED

    def _may_be_withheld(self, check: Check, record: Record) -> bool:
        """Return whether the drift is still there, and went unreported only because an unread state may own it."""
        ref = record.finding.subject
        live, claim = self.evidence.live(ref), self.evidence.estate.managed.get(ref)
        if not (live and claim):
            return False
        if check is access.SSH_KEY_ADDED:
            return bool(live.ssh_keys)
        differing = {change.field for change in self.evidence.differences(claim, live)}
        return any(change.field in differing for change in record.finding.changes)

    def _view_of_code(self, record: Record, origin: str | None) -> View | None:
        """Judge what a finding on unapplied code needs besides the cloud. ``None`` leaves it to its resource."""
        estate, finding = self.evidence.estate, record.finding
        if origin in self.blocked_sources:
            return None if finding.resource else View.BLOCKED
        state = next((state for state in estate.states if self.keys[state.source] == origin), None)
        if state is None or not (finding.resource or reports_blocks(estate, state)):
            return View.OUT_OF_SCOPE
        if state.basis is Basis.STATE:
            if finding.basis is Basis.PLAN or (code := estate.code_of(state.source)) is None:
                return View.OUT_OF_SCOPE
            if "" not in code.read_modules:
                return View.BLOCKED
        return None if finding.resource else View.CLEAR

    def _view_of_deletion(self, record: Record) -> View:
        """Judge a deleted resource outside the catalog. Only the plan that recorded it can show that it is over."""
        estate, address = self.evidence.estate, record.finding.address
        if record.origin in self.blocked_sources:
            return View.BLOCKED
        plans = [s for s in estate.states if s.basis is Basis.PLAN and self.keys[s.source] == record.origin]
        standing = (each for plan in plans for each in plan.unclaimed_deletions if each.address == address)
        return View.CLEAR if plans and all(each in estate.deletions for each in standing) else View.OUT_OF_SCOPE

    def _saw_cloud(self, check: Check, record: Record) -> bool:
        finding = record.finding
        live, claim = self.evidence.live(finding.subject), self.evidence.estate.managed.get(finding.subject)
        if live is None:
            return check is not MISSING and self._is_gone(record)
        follow_ups = check.follow_ups(self.evidence, claim, live) if claim else ()
        if not all(self.evidence.answers.get(read, UNASKED).complete for read in follow_ups):
            return False
        if any(self.evidence.hides(finding.subject, each.change.field) for each in record.differences):
            return False
        is_about_fields, disks = check.name in (labels.DRIFT.name, attributes.DRIFT.name), self.evidence.boot_disks
        if claim and is_about_fields and disks.may_hide_drift(claim.resource, live, labels=check is labels.DRIFT):
            return False
        return not check.relational or not any(
            read.project == finding.project
            if isinstance(read, ListAll)
            else read.ref in (finding.subject, *finding.related)
            for read in self._failed_reads[check.name]
        )

    def _is_gone(self, record: Record) -> bool:
        """Return whether a complete list lacks the resource, and no GET failed or found it after all."""
        ref = record.finding.subject
        is_doubted = self.evidence.lookup(ref.whole).gaps or self.evidence.live(ref)
        return self.evidence.answers.get(read_for(ref), UNASKED).rules_out(ref) and not is_doubted

    @cached_property
    def _checks(self) -> dict[str, Check]:
        return {check.name: check for check in self.checks}

    @cached_property
    def _moved(self) -> dict[str | None, str]:
        """The new key of each remembered state that was not read, where a new source has its lineage."""
        estate = self.evidence.estate
        known = {state.key for state in estate.remembered_states}
        new = {s.lineage: key for s in estate.states if s.lineage and (key := self.keys[s.source]) not in known}
        unread = (state for state in estate.remembered_states if state.key not in self._read_keys)
        return {state.key: new[state.lineage] for state in unread if state.lineage in new}

    @cached_property
    def _read_keys(self) -> frozenset[str]:
        return frozenset(self.keys.values())

    @cached_property
    def _failed_reads(self) -> dict[str, set[Read]]:
        failed = {read for read, answer in self.evidence.answers.items() if not answer.complete}
        return {check.name: failed and failed & set(check.reads(self.evidence)) for check in self.checks}
