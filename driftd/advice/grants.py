"""Advice on grants: take away one that was added, and give back one that was lost."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from driftd.advice.context import Context
from driftd.advice.grant_commands import change_grant
from driftd.catalog.grants import Grant, grant_at
from driftd.catalog.registry import kind_of
from driftd.compare import grants
from driftd.compare.evidence import Evidence
from driftd.model.advice import Advice, Command, Option
from driftd.model.findings import Finding
from driftd.model.reads import UNASKED
from driftd.model.refs import BINDINGS, MEMBERS, POLICY, Ref
from driftd.model.text import series

_DELETED = re.compile(r"deleted:(.+)\?uid=\w*$")

Advisor = Callable[[Finding, Context], Advice | None]


def for_grants(own: Callable[[Finding, Context, Advice], Advice], usual: Advisor) -> Advisor:
    """Return an advisor that has ``own`` improve on the usual advice, if the finding is on a grant."""

    def advise(finding: Finding, context: Context) -> Advice | None:
        advice = usual(finding, context)
        is_grant = finding.resource and finding.resource.collection in (MEMBERS, BINDINGS, POLICY)
        return own(finding, context, advice or Advice()) if is_grant else advice

    return advise


def unmanaged(finding: Finding, context: Context, _: Advice | None = None) -> Advice:
    whole, grant = finding.resource.whole, grant_at(finding.subject.name)
    assert grant is not None
    command = _command("remove", whole, grant, context.evidence)
    type_name = kind_of(finding.resource).scope_of(whole).terraform_types[0]
    holders = {finding.subject, whole.part(BINDINGS, grant.binding)}
    earlier = sorted(state.name for state in context.evidence.estate.unread_states if holders & state.resources)
    return Advice(
        (f"This scan did not read {series(earlier)}, which gave this role. Scan with it first.",) if earlier else (),
        Option("Remove the grant.", (command,)) if command else Option("Remove the grant in the console."),
        Option(f"If it is meant to stay, declare it as a `{type_name}` and apply."),
    )


def missing(finding: Finding, context: Context, usual: Advice) -> Advice:
    """A member can be given back by itself. Anything else is missing only when the resource that it was on is gone."""
    ref, evidence = finding.resource, context.evidence
    grant = grant_at(ref.name) if ref.collection == MEMBERS else None
    parts = evidence.answers.get(grants.policy_read(ref.whole), UNASKED).parts
    if not (grant and parts and usual.undo.commands):
        return usual
    deleted = ref.whole.part(MEMBERS, grant._replace(member=f"deleted:{grant.member}?uid=").key)
    if any(part.startswith(deleted) for part in parts):
        return replace(usual, undo=replace(usual.undo, sentence="Its principal was deleted. Restore that, or apply."))
    command = _command("add", ref.whole, grant, evidence)
    return replace(usual, undo=Option("Give the role back.", (command,))) if command else usual


def drifted(finding: Finding, context: Context, usual: Advice) -> Advice:
    """An apply would also remove what Google and other states gave, so each grant gets a command of its own."""
    ref, commands = finding.resource, []
    edits = [edit for change in finding.changes for edit in change.edits]
    # A deleted principal cannot be given a role. It gets its own back when it is restored, if they were left in place.
    lost = {edit.before for edit in edits}
    gained = (edit.after for edit in edits if edit.after and not edit.digest)
    deleted = {each: member for each in gained if (member := _DELETED.sub(r"\1", each)) in lost}
    edits = [edit for edit in edits if edit.after not in deleted and edit.before not in deleted.values()]
    restore = "A principal was deleted. Restore it, or create it again and apply." if deleted else ""
    if deleted and not edits:
        return replace(usual, warnings=(), undo=Option(restore))
    # Adding comes first, so that whoever runs the commands keeps access throughout.
    for edit in sorted(edits, key=lambda edit: bool(edit.after)):
        grant = None if edit.digest else grants.grant_in(ref, edit.after or edit.before)
        commands.append(
            _command("remove" if edit.after else "add", ref.whole, grant, context.evidence) if grant else ()
        )
    if not (commands and all(commands)):
        return usual
    sentence = f"Put the grants back as they were. {restore}".strip()
    return replace(usual, warnings=(), undo=Option(sentence, tuple(commands)))


def _command(verb: Literal["add", "remove"], whole: Ref, grant: Grant, evidence: Evidence) -> Command:
    """A grant's key has a digest of its condition, and its member in lower case. gcloud needs both as written."""
    claims = grants.claims_on(evidence.estate, whole)
    is_masked = any(claim.is_sensitive("condition") or claim.is_sensitive("policy_data") for claim in claims)
    if (verb == "add" and grant.is_deleted) or (grant.condition and is_masked):
        return ()
    live = evidence.live(whole.part(POLICY, "policy"))
    marks = [
        resource.marks for resource in (live, *(claim.resource for claim in claims)) if resource and resource.marks
    ]
    condition = next((each[grant.condition][0] for each in marks if grant.condition in each), None)
    if verb == "remove" and live and live.marks and grant.member in live.marks:
        if evidence.secrets(whole).are_in([grant.member]):
            return ()
        grant = grant._replace(member=live.marks[grant.member][0])
    return change_grant(verb, whole, grant, condition)
