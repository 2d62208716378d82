"""Read states from Terraform's ``http`` backend, which GitLab serves. Its lock cannot be seen without taking it.

The version is a hash of the content. The server's validators serve only to skip a download, so one that changes
for no reason, as behind a load balancer, does not make the state look busy.
"""

import base64
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from email.utils import parsedate_to_datetime
from urllib.parse import unquote_to_bytes, urlsplit

from driftd.model.errors import UnreadableError
from driftd.model.resources import StateVersion
from driftd.model.urls import display_name
from driftd.terraform.backends.base import Source, refuse_if_larger
from driftd.terraform.backends.remote import Hints, Limits, is_loopback
from driftd.terraform.backends.web import Access, Download, HttpClient, header_value, origin

_HINTS = Hints(
    denied="Give a token that may read the state, with headers_from_env or, for a repository's backend, --trust-host.",
    missing="Check the address. Some servers also say this when the token is missing or may not read it.",
)
_MIN_AGE = timedelta(seconds=2)


@dataclass(frozen=True, slots=True)
class _LastDownload:
    """The last download, without its body."""

    version: str
    etag: str | None
    modified: str | None


class HttpBackend:
    def __init__(self, limits: Limits) -> None:
        self.web, self.limit = HttpClient(limits), limits.size
        self.seen: dict[str, _LastDownload] = {}
        self.delivered: dict[str, str] = {}

    def locate(self, url: str, headers_from_env: Mapping[str, str]) -> Sequence[Source]:
        try:
            parts = urlsplit(url)
            # An unescaped `/`, `?` or `#` in a password would turn the rest of it into the path.
            if url.count("@") != parts.netloc.count("@"):
                raise ValueError("ambiguous")
            address = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
            scheme, host, port = origin(address)
        except ValueError:
            raise UnreadableError(
                "is not a valid URL. Percent-encode the password, and any `@` after the host."
            ) from None
        headers = {}
        if parts.username or parts.password:
            pair = unquote_to_bytes(f"{parts.username or ''}:{parts.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        headers |= _from_environment(headers_from_env)
        if headers and scheme == "http" and not is_loopback(host):
            raise UnreadableError("would get its credentials over plain HTTP. Use https://.")
        # A query may choose the state, and may hold a token.
        query = f"#{hashlib.sha256(parts.query.encode()).hexdigest()[:12]}" if parts.query else ""
        key = f"{scheme}://{host}:{port}{parts.path}{query}"
        access = Access((scheme, host, port), headers, _HINTS, is_state=True)
        return [HttpState(self, display_name(url), key, address, access)]

    def close(self) -> None:
        self.web.close()


class HttpState:
    def __init__(self, backend: HttpBackend, name: str, key: str, url: str, access: Access) -> None:
        self._backend, self._url, self._access = backend, url, access
        self.name, self.key = name, key
        self._held: tuple[str, bytes] | None = None

    def version(self) -> StateVersion:
        held, self._held = self._held, None
        seen = self._backend.seen.get(self.key)
        if seen and not seen.etag and seen.modified and self._last_modified() == seen.modified:
            version = seen.version
        else:
            reply = self._download(self._backend.limit, seen.etag if seen else None)
            if seen and reply.unchanged:
                version = seen.version
            else:
                version = self._remember(reply)
                held = version, reply.body
        # No read follows for a version that the caller already has, so its body would only take up memory.
        if held and held[0] == version != self._backend.delivered.get(self.key):
            self._held = held
        return StateVersion(version, lock_visible=False)

    def read(self, limit: int) -> bytes:
        held, self._held = self._held, None
        if held is None:
            reply = self._download(limit)
            held = self._remember(reply), reply.body
        version, body = held
        refuse_if_larger(len(body), limit)
        self._backend.delivered[self.key] = version
        return body

    def _download(self, limit: int, unless_etag: str | None = None) -> Download:
        return self._backend.web.fetch(self._url, self._access, limit, unless_etag=unless_etag)

    def _last_modified(self) -> str | None:
        """Ask for the state's date. If-Modified-Since would miss a backup that is restored with its older date."""
        try:
            reply = self._backend.web.fetch(self._url, self._access, self._backend.limit, method="HEAD")
        except UnreadableError:
            return None
        return reply.headers.get("Last-Modified")

    def _remember(self, reply: Download) -> str:
        version = hashlib.sha256(reply.body).hexdigest()
        trusted = reply.headers if _has_reliable_validators(reply.headers) else {}
        self._backend.seen[self.key] = _LastDownload(version, trusted.get("ETag"), trusted.get("Last-Modified"))
        return version


def _has_reliable_validators(headers: Mapping[str, str]) -> bool:
    """Return False just after a write. Dates and nginx's ETags would miss another write in the same second."""
    if "Last-Modified" not in headers:
        return True
    try:
        return parsedate_to_datetime(headers["Date"]) - parsedate_to_datetime(headers["Last-Modified"]) >= _MIN_AGE
    except (KeyError, TypeError, ValueError, OverflowError):
        return False


def _from_environment(variables: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    for header, variable in variables.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", header, re.ASCII):
            raise UnreadableError("has a key in headers_from_env that is no header name. Write `Header: VARIABLE`.")
        # The variable is not named, in case the token itself was written in its place.
        described = f"the variable that headers_from_env names for {header}"
        if not os.environ.get(variable):
            raise UnreadableError(f"needs {described}, which is unset or empty. Set it.")
        headers[header] = header_value(os.environ[variable], described)
    return headers
