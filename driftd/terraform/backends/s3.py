"""Amazon S3 and its imitators, as Terraform's ``s3`` backend lays them out."""

import math
import os
import re
import threading
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from obstore.exceptions import BaseError
from obstore.store import S3Store

from driftd.model.errors import UnreadableError
from driftd.runtime.deadline import current_deadline
from driftd.runtime.retries import Result
from driftd.terraform.backends.buckets import MISSING, Metadata
from driftd.terraform.backends.remote import (
    OUT_OF_TIME,
    TOO_SLOW,
    UNREACHABLE,
    CappedBuffer,
    Cures,
    Limits,
    TransientError,
    is_loopback,
)

if TYPE_CHECKING:
    from obstore.store import ClientConfig

_CURES = Cures(
    denied="Check the AWS credentials, and grant s3:ListBucket and s3:GetObject, with kms:Decrypt under a KMS key.",
    missing=MISSING,
)
_UNEXPLAINED = "could not be read from S3. Check the AWS_* variables, the endpoint above all."
_BAD_CA_FILE = "cannot be read, as the file that AWS_CA_BUNDLE names is missing, or holds no certificate. Correct it."
_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)


class S3:
    scheme = "s3"
    state_suffix = ""
    always_locks_by_file = False
    """The lock may be in DynamoDB."""

    def __init__(self, limits: Limits, region: str | None = None) -> None:
        self._limits, self._region = limits, region
        self._stores: dict[str, S3Store] = {}
        self._timeout = limits.request_timeout
        self._connecting = threading.Lock()

    def lock_path(self, state: str) -> str:
        return f"{state}.tflock"

    def paths(self, bucket: str, prefix: str) -> list[str]:
        def listing(store: S3Store) -> list[str]:
            # obstore takes only whole segments as a prefix.
            found: list[str] = []
            for page in store.list(prefix.rpartition("/")[0] or None):
                _time_left()
                found += (item["path"] for item in page)
            return found

        return self._call(bucket, listing)

    def describe(self, bucket: str, path: str) -> Metadata:
        item = self._call(bucket, lambda store: store.head(path))
        written = item["last_modified"]
        return Metadata(item["e_tag"] or f"{written.isoformat()}:{item['size']}", item["size"], written)

    def download(self, bucket: str, path: str, limit: int) -> bytes:
        def content(store: S3Store) -> bytes:
            buffer = CappedBuffer(limit)
            for chunk in store.get(path).stream(min_chunk_size=1 << 20):
                buffer.write(chunk)
            return buffer.getvalue()

        return self._call(bucket, content)

    def close(self) -> None:
        self._stores.clear()

    def _call(self, bucket: str, request: Callable[[S3Store], Result]) -> Result:
        return self._limits.call(lambda: self._attempt(bucket, request))

    def _attempt(self, bucket: str, request: Callable[[S3Store], Result]) -> Result:
        try:
            return request(self._store(bucket))
        except (BaseError, OSError, ValueError) as error:
            raise _explain(error) from None
        except BaseException as error:
            # A Rust panic is no Exception, and its class cannot be imported.
            if type(error).__name__ != "PanicException":
                raise
            raise UnreadableError(_UNEXPLAINED) from None

    def _store(self, bucket: str) -> S3Store:
        """A store's timeout covers a whole request, and is fixed. So near the deadline, each second needs a new one."""
        with self._connecting:
            longest = self._limits.request_timeout
            timeout = min(longest, math.ceil(min(longest, _time_left())))
            if timeout != self._timeout:
                self._stores, self._timeout = {}, timeout
            return self._stores.get(bucket) or self._stores.setdefault(bucket, _connect(bucket, timeout, self._region))


def _time_left() -> float:
    if not (seconds := current_deadline().remaining):
        raise UnreadableError(OUT_OF_TIME)
    return seconds


def has_credentials(environment: Mapping[str, str]) -> bool:
    """Without any, obstore would keep asking EC2's metadata address, which on Google Cloud is someone else's."""
    return _is_on(environment.get("AWS_SKIP_SIGNATURE")) or any(
        all(environment.get(name) for name in names) for names in _CREDENTIALS
    )


def _is_on(value: str | None) -> bool:
    return (value or "").lower() in ("1", "true", "on", "yes", "y")


def _connect(bucket: str, timeout: float, region: str | None) -> S3Store:
    if not has_credentials(os.environ):
        raise UnreadableError(
            "needs AWS credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_ROLE_ARN and "
            'AWS_WEB_IDENTITY_TOKEN_FILE. For a profile, run `eval "$(aws configure export-credentials --format env)"`.'
        )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION"):
        if not os.environ.get(name, "").isprintable():
            raise UnreadableError(f"cannot be read, as {name} holds a line break or control character. Remove it.")
    options: ClientConfig = {"allow_http": _allows_http(), "timeout": timedelta(seconds=timeout)}
    if bundle := os.environ.get("AWS_CA_BUNDLE"):
        options["root_certificate"] = _certificates(bundle)
    # obstore's own retries would not end at the scan's deadline.
    return S3Store(
        bucket, config={"region": region} if region else None, client_options=options, retry_config={"max_retries": 0}
    )


def _certificates(path: str) -> bytes:
    try:
        content = Path(path).read_bytes()
    except OSError:
        content = b""
    if b"BEGIN CERTIFICATE" not in content:
        raise UnreadableError(_BAD_CA_FILE)
    return content


def _allows_http() -> bool:
    plain = False
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"):
        if (value := os.environ.get(name)) is None:
            continue
        # obstore panics on an endpoint that is no URL.
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[!-~]*)?", value, re.ASCII):
            raise UnreadableError(f"cannot be read, as {name} is not a URL. Write it as https://HOST, or unset it.")
        url = urlsplit(value)
        if url.scheme == "http" and not is_loopback(url.hostname) and not _is_on(os.environ.get("AWS_ALLOW_HTTP")):
            raise UnreadableError(
                f"would be read over plain HTTP, credentials included. Use https:// in {name}, "
                "or set AWS_ALLOW_HTTP=true."
            )
        plain |= url.scheme == "http"
    return plain


def _explain(error: Exception) -> UnreadableError:
    """obstore gives most causes only as text."""
    text = str(error)
    if isinstance(error, FileNotFoundError):
        return _CURES.error(404)
    if "redirect without LOCATION" in text or "AuthorizationHeaderMalformed" in text:
        return UnreadableError("is in another region. Set AWS_REGION to the bucket's.")
    is_passing = re.search(r"status code: (429|5\d\d)|HTTP error|timed out|TimedOut", text)
    if ("AssumeRoleWithWebIdentity" in text and not is_passing) or "token file" in text:
        return UnreadableError("cannot be read, as the AWS role could not be assumed. Check the role and its token.")
    if "ExpiredToken" in text:
        return UnreadableError("cannot be read, as the AWS credentials have expired. Renew them.")
    if "InvalidCertificate" in text:
        return UnreadableError(
            "failed the TLS handshake. For a private authority, name its certificate in AWS_CA_BUNDLE."
        )
    if status := re.search(r"status code: (\d{3})", text):
        return _CURES.error(int(status[1]))
    if re.search("empty path segment|illegal character|Could not parse path", text):
        return UnreadableError("leads to a key with `//`, `..` or a control character. Rename it, or narrow the glob.")
    if re.search(r"timed out|TimedOut|kind: Timeout", text):
        return TransientError(TOO_SLOW)
    if "HTTP error" in text:
        return TransientError(UNREACHABLE)
    return UnreadableError(_UNEXPLAINED)
