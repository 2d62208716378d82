"""Send a call through one of Google's clients, and get the reply undecoded.

A hook on the client's private session takes each reply's body and leaves ``{}`` in its place. The client still
supplies URLs, authentication and the API version. A test compares the result with the plain client's.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import requests
from google.api_core.exceptions import GoogleAPICallError
from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession

from driftd.gcp.credentials import prepare_session
from driftd.runtime.sessions import read_environment_once

_thread = threading.local()
_HOSTS = 32
"""A session keeps connections to this many hosts, which is more than there are services."""


@dataclass(frozen=True, slots=True)
class ApiReply:
    status: int
    body: bytes
    date: str = ""
    """The ``Date`` header."""

    @property
    def time(self) -> datetime | None:
        """When the API sent the reply, by the API's own clock."""
        try:
            return parsedate_to_datetime(self.date).replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            return None


class RestClient:
    """A client of any REST API. It has what ``hook`` and ``Clients`` use of the generated ones."""

    def __init__(self, credentials: Any) -> None:
        self._session = AuthorizedSession(credentials or AnonymousCredentials())

    @property
    def transport(self) -> "RestClient":
        return self

    def close(self) -> None:
        self._session.close()


def session_of(client: Any) -> requests.Session:
    session: requests.Session = client.transport._session
    return session


def hook(client: Any, connections: int, sibling: Any = None) -> None:
    """Prepare a client for ``send``. Its own methods return empty messages from then on.

    It uses the connections and proxies of a ``sibling`` that was hooked before, so sixty services cost what one does.
    """
    session = session_of(client)
    # Google compresses a reply only if the User-Agent asks too.
    session.headers["User-Agent"] = "driftd (gzip)"
    session.hooks["response"].append(_take_body)
    prepare_session(session)
    if sibling is not None:
        first = session_of(sibling)
        session.adapters = first.adapters
        session.merge_environment_settings = first.merge_environment_settings  # type: ignore[method-assign]
        return
    read_environment_once(session)
    # The adapters are resized and not replaced, since an adapter may hold a client certificate.
    adapter: Any
    for adapter in session.adapters.values():
        adapter.init_poolmanager(_HOSTS, connections)


def _take_body(response: requests.Response, **_: Any) -> None:
    # `content` would read in pieces of 10 KB, and wait for the interpreter's lock after each.
    body = b"".join(response.iter_content(1 << 20))
    _thread.reply = ApiReply(response.status_code, body, response.headers.get("Date", ""))
    response._content = b"{}"


def send(call: Callable[[], object]) -> ApiReply:
    """Make one call on a hooked client. An HTTP error is a reply like any other."""
    _thread.reply = None
    try:
        call()
    except GoogleAPICallError:
        if _thread.reply is None:
            raise
    reply: ApiReply = _thread.reply
    del _thread.reply
    return reply
