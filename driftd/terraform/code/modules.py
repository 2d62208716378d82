"""Read one folder of configuration, with its override files merged in."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from driftd.model.accepted import ALL, UNKNOWN
from driftd.model.addresses import attribute_path, without_indices
from driftd.model.errors import UnreadableError
from driftd.terraform.code.files import read_file
from driftd.terraform.code.syntax import Block, Definitions, Expression

_FILE_NAME = re.compile(r"([^.].*)\.(tf|tofu)(\.json)?", re.S)


class FileLine(NamedTuple):
    file: Path
    line: int


class Declared(msgspec.Struct, frozen=True):
    """A resource block or a module call."""

    place: FileLine
    source: str | None = None
    version: str | None = None
    ignore_changes: str | tuple[str, ...] = ()
    ignored_at: FileLine | None = None
    has_rules: bool = False
    """The block writes a ``rule`` or ``rules`` of its own."""

    def __repr__(self) -> str:
        """Leave out the source, which may hold a password."""
        return f"Declared({self.place})"


@dataclass(frozen=True)
class Backend:
    type: str
    settings: Mapping[str, Any] = field(repr=False)


@dataclass
class Module:
    blocks: dict[str, Declared] = field(default_factory=dict)
    """The keys are addresses: ``TYPE.NAME`` or ``module.NAME``."""
    moves: list[tuple[str, str]] = field(default_factory=list)
    backend: Backend | None = None
    has_provider: bool = False
    variables: set[str] = field(default_factory=set)
    files: list[Path] = field(default_factory=list)
    problems: dict[Path, str] = field(default_factory=dict)
    """Maps each unread file to the reason."""
    definitions: Definitions = field(default_factory=Definitions)

    @property
    def calls(self) -> dict[str, Declared]:
        return {address: block for address, block in self.blocks.items() if address.startswith("module.")}


def is_configuration(name: str) -> bool:
    return _FILE_NAME.fullmatch(name) is not None


def is_local(source: str | None) -> bool:
    return (source or "").startswith(("./", "../"))


def read_module(folder: Path, *, is_opentofu: bool) -> Module:
    module = Module()
    try:
        names = {path.name for path in folder.iterdir()}
    except OSError as error:
        return Module(problems={folder: f"cannot be read ({error.strerror})"})
    for name in _in_order(names, is_opentofu):
        module.files.append(file := folder / name)
        try:
            for block in read_file(file).blocks:
                _add(module, block, file)
        except UnreadableError as error:
            module.problems[file] = str(error)
    return module


def settings_of(backend: Block) -> dict[str, Any]:
    return {**backend.values, **{each.type: each.values for each in backend.blocks}}


def _in_order(names: Collection[str], is_opentofu: bool) -> Iterable[str]:
    """Return the files to read, overrides last. OpenTofu reads `x.tofu` instead of `x.tf`; Terraform ignores it."""
    found = []
    for name in names:
        if not (match := _FILE_NAME.fullmatch(name)):
            continue
        stem, language, suffix = match.groups("")
        if is_opentofu if language == "tofu" else not (is_opentofu and f"{stem}.tofu{suffix}" in names):
            found.append((stem == "override" or stem.endswith("_override"), name))
    return (name for _, name in sorted(found))


def _add(module: Module, block: Block, file: Path) -> None:
    """Add a block to the module. If it is there already, override it and keep its first location."""
    if block.body:
        module.definitions.add(block.body)
    match block.type:
        case "terraform":
            for inner in block.blocks:
                module.backend = Backend(inner.labels[0] if inner.labels else inner.type, settings_of(inner))
        case "provider":
            module.has_provider = True
        case "variable":
            module.variables.add(block.labels[0])
        case "moved":
            old, new = (without_indices(_written(block.values.get(key))) for key in ("from", "to"))
            module.moves.append((old, new))
        case "module":
            call = module.blocks.get(address := f"module.{block.labels[0]}") or Declared(FileLine(file, block.line))
            source = block.values.get("source", call.source)
            module.blocks[address] = replace(
                call,
                source=source if isinstance(source, str) and source.isprintable() else None,
                version=_written(block.values.get("version")) or call.version,
            )
        case "resource":
            resource = module.blocks.get(address := ".".join(block.labels)) or Declared(FileLine(file, block.line))
            nested = (each.labels[0] if each.type == "dynamic" else each.type for each in block.blocks)
            if not {"rule", "rules"}.isdisjoint((*block.values, *nested)):
                resource = replace(resource, has_rules=True)
            for lifecycle in (each for each in block.blocks if each.type == "lifecycle"):
                if resource.ignore_changes != ALL and (ignored := _ignored(lifecycle.values.get("ignore_changes"))):
                    resource = replace(resource, ignore_changes=ignored, ignored_at=FileLine(file, lifecycle.line))
            module.blocks[address] = resource


def _written(value: object) -> str:
    return value.text if isinstance(value, Expression) else value if isinstance(value, str) else ""


def _ignored(value: object) -> str | tuple[str, ...]:
    """Read an `ignore_changes` value. Terraform before 0.12 quoted each path, and wrote `all` as `["*"]`."""
    if not isinstance(value, list):
        return () if value is None else ALL if _written(value) == ALL else UNKNOWN
    paths = tuple(map(_written, value))
    return ALL if "*" in paths else paths if _are_paths(paths) else UNKNOWN


@lru_cache(maxsize=1024)
def _are_paths(texts: tuple[str, ...]) -> bool:
    try:
        return all(map(attribute_path, texts))
    except ValueError:
        return False
