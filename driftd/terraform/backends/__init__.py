"""Where states come from: their bytes, version and lock."""

from driftd.terraform.backends.base import Source
from driftd.terraform.backends.locator import Locator

__all__ = ["Locator", "Source"]
