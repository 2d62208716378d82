"""Rewrite the baseline after a scan, and keep the entries that the scan could not judge."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from driftd.catalog.registry import kind_of
from driftd.checks import CHECKS
from driftd.model.accepted import Accepted, Baseline
from driftd.model.findings import AcceptedBy, Basis, Finding
from driftd.model.memory import Record
from driftd.model.refs import Ref
from driftd.triage.accepted import as_finding, covers, not_accepted, pin
from driftd.triage.differences import split
from driftd.triage.visibility import View, Visibility

_Name = tuple[str, str, str, bool]


@dataclass(frozen=True)
class AcceptedVisibility:
    """Says whether a scan could have seen an accepted finding, which knows its state by lineage since paths vary."""

    visibility: Visibility

    def could_see(self, accepted: Accepted, baseline: Baseline | None = None) -> bool:
        """Return whether the scan would have found this drift, if it still held. ``baseline`` has the entry."""
        estate, ref = self.visibility.evidence.estate, accepted.resource
        if not _is_known(accepted):
            return False
        if not ref.is_compute:
            accepted = replace(accepted, resource=self._placed.get(ref, ref))
        owners = estate.owners.get(ref, ())
        if not ref:
            plans = (state.source for state in estate.states if state.basis is accepted.basis)
            source = next((p for p in plans if accepted.plan == (baseline.plan_name(p) if baseline else p)), None)
        elif owners:
            source = owners[0].source if accepted.basis is not Basis.PLAN or owners[0].basis is Basis.PLAN else None
        else:
            source = self._sources.get(accepted.lineage or "")
        if source is None and (accepted.address or accepted.lineage):
            return False
        finding = as_finding(accepted)
        origin = self.visibility.keys.get(source or "") if accepted.address else None
        record = Record(finding, origin, self.visibility.evidence.now, tuple(split(finding)))
        return self.visibility.view(record) is View.CLEAR

    def lineage(self, finding: Finding) -> str | None:
        """Return the lineage of the state that holds the finding's resource or, failing that, a related one."""
        estate = self.visibility.evidence.estate
        owners = (claim.source for ref in finding.related for claim in estate.owners.get(ref, ()))
        return self._lineages.get(finding.source or next(owners, ""))

    @cached_property
    def _placed(self) -> dict[Ref, Ref]:
        """Each reference as the states have it. An entry lacks the project where the path does, as a bucket's does."""
        states = self.visibility.evidence.estate.states
        return {claim.ref: claim.ref for state in states for claim in state.service_claims}

    @cached_property
    def _lineages(self) -> dict[str, str]:
        return {state.source: state.lineage for state in self.visibility.evidence.estate.states if state.lineage}

    @cached_property
    def _sources(self) -> dict[str, str]:
        return {lineage: source for source, lineage in self._lineages.items()}


def _is_known(accepted: Accepted) -> bool:
    """Return whether this release knows the entry's check and kind. A newer one may have written it."""
    ref = accepted.resource
    try:
        return accepted.check in CHECKS and bool(not ref or (ref.project and kind_of(ref)))
    except LookupError:
        return False


@dataclass(frozen=True)
class Rewritten:
    entries: tuple[Accepted, ...]
    added: int
    """How many entries are new or changed."""
    dropped: int
    unseen: int
    """How many earlier entries were kept because the scan could not judge them."""


def rewritten(
    earlier: Baseline, findings: Iterable[Finding], visibility: AcceptedVisibility, mixed: Container[str]
) -> Rewritten:
    """Accept every open or critical absorbed finding, and keep the earlier entries that may still hold.

    The findings with IDs in ``mixed`` have both open and absorbed changes. They show one kind, and each has its entry.
    """
    old = {_name(entry): entry for entry in earlier.entries}
    new, standing = {}, set[_Name]()
    for finding in findings:
        entry = replace(pin(finding, earlier), lineage=visibility.lineage(finding))
        if finding.id in mixed:
            standing.update(_name(replace(entry, basis=basis)) for basis in Basis)
        elif entry.basis is Basis.HISTORY:
            # A scan without a ledger finds the same drift in state, if it finds it at all.
            entry = replace(entry, basis=Basis.STATE)
        standing.add(name := _name(entry))
        if finding.is_active or finding.accepted_by is AcceptedBy.BASELINE:
            new[name] = _for_the_file(entry, finding, old.get(name))
    unseen = {
        name: entry
        for name, entry in old.items()
        if not visibility.could_see(entry, earlier) and (name not in new or covers([entry], new[name]))
    }
    entries = {name: entry for name, entry in old.items() if name in standing} | new | unseen
    added = sum(name not in old or _values(entry) != _values(old[name]) for name, entry in entries.items())
    return Rewritten(tuple(entries.values()), added, len(old.keys() - entries.keys()), len(unseen.keys() - new.keys()))


def _for_the_file(entry: Accepted, finding: Finding, old: Accepted | None) -> Accepted:
    """Remove from an entry what only `driftd ignore` accepts, and any digest that could give a secret away."""
    elsewhere = not_accepted(entry.changes, [replace(entry, changes=finding.changes), *filter(None, [old])])
    changes = not_accepted(entry.changes, [replace(entry, changes=elsewhere)])
    return replace(entry, changes=tuple(change.publishable(entry.resource) for change in changes))


def _values(entry: Accepted) -> object:
    return replace(entry, changes=()), as_finding(entry).values


def combined(target: Baseline, others: Sequence[Accepted]) -> Baseline:
    """Add entries to a baseline. Where it already has one for a finding, its own is kept."""
    return replace(target, entries=tuple({_name(entry): entry for entry in (*others, *target.entries)}.values()))


def _name(entry: Accepted) -> _Name:
    return entry.check, *entry.subject, entry.basis is Basis.HISTORY
