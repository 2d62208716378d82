"""Google Cloud Storage, as Terraform's ``gcs`` backend lays it out."""

import base64
import http.client
import os
import threading
from collections.abc import Callable
from typing import Any

import google.auth
import google.auth.exceptions as auth
import urllib3
from google.api_core.exceptions import BadRequest, GoogleAPICallError
from google.auth.credentials import AnonymousCredentials
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption
from requests import Timeout

from driftd.model.errors import UnreadableError
from driftd.runtime.retries import Result
from driftd.sources.buckets import MISSING, Metadata
from driftd.sources.remote import GARBLED, TOO_SLOW, UNREACHABLE, CappedBuffer, Cures, Limits, TransientError

_SCOPES = ["https://www.googleapis.com/auth/devstorage.read_only"]
_SIGN_IN = "Run `gcloud auth application-default login`, set GOOGLE_APPLICATION_CREDENTIALS, or use Workload Identity."
_CURES = Cures(denied="Grant roles/storage.objectViewer on the bucket.", missing=MISSING)


class CloudStorage:
    scheme = "gs"
    always_locks_by_file = True

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        # The client's own retries are bounded by time, not by count.
        self._options = {"timeout": limits.request_timeout, "retry": None}
        self._client: Any = None
        self._connecting = threading.Lock()

    def lock_path(self, state: str) -> str:
        return f"{state.removesuffix('.tfstate')}.tflock"

    def paths(self, bucket: str, prefix: str) -> list[str]:
        def listing(client: Any) -> list[str]:
            blobs = client.list_blobs(bucket, prefix=prefix, fields="items(name),nextPageToken", **self._options)
            return [blob.name for blob in blobs]

        return self._call(listing)

    def describe(self, bucket: str, path: str) -> Metadata:
        def metadata(client: Any) -> Metadata:
            blob = client.bucket(bucket).blob(path)
            blob.reload(**self._options)
            return Metadata(str(int(blob.generation)), int(blob.size), blob.updated)

        return self._call(metadata)

    def download(self, bucket: str, path: str, limit: int) -> bytes:
        def content(client: Any, key: bytes | None = None) -> bytes:
            buffer = CappedBuffer(limit)
            try:
                client.bucket(bucket).blob(path, encryption_key=key).download_to_file(buffer, **self._options)
            except BadRequest as error:
                if "encryption key" not in str(error).lower():
                    raise
                # The key is offered only on demand, since Google refuses it for an object that has none.
                if key is None and (key := _encryption_key()):
                    return content(client, key)
                raise UnreadableError(
                    "is encrypted with a customer-supplied key. Set GOOGLE_ENCRYPTION_KEY to that key, in base64."
                ) from None
            return buffer.getvalue()

        return self._call(content)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def _call(self, request: Callable[[Any], Result]) -> Result:
        def attempt() -> Result:
            try:
                with self._connecting:
                    self._client = self._client or _connect()
                return request(self._client)
            except UnreadableError:
                raise
            except Exception as error:  # noqa: BLE001 - the client lets through whatever a bad reply causes
                raise _explain(error) from None

        return self._limits.retries.call(attempt)


def _connect() -> Any:
    # Otherwise the client starts threads that read each bucket's metadata, which objectViewer does not allow.
    os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
    if emulator := os.environ.get("STORAGE_EMULATOR_HOST"):
        # Go's client, and so Terraform, takes the variable without a scheme too.
        endpoint = emulator.rstrip("/") if "://" in emulator else f"http://{emulator}"
        return Client(project=None, credentials=AnonymousCredentials(), client_options={"api_endpoint": endpoint})
    return Client(project=None, credentials=google.auth.default(scopes=_SCOPES)[0])


def _encryption_key() -> bytes:
    try:
        return base64.b64decode(os.environ.get("GOOGLE_ENCRYPTION_KEY", ""))
    except ValueError:
        return b""


def _explain(error: Exception) -> UnreadableError:
    refused = f"cannot be read, as Google did not accept the credentials. {_SIGN_IN}"
    match error:
        case GoogleAPICallError(code=401):
            return UnreadableError(refused)
        case GoogleAPICallError(code=int(status)):
            return _CURES.error(int(status))
        case auth.DefaultCredentialsError():
            return UnreadableError(f"needs Google credentials, and no usable ones were found. {_SIGN_IN}")
        case auth.TransportError():
            return TransientError("cannot be read, as Google could not be reached for a token. Check the network.")
        case auth.GoogleAuthError():
            return TransientError(refused) if error.retryable else UnreadableError(refused)
        case Timeout():
            return TransientError(TOO_SLOW)
        case OSError() | http.client.HTTPException() | urllib3.exceptions.HTTPError() | DataCorruption():
            return TransientError(UNREACHABLE)
        case _:
            return UnreadableError(GARBLED)
