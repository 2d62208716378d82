"""All of Compute Engine's kinds, gathered from their families."""

from driftd.catalog.compute import balancers, groups, iam, instances, networks, policies, projects, routing, storage
from driftd.catalog.entry import KindSet

_FAMILIES = (balancers, groups, iam, instances, networks, policies, projects, routing, storage)

COMPUTE = KindSet(kind for family in _FAMILIES for kind in family.KINDS)
