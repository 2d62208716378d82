"""Replace project numbers in a state with project IDs.

A provider that is given a project's number records the number, except in links that came from the API.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from driftd.model.refs import Ref
from driftd.model.resources import Claim, SharedField, State


def numbers_in(state: State) -> set[str]:
    """Return the numbers that stand for projects in which the state manages something."""
    return set(filter(str.isdigit, state.touched_projects))


def with_project_ids(state: State, ids: Mapping[str, str]) -> State:
    """Return the state with each of these numbers replaced by its project's ID."""

    def respelled(text: str) -> str:
        return re.sub(r"(?<=^projects/)\d+(?=/|$)", lambda number: ids.get(number[0], number[0]), text)

    def claim_with_ids(claim: Claim) -> Claim:
        if claim.ref.project not in ids:
            return claim
        resource = structs.replace(claim.resource, ref=Ref(respelled(claim.ref)))
        return structs.replace(claim, resource=resource, shown_on=tuple(Ref(respelled(ref)) for ref in claim.shown_on))

    def shared_with_ids(shared: SharedField) -> SharedField:
        member = shared.member and type(shared.member)(respelled(shared.member))
        return SharedField(Ref(respelled(shared.subject)), shared.field, member)

    return replace(
        state,
        claims=tuple(map(claim_with_ids, state.claims)),
        shared_fields=tuple(map(shared_with_ids, state.shared_fields)),
        project_ids={**state.project_ids, **ids},
        projects=frozenset(ids.get(project, project) for project in state.projects),
        mentioned_projects=frozenset(ids.get(project, project) for project in state.mentioned_projects),
    )
