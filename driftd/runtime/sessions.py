"""Make a ``requests`` session give up at the current deadline, and recognise its TLS failures.

Its own ``timeout`` limits only each silence, so a server that sends a byte now and then could hold a thread and a
socket for ever. Looking up a name is left to the resolver's own limits.
"""

import http.client
import io
import socket
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

import requests

from driftd.runtime.deadline import current_deadline

_SHORTEST_TIMEOUT = 0.001
"""A timeout of 0 would make the socket non-blocking instead."""


def end_at_deadline(session: requests.Session) -> None:
    """From now on, a request raises an OSError once ``current_deadline`` has passed.

    The session's adapters are changed in place. One may hold a client certificate, and be replaced when that is.
    """
    choose = session.get_adapter

    def get_adapter(url: str) -> Any:
        _refuse_if_late()
        adapter: Any = choose(url)
        adapter.get_connection_with_tls_context = partial(_pool, adapter)
        return adapter

    session.get_adapter = get_adapter  # type: ignore[method-assign]


def end_pools_at_deadline(pool_classes: dict[str, Any]) -> None:
    """Do the same for a client that uses urllib3 directly. Its pool class for each scheme is replaced in place."""
    for scheme, pool in pool_classes.items():
        pool_classes[scheme] = type(pool.__name__, (pool,), {"ConnectionCls": _with_deadline(pool.ConnectionCls)})


def read_environment_once(session: requests.Session) -> None:
    """Look up proxies and trusted authorities once for each server. That is a third of a request's CPU time."""
    merge = session.merge_environment_settings
    known: dict[object, Any] = {}

    def merge_once(url: str, proxies: Any, *options: Any) -> Any:
        key = urlsplit(url)[:2], tuple((proxies or {}).items()), options
        if key not in known:
            known[key] = merge(url, proxies, *options)
        return known[key]

    session.merge_environment_settings = merge_once  # type: ignore[method-assign, assignment]


def _pool(adapter: Any, *arguments: Any, **options: Any) -> Any:
    pool = type(adapter).get_connection_with_tls_context(adapter, *arguments, **options)
    pool.ConnectionCls = _with_deadline(type(pool).ConnectionCls)
    return pool


@cache
def _with_deadline(connection: type) -> type:
    """Subclass one of urllib3's connection classes (HTTP, HTTPS or SOCKS) so that it keeps to the deadline."""
    return type(connection.__name__, (_Connection, connection), {})


class _Response(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp = io.BufferedReader(_Reader(sock, self.fp.detach()))


class _Connection:
    response_class = _Response

    @property
    def timeout(self) -> float | None:
        """Return the timeout for connecting, the TLS handshake and sending."""
        return _shortened(self._timeout)

    @timeout.setter
    def timeout(self, seconds: float | None) -> None:
        self._timeout = seconds


class _Reader(io.RawIOBase):
    """Checks the deadline before each read of a response, headers included."""

    def __init__(self, sock: socket.socket, stream: io.RawIOBase) -> None:
        self._socket, self._stream, self._timeout = sock, stream, sock.gettimeout()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any, /) -> int | None:
        _refuse_if_late()
        self._socket.settimeout(_shortened(self._timeout))
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


def _shortened(timeout: float | None) -> float | None:
    """Cut a timeout down to the time left. driftd and Google's libraries give every request a timeout."""
    if not isinstance(timeout, int | float):
        return timeout
    return max(_SHORTEST_TIMEOUT, min(timeout, current_deadline().remaining))


def _refuse_if_late() -> None:
    if not current_deadline().remaining:
        raise TimeoutError("the deadline has passed")


def is_ca_file_unusable(error: OSError) -> bool:
    """Return whether the file of trusted authorities is missing, or holds no certificate. Only the text says so."""
    return any(words in str(error) for words in ("CA certificate bundle", "NO_CERTIFICATE_OR_CRL_FOUND"))
