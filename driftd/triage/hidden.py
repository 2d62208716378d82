"""Recognise the findings that a refresh hides without making any compared value agree.

A refresh drops a deleted resource from state, and takes an added SSH key or label for the resource's own. The checks
then find nothing, although nothing was repaired. ``absorbed`` follows the values that drifted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from driftd.catalog.registry import value_of
from driftd.checks import labels
from driftd.checks.compute import access
from driftd.checks.existence import MISSING
from driftd.model.changes import Change
from driftd.model.findings import Basis, Finding, Status
from driftd.model.memory import Record
from driftd.model.resources import Claim, Resource, Role, State
from driftd.triage.accepted import is_accepted
from driftd.triage.visibility import Visibility


@dataclass(frozen=True)
class Hidden:
    visibility: Visibility
    may_declare: Callable[[str, str], bool]
    """Given a state's name and an address, this is False only if the state's code is known to lack the address."""

    def remainder(self, record: Record) -> Finding | None:
        """Return what still holds of an earlier finding that this scan could have found again, and did not."""
        finding = record.finding
        if not (finding.status is Status.OPEN or finding.basis is Basis.HISTORY or is_accepted(finding)):
            return None
        if finding.check == MISSING.name:
            return self._still_missing(record)
        evidence = self.visibility.evidence
        claim, live = evidence.estate.managed.get(finding.subject), evidence.live(finding.subject)
        if not (claim and live and (taken_up := _ADDITIONS.get(finding.check))):
            return None
        if Basis.PLAN in (finding.basis, claim.basis) or not (changes := taken_up(finding, claim, live)):
            return None
        return replace(finding, changes=changes, address=claim.address, source=claim.source)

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
        return replace(finding, source=state.source)

    @cached_property
    def _states(self) -> dict[str, State]:
        """The states by key, without plans."""
        states = self.visibility.evidence.estate.states
        return {self.visibility.keys[state.source]: state for state in states if state.basis is Basis.STATE}

    @cached_property
    def _addresses(self) -> set[tuple[str, str]]:
        claims = (claim for state in self._states.values() for claim in state.claims)
        return {(claim.source, claim.address) for claim in claims if claim.role is Role.MANAGED}


def _keys(finding: Finding, claim: Claim, live: Resource) -> tuple[Change, ...]:
    """Return the added SSH keys that the resource still has."""
    held = {(("metadata", name), user) for name, user, _ in live.ssh_keys}
    kept = (change.only(lambda edit: (edit.path[:2], edit.listed_as[1]) in held) for change in finding.all_changes)
    return tuple(filter(None, kept))


def _labels(finding: Finding, claim: Claim, live: Resource) -> tuple[Change, ...]:
    """Return the added labels that now pass for inherited. Only the code can put one among the managed labels."""
    return tuple(
        change
        for change in finding.all_changes
        if value_of(live, change.field) == change.actual and value_of(claim.resource, change.field) is None
        if change.field.removeprefix("labels.") in claim.inherited_labels
    )


_ADDITIONS = {access.SSH_KEY_ADDED.name: _keys, labels.UNMANAGED.name: _labels}
