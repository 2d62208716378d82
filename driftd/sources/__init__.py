"""Where states come from: their bytes, version and lock."""

from driftd.sources.base import Source
from driftd.sources.locator import Locator

__all__ = ["Locator", "Source"]
