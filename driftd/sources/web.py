"""HTTP requests that give a credential only to the origin that it is for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from http.cookiejar import DefaultCookiePolicy
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from driftd.model.errors import UnreadableError
from driftd.sources.base import refuse_if_larger
from driftd.sources.remote import (
    GARBLED,
    TOO_SLOW,
    UNREACHABLE,
    CappedBuffer,
    Cures,
    Limits,
    TransientError,
    is_loopback,
)

_MOST_REDIRECTS = 10


def origin(url: str) -> tuple[str, str, int]:
    """Scheme, host and port, as requests will connect to them. Raises ValueError."""
    prepared = requests.PreparedRequest()
    prepared.prepare_url(url, None)
    parts = urlsplit(prepared.url or "")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("not an HTTP URL")
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def header_value(value: str, variable: str) -> str:
    """A value from a mounted Secret often ends in a line break."""
    if not re.fullmatch(r"[ -~]+", value := value.strip()):
        raise UnreadableError(f"needs {variable} to be one line of ASCII text. Check how it was set.")
    return value


@dataclass(frozen=True, slots=True)
class Access:
    """The credentials for one origin, and the advice for when they fail."""

    origin: tuple[str, str, int]
    headers: Mapping[str, str] = field(repr=False)
    cures: Cures

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """As requests' ``auth``, this also keeps it from using ~/.netrc."""
        if origin(request.url or "") == self.origin:
            request.headers.update(self.headers)
        return request


@dataclass(frozen=True, slots=True)
class Reply:
    unchanged: bool
    headers: Mapping[str, str]
    body: bytes = field(repr=False)


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """requests would carry a header such as Private-Token to any host, and read a redirect's body unbounded."""


class Web:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._session = _Session()
        # A cookie would carry one source's sign-in over to another.
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        self._session.headers.update({"User-Agent": "driftd", "Cache-Control": "max-age=0"})

    def fetch(
        self, url: str, access: Access, limit: int, *, method: str = "GET", unless_etag: str | None = None
    ) -> Reply:
        headers = {"If-None-Match": unless_etag} if unless_etag else {}

        def attempt() -> Reply:
            try:
                with self._follow(method, url, access, headers) as response:
                    if response.status_code == 304 and unless_etag:
                        return Reply(True, response.headers, response.content)
                    return Reply(False, response.headers, _body(response, access.cures, limit))
            except requests.exceptions.SSLError:
                raise UnreadableError(
                    "failed the TLS handshake. For a private authority, name its certificate in REQUESTS_CA_BUNDLE."
                ) from None
            except requests.Timeout:
                raise TransientError(TOO_SLOW) from None
            except ValueError:
                raise UnreadableError(GARBLED) from None
            except (OSError, urllib3.exceptions.HTTPError):
                raise TransientError(UNREACHABLE) from None

        return self._limits.retries.call(attempt)

    def close(self) -> None:
        self._session.close()

    def _follow(self, method: str, url: str, access: Access, headers: Mapping[str, str]) -> requests.Response:
        secure = access.origin[0] == "https"
        for _ in range(_MOST_REDIRECTS + 1):
            scheme, host, _ = origin(url)
            if secure and scheme != "https":
                raise UnreadableError("leads from HTTPS to plain HTTP, which driftd does not follow. Fix the server.")
            secure = scheme == "https"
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


def _body(response: requests.Response, cures: Cures, limit: int) -> bytes:
    if response.status_code != 200:
        wait = response.headers.get("Retry-After", "")
        raise cures.error(response.status_code, int(wait) if wait.isdecimal() else 0)
    if (length := response.headers.get("Content-Length", "")).isdecimal():
        refuse_if_larger(int(length), limit)
    buffer = CappedBuffer(limit)
    for chunk in response.iter_content(1 << 16):
        buffer.write(chunk)
    return buffer.getvalue()
