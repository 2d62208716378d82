"""Errors as the services beside Compute word them.

The older APIs give a list of `errors`, as Compute does. The others give only a `status` and `details`.
"""

from driftd.sim.errors import ApiError
from driftd.sim.faults import FaultKind
from driftd.sim.messages import Body, Request, Response
from driftd.sim.rest import methods
from driftd.sim.store import Store

OLDER_APIS = frozenset({"bigquery", "dns", "sqladmin", "storage"})
CALLERS_PROJECT = "driftd-caller"
"""The credentials belong to this project, unless a request names another in `x-goog-user-project`."""

# These must be enabled in the caller's project, whichever project is read.
_CHARGED_TO_CALLER = frozenset(
    {"cloudkms", "cloudresourcemanager", "iam", "servicenetworking", "serviceusage", "sqladmin"}
)
_IN_PERMISSIONS = {"cloudresourcemanager": "resourcemanager", "sqladmin": "cloudsql"}
_STATUSES = {
    400: "INVALID_ARGUMENT",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


def api_of(path: str) -> str:
    """Return `pubsub` for `//pubsub.googleapis.com/...`."""
    return path[2:].partition(".")[0]


def error(path: str, code: int, reason: str, message: str, info: Body | None = None) -> ApiError:
    is_older = api_of(path) in OLDER_APIS
    extra: Body = {"status": _STATUSES[code]} if info or not is_older or api_of(path) == "bigquery" else {}
    if info:
        extra["details"] = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "domain": "googleapis.com", **info}]
    refusal = ApiError(code, reason, message, **extra)
    if not is_older:
        refusal.response = Response.of({"error": {"code": code, "message": message, **extra}}, code)
    return refusal


def invalid(path: str, message: str) -> ApiError:
    return error(path, 400, "invalid", message)


def absent(path: str) -> ApiError:
    """Resource Manager, and IAM for an account in `projects/-`, do not tell a stranger what exists."""
    name = path.split("/", 3)[3]
    if api_of(path) == "cloudresourcemanager" or name.startswith("projects/-/"):
        return error(path, 403, "forbidden", "The caller does not have permission")
    if api_of(path) == "sqladmin" and name.count("/") == 3:
        return error(path, 404, "instanceDoesNotExist", "The Cloud SQL instance does not exist.")
    if api_of(path) == "storage" and name.count("/") == 1:
        return error(path, 404, "notFound", "The specified bucket does not exist.")
    return error(path, 404, "notFound", f"Resource not found (resource={name}).")


def for_fault(store: Store, request: Request, method: methods.Method | None, kind: str) -> ApiError | None:
    """Return the refusal for a fault that these services word otherwise than Compute does."""
    path, host = request.path, request.path.split("/")[2]
    charged = {"service": host, "consumer": f"projects/{store.number_of(_consumer(request))}"}
    match kind:
        case FaultKind.PERMISSION_DENIED:
            return _denied(path, method.name if method else "resources.update")
        case FaultKind.API_DISABLED:
            title, project = methods.hosts()[host]["title"], charged["consumer"].replace("s/", " ")
            message = f"{title} API has not been used in {project} before or it is disabled."
            return error(path, 403, "accessNotConfigured", message, {"reason": "SERVICE_DISABLED", "metadata": charged})
        case FaultKind.RATE_LIMIT if api_of(path) == "bigquery":
            return error(path, 403, "rateLimitExceeded", "Exceeded rate limits: too many api requests per user.")
        case FaultKind.RATE_LIMIT | FaultKind.TOO_MANY_REQUESTS:
            message = f"Quota exceeded for quota metric 'Read requests' of service '{host}'."
            info = {"reason": "RATE_LIMIT_EXCEEDED", "metadata": charged}
            return error(path, 429, "rateLimitExceeded", message, info)
        case FaultKind.NOT_FOUND:
            return error(path, 404, "notFound", "Requested entity was not found.")
    return None


def _denied(path: str, method: str) -> ApiError:
    api = api_of(path)
    permission = f"{_IN_PERMISSIONS.get(api, api)}.{method}"
    if api == "sqladmin":
        return error(path, 403, "notAuthorized", "The client is not authorized to make this request.")
    if api == "cloudresourcemanager":
        return error(path, 403, "forbidden", "The caller does not have permission")
    message = f"Permission '{permission}' denied on resource (or it may not exist)."
    if api in OLDER_APIS:
        return error(path, 403, "accessDenied" if api == "bigquery" else "forbidden", message)
    info = {"reason": "IAM_PERMISSION_DENIED", "domain": path.split("/")[2], "metadata": {"permission": permission}}
    return error(path, 403, "forbidden", message, info)


def _consumer(request: Request) -> str:
    read = request.path.partition("/projects/")[2].partition("/")[0] or request.query.get("project")
    own = None if api_of(request.path) in _CHARGED_TO_CALLER else read
    return request.headers.get("x-goog-user-project") or own or CALLERS_PROJECT
