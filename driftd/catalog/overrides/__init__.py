"""By kind, what people have added to the generated facts. A kind that needs nothing has no entry."""

from driftd.catalog.overrides import balancing, machines, networking, policies, projects, routing, scaling, storage
from driftd.catalog.overrides.override import Table

OVERRIDES: dict[str, Table] = {
    kind: table
    for family in (balancing, machines, networking, policies, projects, routing, scaling, storage)
    for kind, table in family.TABLES.items()
}
