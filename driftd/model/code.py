"""What a root's code fixes by itself: which resource instances it declares, and their values."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Protocol

from driftd.model.addresses import AttributePath, without_indices
from driftd.model.findings import Location


class _Unknown(Enum):
    UNKNOWN = "unknown"


UNKNOWN = _Unknown.UNKNOWN
"""This stands for a value that state, the API or the code does not give. It never counts as a difference."""

ANY_KEY = "[*]"
"""In an address, this stands for every key of a block whose ``count`` or ``for_each`` is unknown."""

_STEP = re.compile(r'([^.\[]+\.[^.\[]+)(\[(?:\d+|\*|"(?:\\.|[^"\\])*")\])?')


@dataclass(frozen=True)
class Instance:
    """One instance of a resource block, with the values that the code gives it."""

    address: str
    type: str
    attributes: Mapping[str, Any] = field(repr=False)
    """The values have the types that state gives them, and nested blocks are lists of maps.

    An attribute that the block leaves out is absent, and one that it sets to null is ``None``. ``UNKNOWN`` may stand at
    any depth, and may turn out to be null. No provider default is filled in, and lists keep their order and repeats.
    """
    sensitive: frozenset[str] = frozenset()
    """The dotted paths, without list indices, whose values must stay masked."""


@dataclass(frozen=True)
class Source:
    """The place where a value is written. Two sources are equal if they are the same piece of text."""

    key: tuple[Hashable, ...] = field(repr=False)
    location: Location | None = field(compare=False)
    """This is ``None`` outside the repository, as in an installed module."""
    name: str = field(compare=False)
    """What holds it: ``local.NAME``, ``module.CALL.INPUT``, ``output.NAME``, ``var.NAME`` for a variable's default, or
    nothing for a resource block."""
    module: str = field(compare=False)
    """The address of the module instance in which it is written, which is empty for the root."""
    is_literal: bool = field(compare=False)
    """The value is written out there, and not computed by a template, an operator or a function."""
    is_whole: bool = field(compare=False)
    """The value is the whole expression of what holds it, and not an element of that. In JSON it never is."""


class Values(Protocol):
    """Evaluates a root's resource blocks on demand. Addresses have ``ANY_KEY`` where the keys are unknown."""

    @property
    def notes(self) -> Sequence[str]:
        """The circles and limits that were met so far, as whole sentences."""

    def instance(self, address: str) -> Instance | None: ...

    def source(self, address: str, path: AttributePath) -> Source | None: ...

    def users(self, source: Source) -> Collection[str]:
        """Return the addresses of the resources, of any type, whose values depend on a source.

        If there is too much code to tell, the one address is ``ANY_KEY``.
        """


@dataclass(frozen=True)
class Code:
    """What one root's code fixes. Methods take an instance's address as state spells it."""

    values: Values
    keys: Mapping[str, Collection[str] | None]
    """Maps each module call and each block of a compared type to its keys, or to ``None`` if they are unknown.

    A block is listed once for each instance of its module. A key is ``[0]``, ``["a"]``, or empty for a plain block.
    """
    read_modules: Collection[str]
    """The module instances whose files were all read, each as the prefix of its blocks' addresses."""
    moves: Sequence[tuple[str, str]] = ()
    forgotten: Collection[str] = ()
    """The blocks and modules, without keys, that a ``removed`` block takes out of state and does not destroy."""
    imported: Collection[str] = ()
    """The blocks, without keys, that an ``import`` block names."""

    @property
    def addresses(self) -> list[str]:
        """The instances of compared types that the code certainly declares."""
        return [
            block + key
            for block, keys in self.keys.items()
            if keys and not (steps := _STEP.findall(block))[-1][0].startswith("module.")
            if all(key != ANY_KEY for _, key in steps)
            for key in keys
        ]

    def declares(self, address: str) -> bool | None:
        """Return whether the code has this instance of a compared type, or ``None`` if that is unknown."""
        return self._find(address)[0]

    def may_keep(self, address: str) -> bool:
        """Return False only if the code is known not to declare an instance, here or where it was moved to."""
        return any(self.declares(each) is not False for each in (address, *self.destinations(address)))

    def instance(self, address: str) -> Instance | None:
        """Return an instance's values. If its block's keys are unknown, they are what any key would give."""
        return self.values.instance(own) if (own := self._find(address)[1]) else None

    def source(self, address: str, path: AttributePath) -> Source | None:
        """Return where the known value at a path comes from. A nested block needs its index in the path."""
        return self.values.source(own, path) if (own := self._find(address)[1]) else None

    def is_forgotten(self, address: str) -> bool:
        return any(f"{without_indices(address)}.".startswith(f"{each}.") for each in self.forgotten)

    def is_imported(self, address: str) -> bool:
        return without_indices(address) in self.imported

    def destinations(self, address: str) -> set[str]:
        """Return the address that an object in state has after the next apply. Overlapping moves give several."""
        seen, waiting, ends = {address}, [address], set()
        while waiting and len(seen) <= 2 * len(self.moves) + 1:
            here = waiting.pop()
            onward = {there for old, new in self.moves if (there := _moved(here, old, new))} - {here}
            if not onward:
                ends.add(self._with_implied_move(here))
            waiting += onward - seen
            seen |= onward
        return ends if ends and not waiting else seen

    def _with_implied_move(self, address: str) -> str:
        """Terraform keeps the first instance of a resource whose block gains or loses ``count``."""
        other = address.removesuffix("[0]") if address.endswith("]") else f"{address}[0]"
        return other if self.declares(address) is False and self.declares(other) is not False else address

    def _find(self, address: str) -> tuple[bool | None, str | None]:
        """Return whether the instance is declared, and the address under which ``values`` has it."""
        prefix, is_certain = "", True
        for name, key in _STEP.findall(address):
            if prefix not in self.read_modules:
                return None, None
            keys = self.keys.get(prefix + name, ())
            if keys is not None and key not in keys:
                return False, None
            is_certain &= keys is not None
            prefix += f"{name}{ANY_KEY if keys is None else key}."
        return is_certain or None, prefix[:-1]


def _moved(address: str, old: str, new: str) -> str | None:
    """Apply one move. If neither end has a key, it moves a whole block and each instance keeps its key."""
    *old_modules, (old_name, old_key) = _STEP.findall(old)
    steps = _STEP.findall(address)
    if len(steps) <= len(old_modules):
        return None
    # A move that is written in a module with unknown keys holds for each of them.
    for (name, key), (own_name, own_key) in zip(old_modules, steps, strict=False):
        if name != own_name or key not in (own_key, ANY_KEY):
            return None
        new = new.replace(ANY_KEY, own_key, 1) if key == ANY_KEY else new
    (name, key), *rest = steps[len(old_modules) :]
    is_whole = not (old_key or new.endswith("]"))
    if name != old_name or not (is_whole or key == old_key):
        return None
    return ".".join([new + (key if is_whole else ""), *map("".join, rest)])
