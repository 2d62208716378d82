"""Addresses, and the parts of a load balancer that checks know by name."""

from driftd.catalog.common import read_target
from driftd.catalog.entry import Field
from driftd.catalog.kinds import kind

_TARGET = Field("target", read_target, api=("target",))

ADDRESSES = kind("addresses")
BACKEND_SERVICES = kind("backendServices")
FORWARDING_RULES = kind("forwardingRules", _TARGET)
GLOBAL_FORWARDING_RULES = kind("globalForwardingRules", _TARGET)
