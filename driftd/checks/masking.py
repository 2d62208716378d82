"""Mask a secret's value wherever it turns up in a finding on its resource, on that one's parent or on a part."""

from dataclasses import replace

from driftd.catalog.sets import members_of
from driftd.checks.check import Check
from driftd.checks.evidence import Evidence
from driftd.checks.secrets import Secrets
from driftd.model.changes import Change
from driftd.model.findings import Finding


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
