"""Serve the daemon's routes with waitress. All are read-only, and none calls Google."""

import io
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import TcpWSGIServer

from driftd.config.values import split_address
from driftd.daemon.monitor import Monitor
from driftd.model.errors import ConfigError, describe_bug
from driftd.report.html import CONTENT_SECURITY_POLICY
from driftd.runtime.logs import log

MAX_CONNECTIONS = 128
"""Connections are limited because they use the same file descriptors as scans."""
MAX_SECONDS = 60
"""The time limit covers the request and the response together, so a slow client gains nothing."""

_SENDS_A_TURN = 2
"""This is enough for the headers and a small body."""
_TEXT = "text/plain; charset=utf-8"
_NOT_YET = (HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, b"no scan has ended yet\n")
_HEADERS = {
    "Allow": "GET, HEAD",
    "Cache-Control": "no-store",
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
}

HealthCheck = Callable[[], str | None]
"""A health check returns why the daemon needs a restart, or None."""


@contextmanager
def serving(address: str, monitor: Monitor, health: HealthCheck) -> Iterator[str]:
    """Serve in the background for the length of the block, and yield the URL. Raises ConfigError."""
    channels: dict[int, Any] = {}
    listener = _bind(address)
    server = _Server(
        partial(_application, monitor, health),
        channels,
        _sock=listener,
        bind_socket=False,
        sockinfo=(listener.family, listener.type, listener.proto, listener.getsockname()),
        # Otherwise waitress would look up its default address, which it does not use.
        listen="",
        ident="driftd",
        threads=16,
        # At its own limit waitress stops accepting, which would let idle clients shut out the probes.
        connection_limit=MAX_CONNECTIONS + 32,
        max_request_body_size=1 << 16,
        asyncore_use_poll=True,
        log_socket_errors=False,
    )
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield f"http://{address.rpartition(':')[0] or '0.0.0.0'}:{listener.getsockname()[1]}"
    finally:
        server.task_dispatcher.shutdown(timeout=1)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join()


def _bind(address: str) -> socket.socket:
    host, port = split_address(address)
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        # The socket module raises TypeError for a host name that it cannot encode.
        cause = error.strerror if isinstance(error, OSError) else "not a host name"
        raise ConfigError(f"Cannot listen on {address} ({cause}). Change --listen.") from None
    return listener


class _Channel(HTTPChannel):
    """Makes clients take turns. One thread serves all, and waitress stays with a client as long as that keeps up."""

    _sends_left = _SENDS_A_TURN

    def handle_write(self) -> None:
        self._sends_left = _SENDS_A_TURN
        super().handle_write()

    def send(self, data: bytes, do_close: bool = True) -> int:
        """Send nothing once the turn is over, as if the client's buffer were full."""
        self._sends_left -= 1
        return super().send(data, do_close) if self._sends_left >= 0 else 0


class _Server(TcpWSGIServer):
    """Adds the two limits on connections. waitress itself closes only those that are idle."""

    channel_class = _Channel
    # The type stubs have these two wrong.
    active_channels: Any
    trigger: Any

    def readable(self) -> bool:
        """Disconnect the clients that are past a limit. waitress calls this on every turn of its loop."""
        for newer, channel in enumerate(reversed(self.active_channels.values())):
            if newer >= MAX_CONNECTIONS or abs(time.time() - channel.creation_time) > MAX_SECONDS:
                with suppress(OSError):
                    channel.socket.shutdown(socket.SHUT_RDWR)
        return super().readable()

    def add_task(self, task: Any) -> None:
        """Turn keep-alive off. The time limit could otherwise cut a later scrape on the same connection short."""
        task.requests[0].headers["CONNECTION"] = "close"
        super().add_task(task)


def _application(
    monitor: Monitor, health: HealthCheck, request: WSGIEnvironment, start_response: StartResponse
) -> Iterable[bytes]:
    try:
        status, content_type, body = _route(monitor, health, request)
    except Exception as error:  # noqa: BLE001 - waitress would log the error's text, which may quote a state
        log.error("request failed", cause=describe_bug(error))
        status, content_type, body = HTTPStatus.INTERNAL_SERVER_ERROR, _TEXT, b"the request failed\n"
    headers = {"Content-Type": content_type, "Content-Length": str(len(body)), **_HEADERS}
    start_response(f"{status.value} {status.phrase}", list(headers.items()))
    # waitress sends a file without tying up a thread, and without copying a large body to the disk.
    return [] if request["REQUEST_METHOD"] == "HEAD" else request["wsgi.file_wrapper"](io.BytesIO(body))


def _route(monitor: Monitor, health: HealthCheck, request: WSGIEnvironment) -> tuple[HTTPStatus, str, bytes]:
    if request["REQUEST_METHOD"] not in ("GET", "HEAD"):
        return HTTPStatus.METHOD_NOT_ALLOWED, _TEXT, b"every route is read-only\n"
    published = monitor.published
    match request["PATH_INFO"]:
        case "/":
            page = published.page.render(dict(parse_qsl(request["QUERY_STRING"])), datetime.now(UTC), health())
            return HTTPStatus.OK, "text/html; charset=utf-8", page.encode()
        case "/edition":
            return HTTPStatus.OK, _TEXT, f"{published.page.edition(health())}\n".encode()
        case "/metrics":
            return HTTPStatus.OK, "text/plain; version=0.0.4; charset=utf-8", published.metrics
        case "/api/v1/report":
            return (HTTPStatus.OK, "application/json", published.report) if published.report else _NOT_YET
        case "/readyz":
            return (HTTPStatus.OK, _TEXT, b"ok\n") if published.ready else _NOT_YET
        case "/healthz":
            problem = health()
            return HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK, _TEXT, f"{problem or 'ok'}\n".encode()
    return HTTPStatus.NOT_FOUND, _TEXT, b"not found\n"
