"""The time by which a scan or a repair must end."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        """Return the seconds left, which are never less than 0."""
        return max(0.0, self._end - time.monotonic())

    def shorten(self, seconds: float) -> None:
        """Move the deadline to at most this many seconds from now, for work under way too."""
        self._end = min(self._end, time.monotonic() + seconds)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Make this the ``current_deadline`` of this thread for the length of the block."""
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)


_UNLIMITED = Deadline(math.inf)
_CURRENT = ContextVar("deadline", default=_UNLIMITED)


def current_deadline() -> Deadline:
    """Return the deadline of this thread's work. Clients outlive a scan, so they cannot hold one."""
    return _CURRENT.get()
