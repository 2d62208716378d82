"""HTTP on loopback, including the ways in which a response can go wrong on the wire."""

import contextlib
import gzip
import socket
import socketserver
import struct
import sys
import threading
from collections.abc import Callable
from datetime import datetime
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, unquote

from driftd.sim.faults import Fault, FaultKind
from driftd.sim.messages import Request, Response

Serve = Callable[[Request], tuple[Response, Fault | None]]

_DRIPS = 50


class Server(socketserver.ThreadingTCPServer):
    """A threaded server. `HTTPServer` looks up its host name and polls for shutdown, which can each take 0.5 s."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port: int, serve: Serve, clock: Callable[[], datetime]) -> None:
        self.serve, self.clock = serve, clock
        self.closing = threading.Event()
        self._connections: set[socket.socket] = set()
        self._acceptor = threading.Thread(target=self._accept, name="driftd-sim", daemon=True)
        super().__init__(("127.0.0.1", port), _Handler)
        self.port: int = self.socket.getsockname()[1]

    def start(self) -> None:
        self._acceptor.start()

    def stop(self) -> None:
        self.closing.set()
        if self._acceptor.is_alive():
            # A connection is the one portable way to wake a thread that waits for connections.
            with contextlib.suppress(OSError), socket.socket() as waker:
                waker.connect(("127.0.0.1", self.port))
            self._acceptor.join()
        self.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self.closing.is_set():
            self.handle_request()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        # The base class would send FIN first, which turns an injected reset into a clean close.
        self._connections.discard(request)
        request.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _handle(self) -> None:
        path, _, query = self.path.partition("?")
        request = Request(
            method=self.command,
            path=unquote(path).removesuffix("/"),
            query=dict(parse_qsl(query, keep_blank_values=True)),
            headers={key.lower(): value for key, value in self.headers.items()},
            body=self._read_body(),
        )
        response, fault = self.server.serve(request)
        if fault and fault.kind == FaultKind.STALL:
            self.server.closing.wait(fault.seconds)
        if self.server.closing.is_set() or (fault and fault.kind == FaultKind.RESET):
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return

        content = response.content
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        if all("gzip" in request.headers.get(header, "") for header in ("accept-encoding", "user-agent")):
            content = gzip.compress(content, compresslevel=1)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self._write_body(content, fault)

    # CONNECT is answered too, with a 404, so that the simulator can be the proxy that keeps Terraform on loopback.
    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = _handle  # noqa: N815 (names set by http.server)

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def _write_body(self, content: bytes, fault: Fault | None) -> None:
        if fault and fault.kind == FaultKind.TRUNCATED:
            self.wfile.write(content[: len(content) // 2])
            self.close_connection = True
        elif fault and fault.kind == FaultKind.DRIP:
            drips = min(len(content), max(_DRIPS, int(fault.seconds * _DRIPS)))
            for drip in range(drips):
                if self.server.closing.wait(fault.seconds / drips):
                    self.close_connection = True
                    return
                self.wfile.write(content[len(content) * drip // drips : len(content) * (drip + 1) // drips])
        else:
            self.wfile.write(content)

    def date_time_string(self, timestamp: float | None = None) -> str:
        return super().date_time_string(self.server.clock().timestamp())

    def log_message(self, format: str, *args: Any) -> None:  # noqa: A002 (name set by http.server)
        """Stay quiet: `Simulator.requests` is the log."""
