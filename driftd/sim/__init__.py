"""A stateful Compute Engine REST API on loopback, for the demo, tests and benchmarks.

It models what Terraform and driftd can observe, and no more: there is no authentication, quota or schema validation,
Compute's `filter` and field masks are ignored, and every operation has taken effect by the time it is returned. Each
write is also in the audit log at once, which Cloud Logging's `entries.list` serves on the same port.

Each service has a folder, and imports no other service. To add one, give its folder an `api` module that fits
`simulator.Service`, and list that in `simulator._SERVICES`. The server, the faults and the store name no service.
"""

from driftd.sim.faults import Fault, FaultKind
from driftd.sim.messages import Request
from driftd.sim.simulator import Simulator

__all__ = ["Fault", "FaultKind", "Request", "Simulator"]
