"""Turn a failed call into a gap that gives its cause and cure, and decide whether to try again."""

import re
from dataclasses import dataclass, field, replace

import google.auth.exceptions as auth
import requests

from driftd.config.schema import Compute
from driftd.gcp import causes
from driftd.gcp.causes import NETWORK, ApiError, Cause
from driftd.gcp.credentials import terraform_impersonates
from driftd.gcp.transport import ApiReply
from driftd.model.gaps import Gap, Reason
from driftd.model.refs import COMPUTE_HOST, ORGANIZATION
from driftd.model.text import series
from driftd.runtime.rate_limit import RateLimiter
from driftd.runtime.retries import RetryableError

_THROTTLED = frozenset({"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"})
_NO_PROJECT = re.compile(
    r"The resource 'projects/[^/']+' was not found|Failed to find project|Unknown project|Not found: Project "
    r"|^(Requested project|Project \S+)( was)? not found"
)
_REQUIRED = re.compile(r"Required '([a-z]+\.[A-Za-z]+\.[A-Za-z]+)' permission")
_NO_POLICY = re.compile(r"Invalid value for field 'policy'.*does not exist")
"""How a router may say that it has no route policy of that name."""
_API_DISABLED = Cause(
    "The Compute Engine API is disabled for {project}, or for the quota project of the credentials. "
    "Enable compute.googleapis.com there.",
    Reason.API_DISABLED,
)
_PROJECT_MISSING = Cause("Google could not find {project}. Check its ID, and whether it was deleted.", Reason.API_ERROR)
_IMPERSONATE = (
    " Or set compute.impersonate_service_account: driftd does not follow Terraform's "
    "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT unasked."
)

EXPECTED = (auth.GoogleAuthError, OSError, ValueError, RecursionError)


@dataclass(frozen=True, slots=True)
class Subject:
    """What a call was about."""

    project: str
    collection: str
    permission: str
    verb: str = "read"
    quotes_google: bool = True
    host: str = COMPUTE_HOST
    limiter: RateLimiter | None = field(default=None, compare=False)
    """A service beside Compute is paced by this, and takes nothing from the caller's own budget."""

    @property
    def place(self) -> str:
        if self.project != ORGANIZATION:
            return f"project {self.project}"
        return "the organisation or folder" if self.host == COMPUTE_HOST else "the project, folder or organisation"

    def gap(self, reason: Reason, cause: str, cure: str) -> Gap:
        message = f"Could not {self.verb} {self.collection} in {self.place}: {cause}. {cure}"
        return Gap(reason, message, project=self.project, collection=self.collection)

    def out_of_time(self) -> Gap:
        return self.gap(Reason.TIMEOUT, "the scan's time ran out", "Raise --timeout or compute.concurrency.")


class CallError(RetryableError):
    status: int | None = None
    """The HTTP status, if a reply came."""
    said: ApiError | None = None
    """The error in that reply, if it came from the API."""
    follows_a_lost_reply = False
    is_temporary = False
    """A write was refused for now, and its caller may try again later."""

    @property
    def is_refusal(self) -> bool:
        """Whether Google certainly did not act on the call."""
        return self.status is not None and self.status < 500 and not self.follows_a_lost_reply

    @property
    def concerns_credentials(self) -> bool:
        return self.gap.reason is Reason.PERMISSION_DENIED and self.gap.project is None

    def __init__(self, gap: Gap, *, retry: bool = False, throttled: bool = False, not_found: bool = False) -> None:
        super().__init__(gap.message)
        self.gap, self.retry, self.throttled, self.not_found = gap, retry or throttled, throttled, not_found


def from_reply(reply: ApiReply, subject: Subject, settings: Compute) -> CallError:
    error = _classify(reply.status, said := causes.api_error(reply.body), subject, settings)
    error.status, error.said = reply.status, said
    return error


def _classify(status: int, error: ApiError | None, subject: Subject, settings: Compute) -> CallError:
    reasons = error.reasons if error else set()
    said = f"HTTP {status}" + (
        f", {error.message[:300].rstrip('.')}" if error and error.message and subject.quotes_google else ""
    )
    if status == 429 or reasons & _THROTTLED:
        cure = "Lower compute.requests_per_minute, scan less often, or raise the project's read quota."
        return CallError(subject.gap(Reason.API_ERROR, f"rate limited ({said})", cure), throttled=True)
    if cause := _wider_cause(status, error, subject.host):
        return _from_cause(cause, subject)
    if status == 403:
        # A write also needs permissions on what it links to, which may be in another project.
        named = named_permissions(error.message) if error and subject.verb != "read" else ""
        is_other = named not in subject.permission
        cure = f"Grant {named}." if is_other else f"Grant {subject.permission} on {subject.place}."
        if terraform_impersonates() and not settings.impersonate_service_account:
            cure += _IMPERSONATE
        return CallError(subject.gap(Reason.PERMISSION_DENIED, f"permission denied ({said})", cure))
    if status >= 500 or "resourceNotReady" in reasons:
        return CallError(subject.gap(Reason.API_ERROR, said, "Try again later."), retry=True)
    # A proxy's 404 page does not show that the resource is gone. Beside Compute, each API has its own reason.
    gone = error is not None and bool(
        (status == 404 and ("notFound" in reasons or (subject.host != COMPUTE_HOST and (reasons or error.status))))
        or (status == 400 and _NO_POLICY.match(error.message) is not None)
    )
    cure = "Check the project ID and the endpoint." if subject.verb == "read" else "Check the resource."
    return CallError(subject.gap(Reason.API_ERROR, said, cure), not_found=gone)


def named_permissions(message: str) -> str:
    """Return the permissions that Google's message says are lacking, and nothing else of it."""
    return series(dict.fromkeys(_REQUIRED.findall(message)))


def _wider_cause(status: int, error: ApiError | None, host: str) -> Cause | None:
    """Return the cause of the failure, if it would stop the reads of every collection."""
    if error is None:
        return {401: causes.NOT_ACCEPTED, 403: causes.PROXY_PAGE}.get(status)
    cause = causes.of_refusal(status, error)
    if error.is_api_disabled:
        # Billing that is off can come under the same code.
        return replace(cause or _disabled(host, error), reason=Reason.API_DISABLED)
    # A missing project says nothing of what it held, so an image family there is not known to be empty.
    if status == 404 and _NO_PROJECT.search(error.message):
        return _PROJECT_MISSING
    return cause


def _disabled(host: str, error: ApiError) -> Cause:
    if host == COMPUTE_HOST:
        return _API_DISABLED
    where = f"project {error.consumer}" if error.consumer else "that project, or in the credentials' quota project"
    return Cause(f"{host} is disabled, so it could not be read for {{project}}. Enable it in {where}.")


def _from_cause(cause: Cause, subject: Subject) -> CallError:
    """The gap names no collection, so that a report has it once."""
    message = cause.text.format(project=subject.place)
    project = subject.project if cause.is_about_one_project else None
    return CallError(Gap(cause.reason, message, project=project), retry=cause.retry)


def from_exception(error: Exception, subject: Subject) -> CallError:
    """The exception's own text is left out: it can quote a token, a key file or a reply."""
    if cause := causes.of_exception(error):
        return _from_cause(cause, subject)
    match error:
        case requests.Timeout():
            cure = "Try again, or raise --timeout or compute.request_timeout."
            return CallError(subject.gap(Reason.TIMEOUT, "no answer came in time", cure))
        case requests.exceptions.SSLError():
            return CallError(subject.gap(Reason.UNREACHABLE, "the TLS handshake failed", NETWORK))
        case requests.ConnectionError():
            return CallError(subject.gap(Reason.UNREACHABLE, "the connection failed", NETWORK), retry=True)
        case _:
            said = "the reply was cut short or was not the API's JSON"
            return CallError(subject.gap(Reason.API_ERROR, said, NETWORK), retry=True)
