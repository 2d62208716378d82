"""Where states come from: their bytes, version and lock."""

from driftd.sources.base import Source, display_name, is_url
from driftd.sources.locator import Locator

__all__ = ["Locator", "Source", "display_name", "is_url"]
