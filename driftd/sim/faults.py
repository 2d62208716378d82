"""Failures to inject. A fault refuses a request, corrupts a list, fails an operation or damages the response.

A response is damaged after the request was served, so a write has taken effect though its caller cannot tell.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase

from driftd.sim.errors import ApiError, not_found
from driftd.sim.messages import Request, Response
from driftd.sim.store import project_number


class FaultKind(StrEnum):
    PERMISSION_DENIED = "permission-denied"
    API_DISABLED = "api-disabled"
    RATE_LIMIT = "rate-limit"
    TOO_MANY_REQUESTS = "too-many-requests"
    UNAUTHENTICATED = "unauthenticated"
    NOT_FOUND = "not-found"
    INTERNAL = "internal"
    BAD_GATEWAY = "bad-gateway"
    UNAVAILABLE = "unavailable"
    BAD_REQUEST = "bad-request"
    NOT_READY = "not-ready"
    UNRELATED = "unrelated"
    """A proxy's own JSON, with status 200."""

    RESET = "reset"
    TRUNCATED = "truncated"
    GARBAGE = "garbage"
    STALL = "stall"
    DRIP = "drip"

    UNREACHABLE = "unreachable"
    PARTIAL = "partial"
    EMPTY_PAGE = "empty-page"
    OMIT = "omit"

    OPERATION_ERROR = "operation-error"
    """The operation is DONE, with an error inside, and nothing was changed."""
    NO_EFFECT = "no-effect"
    """The operation is DONE, and nothing was changed."""
    SLOW_OPERATION = "slow-operation"
    """The operation is RUNNING for `seconds` of simulated time, which only a `get` or `wait` of it moves on."""
    EARLY_WAIT = "early-wait"
    """A `wait` returns at once, as it may when Google is overloaded."""


LIST_FAULTS = frozenset({FaultKind.UNREACHABLE, FaultKind.PARTIAL, FaultKind.EMPTY_PAGE, FaultKind.OMIT})
_WRITES_ONLY = frozenset({FaultKind.OPERATION_ERROR, FaultKind.NO_EFFECT, FaultKind.SLOW_OPERATION})


@dataclass(frozen=True, eq=False)
class Fault:
    """A failure of the requests that match the globs `path` and `method`. The first `skip` pass, then `times` fail.

    `scope` is the zone or region that is `unreachable`, or a glob of the paths to `omit`; without it, all are. A log
    entry is omitted by its `resourceName`.
    `seconds` is the length of a `stall`, `drip` or `slow-operation`.
    """

    kind: str
    path: str = "*"
    method: str = "*"
    times: int | None = None
    skip: int = 0
    scope: str | None = None
    seconds: float = 60.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", FaultKind(self.kind))

    def matches(self, request: Request) -> bool:
        if self.kind in _WRITES_ONLY and not request.is_write:
            return False
        if self.kind == FaultKind.EARLY_WAIT and not request.path.endswith("/wait"):
            return False
        return fnmatchcase(request.path, self.path) and fnmatchcase(request.method, self.method)


def choose(faults: Iterable[Fault], request: Request, seen: Counter[Fault]) -> Fault | None:
    """Return the first matching fault that is due. The count is kept in `seen`, so simulators can share a fault."""
    for fault in faults:
        if fault.matches(request):
            seen[fault] += 1
            turn = seen[fault] - fault.skip
            if turn > 0 and (fault.times is None or turn <= fault.times):
                return fault
    return None


def api_disabled(request: Request, service: str, title: str) -> Response:
    number = project_number(request.path.removeprefix("projects/").partition("/")[0])
    info = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": "SERVICE_DISABLED",
        "domain": "googleapis.com",
        "metadata": {"service": f"{service}.googleapis.com", "consumer": f"projects/{number}"},
    }
    message = f"{title} API has not been used in project {number} before or it is disabled."
    error = ApiError(
        403, "accessNotConfigured", message, domain="usageLimits", status="PERMISSION_DENIED", details=[info]
    )
    return error.response


def _always(error: ApiError) -> Callable[[Request], Response]:
    return lambda _: error.response


# The refusals that every service words alike.
REFUSALS: dict[str, Callable[[Request], Response]] = {
    FaultKind.RATE_LIMIT: _always(ApiError(403, "rateLimitExceeded", "Rate Limit Exceeded", domain="usageLimits")),
    FaultKind.TOO_MANY_REQUESTS: _always(
        ApiError(429, "rateLimitExceeded", "Too many requests.", status="RESOURCE_EXHAUSTED")
    ),
    FaultKind.UNAUTHENTICATED: _always(
        ApiError(401, "authError", "Request had invalid authentication credentials.", status="UNAUTHENTICATED")
    ),
    FaultKind.NOT_FOUND: lambda request: not_found(request.path).response,
    FaultKind.INTERNAL: _always(ApiError(500, "backendError", "Internal error encountered.", status="INTERNAL")),
    FaultKind.BAD_GATEWAY: lambda _: Response.html(502, "Error 502 (Server Error)"),
    FaultKind.UNAVAILABLE: _always(
        ApiError(503, "backendError", "The service is currently unavailable.", status="UNAVAILABLE")
    ),
    FaultKind.BAD_REQUEST: lambda _: Response.of({"error": "invalid_request"}, 400),
    FaultKind.NOT_READY: _always(ApiError(400, "resourceNotReady", "The resource is not ready")),
    FaultKind.UNRELATED: lambda _: Response.of({"message": "Sign in to this network"}),
}
