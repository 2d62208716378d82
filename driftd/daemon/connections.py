"""Limit the daemon's connections in number and in time. They draw on the same descriptors as its scans."""

import socket
import threading
import time
from contextlib import suppress

MOST = 128
SECONDS = 60
"""For the request and the reply together, so that a client gains nothing by going slowly."""


class Connections:
    """The open connections, oldest first. Safe to share between threads."""

    def __init__(self) -> None:
        self._opened: dict[socket.socket, float] = {}
        self._changed = threading.Condition()

    def add(self, connection: socket.socket) -> None:
        """At the limit the oldest makes way. Refusing the new one would let idle clients shut out the probes."""
        with self._changed:
            if len(self._opened) >= MOST:
                _cut_off(next(iter(self._opened)))
                self._changed.wait_for(lambda: len(self._opened) < MOST)
            self._opened[connection] = time.monotonic()

    def remove(self, connection: socket.socket) -> None:
        """Call this before closing it."""
        with self._changed:
            self._opened.pop(connection, None)
            self._changed.notify()

    def cut_off_overdue(self) -> None:
        with self._changed:
            for connection, opened in self._opened.items():
                if time.monotonic() - opened > SECONDS:
                    _cut_off(connection)


def _cut_off(connection: socket.socket) -> None:
    """Wakes the thread that serves the connection, which then closes it."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
