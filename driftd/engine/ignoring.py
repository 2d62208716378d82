"""Moved to ``driftd.ledger.ignoring``."""

from driftd.ledger.ignoring import IgnoreStatus as Standing
from driftd.ledger.ignoring import add, listed, remove

__all__ = ["Standing", "add", "listed", "remove"]
