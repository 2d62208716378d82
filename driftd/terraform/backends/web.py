"""Make HTTP requests that give a credential only to the origin that it is for."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.cookiejar import DefaultCookiePolicy
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from driftd.model.errors import UnreadableError
from driftd.runtime.deadline import current_deadline
from driftd.runtime.rate_limit import RateLimiter
from driftd.runtime.sessions import end_at_deadline, is_ca_file_unusable
from driftd.terraform.backends.base import NoStateError, refuse_if_larger
from driftd.terraform.backends.remote import (
    GARBLED,
    OUT_OF_TIME,
    TOO_SLOW,
    UNREACHABLE,
    CappedBuffer,
    Hints,
    Limits,
    TransientError,
    is_loopback,
)

_MOST_REDIRECTS = 10


def origin(url: str) -> tuple[str, str, int]:
    """Return the scheme, host and port that requests will connect to. Raises ValueError."""
    prepared = requests.PreparedRequest()
    prepared.prepare_url(url, None)
    parts = urlsplit(prepared.url or "")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("not an HTTP URL")
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def header_value(value: str, variable: str) -> str:
    """Strip and check a header's value. A value from a mounted Secret often ends in a line break."""
    if not re.fullmatch(r"[ -~]+", value := value.strip()):
        raise UnreadableError(f"needs {variable} to be one line of ASCII text. Check how it was set.")
    return value


@dataclass(frozen=True, slots=True)
class Access:
    """The credentials for one origin, the advice for when they fail, and how fast it may be asked."""

    origin: tuple[str, str, int]
    headers: Mapping[str, str] = field(repr=False)
    hints: Hints
    limiter: RateLimiter | None = None
    wait_header: str = "Retry-After"
    """A refusal gives the seconds to wait in this header."""
    is_state: bool = False
    """The address is that of a state in the http backend."""

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Add the credentials. Passing this as ``auth`` also keeps requests from using ~/.netrc."""
        if origin(request.url or "") == self.origin:
            request.headers.update(self.headers)
        return request


@dataclass(frozen=True, slots=True)
class Download:
    unchanged: bool
    headers: Mapping[str, str]
    body: bytes = field(repr=False)


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Turn redirects off. requests would send Private-Token to any host, and read a body of any size."""


class HttpClient:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._session = _Session()
        end_at_deadline(self._session)
        # A cookie would carry one source's sign-in over to another.
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self._session.headers.update({"User-Agent": "driftd", "Cache-Control": "max-age=0"})

    def fetch(
        self, url: str, access: Access, limit: int, *, method: str = "GET", unless_etag: str | None = None
    ) -> Download:
        headers = {"If-None-Match": unless_etag} if unless_etag else {}

        def attempt() -> Download:
            try:
                with self._follow(method, url, access, headers) as response:
                    if response.status_code == 304 and unless_etag:
                        return Download(True, response.headers, response.content)
                    return Download(False, response.headers, _body(response, access, limit))
            except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
                raise _explain(error) from None

        return self._limits.call(attempt)

    def close(self) -> None:
        self._session.close()

    def _follow(self, method: str, url: str, access: Access, headers: Mapping[str, str]) -> requests.Response:
        secure = access.origin[0] == "https"
        for _ in range(_MOST_REDIRECTS + 1):
            scheme, host, _ = origin(url)
            if secure and scheme != "https":
                raise UnreadableError("leads from HTTPS to plain HTTP, which driftd does not follow. Fix the server.")
            secure = scheme == "https"
            if access.limiter and origin(url) == access.origin:
                _wait_for_turn(access.limiter, host)
            response = self._session.request(
                method,
                url,
                headers=headers,
                auth=access,
                stream=True,
                timeout=self._limits.request_timeout,
                # Through a proxy, what is sent to loopback would leave the machine.
                proxies={"http": "", "https": "", "all": ""} if is_loopback(host) else None,
            )
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
        raise UnreadableError(f"redirects more than {_MOST_REDIRECTS} times. Check the address and the credentials.")


def _wait_for_turn(limiter: RateLimiter, host: str) -> None:
    if (wait := limiter.reserve(host, current_deadline().remaining)) is None:
        raise UnreadableError(OUT_OF_TIME)
    time.sleep(wait)


def _explain(error: Exception) -> UnreadableError:
    match error:
        case OSError() if is_ca_file_unusable(error):
            return UnreadableError(
                "cannot be read, as the file that REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE names is missing, "
                "or holds no certificate. Correct the path."
            )
        case requests.exceptions.SSLError():
            return UnreadableError(
                "failed the TLS handshake. For a private authority, name its certificate in REQUESTS_CA_BUNDLE."
            )
        case requests.Timeout():
            return TransientError(TOO_SLOW)
        case ValueError():
            return UnreadableError(GARBLED)
        case _:
            return TransientError(UNREACHABLE)


def _says_no_state(response: requests.Response) -> bool:
    """Return whether a 204 or 404 means no state. GitLab also gives 404 for a project that the token cannot see."""
    if response.status_code not in (204, 404):
        return False
    return not re.search(rb"project not found", next(response.iter_content(1 << 10), b""), re.I)


def _body(response: requests.Response, access: Access, limit: int) -> bytes:
    if access.is_state and _says_no_state(response):
        raise NoStateError(str(access.hints.error(response.status_code)), lock_visible=False)
    if response.status_code != 200:
        wait = response.headers.get(access.wait_header) or response.headers.get("Retry-After", "")
        raise access.hints.error(response.status_code, float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else 0)
    if (length := response.headers.get("Content-Length", "")).isdecimal():
        refuse_if_larger(int(length), limit)
    buffer = CappedBuffer(limit)
    for chunk in response.iter_content(1 << 16):
        buffer.write(chunk)
    return buffer.getvalue()
