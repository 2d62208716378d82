"""Keep secrets out of findings and their advice: first at the fields that state marks, then wherever a value recurs."""

from dataclasses import replace

from driftd.catalog.compute.switches import revealed
from driftd.catalog.sets import members_of
from driftd.compare.secrets import Secrets
from driftd.model.advice import Advice, Option
from driftd.model.changes import Change, Member
from driftd.model.findings import Finding
from driftd.model.resources import Claim
from driftd.model.text import series


def at_marked_fields(finding: Finding, claim: Claim) -> Finding:
    """Mask the changes to fields that the claim marks sensitive. Related resources go too, as they may be its value."""
    changes = tuple(revealed(claim.ref, change) for change in finding.changes)
    finding = replace(finding, changes=changes, unmasked=claim.ref if claim.key_secrets else None)
    if not any(claim.is_sensitive(change.field) for change in changes):
        return finding
    masked = tuple(change.masked() if claim.is_sensitive(change.field) else change for change in changes)
    return replace(finding, changes=masked, related=(), is_partial=True)


def hidden_rules(finding: Finding, claim: Claim) -> str:
    """Name the action of each rule that a masked set lost or gained, unless state marks the action itself.

    Terraform marks a whole set for one value in it, and an action is one of a few words that Google chose.
    """
    actions: dict[str, set[str]] = {"Removed": set(), "Added": set()}
    for change in finding.changes:
        if claim.is_sensitive(change.field) and f"{change.field}.action" not in claim.sensitive:
            for edit in (each for each in change.detail if each.path and isinstance(each.path[-1], Member)):
                for verb, rule, other in (("Removed", edit.before, edit.after), ("Added", edit.after, edit.before)):
                    if other is None and isinstance(rule, dict) and isinstance(rule.get("action"), str):
                        actions[verb].add(rule["action"])
    return " ".join(f"{verb} rules: {series(sorted(each))}." for verb, each in actions.items() if each)


def by_value(finding: Finding, secrets: Secrets, general_summary: str) -> Finding:
    """Mask each change that holds a secret, and drop a related resource or the summary if it does."""
    if not secrets:
        return finding
    changes = tuple(_masked(change, secrets) for change in finding.changes)
    related = tuple(ref for ref in finding.related if not secrets.are_in([ref]))
    return replace(
        finding,
        changes=changes,
        related=related,
        is_partial=finding.is_partial or (changes, related) != (finding.changes, finding.related),
        summary=general_summary if secrets.are_in([finding.summary]) else finding.summary,
    )


def _masked(change: Change, secrets: Secrets) -> Change:
    """Mask a change. A member that is shown by its key keeps the key, and only its content is masked."""
    if change.digests:
        return change
    if secrets.are_in(each for side in (change.expected, change.actual) for each in members_of(side) or [side or None]):
        return change.masked()
    edits = (edit.masked() if not edit.digest and secrets.are_in(edit.scalars()) else edit for edit in change.detail)
    return replace(change, detail=tuple(edits))


def in_advice(advice: Advice, secrets: Secrets, general_sentence: str) -> Advice:
    """Drop each sentence, list of commands and piece of HCL that holds a secret."""

    def masked(option: Option) -> Option:
        if secrets.are_in([option.sentence]):
            option = replace(option, sentence=general_sentence)
        if secrets.are_in([option.hcl]):
            option = replace(option, hcl=None, place=None)
        # Half of a list of commands could do harm, so all go if one must.
        has_secret = secrets.are_in(word for command in option.commands for word in command)
        return replace(option, commands=()) if has_secret else option

    return replace(advice, undo=masked(advice.undo), keep=masked(advice.keep)) if secrets else advice
