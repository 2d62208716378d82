"""An HTTP front for the simulator that keeps its replies as they go on the wire, so that serving costs almost nothing.

A write drops the replies of its own project only, which is enough for estates whose projects do not touch each other.
"""

import asyncio
import gzip
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from urllib.parse import parse_qsl, quote

from driftd.sim import Request
from driftd.sim.compute import api as compute
from driftd.sim.rest import api as rest

LATENCY = 0.1

# These make no difference to the simulator's reply, and each client sends its own choice of them.
_IGNORED = {
    *(("alt", "json"), ("prettyPrint", "false"), ("maxResults", "500")),
    *(("returnPartialSuccess", "true"), ("includeAllScopes", "true")),
}
_FEED = "/aggregated/operations"


@dataclass(frozen=True)
class _Message:
    """A request or a reply."""

    first_line: str
    headers: dict[str, str]
    body: bytes = b""

    @classmethod
    async def read(cls, reader: asyncio.StreamReader) -> "_Message":
        first_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        return cls(first_line, headers, await reader.readexactly(int(headers.get("content-length", 0))))

    def write(self, writer: asyncio.StreamWriter) -> None:
        # driftd takes the API's clock from a reply's date, so that cannot be a kept one.
        headers = self.headers | {"date": formatdate(usegmt=True)}
        head = "\r\n".join([self.first_line, *(f"{name}: {value}" for name, value in headers.items()), "\r\n"])
        writer.write(head.encode("latin-1") + self.body)

    @property
    def content(self) -> bytes:
        return gzip.decompress(self.body) if "content-encoding" in self.headers else self.body


@dataclass(frozen=True)
class _Key:
    method: str
    path: str
    query: frozenset[tuple[str, str]]
    body: bytes
    compressed: bool

    @classmethod
    def of(cls, request: _Message) -> "_Key":
        method, target, _ = request.first_line.split()
        path, _, query = target.partition("?")
        compressed = all("gzip" in request.headers.get(name, "") for name in ("accept-encoding", "user-agent"))
        return cls(method, path, frozenset(parse_qsl(query)) - _IGNORED, request.body, compressed)

    @property
    def project(self) -> str:
        return self.path.partition("/projects/")[2].partition("/")[0]

    @property
    def is_write(self) -> bool:
        service = rest if rest.serves(self.path) else compute
        return service.parse(Request(self.method, self.path, {}, {}, self.body)).is_write


@dataclass
class Traffic:
    reads: int = 0
    uncached: int = 0
    feed_reads: list[str] = field(default_factory=list)
    """This holds the project of each read that was for operations."""


class Cache:
    def __init__(self, simulator_port: int) -> None:
        self._port = simulator_port
        self._replies: defaultdict[str, dict[_Key, _Message]] = defaultdict(dict)
        self._traffic = Traffic()
        self._sent: list[_Message] = []
        self._last_sent: list[_Message] = []
        self._polled: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        # Otherwise a read that overlaps a write could be kept after it.
        self._one_at_a_time = asyncio.Lock()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer one connection's requests. Each reply is as of the request's arrival, and leaves after the latency."""
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while True:
                request = await _Message.read(reader)
                reply, _ = await asyncio.gather(self._answer(request), asyncio.sleep(LATENCY))
                reply.write(writer)
                await writer.drain()
        writer.close()

    async def warm(self, lists: Iterable[str], resources: Iterable[str]) -> None:
        """Fetch every page of the lists, compressed as for driftd, and the resources, plain as for Terraform."""
        for path in lists:
            query: str | None = ""
            while query is not None:
                page = await self._fetch(_get(path + query, {"accept-encoding": "gzip", "user-agent": "gzip"}))
                token = json.loads(page.content).get("nextPageToken")
                query = f"{'&' if '?' in path else '?'}pageToken={quote(token)}" if token else None
        for path in resources:
            await self._fetch(_get(path, {}))

    def take_traffic(self) -> Traffic:
        taken, self._traffic = self._traffic, Traffic()
        self._last_sent, self._sent = self._sent, []
        return taken

    def last_replies(self) -> Iterator[bytes]:
        """Yield the JSON of each read in the traffic that was last taken."""
        return (reply.content for reply in self._last_sent)

    async def next_poll(self, project: str) -> None:
        """Return once a read of the project's operations has its answer, so that a write made now is not in it."""
        self._polled[project].clear()
        await self._polled[project].wait()

    async def _answer(self, request: _Message) -> _Message:
        key = _Key.of(request)
        if key.is_write:
            return await self._fetch(request)
        if (reply := self._replies[key.project].get(key)) is None:
            self._traffic.uncached += 1
            reply = await self._fetch(request)
        self._traffic.reads += 1
        self._sent.append(reply)
        if key.path.endswith(_FEED):
            self._traffic.feed_reads.append(key.project)
            self._polled[key.project].set()
        return reply

    async def _fetch(self, request: _Message) -> _Message:
        key = _Key.of(request)
        async with self._one_at_a_time:
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
            request.write(writer)
            reply = await _Message.read(reader)
            writer.close()
            if key.is_write:
                self._replies[key.project].clear()
            else:
                self._replies[key.project][key] = reply
        return reply


def _get(path: str, headers: dict[str, str]) -> _Message:
    return _Message(f"GET /compute/v1/{path} HTTP/1.1", headers)
