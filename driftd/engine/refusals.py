"""Decide what a refusal by a service beside Compute means under ``services: auto``.

A role that was made for Compute alone must keep working, so access that was never given is a note and not a gap.
"""

from collections.abc import Container, Iterable, Iterator

from driftd.model.reads import Answer
from driftd.model.text import series


def is_new(answer: Answer, given_before: Container[tuple[str, str]]) -> bool:
    """Return whether a read was refused an access that no earlier scan had."""
    access = answer.access
    return bool(answer.cure and access and (access.project, access.permission) not in given_before)


def given(answers: Iterable[Answer]) -> set[tuple[str, str]]:
    """Return each project and permission with which every read worked.

    A role on only some of a project's resources does not count, or the same refusals would be gaps in the next scan.
    """
    outcomes = [((a.access.project, a.access.permission), a.complete) for a in answers if a.access]
    return {access for access, _ in outcomes} - {access for access, has_worked in outcomes if not has_worked}


def notes(refused: Iterable[Answer]) -> Iterator[str]:
    """Yield the one note on all that was refused, if anything was."""
    if not (answers := list(refused)):
        return
    services = sorted({answer.access.service for answer in answers if answer.access})
    by_verb: dict[str, list[str]] = {}
    for verb, _, rest in (cure.partition(" ") for cure in sorted({answer.cure for answer in answers})):
        by_verb.setdefault(verb, []).append(rest)
    cures = "; ".join(f"{verb} {', '.join(objects)}" for verb, objects in by_verb.items())
    yield (
        f"Some resources of {series(services)} were not compared, since driftd has no access to them. To compare "
        f"them, {cures}. To leave them out, list the other services in `services`."
    )
