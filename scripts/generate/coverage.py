"""The page that says what is compared, from the catalog."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from driftd.catalog import KINDS
from driftd.catalog.entry import Kind
from driftd.catalog.tree import Block, LeftOut, Node, walk
from scripts.generate import ROOT

_INTRODUCTION = """\
# Coverage

<!-- Written by `make generate` from driftd/catalog. -->

Every type here is checked for existence, and google-beta's types of the same name too. The fields below are those
of providers 4.84.0 and 7.33.0, for all of a section's types together. One that a state lacks is skipped, as is one that
is not named here. Other types are counted as `not_compared`. [Checks](checks.md#attributes) lists the differences that
are let pass.

Without a numeric ID in state, a resource that was deleted and created again shows only if a field differs."""


def files() -> dict[Path, str]:
    kinds = sorted((kind for kind in KINDS.values() if kind.scopes[0].terraform_types), key=lambda kind: kind.name)
    return {
        ROOT / "docs" / "coverage.md": "\n\n".join([_INTRODUCTION, *(p for k in kinds for p in _section(k))]) + "\n"
    }


def _code(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _section(kind: Kind) -> Iterator[str]:
    yield f"## {kind.name}"
    yield _code([name for scope in kind.scopes for name in scope.terraform_types])
    own = sorted({path for field in kind.fields if field.slot in ("numeric_id", "labels") for path in field.state})
    if kind.attributes is None:
        yield f"Compared: {_code(own)}. Every other attribute is left out: the type is covered for its labels."
        return
    compared, left_out = [], defaultdict(list)
    for path, entry in sorted(walk(kind.attributes), key=lambda item: item[0]):
        if isinstance(entry, LeftOut):
            left_out[entry.reason].append(path)
        elif not isinstance(entry, Block):
            compared.append(_leaf(path, entry))
    yield f"Compared: {', '.join([*(f'`{path}`' for path in own), *compared])}."
    rows = (f"| {_code(paths)} | {reason} |" for reason, paths in sorted(left_out.items()))
    yield "\n".join(["| Left out | Why |", "|---|---|", *rows])


def _leaf(path: str, node: Node) -> str:
    return f"`{path}`{' (masked)' if getattr(node, 'secret', False) else ''}"
