"""Limit the requests in flight, without letting those that have stalled stop all the others."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from driftd.gcp.transport import ApiReply

_SHORTEST_STALL = 5.0
_TIMES_THE_SLOWEST = 4
"""A request has stalled once it has taken this many times the slowest good reply, and at least the seconds above."""
_SPARE = 2
"""How many requests may be under way beside the stalled ones, once those hold every slot."""


class Slots:
    """A semaphore for requests that grants spare slots when all the others have stalled. Threads may share it."""

    def __init__(self, count: int) -> None:
        self._count, self._held = count, 0
        self._sent_at: list[float] = []
        self._slowest = 0.0
        self._changed = threading.Condition()
        self._first_in_line = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Wait for a slot, and hold it for the length of the block."""
        with self._first_in_line, self._changed:
            while not self._has_room():
                # Nothing announces that a request has stalled. Only the first waiting thread polls for it.
                self._changed.wait(_SHORTEST_STALL / 10)
            self._held += 1
        try:
            yield
        finally:
            with self._changed:
                self._held -= 1
                self._changed.notify()

    def timed(self, send: Callable[[], ApiReply]) -> ApiReply:
        """Send a request and time it. Loading a client or decoding a page holds a slot too, but is never a stall."""
        with self._changed:
            self._sent_at.append(started := time.monotonic())
        reply = None
        try:
            return (reply := send())
        finally:
            with self._changed:
                self._sent_at.remove(started)
                if reply and reply.status == 200:
                    self._slowest = max(self._slowest, time.monotonic() - started)

    def _has_room(self) -> bool:
        if self._held < self._count:
            return True
        long_ago = time.monotonic() - max(_SHORTEST_STALL, _TIMES_THE_SLOWEST * self._slowest)
        stalled = sum(sent < long_ago for sent in self._sent_at)
        return stalled >= self._count and self._held - stalled < min(_SPARE, self._count)
