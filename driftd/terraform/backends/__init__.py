"""Fetch each state's bytes, version and lock from its backend."""

from driftd.terraform.backends.base import Source
from driftd.terraform.backends.locator import Locator

__all__ = ["Locator", "Source"]
