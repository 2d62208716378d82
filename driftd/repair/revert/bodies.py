"""Make the body that a resource has once some of its drift is put back, or once it is created again."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from driftd.catalog import shapes
from driftd.catalog.registry import kind_of
from driftd.catalog.tree import Document
from driftd.compare import closing
from driftd.model.changes import Edit, Step
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.repair.revert import Body, CannotRevertError
from driftd.repair.revert.attributes import Place, put_entry
from driftd.repair.revert.compute import PARTS_AT, spelling_of


def restored(ref: Ref, live: Document, declared: Document, edits: Iterable[Edit]) -> Body:
    """Return the live body with state's values at these edits, and with every other difference still in it.

    ``declared`` has the object's raw attributes in state. For a part, ``live`` and the result are its parent's body.
    """
    body = copy.deepcopy(dict(live))
    with _refusing_bad_values():
        if (entry := _entry(ref, body)) is None:
            raise CannotRevertError(f"The {kind_of(ref).noun} has gone since the scan.")
        wanted, found = kind_of(ref).from_state(ref, declared), _reduced(ref, entry)
        undone, kept = _divided(_edits(wanted, found), edits)
        # Turning a feature on brings its settings into the comparison, so those take a second pass.
        for _ in range(2):
            put_entry(_root(ref, declared, [_untouched(edit, undone) for edit in kept]), declared, entry)
            result = _reduced(ref, entry)
            if not (odd := _odd_edit(wanted, result, kept)):
                break
        _refuse_for(odd, kept)
        if kept and closing.is_wider_than_both(wanted, found, result, undone):
            raise CannotRevertError(
                "Putting back only the open changes would let through traffic that neither state nor the cloud does."
            )
        _check_shape(ref, live, body)
    return body


def recreated(ref: Ref, live: Document | None, declared: Document) -> Body:
    """Return the body of a deleted resource. For a part, ``live`` and the result are its parent's body."""
    kind, entry = kind_of(ref), dict[str, Any]()
    if kind.parent and live is None:
        raise CannotRevertError(f"The {kind.parent.noun} that held this {kind.noun} has gone too.")
    body = copy.deepcopy(dict(live or {}))
    with _refusing_bad_values():
        if live is not None and _entry(ref, body) is not None:
            raise CannotRevertError(f"The {kind.noun} exists again.")
        put_entry(_root(ref, declared, ()), declared, entry, is_new=True)
        _refuse_for(_odd_edit(kind.from_state(ref, declared), _reduced(ref, entry), (), is_new=True), ())
        if kind.parent:
            *above, last = PARTS_AT.get(kind.collection, (kind.collection,))
            holder = body.setdefault(above[0], {}) if above else body
            holder[last] = [*holder.get(last, ()), entry]
        _check_shape(ref, live or {}, body or entry)
    return body or entry


@contextmanager
def _refusing_bad_values() -> Iterator[None]:
    try:
        yield
    except (TypeError, AttributeError, LookupError, ValueError, OverflowError):
        # The error's own text is dropped, because it can quote a secret value.
        raise CannotRevertError("An attribute in state, or a field in the cloud, has the wrong type.") from None


def _entry(ref: Ref, body: Body) -> Body | None:
    """Return the piece of a body that stands for a resource or part. Changing it changes the body."""
    if (part := kind_of(ref).part) is None:
        return body
    return next((entry for key, entry in part.entries(body) if key == ref.name and isinstance(entry, dict)), None)


def _reduced(ref: Ref, entry: Document) -> Resource:
    return kind_of(ref).from_api(ref, entry)


def _edits(wanted: Resource, found: Resource) -> list[Edit]:
    changes = kind_of(wanted.ref).attributes.compare(wanted.attributes, found.attributes, "")
    return [edit for change in changes for edit in change.edits]


def _mark(edit: Edit) -> str | None:
    """Return a text that is the same for an edit whether or not it has been masked."""
    return edit.masked().digest


def _divided(present: list[Edit], chosen: Iterable[Edit]) -> tuple[list[Edit], list[Edit]]:
    """Divide the present differences into those to undo and those to keep."""
    marks = set(map(_mark, chosen))
    if marks.difference(map(_mark, present)):
        raise CannotRevertError("The cloud or the state no longer differs in the way that the finding says.")
    return [edit for edit in present if _mark(edit) in marks], [edit for edit in present if _mark(edit) not in marks]


def _untouched(kept: Edit, undone: Sequence[Edit]) -> tuple[Step, ...]:
    """Return the path of the largest attribute around an edit that has nothing to undo, and so is not rebuilt."""
    attributes = (kept.path[:end] for end, step in enumerate(kept.path, 1) if isinstance(step, str))
    return next((path for path in attributes if all(edit.path[: len(path)] != path for edit in undone)), kept.path)


def _root(ref: Ref, declared: Document, kept: Sequence[tuple[Step, ...]]) -> Place:
    kind, shape = kind_of(ref), _shape(ref)
    if kind.parent and shape:
        field = shapes.shape(shape).get(kind.collection)
        shape = field.type if field else None
    return Place(ref, spelling_of(kind), declared, kind.attributes, "", {}, {}, shape, kept)


def _shape(ref: Ref) -> str | None:
    """Return the shape of a whole body. A resource that driftd writes only through setters has none."""
    insert = shapes.methods_of(ref).get("insert")
    return insert.body if insert else None


def _odd_edit(wanted: Resource, result: Resource, kept: Sequence[Edit], *, is_new: bool = False) -> Edit | None:
    """Return an edit that should have gone or stayed, unless the result differs from state by exactly those to keep."""
    tree, left = kind_of(wanted.ref).attributes, _edits(wanted, result)
    if is_new:
        left = [edit for edit in left if edit.after or not tree.children[tree.places[str(edit.path[0])]].filled_in]
    odd = set(map(_mark, left)) ^ set(map(_mark, kept))
    return next((edit for edit in (*left, *kept) if _mark(edit) in odd), None)


def _refuse_for(edit: Edit | None, kept: Sequence[Edit]) -> None:
    if edit:
        beside = " and also keep the changes that are not open" if kept else ""
        raise CannotRevertError(f"driftd cannot write `{edit.path[0]}` as state has it{beside}.")


def _check_shape(ref: Ref, live: Document, body: Document) -> None:
    if (shape := _shape(ref)) and (odd := {*shapes.misfits(shape, body)} - {*shapes.misfits(shape, live)}):
        raise CannotRevertError(f"State's value for the API's `{min(odd)}` does not fit the API's definition.")
