"""How fast each project may be asked. Its quota is shared with the user's own applies."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

_SLOWEST = 1 / 16
_SECONDS_TO_RECOVER = 60
"""From being throttled to the full rate again. Google's quota refills by the minute."""


@dataclass
class _Account:
    tokens: float
    pace: float
    """The share of the full rate that is allowed now."""
    updated: float


class Budget:
    """A token bucket per project. It outlives a scan, so that scans in quick succession share it."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second, self._clock = per_minute / 60, clock
        self._burst = max(1.0, per_minute / 6)
        self._accounts: dict[str, _Account] = {}
        self._lock = threading.Lock()

    def reserve(self, project: str, patience: float) -> float | None:
        """Book one request, and return the seconds to wait before it. ``None`` if that would exceed ``patience``."""
        with self._lock:
            account = self._current(project)
            wait = max(0.0, (1 - account.tokens) / (self._per_second * account.pace))
            if wait > patience:
                return None
            account.tokens -= 1
            return wait

    def throttled(self, project: str) -> None:
        """Halve the rate, and give up what was saved for a burst."""
        with self._lock:
            account = self._current(project)
            account.pace, account.tokens = max(_SLOWEST, account.pace / 2), min(account.tokens, 0.0)

    def _current(self, project: str) -> _Account:
        now = self._clock()
        account = self._accounts.setdefault(project, _Account(self._burst, 1.0, now))
        passed, account.updated = now - account.updated, now
        account.tokens = min(self._burst, account.tokens + passed * self._per_second * account.pace)
        account.pace = min(1.0, account.pace + passed / _SECONDS_TO_RECOVER)
        return account
