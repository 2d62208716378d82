"""What Compute's discovery document says of each collection. `make generate` writes collections.json."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from driftd.sim.compute.paths import Target


@dataclass(frozen=True)
class Collection:
    """A collection in one type of scope. A kind is empty where the real response has none."""

    kind: str = ""
    fingerprints: Sequence[str] = ()
    methods: Sequence[str] = ()
    """The methods that it has among getIamPolicy and setLabels."""
    list_kind: str = ""
    list_fields: Sequence[str] = ()
    """The fields that its list has among id, selfLink and unreachables."""
    scoped_key: str = ""
    """The key under which each scope of an aggregated list holds its items."""


COLLECTIONS = {
    tuple(key.split()): Collection(**facts)
    for key, facts in json.loads(files(__package__).joinpath("collections.json").read_text()).items()
}
"""Collections by name and type of scope: global, regions, zones, aggregated, or locations (in no project)."""


def collection_of(target: Target) -> Collection | None:
    return COLLECTIONS.get((target.collection, target.scope.partition("/")[0] if target.project else "locations"))


def collection_or_default(target: Target) -> Collection:
    """Return the target's collection. One that v1 lacks is taken to have no optional methods or fields."""
    return collection_of(target) or Collection()
