"""Where states come from: their bytes, version and lock."""

from collections.abc import Sequence

from driftd.sources.base import Source, display_name, is_url
from driftd.sources.locator import Locator

__all__ = ["Locator", "Source", "display_name", "is_url", "locate"]


def locate(pattern: str, exclude: Sequence[str] = ()) -> Sequence[Source]:
    return Locator().locate(pattern, exclude=exclude)
