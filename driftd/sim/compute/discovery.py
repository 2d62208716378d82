"""What Compute's discovery document says of each collection. `make generate` writes collections.json."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files

from driftd.sim.paths import Target


@dataclass(frozen=True)
class Collection:
    """A collection in one type of scope. A kind is empty where the real response has none."""

    kind: str = ""
    fingerprints: Sequence[str] = ()
    methods: Sequence[str] = ()
    """Which it has of PATCH, PUT, getIamPolicy and setLabels."""
    list_kind: str = ""
    list_fields: Sequence[str] = ()
    """Which its list has of id, selfLink and unreachables."""
    scoped_key: str = ""
    """Where each scope of an aggregated list holds its items."""


COLLECTIONS = {
    tuple(key.split()): Collection(**facts)
    for key, facts in json.loads(files(__package__).joinpath("collections.json").read_text()).items()
}
"""By name and type of scope: global, regions, zones, aggregated, or locations for what is in no project."""


def collection_of(target: Target) -> Collection | None:
    return COLLECTIONS.get((target.collection, target.scope.partition("/")[0] if target.project else "locations"))


def facts_of(target: Target) -> Collection:
    """As `collection_of`, but a collection that v1 lacks is taken to have nothing optional."""
    return collection_of(target) or Collection()
