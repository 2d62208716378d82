"""The object that tests hold: a cloud, the server in front of it, and the controls of both."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Self

from driftd.sim.api import answer
from driftd.sim.cloud import Cloud
from driftd.sim.faults import Fault, FaultKind, choose
from driftd.sim.messages import Body, Reply, Request
from driftd.sim.server import Server


def _now() -> datetime:
    return datetime.now(UTC)


class Simulator(Cloud):
    """Serves `/compute/v1/` and `/compute/beta/` at `url` for the length of a `with` block.

    `world` maps relative resource paths to API bodies, and is copied. It and every other attribute may be changed
    between requests, or from `on_request`, which is called with the method and path before each one is served.
    `abandoned` holds the paths of VMs that have left their group but keep its metadata, and `grouped` maps the
    path of each unmanaged instance group to those of its VMs.

    A missing rule, association or route policy is a 404, which is all that the provider takes for "gone". Google
    answers 400 `invalid` with the same message, and so does this once `absent_parts_are_invalid` is set.
    """

    def __init__(
        self,
        world: Mapping[str, Body] | None = None,
        *,
        page_size: int = 500,
        latency: float = 0.0,
        clock: Callable[[], datetime] = _now,
        port: int = 0,
    ) -> None:
        # Through JSON, since `deepcopy` is slower and would keep a list that two bodies share shared.
        super().__init__(json.loads(json.dumps(dict(world or {}))), clock, page_size)
        self.latency = latency
        self.date: Callable[[], datetime] = lambda: max(_now(), self.clock())
        """For the `Date` header. A `clock` in the past only backdates what is created."""
        self.requests: list[Request] = []
        self.faults: list[Fault] = []
        self.on_request: Callable[[str, str], object] | None = None
        self._seen: Counter[Fault] = Counter()
        self._lock = threading.Lock()
        self._server = Server(port, self._serve, lambda: self.date())
        self.url = f"http://127.0.0.1:{self._server.port}"

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()

    def _serve(self, request: Request) -> tuple[Reply, Fault | None]:
        # Both outside the lock, so that requests wait side by side as they do on a real network.
        if self.on_request:
            self.on_request(request.method, request.path)
        if self.latency:
            self._server.closing.wait(self.latency)
        with self._lock:
            fault = choose(self.faults, request, self._seen)
            reply = answer(self, request, fault)
            kind = fault.kind if fault else None
            if kind == FaultKind.GARBAGE:
                reply = Reply.html(200, "Sign in to this network")
            self.requests.append(replace(request, status=0 if kind == FaultKind.RESET else reply.status))
        return reply, fault
