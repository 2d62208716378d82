"""Moved."""

from driftd.daemon.watch.from_ledger import current_findings
from driftd.ledger.acknowledging import acknowledge

__all__ = ["acknowledge", "current_findings"]
