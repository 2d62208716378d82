"""Have Cloud KMS decrypt a state's key. No message quotes a reply or a library's error, which could hold that key."""

import base64
import threading
from functools import lru_cache
from urllib.parse import urlsplit

import msgspec
import requests
import urllib3
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import AuthorizedSession

from driftd.config.schema import Compute
from driftd.config.sources import Encryption
from driftd.gcp import causes
from driftd.gcp.credentials import find_credentials, prepare_session
from driftd.model.errors import UnreadableError
from driftd.terraform.backends.envelope import KEY_LENGTHS
from driftd.terraform.backends.remote import Limits, TransientError, is_loopback

_GOOGLE = "https://cloudkms.googleapis.com"
_LONGEST_REPLY = 1 << 16
_PREFIX = "cannot be decrypted."
_GARBLED = f"{_PREFIX} The reply from Cloud KMS holds no AES key. {causes.NETWORK}"
_API_DISABLED = causes.Cause(
    "The Cloud KMS API is disabled for {project}, or for the quota project. Enable cloudkms.googleapis.com there."
)
_REFUSALS = {
    400: "Check encryption.kms_key and kms_aad against the key provider, and that the key's version is enabled.",
    403: "Check encryption.kms_key, and grant roles/cloudkms.cryptoKeyDecrypter on it.",
    404: "There is no such key. Check encryption.kms_key.",
}
_SIGNING_IN = threading.Lock()


class _Decrypted(msgspec.Struct):
    plaintext: bytes


def unwrap(ciphertext: bytes, settings: Encryption, compute: Compute) -> bytes:
    """Return the decrypted key. As for buckets, driftd impersonates nobody. Raises UnreadableError."""
    assert settings.kms_key is not None
    root, key_name = settings.kms_endpoint or _GOOGLE, settings.kms_key
    payload = {"ciphertext": base64.b64encode(ciphertext).decode()}
    if settings.kms_aad:
        payload["additionalAuthenticatedData"] = settings.kms_aad
    limits = Limits.of(compute, _LONGEST_REPLY)

    def attempt() -> bytes:
        try:
            status, body = _post(root, key_name, payload, limits)
        except (GoogleAuthError, OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            if isinstance(error, GoogleAuthError):
                # A key file may have been replaced.
                _credentials.cache_clear()
            raise _explain(error) from None
        if status != 200:
            raise _refusal(status, body, key_name)
        return _key_in(body)

    return limits.call(attempt)


@lru_cache(maxsize=16)
def _credentials(root: str, quota_project: str | None) -> Credentials:
    """Return cached credentials, so that one token serves every state."""
    return find_credentials(Compute(endpoint=root, quota_project=quota_project))


def _post(root: str, key_name: str, payload: dict[str, str], limits: Limits) -> tuple[int, bytes]:
    with _SIGNING_IN:
        credentials = _credentials(root, limits.quota_project)
    # A 401 renews the token once. Over http:// there is none to renew.
    with AuthorizedSession(credentials, max_refresh_attempts=int(root.startswith("https://"))) as session:
        prepare_session(session)
        response = session.post(
            f"{root}/v1/{key_name}:decrypt",
            json=payload,
            headers={"User-Agent": "driftd"},
            # Without an `auth`, requests would add what ~/.netrc holds.
            auth=lambda request: request,
            allow_redirects=False,
            stream=True,
            timeout=limits.request_timeout,
            # Through a proxy, what is sent to loopback would leave the machine.
            proxies={"http": "", "https": "", "all": ""} if is_loopback(urlsplit(root).hostname) else None,
        )
        with response:
            return response.status_code, response.raw.read(limits.size, decode_content=True)


def _key_in(body: bytes) -> bytes:
    try:
        key = msgspec.json.decode(body, type=_Decrypted).plaintext
    except (ValueError, RecursionError):
        raise UnreadableError(_GARBLED) from None
    if len(key) not in KEY_LENGTHS:
        raise UnreadableError(_GARBLED)
    return key


def _explain(error: Exception) -> UnreadableError:
    if cause := causes.of_exception(error):
        return _caused_by(cause)
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return TransientError(f"{_PREFIX} Cloud KMS gave no answer in time. {causes.NETWORK}")
    return TransientError(f"{_PREFIX} Cloud KMS could not be reached, or its reply was cut short. {causes.NETWORK}")


def _refusal(status: int, body: bytes, key_name: str) -> UnreadableError:
    if status in (408, 429) or status >= 500:
        message = f"{_PREFIX} Cloud KMS is busy or failing (HTTP {status}). Try again later."
        return TransientError(message, throttled=status == 429)
    error = causes.api_error(body)
    if error is None and status == 403:
        return _caused_by(causes.PROXY_PAGE)
    error = error or causes.ApiError()
    if cause := causes.of_refusal(status, error) or (_API_DISABLED if error.is_api_disabled else None):
        return _caused_by(cause)
    hint = _REFUSALS.get(status, causes.NETWORK)
    return UnreadableError(f"{_PREFIX} Cloud KMS refused to use {key_name} (HTTP {status}). {hint}")


def _caused_by(cause: causes.Cause) -> UnreadableError:
    text = cause.text.format(project="the KMS key's project")
    return (TransientError if cause.retry else UnreadableError)(f"{_PREFIX} {text}")
