"""By kind, what people have added to the generated facts. A kind that needs nothing has no entry."""

from driftd.catalog.compute import balancers, groups, instances, networks, policies, projects, routing, storage
from driftd.catalog.overrides import Table

OVERRIDES: dict[str, Table] = {
    kind: table
    for family in (balancers, instances, networks, policies, projects, routing, groups, storage)
    for kind, table in family.TABLES.items()
}
