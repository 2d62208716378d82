"""Where states come from: their bytes, version and lock."""

from collections.abc import Sequence

from driftd.model.errors import UnreadableError
from driftd.sources import local
from driftd.sources.base import Source, display_name, is_url

__all__ = ["Source", "display_name", "is_url", "locate"]


def locate(pattern: str, exclude: Sequence[str] = ()) -> Sequence[Source]:
    """The states that a path, folder, glob or ``-`` stands for. Raises UnreadableError if there are none."""
    if is_url(pattern):
        raise UnreadableError(
            "is a URL, and driftd reads local files. Run `terraform state pull | driftd scan --state -`."
        )
    return local.locate(pattern, exclude)
