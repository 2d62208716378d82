"""What every check declares, and how its findings are built and masked."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from driftd.catalog.compute.switches import revealed
from driftd.catalog.sets import members_of
from driftd.compare.evidence import Evidence
from driftd.compare.secrets import Secrets
from driftd.model.changes import Change
from driftd.model.findings import Command, Finding, Severity
from driftd.model.reads import Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource


@dataclass(frozen=True)
class Wording:
    """The text of a finding."""

    message: str
    advice: str
    commands: tuple[Command, ...] = ()
    snippet: str | None = None


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    severities: tuple[Severity, ...]
    """The severities that it can give, the usual one first."""
    meaning: str
    causes: str
    cure: str
    reads: Callable[[Evidence], Iterable[Read]]
    """What it needs, given what has been read. It is asked again until it names nothing new."""
    findings: Callable[[Evidence], Iterable[Finding]]
    reword: Callable[[Finding], Wording] | None = None
    """For a finding with several changes: its text once an ignore rule has removed some."""
    needs_every_state: bool = False
    """It concludes from a resource's absence from all states."""
    relational: bool = False
    """Its findings rest on other resources too, so any of its reads that fails can hide one."""
    follow_ups: Callable[[Evidence, Claim, Resource], Iterable[Read]] = lambda *_: ()
    """The further reads that its finding on one resource rests on."""
    for_plans: bool = False
    """It belongs to `check-plan`, not to a scan."""
    on_by_default: bool = True
    absorbs: bool = False
    """A refresh makes its findings vanish, by copying the cloud's value into state."""
    settles_late: bool = False
    """Google may still be putting it right after the operation that caused it has ended."""
    members: Callable[[set[str], set[str]], set[str]] = operator.xor
    """Of an expected and an actual set, the members that it reports."""

    def finding(
        self,
        subject: Claim | Ref,
        wording: Wording,
        changes: Iterable[Change] = (),
        related: Iterable[Ref] = (),
        severity: Severity | None = None,
    ) -> Finding:
        finding = Finding(
            check=self.name,
            severity=severity or self.severities[0],
            resource=subject.shown_ref if isinstance(subject, Claim) else subject,
            changes=tuple(changes),
            related=tuple(sorted(set(related))),
            message=wording.message,
            advice=wording.advice,
            commands=wording.commands,
            snippet=wording.snippet,
        )
        if not isinstance(subject, Claim):
            return finding
        if subject.key_secrets:
            finding = replace(finding, unmasked=subject.ref)
        shown = tuple(revealed(subject.ref, change) for change in finding.changes)
        finding = replace(finding, address=subject.address, source=subject.source, basis=subject.basis, changes=shown)
        if not any(subject.is_sensitive(change.field) for change in finding.changes):
            return finding
        masked = tuple(c.masked() if subject.is_sensitive(c.field) else c for c in finding.changes)
        return self.with_changes(replace(finding, related=()), masked)

    def with_changes(self, finding: Finding, changes: tuple[Change, ...]) -> Finding:
        """The finding with only these changes, and its text rewritten to match."""
        finding = replace(finding, changes=changes)
        wording = self.reword(finding) if self.reword else Wording(self.meaning, self.cure)
        return replace(finding, message=wording.message, advice=wording.advice, commands=wording.commands)


def without_secrets(check: Check, finding: Finding, evidence: Evidence) -> Finding:
    """What holds no secret stays as it is, and so does a finding that has been through here before."""
    if not (secrets := evidence.secrets(finding.resource)):
        return finding
    changes = tuple(_masked(change, secrets) for change in finding.changes)
    related = tuple(ref for ref in finding.related if not secrets.are_in([ref]))
    is_shown_anew = changes != finding.changes or related != finding.related
    finding = replace(finding, changes=changes, related=related)
    if check.reword:
        return check.with_changes(finding, changes) if is_shown_anew else finding
    # Half of a list of commands could do harm, so all go if one must.
    has_secret_command = secrets.are_in(word for command in finding.commands for word in command)
    return replace(
        finding,
        message=check.meaning if secrets.are_in([finding.message]) else finding.message,
        advice=check.cure if secrets.are_in([finding.advice]) else finding.advice,
        commands=() if has_secret_command else finding.commands,
        snippet=None if secrets.are_in([finding.snippet]) else finding.snippet,
    )


def _masked(change: Change, secrets: Secrets) -> Change:
    """A member that is shown by its key keeps that, and only its content is masked."""
    if change.digests:
        return change
    if secrets.are_in(each for side in (change.expected, change.actual) for each in members_of(side) or [side or None]):
        return change.masked()
    edits = (edit.masked() if not edit.digest and secrets.are_in(edit.scalars()) else edit for edit in change.detail)
    return replace(change, detail=tuple(edits))
