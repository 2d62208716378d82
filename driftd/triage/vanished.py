"""Notice a state that is gone or emptied, so that what it owned is not reported as orphaned."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from driftd.catalog.registry import read_for
from driftd.compare.estate import Estate
from driftd.model.gaps import Gap, Reason
from driftd.model.memory import KnownState
from driftd.model.reads import UNASKED, Answer, Read
from driftd.model.refs import COMPUTE_HOST, ProjectFilter, Ref
from driftd.model.resources import State
from driftd.model.text import count


def unclaimed(absent: Sequence[KnownState], states: Iterable[State], project_filter: ProjectFilter) -> list[KnownState]:
    """Return each absent state with only the resources that no other state has taken over."""
    held = {claim.ref for state in states for claim in state.claims} if absent else set()
    return [
        replace(known, resources=frozenset(ref for ref in known.resources - held if project_filter.covers(ref)))
        for known in absent
    ]


def missed_states(project: str, estate: Estate) -> list[KnownState]:
    """Return the remembered states that the scan did not read, with what only they held of Compute's there."""
    missed = [known for known in estate.unread_states if not any(_supersedes(state, known) for state in estate.states)]
    return (
        unclaimed(missed, estate.states, ProjectFilter(frozenset({project}), hosts=frozenset({COMPUTE_HOST})))
        if missed
        else []
    )


def _supersedes(state: State, known: KnownState) -> bool:
    """Return whether a state is a later copy. A state split off by copying has the lineage, but no shared resource."""
    is_no_older = bool(known.lineage) and state.lineage == known.lineage and (state.serial or 0) >= known.serial
    return is_no_older and not state.refs.isdisjoint(known.resources)


def reads(suspects: Iterable[KnownState]) -> set[Read]:
    return {read_for(ref) for known in suspects for ref in known.resources}


def confirmed(suspects: Iterable[KnownState], answers: Mapping[Read, Answer], stamp: datetime) -> list[KnownState]:
    """Return the absent states whose resources may still exist, as they do not after `terraform destroy`.

    A state that is missed for the first time is dated ``stamp``.
    """
    return [
        replace(known, resources=left, vanished_at=known.vanished_at or stamp)
        for known in suspects
        if (left := remaining(known, answers))
    ]


def remaining(known: KnownState, answers: Mapping[Read, Answer]) -> frozenset[Ref]:
    """Return the state's resources that the cloud's lists do not rule out.

    A service that refuses access is left out. That refusal is a gap of its own, or else the service is not compared.
    """
    answered = ((ref, answers.get(read_for(ref), UNASKED)) for ref in known.resources)
    return frozenset(ref for ref, answer in answered if not (answer.rules_out(ref) or answer.cure))


def gap(known: KnownState) -> Gap:
    assert known.vanished_at is not None
    message = (
        f"{known.name} is gone or empty, but {count(len(known.resources), 'resource')} that it managed may still "
        f"exist. driftd first noticed on {known.vanished_at:%Y-%m-%d}. Restore it. If that was meant, delete or import "
        "what it managed, or add it to `exclude_states`."
    )
    project = next(iter(known.projects)) if len(known.projects) == 1 else None
    return Gap(Reason.STATE_VANISHED, message, source=known.name, project=project)
