"""What every check declares, and how its findings are built."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from driftd.catalog.registry import kind_of
from driftd.compare import masking
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.findings import NO_RESOURCE, Basis, Finding, Severity
from driftd.model.plans import Planned, PlannedChanges
from driftd.model.reads import Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    severities: tuple[Severity, ...]
    """The severities that it can give, the usual one first."""
    meaning: str
    causes: str
    cure: str
    """What to do in general. `driftd explain` shows it, and so does a finding that can have no exact advice.

    It does not name the `terraform` program, since the finding's state may be OpenTofu's.
    """
    reads: Callable[[Evidence], Iterable[Read]] = lambda _: ()
    """Returns the reads that the check needs, given those made so far. It is called until it names nothing new."""
    findings: Callable[[Evidence], Iterable[Finding]]
    describe: Callable[[Finding], str] | None = None
    """Returns the summary of a finding from its changes alone, so that it stays right when some are ignored."""
    when_absorbed: str | None = None
    """The summary of an absorbed finding, if the usual one would be untrue. ``{noun}`` is its kind of resource."""
    needs_every_state: bool = False
    """It concludes from a resource's absence from all states."""
    relational: bool = False
    """Its findings rest on other resources too, so any of its reads that fails can hide one."""
    follow_ups: Callable[[Evidence, Claim, Resource], Iterable[Read]] = lambda *_: ()
    """Returns the further reads that its finding on one resource rests on."""
    for_plans: bool = False
    """It belongs to `check-plan`, not to a scan."""
    on_by_default: bool = True
    absorbs: bool = False
    """A refresh makes its findings vanish, by copying the cloud's value into state."""
    settles_late: bool = False
    """Google may still be correcting what the check found after the operation that caused it has ended."""
    members: Callable[[set[str], set[str]], set[str]] = operator.xor
    """Returns the members that the check reports, given an expected and an actual set."""

    def finding(
        self,
        subject: Claim | Ref,
        summary: str | None = None,
        changes: Iterable[Change] = (),
        related: Iterable[Ref] = (),
        severity: Severity | None = None,
    ) -> Finding:
        """Build a finding, with what its claim marks sensitive masked. A check with ``describe`` needs no summary."""
        rules = ""
        finding = Finding(
            check=self.name,
            severity=severity or self.severities[0],
            resource=subject.shown_ref if isinstance(subject, Claim) else subject,
            changes=tuple(changes),
            related=tuple(sorted(set(related))),
            summary=summary or self.meaning,
        )
        if isinstance(subject, Claim):
            finding = replace(finding, address=subject.address, source=subject.source, basis=subject.basis)
            rules = masking.hidden_rules(finding, subject)
            finding = masking.at_marked_fields(finding, subject)
        finding = finding if summary and not finding.is_partial else self._described(finding)
        return replace(finding, summary=f"{finding.summary} {rules}") if rules else finding

    def plan_finding(
        self,
        plan: PlannedChanges,
        item: Planned,
        summary: str,
        related: Iterable[Ref] = (),
        severity: Severity | None = None,
    ) -> Finding:
        finding = self.finding(item.ref or NO_RESOURCE, summary, related=related, severity=severity)
        return replace(finding, address=item.address, source=plan.source, basis=Basis.PLAN)

    def with_changes(self, finding: Finding, changes: tuple[Change, ...]) -> Finding:
        """Return the finding with only these changes, and a summary to match."""
        return self._described(replace(finding, changes=changes, is_partial=True))

    def as_absorbed(self, finding: Finding) -> Finding:
        """Return the finding with a summary that is still true now that state has absorbed it."""
        if self.when_absorbed is None:
            return finding
        return replace(finding, summary=self.when_absorbed.format(noun=kind_of(finding.resource).noun))

    def without_secrets(self, finding: Finding, evidence: Evidence) -> Finding:
        """Mask the resource's secrets wherever they turn up in a finding. Doing so twice changes nothing."""
        masked = masking.by_value(finding, evidence.secrets(finding.resource), self.meaning)
        return self._described(masked) if self.describe and masked.changes != finding.changes else masked

    def _described(self, finding: Finding) -> Finding:
        return replace(finding, summary=self.describe(finding) if self.describe else self.meaning)


def plan_of(evidence: Evidence) -> PlannedChanges:
    """Return the plan that a check with ``for_plans`` judges."""
    assert evidence.plan_changes is not None
    return evidence.plan_changes
