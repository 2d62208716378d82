"""Google's clients for one endpoint and identity. They are made on first use, and kept between scans."""

import threading
from typing import Any

from driftd.config.schema import Compute
from driftd.gcp.package import client_class
from driftd.runtime.rate_limit import RateLimiter


class Clients:
    """A cache of Google's clients, which threads may share."""

    def __init__(self, settings: Compute) -> None:
        self.settings = settings
        self.read_limiter = RateLimiter(settings.requests_per_minute)
        self._lock = threading.Lock()
        self._clients: dict[str, Any] = {}
        self._credentials: Any = None
        """The credentials, or the error from looking for them."""
        self._must_sign_in_again = False

    def get(self, service: str) -> Any:
        """Return the client for a service, such as ``Instances``. Raise GoogleAuthError if there are no credentials."""
        # Imported here, so that a scan that needs no cloud does not wait for Google's libraries.
        from driftd.gcp import transport

        with self._lock:
            if service not in self._clients:
                client = client_class(service)(
                    credentials=self._find_credentials_once(), client_options={"api_endpoint": self.settings.endpoint}
                )
                transport.hook(client, self.settings.concurrency, next(iter(self._clients.values()), None))
                self._clients[service] = client
            return self._clients[service]

    def credentials_failed(self) -> None:
        """Have the next scan look for credentials again, since a key file may have been replaced."""
        self._must_sign_in_again = True

    def start_scan(self) -> None:
        with self._lock:
            if self._must_sign_in_again:
                self._clients, self._credentials, self._must_sign_in_again = {}, None, False

    def drop_connections(self) -> None:
        """Close the connections, since a NAT may silently drop idle ones between scans. The clients stay usable."""
        for client in list(self._clients.values()):
            client.transport.close()

    def _find_credentials_once(self) -> Any:
        from google.auth.exceptions import GoogleAuthError

        from driftd.gcp.credentials import find_credentials

        # A search that fails takes seconds, as it waits for a metadata server.
        if self._credentials is None:
            try:
                self._credentials = find_credentials(self.settings)
            except GoogleAuthError as error:
                self._credentials, self._must_sign_in_again = error, True
        if isinstance(self._credentials, GoogleAuthError):
            raise self._credentials
        return self._credentials
