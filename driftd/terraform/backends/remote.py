"""The limits, retries and error messages that remote sources share."""

import io
import ipaddress
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from driftd.config.schema import Compute
from driftd.model.errors import UnreadableError
from driftd.runtime.deadline import current_deadline
from driftd.runtime.retries import Result, Retries, RetryableError
from driftd.terraform.backends.base import MissingError, refuse_if_larger

_NETWORK = "Check the address, the network and the proxy settings."

# A library's own message is never shown: it can quote a signed URL, a token or a reply.
UNREACHABLE = f"could not be reached, or the reply was cut short. {_NETWORK}"
TOO_SLOW = f"gave no answer in time. {_NETWORK}"
GARBLED = f"gave a reply that driftd does not understand. {_NETWORK}"
OUT_OF_TIME = "was not read in its share of the scan's time. Check its server, or raise --timeout."


class DeniedError(UnreadableError):
    """The credentials do not allow the request."""


class TransientError(UnreadableError, RetryableError):
    """The request may succeed if it is tried again after at least ``wait`` seconds."""

    def __init__(self, message: str, wait: float = 0, *, throttled: bool = False) -> None:
        super().__init__(message)
        self.wait, self.throttled = wait, throttled


@dataclass(frozen=True, slots=True)
class Limits:
    request_timeout: float
    retries: Retries
    size: int
    quota_project: str | None
    """The project whose quota requests to Google use."""

    @classmethod
    def of(cls, compute: Compute, size: int) -> Self:
        retries = Retries(compute.retries, compute.backoff.total_seconds())
        return cls(compute.request_timeout.total_seconds(), retries, size, compute.quota_project)

    def call(self, attempt: Callable[[], Result]) -> Result:
        """Make a request with retries. One that the deadline cut off is not blamed on the network."""
        try:
            return self.retries.call(attempt)
        except TransientError:
            if current_deadline().remaining:
                raise
            raise UnreadableError(OUT_OF_TIME) from None


@dataclass(frozen=True, slots=True)
class Hints:
    denied: str
    missing: str

    def error(self, status: int, wait: float = 0) -> UnreadableError:
        if status in (401, 403):
            return DeniedError(f"was denied (HTTP {status}). {self.denied}")
        if status in (204, 404, 410):
            return MissingError(f"does not exist (HTTP {status}). {self.missing}")
        if status == 429:
            return TransientError("is rate limited (HTTP 429). Scan less often.", wait, throttled=True)
        if status == 408 or status >= 500:
            return TransientError(f"could not be served (HTTP {status}). Try again later.", wait)
        return UnreadableError(f"could not be read (HTTP {status}). Check the address and the credentials.")


class CappedBuffer(io.BytesIO):
    """Ends a download at the limit, whatever size the server announced."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def write(self, data: Any, /) -> int:
        refuse_if_larger(self.tell() + len(data), self._limit)
        return super().write(data)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False
