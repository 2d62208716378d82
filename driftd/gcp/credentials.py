"""Find the credentials for Google's APIs, and prepare the sessions that use them."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import google.auth
import google.oauth2.credentials
import requests
from google.auth import impersonated_credentials
from google.auth.credentials import AnonymousCredentials, Credentials, with_scopes_if_required
from google.auth.exceptions import DefaultCredentialsError
from google.auth.transport.requests import Request

from driftd.config.schema import Compute
from driftd.gcp.causes import Cause, SignInError, of_token_reply
from driftd.runtime.sessions import end_at_deadline

_CLOUD_PLATFORM = "https://www.googleapis.com/auth/cloud-platform"
_MALFORMED = (DefaultCredentialsError, ValueError, TypeError, AttributeError, KeyError, RecursionError)
"""google-auth lets through whatever JSON of the wrong shape causes."""
_PROVIDER_KEYS = ("GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON")
"""The variables in which the provider looks for a key, in its order."""
BACKEND_KEYS = ("GOOGLE_BACKEND_CREDENTIALS", *_PROVIDER_KEYS)
"""The variables with a key for state buckets. The gcs backend reads the first two; the rest are a last resort."""
_BAD_TOKEN = Cause("The token in GOOGLE_OAUTH_ACCESS_TOKEN has expired, or is not valid. Set a new one.")


def find_credentials(settings: Compute) -> Credentials:
    """Return credentials for the Compute API. A token must not travel in the clear, so ``http://`` gets none."""
    if settings.endpoint and settings.endpoint.startswith("http://"):
        return AnonymousCredentials()
    credentials = own_credentials(_CLOUD_PLATFORM, settings.quota_project)
    if settings.impersonate_service_account is None:
        return credentials
    return impersonated_credentials.Credentials(
        source_credentials=credentials,
        target_principal=settings.impersonate_service_account,
        target_scopes=[_CLOUD_PLATFORM],
        quota_project_id=settings.quota_project,
    )


def own_credentials(scope: str, quota_project: str | None, keys: Sequence[str] = _PROVIDER_KEYS) -> Credentials:
    """Return Application Default Credentials, or else Terraform's. Raise GoogleAuthError if there are neither."""
    try:
        found = _application_default(quota_project)
    except DefaultCredentialsError:
        # A key file that is named but broken must not make driftd act as someone else.
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS") or not (found := _from_terraform(quota_project, keys)):
            raise
    # The scope is added last, or google-auth would ask Resource Manager for a project ID that driftd never uses.
    scoped: Credentials = with_scopes_if_required(found, [scope])
    return scoped


def terraform_impersonates() -> bool:
    return bool(os.environ.get("GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"))


def file_or_value(value: str) -> bytes:
    """Terraform takes a key either as a file's path or as the content itself."""
    try:
        return Path(value).expanduser().read_bytes()
    except (OSError, RuntimeError):
        return os.fsencode(value)


def prepare_session(session: Any) -> None:
    """Have an AuthorizedSession, and the private one that gets its tokens, end at the deadline and name causes."""
    end_at_deadline(session)
    end_at_deadline(session._auth_request_session)
    session._auth_request_session.hooks["response"].append(_check_token_reply)


def _check_token_reply(response: requests.Response, **_: Any) -> None:
    """google-auth's own errors drop the status, so they cannot tell an outage from a refusal."""
    if cause := of_token_reply(response):
        raise SignInError(cause)


def _application_default(quota_project: str | None) -> Any:
    with requests.Session() as session, _without_warnings():
        end_at_deadline(session)
        try:
            return google.auth.default(request=Request(session), quota_project_id=quota_project)[0]
        except TimeoutError:
            raise
        except (*_MALFORMED, OSError):
            raise DefaultCredentialsError from None


@contextmanager
def _without_warnings() -> Iterator[None]:
    """The search warns of having no project ID or metadata server. driftd needs neither, or else reports a gap."""
    loggers = [logging.getLogger(f"google.auth.{name}") for name in ("_default", "compute_engine._metadata")]

    def is_error(record: logging.LogRecord) -> bool:
        return record.levelno > logging.WARNING

    for logger in loggers:
        logger.addFilter(is_error)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_error)


def _from_terraform(quota_project: str | None, keys: Sequence[str]) -> Any:
    """Return the credentials in Terraform's variables, tried in its order, or ``None`` if none is set."""
    if token := os.environ.get("GOOGLE_OAUTH_ACCESS_TOKEN", "").strip():
        if not re.fullmatch(r"[!-~]+", token):
            raise SignInError(_BAD_TOKEN)
        quota_project = quota_project or os.environ.get("GOOGLE_CLOUD_QUOTA_PROJECT")
        return _FixedToken(token, quota_project_id=quota_project)  # type: ignore[no-untyped-call]
    if variable := next(filter(os.environ.get, keys), None):
        try:
            described = json.loads(file_or_value(os.environ[variable]))
            return google.auth.load_credentials_from_dict(described, quota_project_id=quota_project)[0]
        except _MALFORMED:
            cause = Cause(f"{variable} holds neither a key's JSON nor the path of a readable key file. Correct it.")
            raise SignInError(cause) from None
    return None


class _FixedToken(google.oauth2.credentials.Credentials):
    def refresh(self, request: Any) -> None:
        """google-auth calls this once Google has rejected the token."""
        raise SignInError(_BAD_TOKEN)
