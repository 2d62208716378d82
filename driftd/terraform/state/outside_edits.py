"""What a plan's refresh found changed, beside what the plan will make of it."""

from collections.abc import Iterator

from msgspec.structs import replace

from driftd.model.findings import Basis
from driftd.model.plans import OutsideEdit
from driftd.model.resources import Claim
from driftd.terraform.state.claims import to_state
from driftd.terraform.state.objects import Object
from driftd.terraform.state.shown import edited_objects


def read_outside_edits(text: str, source: str) -> Iterator[OutsideEdit]:
    def claim(item: Object | None) -> Claim | None:
        return next(iter(to_state([item] if item else [], source, Basis.PLAN, None, None).claims), None)

    for objects in edited_objects(text):
        stored, found, planned = map(claim, objects)
        if stored and planned and (found or objects[1] is None):
            secrets = planned.sensitive | stored.sensitive
            yield OutsideEdit(stored.resource, found.resource if found else None, replace(planned, sensitive=secrets))
