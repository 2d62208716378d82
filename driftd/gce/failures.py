"""What each way that a call can fail means: which gap, whether to try again, and the cure."""

from dataclasses import dataclass

import google.auth.exceptions as auth
import msgspec
import requests

from driftd.gce.transport import Reply
from driftd.model.gaps import Gap, Reason
from driftd.runtime.retries import RetryableError

_THROTTLED = frozenset({"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED"})
_DISABLED = frozenset({"accessNotConfigured", "SERVICE_DISABLED"})
_SIGN_IN = "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or use Workload Identity."

EXPECTED = (auth.GoogleAuthError, requests.RequestException, ValueError, RecursionError)


@dataclass(frozen=True, slots=True)
class Subject:
    """What a call was about."""

    project: str
    collection: str
    permission: str
    verb: str = "read"
    quotes_google: bool = True

    def gap(self, reason: Reason, cause: str, cure: str) -> Gap:
        message = f"Could not {self.verb} {self.collection} in project {self.project}: {cause}. {cure}"
        return Gap(reason, message, project=self.project, collection=self.collection)

    def out_of_time(self) -> Gap:
        return self.gap(Reason.TIMEOUT, "the scan's time ran out", "Raise --timeout or compute.concurrency.")


class CallError(RetryableError):
    status: int | None = None
    """Of the reply, if one came."""
    follows_a_lost_reply = False
    is_passing = False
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


class _Detail(msgspec.Struct):
    reason: str = ""


class _Error(msgspec.Struct):
    message: str = ""
    errors: list[_Detail] = []
    details: list[_Detail] = []


class _Envelope(msgspec.Struct):
    error: _Error


def from_reply(reply: Reply, subject: Subject) -> CallError:
    error = _classify(reply, subject)
    error.status = reply.status
    return error


def _classify(reply: Reply, subject: Subject) -> CallError:
    try:
        error = msgspec.json.decode(reply.body, type=_Envelope).error
    except (ValueError, RecursionError):
        error = None
    reasons = {detail.reason for detail in (*error.errors, *error.details)} if error else set()
    said = f"HTTP {reply.status}" + (
        f", {error.message[:300].rstrip('.')}" if error and error.message and subject.quotes_google else ""
    )
    project = subject.project

    if reply.status == 429 or reasons & _THROTTLED:
        cure = "Lower compute.requests_per_minute, scan less often, or raise the project's read quota."
        return CallError(subject.gap(Reason.API_ERROR, f"rate limited ({said})", cure), throttled=True)
    if reasons & _DISABLED:
        message = (
            f"The Compute Engine API is disabled for project {project}, or for the quota project of the "
            f"credentials. Enable compute.googleapis.com there."
        )
        return CallError(Gap(Reason.API_DISABLED, message, project=project))
    if reply.status == 401:
        return CallError(Gap(Reason.PERMISSION_DENIED, f"Google did not accept the credentials. {_SIGN_IN}"))
    if reply.status == 403:
        cure = f"Grant {subject.permission} on project {project}."
        return CallError(subject.gap(Reason.PERMISSION_DENIED, f"permission denied ({said})", cure))
    if reply.status >= 500 or "resourceNotReady" in reasons:
        return CallError(subject.gap(Reason.API_ERROR, said, "Try again later."), retry=True)
    # A proxy's 404 page is no word from Google that the resource is gone.
    gone = reply.status == 404 and "notFound" in reasons
    cure = "Check the project ID and the endpoint." if subject.verb == "read" else "Nothing was changed by that call."
    return CallError(subject.gap(Reason.API_ERROR, said, cure), not_found=gone)


def from_exception(error: Exception, subject: Subject) -> CallError:
    """The exception's own text is left out: it can quote a token, a key file or a reply."""
    network = "Check the network, the proxy settings and the endpoint."
    match error:
        case auth.DefaultCredentialsError():
            return CallError(Gap(Reason.PERMISSION_DENIED, f"No usable Google credentials were found. {_SIGN_IN}"))
        case auth.TransportError():
            return CallError(Gap(Reason.UNREACHABLE, f"Could not reach Google to get a token. {network}"), retry=True)
        case auth.GoogleAuthError():
            message = (
                f"Google did not accept the credentials. {_SIGN_IN} "
                "To impersonate, the caller needs roles/iam.serviceAccountTokenCreator."
            )
            return CallError(Gap(Reason.PERMISSION_DENIED, message), retry=error.retryable)
        case requests.Timeout():
            cure = "Try again, or raise --timeout or compute.request_timeout."
            return CallError(subject.gap(Reason.TIMEOUT, "no answer came in time", cure))
        case requests.exceptions.SSLError():
            return CallError(subject.gap(Reason.UNREACHABLE, "the TLS handshake failed", network))
        case requests.ConnectionError():
            return CallError(subject.gap(Reason.UNREACHABLE, "the connection failed", network), retry=True)
        case _:
            cause = "the reply was cut short or was not the API's JSON"
            return CallError(subject.gap(Reason.API_ERROR, cause, network), retry=True)
