"""The overrides of each kind."""

from driftd.catalog.compute.service import COMPUTE

OVERRIDES = {name: kind.overrides for name, kind in COMPUTE.by_name.items() if "." not in name}
