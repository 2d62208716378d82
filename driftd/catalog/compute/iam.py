"""The IAM members, bindings and policies of every Compute kind that has them."""

from driftd.catalog.compute.declare import part
from driftd.catalog.grants import GRANTS
from driftd.catalog.index import INDEX

KINDS = tuple(
    part(name, layout, **options)
    for parent in INDEX
    for layout, options in GRANTS.values()
    if (name := f"{parent}.{layout.collection}") in INDEX
)
