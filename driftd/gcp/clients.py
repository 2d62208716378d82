"""Google's clients for one endpoint and identity. They are made on first use, and kept between scans."""

import threading
from collections.abc import Mapping
from typing import Any

from driftd.config.schema import Compute
from driftd.gcp.package import client_class
from driftd.runtime.rate_limit import RateLimiter, ServiceLimiter

REST, PLAIN_REST = "rest", "rest-without-credentials"
"""These name the clients of the services beside Compute. A token must not travel in the clear."""
_IMPORT_LOCK = threading.Lock()


class Clients:
    """A cache of Google's clients, which threads may share."""

    def __init__(self, settings: Compute, endpoints: Mapping[str, str] | None = None) -> None:
        self.settings, self.endpoints = settings, endpoints or {}
        self._service_limiters: dict[str, ServiceLimiter] = {}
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

        # Loading Compute's library takes most of a second, during which the other services' requests go ahead.
        if service not in (REST, PLAIN_REST) and service not in self._clients:
            with _IMPORT_LOCK:
                client_class(service)
        with self._lock:
            if service in (REST, PLAIN_REST) and service not in self._clients:
                client = transport.RestClient(self._find_credentials_once() if service == REST else None)
                transport.hook(client, self.settings.concurrency)
                self._clients[service] = client
            elif service not in self._clients:
                siblings = (each for name, each in self._clients.items() if name not in (REST, PLAIN_REST))
                client = client_class(service)(
                    credentials=self._find_credentials_once(), client_options={"api_endpoint": self.settings.endpoint}
                )
                transport.hook(client, self.settings.concurrency, next(siblings, None))
                self._clients[service] = client
            return self._clients[service]

    def limiter_of(self, host: str, quota: int, project_quota: int) -> ServiceLimiter:
        """Return a service's own limiter. Its quotas, for all projects and each, scale with ``requests_per_minute``."""
        with self._lock:
            if host not in self._service_limiters:
                rate, usual = self.settings.requests_per_minute, Compute().requests_per_minute
                each, in_all = (max(1, limit * rate // usual) for limit in (min(usual, project_quota), quota))
                self._service_limiters[host] = ServiceLimiter(each, in_all=in_all)
            return self._service_limiters[host]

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
