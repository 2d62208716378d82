"""A loopback server whose replies a test scripts, and small imitations of the object stores."""

import json
import ssl
import threading
import zlib
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes = b""


@dataclass
class Reply:
    body: bytes | dict = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    """``None`` leaves a header out."""


@dataclass
class Server:
    answer: object
    url: str = ""
    requests: list = field(default_factory=list)
    bodies: list = field(default_factory=list)
    first: list = field(default_factory=list)
    """Replies to give before ``answer`` is asked."""
    keeps_connections: bool = False


@contextmanager
def serving(answer, certificate=None, client_certificate=None):
    script = Server(answer)

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        @property
        def protocol_version(self):
            return "HTTP/1.1" if script.keeps_connections else "HTTP/1.0"

        def do_GET(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = urlsplit(self.path)
            request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, sent)
            script.requests.append(request)
            reply = script.first.pop(0) if script.first else script.answer(request)
            body = json.dumps(reply.body).encode() if isinstance(reply.body, dict) else reply.body
            self.send_response_only(reply.status)
            for name, value in ({"Content-Length": len(body), "Date": self.date_time_string()} | reply.headers).items():
                if value is not None:
                    self.send_header(name, str(value))
            if self.command != "HEAD":
                script.bodies.append(body)
            self.end_headers()
            with suppress(BrokenPipeError, ConnectionResetError):  # A client may refuse a body for its size.
                self.wfile.write(b"" if self.command == "HEAD" else body)

        do_HEAD = do_POST = do_PUT = do_DELETE = do_LOCK = do_CONNECT = do_GET  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(64)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            if client_certificate:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client_certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        script.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield script
        finally:
            server.shutdown()


def redirect(url):
    return Reply(status=302, headers={"Location": url})


def gcs(objects):
    """The bucket ``b``. A value is an object's bytes, or a status to fail with. Listings come two to a page."""

    def answer(request):
        _, _, name = request.path.partition("/b/b/o/")
        if request.path.endswith("/b/b/o"):
            names, more = _page(objects, request.query.get("prefix", ""), request.query.get("pageToken"))
            return Reply({"items": [{"name": name} for name in names]} | ({"nextPageToken": more} if more else {}))
        if isinstance(data := objects.get(name, 404), int):
            return Reply({"error": {"message": "no"}}, data)
        if request.query.get("alt") == "media":
            return Reply(data)
        return Reply({"name": name, "generation": zlib.crc32(data), "size": len(data), "updated": _WRITTEN})

    return answer


def s3(objects):
    def answer(request):
        if request.query.get("list-type"):
            names, more = _page(objects, request.query.get("prefix", ""), request.query.get("continuation-token"))
            rest = f"<Size>1</Size><LastModified>{_WRITTEN}</LastModified>"
            items = "".join(f"<Contents><Key>{name}</Key>{rest}</Contents>" for name in names)
            token = f"<NextContinuationToken>{more}</NextContinuationToken>" if more else ""
            items += f"<IsTruncated>{str(bool(more)).lower()}</IsTruncated>"
            return Reply(f"<ListBucketResult>{items}{token}</ListBucketResult>".encode())
        if isinstance(data := objects.get(request.path.removeprefix("/b/"), 404), int):
            return Reply(b"<Error/>", data)
        return Reply(data, headers={"ETag": f'"{zlib.crc32(data)}"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"})

    return answer


def use_s3(monkeypatch, url):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


_WRITTEN = "2026-01-01T00:00:00.000Z"


def _page(objects, prefix, token):
    names, start = sorted(name for name in objects if name.startswith(prefix)), int(token or 0)
    return names[start : start + 2], str(start + 2) if names[start + 2 :] else None
