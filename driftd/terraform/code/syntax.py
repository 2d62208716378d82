"""Describe the few blocks of a configuration file that driftd reads, in either syntax."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec


@dataclass(frozen=True)
class Expression:
    """A value that is not a literal."""

    text: str = field(repr=False)


class Written(NamedTuple):
    """An expression that has not been parsed yet, and where it is."""

    content: Any
    """This is its text, or else a JSON value, in which each element is written in turn."""
    file: str
    line: int
    offset: Hashable
    """This tells it from others in the file."""
    is_json: bool = False

    def __repr__(self) -> str:
        return f"Written({self.file}:{self.line})"

    @property
    def text(self) -> str:
        """Return the text of a type, a keyword or an address, which JSON writes as a string."""
        return str(self.content).lower() if isinstance(self.content, bool) else str(self.content)


class Body(NamedTuple):
    """A block with everything that is in it, for evaluation."""

    type: str
    labels: tuple[str, ...]
    start: Written
    attributes: Mapping[str, Written]
    blocks: Sequence["Body"]

    @property
    def name(self) -> str:
        """Return the attribute that a nested block sets."""
        return self.labels[0] if self.type == "dynamic" and self.labels else self.type

    def overridden(self, by: "Body") -> "Body":
        """Nested blocks replace all those of their name, except ``lifecycle``, whose settings are merged."""
        names = {*by.attributes, *(each.name for each in by.blocks)} - {"lifecycle"}
        kept = {name: each for name, each in self.attributes.items() if name not in names}
        blocks = [each for each in self.blocks if each.name not in names]
        return self._replace(attributes={**kept, **by.attributes}, blocks=[*blocks, *by.blocks])


@dataclass
class Definitions:
    """What a module defines, with its override files merged in."""

    bodies: dict[str, Body] = field(default_factory=dict)
    """The keys are ``TYPE.NAME``, ``module.NAME``, ``var.NAME`` and ``output.NAME``."""
    locals: dict[str, Written] = field(default_factory=dict)
    statements: list[Body] = field(default_factory=list)
    """The ``moved``, ``removed`` and ``import`` blocks."""
    files: set[str] = field(default_factory=set)

    def add(self, body: Body) -> None:
        self.files.add(body.start.file)
        if body.type == "locals":
            self.locals |= body.attributes
        elif not body.labels:
            self.statements.append(body)
        else:
            kind = {"resource": (), "variable": ("var",)}.get(body.type, (body.type,))
            name = ".".join((*kind, *body.labels))
            self.bodies[name] = self.bodies[name].overridden(body) if name in self.bodies else body


class Block(msgspec.Struct, frozen=True):
    type: str
    labels: tuple[str, ...]
    line: int
    values: Mapping[str, Any]
    """Each value is a string, a boolean, a list, a map or an expression."""
    blocks: Sequence["Block"]
    body: Body | None = None

    def __repr__(self) -> str:
        return f"Block({self.type}:{self.line})"


@dataclass(frozen=True, eq=False)
class Shape:
    """Lists the attributes and nested blocks that are read from one type of block."""

    labels: int = 0
    attributes: Collection[str] | None = ()
    """``None`` means that all attributes are read."""
    blocks: Mapping[str, "Shape"] = field(default_factory=dict)
    is_evaluated: bool = False
    """The block's whole ``body`` is kept too."""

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
        "variable": Shape(1, is_evaluated=True),
        "output": Shape(1, is_evaluated=True),
        "resource": Shape(2, ("rule", "rules"), _IN_A_RESOURCE, is_evaluated=True),
        "module": Shape(1, ("source", "version"), is_evaluated=True),
        "moved": Shape(0, ("from", "to"), is_evaluated=True),
        **dict.fromkeys(("locals", "removed", "import"), Shape(is_evaluated=True)),
    }
)
