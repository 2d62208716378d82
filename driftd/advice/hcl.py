"""Write HCL as `terraform fmt` lays it out."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from driftd.model.addresses import quoted, visible
from driftd.model.changes import Value

Line = str | tuple[str, str]
"""Finished text, or an attribute's name and value, which are yet to be aligned."""

_IDENTIFIER = re.compile(r"(?!(for|null|true|false)\Z)[A-Za-z_][A-Za-z0-9_-]*")
_LONGEST_LIST = 60


def comment(text: str) -> str:
    return f"# {visible(text)}"


def attribute(name: str, value: Value) -> list[Line]:
    """Write one attribute, or one entry of a map."""
    name = name if _IDENTIFIER.fullmatch(name) else quoted(name)
    if not isinstance(value, tuple):
        return [(name, quoted(value or "") if isinstance(value, str | None) else str(value).lower())]
    members = list(map(quoted, value))
    if len(members) < 2 or sum(map(len, members)) <= _LONGEST_LIST:
        return [(name, f"[{', '.join(members)}]")]
    return [f"{name} = [", *(f"  {member}," for member in members), "]"]


def block(header: str, body: Sequence[Line]) -> list[Line]:
    """Write a block. For a map, the header is ``NAME =``."""
    return [f"{header} {{", *(f"  {line}" for line in aligned(body)), "}"] if body else [f"{header} {{}}"]


def aligned(lines: Iterable[Line]) -> list[str]:
    done: list[str] = []
    for _, group in groupby(lines, type):
        run = list(group)
        width = max(len(line[0]) for line in run) if isinstance(run[0], tuple) else 0
        done += [line if isinstance(line, str) else f"{line[0]:{width}} = {line[1]}" for line in run]
    return done
