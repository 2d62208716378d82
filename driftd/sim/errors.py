"""Refusals, in the envelope that Google's APIs use. Clients branch on `reason`, and Terraform on some messages too."""

from driftd.sim.messages import Response


class ApiError(Exception):
    def __init__(self, code: int, reason: str, message: str, *, domain: str = "global", **extra: object) -> None:
        super().__init__(message)
        detail = {"message": message, "domain": domain, "reason": reason}
        self.response = Response.of({"error": {"code": code, "message": message, "errors": [detail], **extra}}, code)


def not_found(path: str) -> ApiError:
    return ApiError(404, "notFound", f"The resource '{path}' was not found")


def already_exists(path: str) -> ApiError:
    return ApiError(409, "alreadyExists", f"The resource '{path}' already exists")


def in_use(kind: str, path: str, user: str) -> ApiError:
    message = f"The {kind} resource '{path}' is already being used by '{user}'"
    return ApiError(400, "resourceInUseByAnotherResource", message)


def stale(field: str) -> ApiError:
    return ApiError(412, "conditionNotMet", f"Supplied {field} does not match the current one.")


def invalid(field: str, value: object) -> ApiError:
    return ApiError(400, "invalid", f"Invalid value for field '{field}': '{value}'.")


def unsupported(method: str, path: str) -> ApiError:
    """Return a 400. Terraform would take a 404 for a deleted resource, and would retry a 5xx for minutes."""
    return ApiError(400, "badRequest", f"The simulator does not support {method} {path}")
