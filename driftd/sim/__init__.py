"""A stateful Compute Engine REST API on loopback, for the demo, tests and benchmarks.

It models what Terraform and driftd can observe, and no more: there is no authentication, quota or schema validation,
Compute's `filter` and field masks are ignored, and every operation has taken effect by the time it is returned. Each
write is also in the audit log at once, which Cloud Logging's `entries.list` serves on the same port.

The services beside Compute are served for reading by `rest/`. To add one, list it in
`scripts/generate/simulated_apis.py` and run `make generate`.
"""

from driftd.sim.faults import Fault, FaultKind
from driftd.sim.messages import Request
from driftd.sim.simulator import Simulator

__all__ = ["Fault", "FaultKind", "Request", "Simulator"]
