"""A stateful Compute Engine REST API on loopback, for the demo, tests and benchmarks.

It models what Terraform and driftd can observe, and no more: there is no authentication, quota or schema validation,
`filter` and field masks are ignored, and every operation has taken effect by the time it is returned.
"""

from driftd.sim.faults import Fault, FaultKind
from driftd.sim.messages import Request
from driftd.sim.simulator import Simulator

__all__ = ["Fault", "FaultKind", "Request", "Simulator"]
