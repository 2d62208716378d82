"""Limit the rate of requests. A project's quota is shared with the user's own applies."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

_SLOWEST = 1 / 16
_SECONDS_TO_RECOVER = 60
"""A throttled key regains its full rate in this time. Google's quota refills by the minute."""


@dataclass
class _Bucket:
    tokens: float
    pace: float
    """The share of the full rate that is allowed now."""
    updated: float


class RateLimiter:
    """A token bucket for each key, such as a project. It outlives a scan, so that scans share it."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic, *, burst: int = 0) -> None:
        """Unless ``burst`` says otherwise, a sixth of a minute's requests may go at once."""
        self._per_second, self._clock = per_minute / 60, clock
        self._burst = burst or max(1.0, per_minute / 6)
        self._buckets: dict[str, _Bucket] = {}
        self._lock = threading.Lock()

    def reserve(self, key: str, max_wait: float) -> float | None:
        """Book a request, and return the seconds to wait before it, or ``None`` if that exceeds ``max_wait``."""
        with self._lock:
            bucket = self._current(key)
            wait = max(0.0, (1 - bucket.tokens) / (self._per_second * bucket.pace))
            if wait > max_wait:
                return None
            bucket.tokens -= 1
            return wait

    def throttled(self, key: str) -> None:
        """Halve the rate, and give up what was saved for a burst."""
        with self._lock:
            bucket = self._current(key)
            bucket.pace, bucket.tokens = max(_SLOWEST, bucket.pace / 2), min(bucket.tokens, 0.0)

    def _current(self, key: str) -> _Bucket:
        now = self._clock()
        bucket = self._buckets.setdefault(key, _Bucket(self._burst, 1.0, now))
        passed, bucket.updated = now - bucket.updated, now
        bucket.tokens = min(self._burst, bucket.tokens + passed * self._per_second * bucket.pace)
        bucket.pace = min(1.0, bucket.pace + passed / _SECONDS_TO_RECOVER)
        return bucket


class ServiceLimiter(RateLimiter):
    """A limiter that also has one budget for all its keys, since some APIs charge every call to the caller."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic, *, in_all: int) -> None:
        super().__init__(per_minute, clock)
        self._shared = RateLimiter(in_all, clock)

    def reserve(self, key: str, max_wait: float) -> float | None:
        own = super().reserve(key, max_wait)
        shared = None if own is None else self._shared.reserve("", max_wait)
        return None if own is None or shared is None else max(own, shared)

    def throttled(self, key: str) -> None:
        super().throttled(key)
        self._shared.throttled("")
