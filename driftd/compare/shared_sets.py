"""Former home of some allowances."""

from driftd.compare.allowances import destroyed_parts as destroyed_members

__all__ = ["destroyed_members"]
