"""The simulator as tests use it: the store, the server and the list of services."""

import json
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Protocol, Self

from driftd.sim.compute import api as compute
from driftd.sim.compute import operations
from driftd.sim.compute.cloud import Cloud
from driftd.sim.compute.operations import Call
from driftd.sim.compute.paths import Target
from driftd.sim.errors import ApiError
from driftd.sim.faults import LIST_FAULTS, REFUSALS, Fault, FaultKind, api_disabled, choose
from driftd.sim.logging import api as logging
from driftd.sim.messages import Body, Request, Response
from driftd.sim.rest import api as rest
from driftd.sim.rest import changes
from driftd.sim.rest.quirks import asks_for_secret
from driftd.sim.server import Server


class Service(Protocol):
    """The `api` module in a service's folder."""

    def parse(self, request: Request, /) -> Request:
        """Return the request as it is logged and matched against faults."""

    def list_faults(self, request: Request, /) -> frozenset[FaultKind]:
        """Return those of `LIST_FAULTS` that `answer` can apply to this request."""

    def answer(self, store: "Simulator", request: Request, fault: Fault | None, /) -> Response:
        """Serve the request, or raise `ApiError`."""


class PrefixedService(Service, Protocol):
    """This service is given the requests whose paths start with `PREFIX`, and words its refusals as Compute does."""

    NAME: str
    TITLE: str
    PREFIX: str

    def deny(self, store: "Simulator", request: Request, /) -> Response:
        """Refuse the request for lack of a permission."""


_PREFIXED: tuple[PrefixedService, ...] = (compute, logging)
_COMPUTE = "//compute.googleapis.com/"


def _now() -> datetime:
    return datetime.now(UTC)


class Simulator(Cloud):
    """Serves `/compute/v1/`, `/compute/beta/` and `/v2/entries:list` at `url` for the length of a `with` block.

    `world` maps relative resource paths to API bodies, and is copied. It and every other attribute may be changed
    between requests, or from `on_request`, which is called with the method and path before each one is served.
    `abandoned` holds the paths of VMs that have left their group but keep its metadata, and `grouped` maps the
    path of each unmanaged instance group to those of its VMs.

    A path of another service is `//HOST/PATH`, in the world, in `requests` and in a fault's glob. It is served at
    `/HOST/VERSION/PATH`, for reading only. An IAM policy is at `RESOURCE/iamPolicy`.

    Each write is recorded as made by `caller`, in `operations` (by path) and `log_entries`. Past operations that the
    given world holds, at `projects/P/SCOPE/operations/NAME`, are moved to `operations` and logged at the start.
    An `empty-page` fault gives either list an empty page with a token before each real one.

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
        bodies = {path.removeprefix(_COMPUTE): body for path, body in (world or {}).items()}
        super().__init__(json.loads(json.dumps(bodies)), clock, page_size)
        operations.load_past(self)
        self.latency = latency
        self.date: Callable[[], datetime] = lambda: max(_now(), self.clock())
        """The time in the `Date` header. A `clock` in the past only backdates what is created."""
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

    @property
    def secret_reads(self) -> list[Request]:
        """These requests asked for a secret's payload, a key or an auth string, whatever the answer was."""
        return list(filter(asks_for_secret, self.requests))

    def record(
        self, path: str, operation: str = "patch", *, caller: str | None = None, agent: str = "", failed: bool = False
    ) -> Body:
        """Record an edit that was made directly in `world`, and return its operation.

        The path of a part stands for its parent. `caller` is `self.caller` unless given: empty names nobody, and
        `system` makes a system event.
        """
        target = Target.of_resource(path)
        if target is None:
            raise ValueError(f"{path} is not the path of a resource")
        call = Call(target, operation, self.caller if caller is None else caller, agent)
        with self._lock:
            return operations.record(self, call, failed=failed)

    def edit(
        self, path: str, patch: Body, *, verb: str = "", caller: str = "", agent: str = "", logged: bool = True
    ) -> None:
        """Merge a patch into the body at a `//HOST/PATH`, which is made if absent, and log that as its service does.

        In the patch, `None` removes a key and a list replaces a list. The log says `create` or `update`, or `verb`.
        """
        with self._lock:
            verb = verb or ("update" if path in self.world else "create")
            before = self.world.get(path, {})
            changes.edit(self, path, patch)
            if logged:
                changes.log(self, path, verb, caller or self.caller, agent, before)

    def delete(self, path: str, *, caller: str = "", agent: str = "", logged: bool = True) -> None:
        """Delete the body at a `//HOST/PATH` with all that is below it, and log that as its service does."""
        with self._lock:
            if logged:
                changes.log(self, path, "delete", caller or self.caller, agent, self.world[path])
            changes.delete(self, path)

    def _serve(self, request: Request) -> tuple[Response, Fault | None]:
        service: Service = rest if rest.serves(request.path) else _by_prefix(request.path)
        refuse = rest.refuse if service is rest else partial(_refuse, _by_prefix(request.path))
        request = service.parse(request)
        # Both are outside the lock, so that requests wait side by side as they do on a real network.
        if self.on_request:
            self.on_request(request.method, request.path)
        if self.latency:
            self._server.closing.wait(self.latency)
        with self._lock:
            inapplicable = LIST_FAULTS - service.list_faults(request)
            fault = choose((each for each in self.faults if each.kind not in inapplicable), request, self._seen)
            response = (fault and refuse(self, request, fault.kind)) or self._answer(service, request, fault)
            kind = fault.kind if fault else None
            if kind == FaultKind.GARBAGE:
                response = Response.html(200, "Sign in to this network")
            self.requests.append(replace(request, status=0 if kind == FaultKind.RESET else response.status))
        return response, fault

    def _answer(self, service: Service, request: Request, fault: Fault | None) -> Response:
        if fault and fault.kind in REFUSALS:
            return REFUSALS[fault.kind](request)
        try:
            return service.answer(self, request, fault)
        except ApiError as error:
            return error.response


def _by_prefix(path: str) -> PrefixedService:
    return next((each for each in _PREFIXED if path.startswith(each.PREFIX)), _PREFIXED[0])


def _refuse(service: PrefixedService, store: Simulator, request: Request, kind: str) -> Response | None:
    if kind == FaultKind.API_DISABLED:
        return api_disabled(request, service.NAME, service.TITLE)
    return service.deny(store, request) if kind == FaultKind.PERMISSION_DENIED else None
