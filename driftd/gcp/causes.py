"""Causes of a failed request to Compute or GCS, other than a missing permission.

A cause's text is fixed. It quotes neither a reply nor an exception, which can hold a token or a key, and so every
read that it stops gives the same gap.
"""

import re
from dataclasses import dataclass
from typing import Any

import google.auth.exceptions as auth
import msgspec
import requests

from driftd.model.gaps import Reason
from driftd.runtime.sessions import is_ca_file_unusable

_SIGN_IN = "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or use Workload Identity."
_CONSUMER = re.compile(r"projects/([a-z0-9:.-]{1,100})")
NETWORK = "Check the network, the proxy settings and the endpoint."


@dataclass(frozen=True, slots=True)
class Cause:
    text: str
    """The cause and the cure. ``{project}`` stands for words such as "project acme"."""
    reason: Reason = Reason.PERMISSION_DENIED
    retry: bool = False

    @property
    def is_about_one_project(self) -> bool:
        return "{project}" in self.text


NOT_ACCEPTED = Cause(f"Google did not accept the credentials. {_SIGN_IN}")
PROXY_PAGE = Cause(
    f"The refusal for {{project}} did not come from Google's API, so a proxy or firewall is in the way. {NETWORK}"
)
_NO_CREDENTIALS = Cause(f"No usable Google credentials were found. {_SIGN_IN}")
_EXPIRED = Cause(
    "The Google login has expired, or the key was revoked. Run `gcloud auth application-default login`, "
    "or replace the key. If it is new, check this machine's clock."
)
_TOKEN_UNREACHABLE = Cause(f"Could not reach Google to get a token. {NETWORK}", Reason.UNREACHABLE, retry=True)
_TOKEN_UNAVAILABLE = Cause("Google could not issue a token just now. Try again later.", Reason.API_ERROR, retry=True)
_TOKEN_INTERCEPTED = Cause(
    f"The reply to a request for a token was not Google's, so a proxy or firewall is in the way. {NETWORK}",
    Reason.UNREACHABLE,
)
_NOT_FEDERATED = Cause(
    "Workload Identity Federation refused the external token. "
    "Check the provider's audience and attribute condition, and that the token is current."
)
_IAM_API_DISABLED = Cause(
    "The IAM Service Account Credentials API, which impersonation needs, is disabled. "
    "Enable iamcredentials.googleapis.com in the caller's project, or in its quota project."
)
_MAY_NOT_IMPERSONATE = Cause(
    "Google refused to impersonate the service account. "
    "Check its name, and grant the caller roles/iam.serviceAccountTokenCreator on it."
)
_CLIENT_CERTIFICATE = Cause(
    "The client certificate could not be loaded. "
    "Check GOOGLE_API_CERTIFICATE_CONFIG, or set GOOGLE_API_USE_CLIENT_CERTIFICATE=false."
)
_UNTRUSTED = Cause(
    "The TLS certificate that came for Google is not trusted. "
    "If a proxy inspects TLS, name its authority's certificate in REQUESTS_CA_BUNDLE.",
    Reason.UNREACHABLE,
)
_NO_CA_FILE = Cause(
    "The file that REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE names is missing, or holds no certificate. Correct the path.",
    Reason.UNREACHABLE,
)
_PROXY_FAILED = Cause(
    "The proxy could not be reached, or refused to connect to Google. Check HTTPS_PROXY and NO_PROXY.",
    Reason.UNREACHABLE,
    retry=True,
)

# Each cause is known by reason codes or by phrases, since Cloud Storage often gives only `forbidden` as the code.
_REFUSALS = {
    Cause(
        "The credentials' access scopes do not cover this call, whatever roles they have. "
        "Give the VM or node pool the cloud-platform scope, or sign in again with it."
    ): ({"ACCESS_TOKEN_SCOPE_INSUFFICIENT"}, ("insufficient authentication scopes", "scope(s) are not authorized")),
    Cause(
        "VPC Service Controls refused the request for {project}. "
        "Run driftd inside the perimeter, or add an ingress rule for its identity."
    ): ({"SECURITY_POLICY_VIOLATED", "vpcServiceControls"}, ("vpcServiceControlsUniqueIdentifier",)),
    Cause(
        "The quota project is missing, or the credentials may not use it. Check compute.quota_project, "
        "GOOGLE_CLOUD_QUOTA_PROJECT or the login's own, and grant serviceusage.services.use on it."
    ): ({"USER_PROJECT_DENIED"}, ("serviceusage.services.use", "requires a quota project")),
    Cause("Billing is disabled for {project}, or for the quota project. Link an open billing account to it."): (
        {"BILLING_DISABLED"},
        ("requires billing", "billing disabled", "billing account", "configured billing"),
    ),
}


class SignInError(auth.GoogleAuthError):
    """There are no credentials, or no token, for a known cause."""

    def __init__(self, cause: Cause) -> None:
        super().__init__(cause.text)  # type: ignore[no-untyped-call]
        self.cause = cause


class _Detail(msgspec.Struct):
    reason: str = ""
    metadata: dict[str, Any] = {}


class ApiError(msgspec.Struct):
    """The error in a reply from one of Google's APIs."""

    message: str = ""
    status: str = ""
    errors: list[_Detail] = []
    details: list[_Detail] = []

    @property
    def reasons(self) -> set[str]:
        return {detail.reason for detail in (*self.errors, *self.details)}

    @property
    def consumer(self) -> str:
        """The number or ID of the project that Google would charge the call to, if it says so."""
        named = (_CONSUMER.fullmatch(str(detail.metadata.get("consumer"))) for detail in self.details)
        return next((match[1] for match in named if match), "")

    @property
    def is_api_disabled(self) -> bool:
        return bool(self.reasons & {"accessNotConfigured", "SERVICE_DISABLED"})


class _Envelope(msgspec.Struct):
    error: ApiError | str
    """An OAuth endpoint gives a code in place of an object."""


def _error_in(body: bytes) -> ApiError | str | None:
    try:
        return msgspec.json.decode(body, type=_Envelope).error
    except (ValueError, RecursionError):
        return None


def api_error(body: bytes) -> ApiError | None:
    return error if isinstance(error := _error_in(body), ApiError) else None


def of_refusal(status: int, error: ApiError) -> Cause | None:
    for cause, (codes, phrases) in _REFUSALS.items():
        if error.reasons & codes or (status == 403 and any(phrase in error.message for phrase in phrases)):
            return cause
    return NOT_ACCEPTED if status == 401 else None


def _holds_token(body: bytes) -> bool:
    try:
        return any(key.lower().endswith("token") for key in msgspec.json.decode(body, type=dict[str, object]))
    except (ValueError, RecursionError):
        return False


def of_token_reply(response: requests.Response) -> Cause | None:
    """Return why a request for a token failed.

    ``None`` leaves the reply to google-auth, which expects some failures, such as a metadata server's 404.
    """
    status, error = response.status_code, _error_in(response.content)
    is_exchange = response.request.method == "POST"
    if status == 429 or status >= 500:
        return _TOKEN_UNAVAILABLE
    if is_exchange and error is None and status in (200, 403, 407) and not _holds_token(response.content):
        return _TOKEN_INTERCEPTED
    if status < 400:
        return None
    if isinstance(error, str) and "token-exchange" in str(response.request.body):
        return _NOT_FEDERATED
    if error == "invalid_grant":
        return _EXPIRED
    if not isinstance(error, ApiError):
        return None
    if cause := of_refusal(status, error):
        return Cause(cause.text.format(project="the service that issues tokens"))
    if response.url.endswith(":generateAccessToken"):
        return _IAM_API_DISABLED if error.is_api_disabled else _MAY_NOT_IMPERSONATE
    return None


def of_exception(error: BaseException | None) -> Cause | None:
    match error:
        case SignInError():
            return error.cause
        case auth.DefaultCredentialsError():
            return _NO_CREDENTIALS
        case auth.MutualTLSChannelError() | auth.ClientCertError():
            return _CLIENT_CERTIFICATE
        case auth.TransportError():
            return of_exception(error.__cause__) or _TOKEN_UNREACHABLE
        case auth.GoogleAuthError():
            # A metadata server's failure comes wrapped in a RefreshError.
            return of_exception(error.__cause__) or (_TOKEN_UNAVAILABLE if error.retryable else NOT_ACCEPTED)
        case OSError() if is_ca_file_unusable(error):
            return _NO_CA_FILE
        case requests.exceptions.SSLError() if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return _UNTRUSTED
        case requests.exceptions.ProxyError():
            return _PROXY_FAILED
    return None
