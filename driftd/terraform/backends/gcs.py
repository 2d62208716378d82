"""Read states from Google Cloud Storage, as Terraform's ``gcs`` backend lays them out."""

import base64
import http.client
import os
from typing import Any

import urllib3
from google.api_core.exceptions import BadRequest, GoogleAPICallError
from google.auth.credentials import AnonymousCredentials
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption
from requests import Timeout

from driftd.gcp import causes
from driftd.gcp.causes import Cause
from driftd.gcp.credentials import BACKEND_KEYS, file_or_value, own_credentials, prepare_session, terraform_impersonates
from driftd.model.errors import UnreadableError
from driftd.terraform.backends.buckets import MISSING, Metadata, Store
from driftd.terraform.backends.remote import (
    GARBLED,
    TOO_SLOW,
    UNREACHABLE,
    CappedBuffer,
    DeniedError,
    Hints,
    Limits,
    TransientError,
)

_SCOPE = "https://www.googleapis.com/auth/devstorage.read_only"
_KEY_BYTES = 32
_GRANT = "Grant roles/storage.objectViewer on the bucket."
_IMPERSONATE = (
    " driftd does not follow Terraform's GOOGLE_IMPERSONATE_SERVICE_ACCOUNT or "
    "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT. To read buckets as that account, run "
    "`gcloud auth application-default login --impersonate-service-account=ACCOUNT`."
)
_API_DISABLED = Cause("The Cloud Storage API is disabled for the quota project. Enable storage.googleapis.com there.")


class CloudStorage(Store):
    scheme = "gs"
    state_suffix = ".tfstate"
    always_locks_by_file = True

    def __init__(self, limits: Limits) -> None:
        super().__init__(limits)
        # The client's own retries are bounded by time, not by count.
        self._options = {"timeout": limits.request_timeout, "retry": None}

    def paths(self, client: Any, bucket: str, prefix: str) -> list[str]:
        blobs = client.list_blobs(bucket, prefix=prefix, fields="items(name),nextPageToken", **self._options)
        names: list[str] = []
        for page in blobs.pages:
            # A proxy's own JSON would read as an empty last page.
            if not (page.num_items or page.raw_page.keys() <= {"kind", "items", "nextPageToken", "prefixes"}):
                raise UnreadableError(GARBLED)
            names += (blob.name for blob in page)
        return names

    def describe(self, client: Any, bucket: str, path: str) -> Metadata:
        blob = client.bucket(bucket).blob(path)
        blob.reload(**self._options)
        return Metadata(str(int(blob.generation)), int(blob.size), blob.updated)

    def download(self, client: Any, bucket: str, path: str, limit: int, key: bytes | None = None) -> bytes:
        buffer = CappedBuffer(limit)
        try:
            client.bucket(bucket).blob(path, encryption_key=key).download_to_file(buffer, **self._options)
        except BadRequest as error:
            if "encryption key" not in str(error).lower():
                raise
            # The key is offered only on demand, since Google refuses it for an object that has none.
            if key is None and (key := _encryption_key()):
                return self.download(client, bucket, path, limit, key)
            raise UnreadableError(
                "is encrypted with a customer-supplied key. "
                "Set GOOGLE_ENCRYPTION_KEY to that key in base64, or to a file that holds it so."
            ) from None
        return buffer.getvalue()

    def _connect(self) -> Any:
        # Otherwise the client starts threads that read each bucket's metadata, which objectViewer does not allow.
        os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        if emulator := os.environ.get("STORAGE_EMULATOR_HOST"):
            # Go's client, and so Terraform, takes the variable without a scheme too.
            endpoint = emulator.rstrip("/") if "://" in emulator else f"http://{emulator}"
            client = Client(project=None, credentials=AnonymousCredentials(), client_options={"api_endpoint": endpoint})
        else:
            client = Client(project=None, credentials=own_credentials(_SCOPE, self._limits.quota_project, BACKEND_KEYS))
        prepare_session(client._http)
        return client

    def _explain(self, error: Exception) -> UnreadableError:
        if cause := causes.of_exception(error):
            return (TransientError if cause.retry else UnreadableError)(_message(cause))
        match error:
            case GoogleAPICallError(code=int(status)):
                return _refusal(int(status), b"" if error.response is None else error.response.content)
            case Timeout():
                return TransientError(TOO_SLOW)
            case OSError() | http.client.HTTPException() | urllib3.exceptions.HTTPError() | DataCorruption():
                return TransientError(UNREACHABLE)
            case _:
                return UnreadableError(GARBLED)


def _encryption_key() -> bytes | None:
    try:
        key = base64.b64decode(file_or_value(os.environ.get("GOOGLE_ENCRYPTION_KEY", "")))
    except ValueError:
        return None
    return key if len(key) == _KEY_BYTES else None


def _refusal(status: int, body: bytes) -> UnreadableError:
    # A download is refused in plain text.
    error = causes.api_error(body) or causes.ApiError(body.decode(errors="replace"))
    cause = causes.of_refusal(status, error) or (_API_DISABLED if error.is_api_disabled else None)
    if cause is None and status == 403 and b"<html" in body.lower():
        cause = causes.PROXY_PAGE
    if cause:
        return (DeniedError if status == 403 else UnreadableError)(_message(cause))
    impersonates = terraform_impersonates() or os.environ.get("GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT")
    return Hints(denied=_GRANT + (_IMPERSONATE if impersonates else ""), missing=MISSING).error(status)


def _message(cause: Cause) -> str:
    return "cannot be read. " + cause.text.format(project="the bucket's project")
