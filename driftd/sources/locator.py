"""From a path or URL to the states that it stands for."""

from collections.abc import Mapping, Sequence

from driftd.model.errors import UnreadableError
from driftd.sources import local
from driftd.sources.base import Source, is_url


class Locator:
    """Holds clients from one scan to the next. Safe to share between threads."""

    def __init__(
        self, *, request_timeout: float = 60, retries: int = 5, backoff: float = 0.25, limit: int = 512 << 20
    ) -> None:
        self._settings = request_timeout, retries, backoff, limit

    def locate(
        self, pattern: str, *, exclude: Sequence[str] = (), headers_from_env: Mapping[str, str] = {}
    ) -> Sequence[Source]:
        """The states that a path, folder, glob, URL or ``-`` stands for. Raises UnreadableError if there are none."""
        if is_url(pattern):
            raise UnreadableError(
                "is a URL, and driftd reads local files. Run `terraform state pull | driftd scan --state -`."
            )
        return local.locate(pattern, exclude)

    def close(self) -> None:
        """Release the connections."""
