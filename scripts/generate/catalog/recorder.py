"""A loopback server that records the provider's writes and calls each one done.

The simulator would refuse the made-up values that a probe sends. This server is the provider's proxy as well, and
refuses to connect it to any other host.
"""

import json
import threading
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

_DONE = {"kind": "compute#operation", "name": "done", "status": "DONE"}


@dataclass(frozen=True)
class Write:
    verb: str
    path: str
    """The path starts below the API's root and version."""
    query: dict[str, str]
    body: Any

    @property
    def method(self) -> str:
        """Return the API's name for the method."""
        last = self.path.rpartition("/")[2]
        if self.verb == "POST" or last.startswith("update"):
            return last
        return {"PUT": "update"}.get(self.verb, self.verb.lower())


class Recorder(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.live: dict[str, Any] = {}
        """A read gets this body, unless its path ends in a key of ``bodies``."""
        self.bodies: dict[str, dict[str, Any]] = {}
        self.writes: list[Write] = []

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Recorder

    def do_CONNECT(self) -> None:
        self.send_error(HTTPStatus.FORBIDDEN)

    def do_GET(self) -> None:
        path = unquote(urlsplit(self.path).path)
        own = (body for end, body in self.server.bodies.items() if path.endswith(f"/{end}"))
        self._reply(_DONE if "/operations/" in path else next(own, self.server.live))

    def do_POST(self) -> None:
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        if "/operations/" not in url.path:
            query = {key: value for key, value in parse_qsl(url.query) if key not in ("alt", "prettyPrint")}
            self.server.writes.append(Write(self.command, url.path.split("/", 3)[3], query, body))
        self._reply(_DONE)

    do_PATCH = do_PUT = do_DELETE = do_POST  # noqa: N815 - The base class finds handlers by these names.

    def _reply(self, body: dict[str, Any]) -> None:
        data = json.dumps(body).encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: Any) -> None:
        """Keep quiet."""
