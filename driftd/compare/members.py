"""Former home of some allowances."""

from driftd.compare.allowances import destroyed_parts, may_hold_copies, own_sides
from driftd.compare.estate import Estate

__all__ = ["destroyed_parts", "holds_only_copies", "may_hold_copies", "own_sides"]
holds_only_copies = Estate.holds_only_copies
