"""Work out what a revert or its undo is to write, and check again that it is safe, from the body just read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from driftd.catalog.registry import kind_of, parts_of, read_for
from driftd.catalog.revert import hazards
from driftd.catalog.tree import Document, Leaf, Map, walk
from driftd.catalog.values import as_digest
from driftd.compare.evidence import Evidence
from driftd.model.actions import Action, Refusal, RefusedError, Result, StepTarget
from driftd.model.reads import Answer, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.repair.revert import Body, bodies, undo_values
from driftd.repair.revert.rewrite import Goal, Rewrite, has_sealed, is_replaced, sealed, texts
from driftd.triage.reverts import Reversal

Reader = Callable[[Iterable[Read]], Mapping[Read, Answer]]
"""A function that makes these reads now."""

CHANGED_SINCE = Refusal("evidence", "The resource has changed since, so it was left alone.")
NOTHING_LEFT = Refusal("evidence", "Nothing of it is left to undo.")
NOT_OURS = Refusal("evidence", "driftd did not see its creation succeed, so the one there now may be someone else's.")


def of_revert(
    action: Action,
    reversal: Reversal,
    declared: Document,
    evidence: Evidence,
    read: Reader,
    lacks_consent: Callable[[Reversal], str | None],
) -> Goal:
    """Return the goal of putting back a reversal's changes. ``declared`` has the object's raw attributes in state."""
    ref = reversal.claim.ref
    changed = Refusal("evidence", f"{action.resource.name} has changed since it was read, so it was left alone.")

    def body(live: Body | None) -> Body | None:
        before = _resource(ref, live)
        is_orphan = live is None and ref != ref.whole
        if is_replaced(action, live) or is_orphan or (before is None) != (reversal.live is None):
            raise RefusedError(changed)
        if live is None or before is None:
            return bodies.recreated(ref, live, declared)
        restored = bodies.restored(ref, live, declared, [edit for each in reversal.changes for edit in each.edits])
        fresh = replace(reversal, live=before, after=_resource(ref, restored) or before)
        own = Answer(parts=_parts(ref, live))
        fresh = replace(fresh, answers={read_for(ref): own, **read(fresh.reads)})
        if reason := fresh.hazard:
            raise RefusedError(Refusal("hazard", reason))
        if reason := lacks_consent(fresh):
            raise RefusedError(Refusal("class", reason))
        return restored

    marked, digests = evidence.secrets(ref), set(texts(reversal.claim.resource.attributes))
    # The catalog keeps some fields, such as metadata, only as digests, whether or not state marks them.
    secrets = {text for text in texts(declared) if text and (marked.are_in([text]) or as_digest(text, ref) in digests)}
    return Goal(body, bool(marked or reversal.claim.sensitive) or _has_secret_fields(ref.whole), secrets.__contains__)


def of_undo(entry: Action, backup: Body | None, read: Reader, *, is_whole: bool) -> Goal:
    """Return the goal of undoing a revert. Unless it ``is_whole``, only what the cloud shows of it is undone."""
    whole, stored = entry.resource.whole, set(texts(backup))

    def body(live: Body | None) -> Body | None:
        rewrite = Rewrite.from_backup(whole, backup, live)
        made = rewrite.made(live)
        if is_replaced(entry, live) or rewrite.is_disturbed(live) or (is_whole and len(made) < len(rewrite.swaps)):
            raise RefusedError(CHANGED_SINCE)
        if all(swap.before == swap.after for swap in made):
            raise RefusedError(NOTHING_LEFT)
        if _is_unconfirmed_creation(entry):
            raise RefusedError(NOT_OURS)
        if has_sealed(earlier := undo_values.undone(whole, live, made)):
            raise RefusedError(CHANGED_SINCE)
        before, after = _resource(whole, live), _resource(whole, earlier)
        if before and after and (reason := hazards.of(before, after, read(hazards.reads(before, after)))):
            raise RefusedError(Refusal("hazard", reason))
        return earlier

    return Goal(body, Rewrite.from_backup(whole, backup, None).may_hold_secrets, lambda text: sealed(text) in stored)


def _is_unconfirmed_creation(entry: Action) -> bool:
    """A whole resource is known by the ID that was read back. A part has no ID, so only the result can show it."""
    first = entry.steps[0]
    is_confirmed = first.subject_id if entry.resource == entry.resource.whole else entry.result is Result.DONE
    return first.part is StepTarget.RESOURCE and not is_confirmed


def _resource(ref: Ref, whole: Body | None) -> Resource | None:
    """Return the resource or part that a body shows, if it does."""
    if whole is None:
        return None
    return kind_of(ref).from_api(ref, whole) if ref == ref.whole else _parts(ref, whole).get(ref)


def _parts(ref: Ref, whole: Body) -> dict[Ref, Resource]:
    """Return a part and the others of its kind. A whole resource has none."""
    return {} if ref == ref.whole else {part.ref: part for part in kind_of(ref).parts_in(ref.whole, whole)}


def _has_secret_fields(whole: Ref) -> bool:
    kinds = (kind_of(whole), *parts_of(kind_of(whole)))
    return any(isinstance(node, Leaf | Map) and node.secret for kind in kinds for _, node in walk(kind.attributes))
