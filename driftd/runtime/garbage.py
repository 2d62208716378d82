"""Keep the garbage collector's pauses short. A large estate is millions of objects, and almost no cycles."""

import gc
import sys

_NEVER = 2**31 - 1
_GROWTH = 1.5


def collect_only_young_objects() -> None:
    """Turn off full collections. Use this only in driftd's own process, with a ``Collector`` if it runs for long."""
    # At the default of 700, looking for cycles doubles a scan's time. Far above this, one pause holds up a probe.
    gc.set_threshold(50_000, 2, _NEVER)


class Collector:
    """Runs a full collection only once memory has grown by half, since that stops every thread for seconds."""

    def __init__(self) -> None:
        self._blocks: int | None = None

    def collect(self) -> None:
        """Collect garbage. Call this between scans."""
        gc.collect(1)
        if self._blocks is None:
            self._blocks = sys.getallocatedblocks()
        elif sys.getallocatedblocks() > _GROWTH * self._blocks:
            gc.collect()
            self._blocks = sys.getallocatedblocks()
