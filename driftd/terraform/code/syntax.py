"""Describe the few blocks of a configuration file that driftd reads, in either syntax."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Expression:
    """A value that is not a literal."""

    text: str = field(repr=False)


@dataclass(frozen=True)
class Block:
    type: str
    labels: tuple[str, ...]
    line: int
    values: Mapping[str, Any] = field(repr=False)
    """Each value is a string, a boolean, a list, a map or an expression."""
    blocks: Sequence["Block"]


@dataclass(frozen=True, eq=False)
class Shape:
    """Lists the attributes and nested blocks that are read from one type of block."""

    labels: int = 0
    attributes: Collection[str] | None = ()
    """``None`` means that all attributes are read."""
    blocks: Mapping[str, "Shape"] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return self.attributes == () and not self.blocks

    def has(self, attribute: str) -> bool:
        return self.attributes is None or attribute in self.attributes


_WORKSPACES = {"workspaces": Shape(attributes=None)}
_BACKENDS = {"backend": Shape(1, None, _WORKSPACES), "cloud": Shape(0, None, _WORKSPACES)}
BACKEND = _BACKENDS["backend"]
VALUES = Shape(attributes=None)
_MEMBER = Shape(1, ("source", "path", "no_dot_terragrunt_stack"))
STACK = Shape(blocks={"unit": _MEMBER, "stack": _MEMBER})
_IN_A_RESOURCE = {"lifecycle": Shape(0, ("ignore_changes",)), "rule": Shape(), "rules": Shape(), "dynamic": Shape(1)}
FILE = Shape(
    blocks={
        # `source` is Terragrunt's.
        "terraform": Shape(0, ("source",), _BACKENDS),
        "provider": Shape(1),
        "variable": Shape(1),
        "resource": Shape(2, ("count", "for_each", "rule", "rules"), _IN_A_RESOURCE),
        "module": Shape(1, ("source", "count", "for_each")),
        "moved": Shape(0, ("from", "to")),
    }
)
