"""Keep track of drift that a refresh has absorbed: copied into state, so that the checks no longer find it.

A difference is absorbed when the cloud still has the drifted value, state now has it too, no plan says otherwise, the
code has not adopted it, and it is critical or ``absorbed_ttl`` has not run out. An old copy of a state does not
overrule what was learnt from a newer one. A widening needs more than a comparison of values: see ``widenings``.

A refresh can also hide a finding without making any compared value agree. It drops a deleted resource from state, and
takes an added SSH key or label for the resource's own. Such a finding counts as absorbed too.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from driftd.catalog.applies import may_be_left
from driftd.catalog.registry import value_of
from driftd.checks import CHECKS, labels
from driftd.checks.attributes import DRIFT, WIDENINGS
from driftd.checks.compute import access
from driftd.checks.existence import MISSING
from driftd.compare.coded import Coded
from driftd.compare.unapplied import states_beside_code
from driftd.model.changes import Change
from driftd.model.findings import Basis, Finding, Severity, Status
from driftd.model.memory import AbsorbedValue, Difference, Memory, Record
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource, Role, State
from driftd.triage.accepted import is_accepted
from driftd.triage.differences import Identity, has_actual_value, identity, narrowed, opposite, split, split_all
from driftd.triage.visibility import View, Visibility
from driftd.triage.widenings import Widening, judged_again


@dataclass(frozen=True)
class Absorption:
    memory: Memory
    visibility: Visibility
    found: Sequence[Finding]
    """The findings as the checks gave them."""
    apply_rules: Callable[[Finding], Finding]
    now: datetime
    absorbed_ttl: timedelta
    retention: timedelta
    may_declare: Callable[[str, str], bool]
    """Given a state's name and an address, this is False only if the state's code is known to lack the address."""

    @cached_property
    def absorbed_values(self) -> tuple[AbsorbedValue, ...]:
        """The drifted values that state has absorbed and still holds."""
        evidence = self.visibility.evidence
        fresh = (
            AbsorbedValue(ref, difference, self.now, not has_actual_value(live, difference), record.finding.check)
            for record in (*self.memory.records, *self._relapses)
            if (ref := record.finding.resource) in evidence.estate.managed and (live := evidence.live(ref))
            for difference in record.differences
            if not (evidence.hides(ref, difference.change.field) or self._is_overruled(ref, difference))
        )
        standing = {}
        for value in (*self.memory.absorbed_values, *fresh):
            claim = evidence.estate.managed.get(value.resource)
            if self._is_adopted(value.resource, value.difference) and not value.corrected:
                continue
            if claim and claim.basis is Basis.STATE:
                if has_actual_value(claim.resource, value.difference):
                    value = replace(value, last_seen=self.now)
                elif value.corrected and self.visibility.touched:
                    # Keep it: a refresh that read the value may yet be saved, and this poll ends its finding.
                    pass
                elif claim.source not in self.visibility.old_copies:
                    # Only the newest copy can show that state does not hold it.
                    continue
            if self.now - value.last_seen <= self.retention:
                standing[value.resource, identity(value.difference)] = value
        return tuple(standing.values())

    @cached_property
    def _relapses(self) -> list[Record]:
        """Records for drift that was corrected, and has come back to the absorbed value that state still holds."""
        evidence, records = self.visibility.evidence, []
        for value in self.memory.absorbed_values:
            claim, live = evidence.estate.managed.get(value.resource), evidence.live(value.resource)
            difference, check = replace(value.difference, absorbed_at=None), CHECKS.get(value.check or "")
            if not (value.corrected and check and claim and live and claim.basis is Basis.STATE):
                continue
            if evidence.hides(value.resource, difference.change.field):
                continue
            if has_actual_value(live, difference) and has_actual_value(claim.resource, difference):
                finding = check.finding(claim, changes=[difference.change])
                finding = replace(finding, first_seen=self.now, status=Status.ABSORBED)
                records.append(Record(finding, self.visibility.keys[claim.source], self.now, (difference,)))
        return records

    @cached_property
    def _widenings(self) -> dict[str, Widening]:
        records = (record for record in self.memory.records if record.finding.check in WIDENINGS)
        # An old copy of a state differs from the remembered values without any refresh.
        clear = (
            replace(record, declared=()) if self._is_in_old_copy(record.finding.resource) else record
            for record in records
            if self.visibility.view(record) is View.CLEAR
        )
        return judged_again(clear, self.visibility.evidence)

    def _is_in_old_copy(self, ref: Ref) -> bool:
        claim = self.visibility.evidence.estate.managed.get(ref)
        return claim is not None and claim.source in self.visibility.old_copies

    def without_stale_state(self) -> list[Finding]:
        """Return the findings without the differences that exist only because the cloud was corrected and state not."""
        stale: dict[Ref, set[Identity]] = defaultdict(set)
        for value in self.absorbed_values:
            if value.corrected:
                stale[value.resource].add(opposite(value.difference))
        kept = []
        for finding in self.found:
            parts = list(split(finding)) if finding.resource in stale and finding.basis is Basis.STATE else []
            left = [part for part in parts if identity(part) not in stale[finding.resource]]
            if left == parts:
                kept.append(finding)
            elif left:
                kept.append(narrowed(finding, left))
        return kept

    def earlier_records(self, found: Container[str]) -> dict[str, Record]:
        """Return the ledger's records by ID, with drift that has come back, and ended widenings as plain drift."""
        earlier = {record.finding.id: record for record in self.memory.records}
        for relapse in self._relapses:
            _add(earlier, relapse)
        for key, widening in self._widenings.items():
            if widening.finding is None and key not in found and DRIFT.name in self.visibility.evidence.checks:
                _add(earlier, _as_plain_drift(earlier.pop(key)))
        return earlier

    @cached_property
    def _reported(self) -> set[tuple[Ref, Identity]]:
        return {(f.resource, identity(d)) for f in self.found if CHECKS[f.check].absorbs for d in split(f)}

    def surviving(self, old: Record, new: Finding | None) -> tuple[Difference, ...]:
        """Return the earlier differences that the cloud still shows, with those that state took up marked absorbed."""
        ref = old.finding.resource
        claim, live = self.visibility.evidence.estate.managed.get(ref), self.visibility.evidence.live(ref)
        if claim is None or live is None:
            return ()
        found_again = set(map(identity, split_all(new))) if new else set()
        disputed = {key[:2] for key in found_again}
        surviving = []
        for difference in old.differences:
            key = identity(difference)
            if not has_actual_value(live, difference) or self._is_overruled(ref, difference):
                continue
            if (ref, key) in self._reported:
                surviving.append(difference if claim.basis is Basis.PLAN else replace(difference, absorbed_at=None))
            elif key[:2] in disputed and claim.source in self.visibility.old_copies:
                surviving.append(difference)
            elif (
                key[:2] not in disputed
                and has_actual_value(claim.resource, difference)
                # A plan agrees with whatever state holds in a field that it does not enforce.
                and (claim.basis is Basis.STATE or may_be_left(claim.type, difference.change.field, claim.configured))
            ):
                # An absorbed difference is not shown while its finding is open, so it does not age then.
                since = self.now if new and new.status is Status.OPEN else difference.absorbed_at or self.now
                if not self._has_expired(old.finding, since):
                    surviving.append(replace(difference, absorbed_at=since, is_from_old_copy=False))
        if (widening := self._widenings.get(old.finding.id)) and widening.finding:
            wider = (*widening.in_state, *split(widening.finding))
            still = (replace(each, absorbed_at=self.now) for each in wider if identity(each) not in found_again)
            surviving = list({identity(each): each for each in (*surviving, *still)}.values())
        return tuple(each for each in surviving if not (each.absorbed_at and self._is_adopted(ref, each)))

    def _coded(self, ref: Ref, field: str) -> Resource | None:
        """Return a resource as its code has it, if the code decides this field."""
        claim = self.visibility.evidence.estate.managed.get(ref)
        own = claim and self._code_values.get(claim.source, {}).get(claim.address)
        return own.claim.resource if own and own.fixes(field) else None

    def _is_adopted(self, ref: Ref, difference: Difference) -> bool:
        """Return whether the code now has the value that the cloud had drifted to."""
        own = self._coded(ref, difference.change.field)
        return own is not None and has_actual_value(own, difference)

    @cached_property
    def _code_values(self) -> dict[str, dict[str, Coded]]:
        return {state.source: beside.values for state, beside in states_beside_code(self.visibility.evidence.estate)}

    def _is_overruled(self, ref: Ref, difference: Difference) -> bool:
        """Return whether only an old copy of the state showed the difference, and this scan read the newest."""
        source = self.visibility.evidence.estate.managed[ref].source
        return difference.is_from_old_copy and source not in self.visibility.old_copies

    def _has_expired(self, finding: Finding, absorbed_at: datetime) -> bool:
        is_old = self.now - absorbed_at >= self.absorbed_ttl
        return is_old and self.apply_rules(finding).severity is not Severity.CRITICAL

    def absorbed_finding(self, old: Record, differences: Iterable[Difference]) -> Finding | None:
        """Return an earlier finding reduced to its absorbed differences, if it has any."""
        ref, evidence = old.finding.resource, self.visibility.evidence
        claim, live = evidence.estate.managed.get(ref), evidence.live(ref)
        absorbed = [each for each in differences if each.absorbed_at and live and has_actual_value(live, each)]
        if not (claim and absorbed):
            return None
        earlier = replace(old.finding, address=claim.address, source=claim.source)
        return self._as_absorbed(narrowed(earlier, absorbed))

    def hidden_finding(self, old: Record) -> Finding | None:
        """Return an earlier finding as absorbed, if a refresh only hid it and it has not expired."""
        finding = old.finding
        if finding.basis is Basis.HISTORY and self._has_expired(finding, old.unchanged_since):
            return None
        if not (finding.status is Status.OPEN or finding.basis is Basis.HISTORY or is_accepted(finding)):
            return None
        if finding.check == MISSING.name:
            return self._still_missing(old)
        evidence = self.visibility.evidence
        claim, live = evidence.estate.managed.get(finding.subject), evidence.live(finding.subject)
        if not (claim and live) or Basis.PLAN in (finding.basis, claim.basis):
            return None
        hidden = _hidden_additions(finding, claim, live)
        if changes := tuple(change for change in hidden if not self._is_in_code(claim, change.field)):
            return self._as_absorbed(replace(finding, changes=changes, address=claim.address, source=claim.source))
        return None

    def _is_in_code(self, claim: Claim, field: str) -> bool:
        own = self._coded(claim.ref, field)
        return own is not None and value_of(own, field) == value_of(claim.resource, field) is not None

    def _still_missing(self, record: Record) -> Finding | None:
        """Keep a missing resource's finding, unless the code shows that its removal from state was meant."""
        evidence, finding = self.visibility.evidence, record.finding
        estate, ref = evidence.estate, finding.subject
        state = self._states.get(self.visibility.origin(record) or "")
        if not (state and ref and finding.address) or evidence.live(ref):
            return None
        if record.is_from_old_copy and state.source not in self.visibility.old_copies:
            return None
        if ref in estate.owners or ref in estate.shown_on_parents:
            return None
        # An apply may create it again under another name, as with a template's name_prefix.
        if (state.source, finding.address) in self._addresses or not self.may_declare(state.source, finding.address):
            return None
        return self._as_absorbed(replace(finding, source=state.source))

    @cached_property
    def _states(self) -> dict[str, State]:
        """The states by key, without plans."""
        states = self.visibility.evidence.estate.states
        return {self.visibility.keys[state.source]: state for state in states if state.basis is Basis.STATE}

    @cached_property
    def _addresses(self) -> set[tuple[str, str]]:
        claims = (claim for state in self._states.values() for claim in state.claims)
        return {(claim.source, claim.address) for claim in claims if claim.role is Role.MANAGED}

    def _as_absorbed(self, earlier: Finding) -> Finding:
        finding = self.apply_rules(
            replace(earlier, status=Status.OPEN, ignored_by=None, accepted_by=None, reopened=None, basis=Basis.HISTORY)
        )
        status = Status.ABSORBED if finding.status is Status.OPEN else finding.status
        return CHECKS[finding.check].as_absorbed(replace(finding, status=status))


def _hidden_additions(finding: Finding, claim: Claim, live: Resource) -> Iterator[Change]:
    """Yield the added SSH keys that the resource still has, or the added labels that now pass for inherited."""
    if finding.check == access.SSH_KEY_ADDED.name:
        held = {(("metadata", name), user) for name, user, _ in live.ssh_keys}
        kept = (change.only(lambda edit: (edit.path[:2], edit.listed_as[1]) in held) for change in finding.all_changes)
        yield from filter(None, kept)
    elif finding.check == labels.UNMANAGED.name:
        inherited = {("labels", key) for key in claim.inherited_labels}
        for change in finding.all_changes:
            # Only the code can put a label among the managed ones.
            is_added = value_of(live, change.field) == change.actual and value_of(claim.resource, change.field) is None
            if is_added and any(edit.path in inherited for edit in change.edits):
                yield change


def _add(records: dict[str, Record], record: Record) -> None:
    """Add a record, or only its differences if its finding has one."""
    known = records.get(record.finding.id, replace(record, differences=()))
    records[record.finding.id] = replace(known, differences=(*known.differences, *record.differences))


def _as_plain_drift(record: Record) -> Record:
    """Turn a widening that no longer lets more through into a finding of the milder check."""
    milder = replace(record.finding, check=DRIFT.name, severity=DRIFT.severities[0], reopened=None)
    return replace(record, finding=DRIFT.with_changes(milder, milder.all_changes))
