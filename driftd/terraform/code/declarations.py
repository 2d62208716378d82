"""Tell which resource instances a root's code still declares, as far as that is possible without running it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from driftd.model.addresses import without_indices
from driftd.terraform.code.syntax import Expression

Keys = frozenset[int | str] | range | None
"""The instance keys of a block. ``None`` unless a literal ``count`` or ``for_each`` fixes them."""

_STEP = re.compile(r'([^.\[]+\.[^.\[]+)(?:\[(\d+|"(?:\\.|[^"\\])*")\])?')
_PLAIN_KEY = re.compile(r"[\w-]+")
_LITERAL_SET = re.compile(r'toset\(\s*\[((?:\s*"[^"\\$%]*"\s*,?)*)\s*\]\s*\)')


def keys_of(values: Mapping[str, Any]) -> Keys:
    """Return the instance keys that a block's ``count`` or ``for_each`` gives."""
    count, each = values.get("count"), values.get("for_each")
    number = count.text if isinstance(count, Expression) else str(count)
    if re.fullmatch("[0-9]{1,9}", number):
        return range(int(number))
    if isinstance(each, dict) and all(map(_PLAIN_KEY.fullmatch, each)):
        return frozenset(each)
    if isinstance(each, Expression) and (members := _LITERAL_SET.fullmatch(each.text)):
        return frozenset(re.findall('"([^"]*)"', members[1]))
    return None


@dataclass
class Declarations:
    """The blocks of one root. Addresses here have no instance keys."""

    blocks: dict[str, Keys] = field(default_factory=dict)
    """Every resource block and module call that was read, those of installed modules included."""
    read_modules: set[str] = field(default_factory=set)
    """The modules whose files were all read, each as the prefix of its blocks' addresses."""
    moves: list[tuple[str, str]] = field(default_factory=list)

    def may_include(self, address: str) -> bool:
        """Return False only if the code is known not to declare this instance, here or where it was moved to."""
        if self._may_have(address):
            return True
        # A move may change the instance keys, so only its block is looked for. Each move is followed once.
        waiting, moves = [without_indices(address)], set(self.moves)
        while waiting:
            name = waiting.pop()
            taken = {(old, new) for old, new in moves if f"{name}.".startswith(f"{old}.")}
            moved = [new + name.removeprefix(old) for old, new in taken]
            if any(map(self._may_have, moved)):
                return True
            waiting, moves = waiting + moved, moves - taken
        return False

    def _may_have(self, address: str) -> bool:
        prefix = ""
        for name, key in _STEP.findall(address):
            if prefix not in self.read_modules:
                return True
            keys = self.blocks.get(prefix + name, range(0))
            if keys is not None and (not keys or _is_left_out(key, keys)):
                return False
            prefix += f"{name}."
        return True


def _is_left_out(key: str, keys: frozenset[int | str] | range) -> bool:
    """Return whether the block no longer has this key. A key of another type, or none, may be the same instance."""
    if isinstance(keys, range):
        return key.isdecimal() and int(key) not in keys
    return key.startswith('"') and "\\" not in key and key[1:-1] not in keys
