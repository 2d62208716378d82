"""Find Terragrunt's units and stacks, and the folders in which it runs Terraform. No file is evaluated."""

import base64
import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from driftd.model.errors import UnreadableError
from driftd.terraform.code.files import read_file, text_or_empty, walk
from driftd.terraform.code.initialised import data_folder
from driftd.terraform.code.syntax import STACK, Expression

UNIT_FILES = ("terragrunt.hcl.json", "terragrunt.hcl")
STACK_FILE = "terragrunt.stack.hcl"
CACHE = ".terragrunt-cache"
_GENERATED = ".terragrunt-stack"
_CACHE_VARIABLES = ("TG_DOWNLOAD_DIR", "TERRAGRUNT_DOWNLOAD", "TERRAGRUNT_DOWNLOAD_DIR")


def unit_file(names: Collection[str]) -> str | None:
    """Return the name in a folder's listing that makes it a unit."""
    return next((name for name in UNIT_FILES if name in names), None)


def moved_caches() -> list[Path]:
    """Return the caches that variables name."""
    return [Path(os.path.expanduser(text)) for text in map(os.environ.get, _CACHE_VARIABLES) if text]  # noqa: PTH111


class WorkingFolders:
    """Finds the folder in which Terragrunt last ran `init` for a unit."""

    def __init__(self, checkout: Path) -> None:
        self._checkout = checkout
        self._shared = [cache.absolute() for cache in moved_caches()]

    def of(self, file: Path) -> Path | None:
        """Return the working folder for a unit's file. A shared cache names each unit's by a hash of its path."""
        unit = file.parent
        # A relative cache counts from wherever Terragrunt was started.
        own = [unit / CACHE, *(unit / cache for cache in moved_caches() if not cache.is_absolute())]
        hashed = [cache / name for cache in (*own, *self._shared) for name in _hashes(unit)]
        return (
            _newest([unit, *_runs_in(hashed)])
            or _newest(_runs_in(own))
            or (self._by_content.get(text_or_empty(file)) if self._shared else None)
        )

    @cached_property
    def _by_content(self) -> dict[str, Path | None]:
        """Map the text of a unit's file to its folder in a shared cache, for a checkout that has since moved.

        A text counts only if one unit of the checkout and one folder of the caches have it.
        """
        units: Counter[str] = Counter()
        for folder, subfolders, files in walk(self._checkout):
            subfolders[:] = [n for n in subfolders if n not in (".git", CACHE) and folder / n not in self._shared]
            if name := unit_file(files):
                units[text_or_empty(folder / name)] += 1
        runs: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for cache in self._shared:
            for run in _runs_in([cache]):
                text = next(filter(None, (text_or_empty(run / name) for name in UNIT_FILES)), "")
                runs[text]["".join(run.relative_to(cache).parts[:1])].append(run)
        return {text: _newest(*own.values()) for text, own in runs.items() if text and units[text] == len(own) == 1}


def _hashes(unit: Path) -> set[str]:
    paths = {os.path.abspath(unit), os.path.realpath(unit)}  # noqa: PTH100 - removes `..` without following links
    digests = (hashlib.sha1(os.fsencode(path), usedforsecurity=False).digest() for path in paths)
    return {base64.urlsafe_b64encode(digest).decode().rstrip("=") for digest in digests}


def _runs_in(caches: Iterable[Path]) -> Iterator[Path]:
    """Yield the folders that Terragrunt ran in. It copies the unit's file to each."""
    for folder, subfolders, files in (step for cache in caches for step in walk(cache)):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        if unit_file(files):
            yield folder


def _newest(folders: Iterable[Path]) -> Path | None:
    found = [folder for folder in folders if os.path.isdir(data_folder(folder))]  # noqa: PTH112
    return max(found, key=lambda folder: data_folder(folder).stat().st_mtime, default=None)


def includes_another(file: Path) -> bool:
    """Return whether a file has an `include` block. No unit can then include it, since includes do not nest."""
    return re.search(r'^\s*include\s*["{]|"include"\s*:', text_or_empty(file), re.M) is not None


def includes_parent(file: Path) -> bool:
    """Return whether a unit's file may include the unit file of a folder above it."""
    return re.search(r"find_in_parent_folders\(\s*\)|terragrunt\.hcl", text_or_empty(file)) is not None


def module_source(file: Path) -> str | None:
    """Return the end of the path of the module that a unit runs. Its start is usually a function's result."""
    with suppress(UnreadableError):
        for block in read_file(file).blocks:
            if source := block.type == "terraform" and block.values.get("source"):
                steps = re.split("/+", _written(source).rpartition("}")[2].partition("?")[0])
                return "".join(f"/{step}" for step in steps if step.strip(".")) or None
    return None


def _written(value: object) -> str:
    return value.text.strip('"') if isinstance(value, Expression) else str(value or "")


@dataclass(frozen=True)
class Member:
    """A unit, or an inner stack, that a stack generates."""

    name: str
    folder: Path | None
    """The member is generated in this folder. It is ``None`` if the path is not a literal."""
    templates: Collection[str]
    """The member may be copied from any of these real paths."""


def stack_members(stack: Path) -> list[Member]:
    """Return the units and stacks that a stack declares. Raises UnreadableError."""
    members = []
    for block in read_file(stack / STACK_FILE, STACK).blocks:
        path, source = block.values.get("path"), _written(block.values.get("source"))
        below = stack if block.values.get("no_dot_terragrunt_stack") is True else stack / _GENERATED
        folder = Path(os.path.normpath(below / path)) if isinstance(path, str) and path.isprintable() else None
        # A function at the start of a source gives the stack's folder, or one above it.
        _, is_computed, end = source.rpartition("}")
        real = Path(os.path.realpath(stack))
        sources = (f"{base}/{end}" for base in (real, *real.parents)) if is_computed else [real / end]
        templates = {os.path.realpath(each) for each in sources if end.strip("./") and end.isprintable()}
        members.append(Member(block.labels[0], folder, templates - {str(real)}))
    return members


def not_generated(stack: Path, members: Collection[Member]) -> list[Member]:
    """Return the members that are not on disk. Members with unknown paths are included if too few exist."""
    generated = set()
    for folder, subfolders, files in walk(stack / _GENERATED):
        subfolders[:] = [name for name in subfolders if name not in (CACHE, _GENERATED, ".terraform")]
        if unit_file(files) or STACK_FILE in files:
            generated.add(Path(os.path.normpath(folder)))
    unplaced = [member for member in members if not member.folder]
    has_the_rest = len(generated - {member.folder for member in members}) >= len(unplaced)
    absent = [
        member
        for member in members
        if member.folder and not any(os.path.lexists(member.folder / name) for name in (*UNIT_FILES, STACK_FILE))
    ]
    return absent if has_the_rest else absent + unplaced
