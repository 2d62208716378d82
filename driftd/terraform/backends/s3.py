"""Read states from Amazon S3 and compatible services. botocore finds the credentials, as the AWS CLI does."""

import os
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore import UNSIGNED, exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError

from driftd.model.errors import UnreadableError
from driftd.runtime.sessions import end_pools_at_deadline, is_ca_file_unusable
from driftd.terraform.backends.buckets import MISSING, Metadata, Store
from driftd.terraform.backends.remote import (
    GARBLED,
    TOO_SLOW,
    UNREACHABLE,
    CappedBuffer,
    Hints,
    Limits,
    TransientError,
    is_loopback,
)

_HINTS = Hints(
    denied="Check the AWS credentials, and grant s3:ListBucket and s3:GetObject, with kms:Decrypt under a KMS key.",
    missing=MISSING,
)


class S3(Store):
    scheme = "s3"
    state_suffix = ""
    always_locks_by_file = False
    """The lock may be in DynamoDB."""

    def __init__(self, limits: Limits, region: str | None = None) -> None:
        super().__init__(limits)
        self._region = region

    def paths(self, client: Any, bucket: str, prefix: str) -> list[str]:
        names: list[str] = []
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            # A proxy's own page would read as an empty last page.
            if "IsTruncated" not in page:
                raise UnreadableError(GARBLED)
            names += (item["Key"] for item in page.get("Contents", ()))
        return names

    def describe(self, client: Any, bucket: str, path: str) -> Metadata:
        item = client.head_object(Bucket=bucket, Key=path)
        written, size = item.get("LastModified"), item["ContentLength"]
        return Metadata(item.get("ETag") or f"{item['LastModified'].isoformat()}:{size}", size, written)

    def download(self, client: Any, bucket: str, path: str, limit: int) -> bytes:
        buffer = CappedBuffer(limit)
        with closing(client.get_object(Bucket=bucket, Key=path)["Body"]) as body:
            for chunk in body.iter_chunks(1 << 16):
                buffer.write(chunk)
        return buffer.getvalue()

    def _connect(self) -> Any:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION"):
            if not os.environ.get(name, "").isprintable():
                raise UnreadableError(f"cannot be read, as {name} holds a line break or control character. Remove it.")
        timeout = self._limits.request_timeout
        session = botocore.session.get_session()
        # botocore's own retries would not end at the deadline. The clients that assume a role get these limits too.
        session.set_default_client_config(
            Config(connect_timeout=timeout, read_timeout=timeout, retries={"total_max_attempts": 1})
        )
        is_anonymous = _is_on("AWS_SKIP_SIGNATURE")
        if not (is_anonymous or session.get_credentials()):
            raise exceptions.NoCredentialsError
        options = Config(signature_version=UNSIGNED) if is_anonymous else None
        try:
            client = session.create_client("s3", self._region or os.environ.get("AWS_REGION") or None, config=options)
        except exceptions.BotoCoreError:
            raise
        except ValueError:
            raise UnreadableError(
                "cannot be read, as AWS_ENDPOINT_URL is not a URL, or the profile's endpoint_url is not. "
                "Write https://HOST."
            ) from None
        url = urlsplit(client.meta.endpoint_url)
        if url.scheme == "http" and not is_loopback(url.hostname) and not _is_on("AWS_ALLOW_HTTP"):
            raise UnreadableError(
                "would be read over plain HTTP, credentials included. "
                "Use an https:// endpoint, or set AWS_ALLOW_HTTP=true."
            )
        end_pools_at_deadline(client._endpoint.http_session._pool_classes_by_scheme)
        client.meta.events.register("before-call.s3.HeadBucket", _skip_region_lookup)
        return client

    def _explain(self, error: Exception) -> UnreadableError:
        match error:
            case exceptions.ClientError():
                if _status(error) == 400:
                    # S3 refuses expired keys with 400. A new client reads the profile's files again.
                    self._client = None
                return _refusal(error)
            case exceptions.NoCredentialsError() | exceptions.PartialCredentialsError():
                return UnreadableError(
                    "needs AWS credentials. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                )
            case exceptions.ProfileNotFound():
                return UnreadableError("cannot be read, as the AWS profile does not exist. Check AWS_PROFILE.")
            case exceptions.SSLError() if isinstance(error.kwargs["error"].__cause__, FileNotFoundError) or (
                is_ca_file_unusable(error)
            ):
                return UnreadableError(
                    "cannot be read, as the file that AWS_CA_BUNDLE names is missing, or holds no certificate. "
                    "Correct it."
                )
            case exceptions.SSLError():
                return UnreadableError(
                    "failed the TLS handshake. For a private authority, name its certificate in AWS_CA_BUNDLE."
                )
            case exceptions.ConnectTimeoutError() | exceptions.ReadTimeoutError():
                return TransientError(TOO_SLOW)
            case exceptions.ConnectionError() | exceptions.HTTPClientError() | exceptions.IncompleteReadError():
                return TransientError(UNREACHABLE)
            case ResponseParserError() | KeyError():
                return UnreadableError(GARBLED)
        return UnreadableError(
            "could not be read from S3. Check the AWS_* variables, the profile and its token. "
            "For SSO, run `aws sso login`."
        )


def _skip_region_lookup(**_: object) -> None:
    """After a redirect that names no region, botocore asks the bucket, and asks again if that is redirected too."""
    raise exceptions.ClientError({"ResponseMetadata": {"HTTPHeaders": {}}}, "HeadBucket")


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "on", "yes", "y")


def _status(error: exceptions.ClientError) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


def _refusal(error: exceptions.ClientError) -> UnreadableError:
    status, code = _status(error), error.response.get("Error", {}).get("Code")
    # A failed sign-in must not pass for a missing state or a hidden lock.
    if error.operation_name not in ("HeadObject", "GetObject", "ListObjectsV2") and status < 500 and status != 429:
        return UnreadableError("cannot be read, as the AWS role could not be assumed. Check the role and its token.")
    if status == 301 or code == "AuthorizationHeaderMalformed":
        return UnreadableError("is in another region. Set AWS_REGION to the bucket's.")
    if code == "ExpiredToken":
        return UnreadableError("cannot be read, as the AWS credentials have expired. Renew them.")
    if status == 500:
        # botocore gives this status to a reply that is not XML, too.
        return TransientError("failed (HTTP 500), or gave a garbled reply. Check the endpoint, or try again later.")
    return _HINTS.error(status)
