"""Find the folders of a repository that are roots, as opposed to modules, and the files that may go with them."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from driftd.model.errors import UnreadableError
from driftd.model.text import series
from driftd.terraform.backends.folders import Found
from driftd.terraform.code import initialised, terragrunt
from driftd.terraform.code.files import walk
from driftd.terraform.code.modules import Module, is_configuration, is_local
from driftd.terraform.code.root_backends import may_be_backend_file
from driftd.terraform.code.variables import is_auto_loaded, is_var_file, name_of

_EXAMPLES = frozenset({"example", "examples", "fixtures", "tests"})
_LIBRARY = "modules"
INSTALLED = (
    ".git",
    ".terraform",
    terragrunt.CACHE,
    ".external_modules",
    ".infracost",
    "node_modules",
    "site-packages",
)
"""The folders in which tools keep copies of other people's code."""
_DEEPEST_BELOW_ONE_ROOT = 3


@dataclass
class Search:
    """Searches one repository, and holds what it found. Links to folders are not followed."""

    top: Path
    module: Callable[[Path], Module]
    is_excluded: Callable[[Found], bool]
    working_folder: Callable[[Path], Path | None]
    """This function returns the folder in which Terragrunt has run the unit with a given file."""
    other_tops: Collection[Path]
    """The real paths of the scan's repositories, which links may lead into."""
    folders: dict[Path, Collection[str]] = field(default_factory=dict)
    """Maps each folder with configuration to the names in it."""
    states: list[Path] = field(default_factory=list)
    settings: dict[Path, list[Path]] = field(default_factory=lambda: defaultdict(list))
    """Maps each folder with configuration to the possible `-backend-config` and `-var-file` files below it."""
    shared_settings: list[Path] = field(default_factory=list)
    """These settings files have no folder with configuration above them."""
    data_folders: dict[Path, list[Path]] = field(default_factory=lambda: defaultdict(list))
    """Maps each root to the folders that `init` made under other values of `TF_DATA_DIR`."""
    left_out: list[Path] = field(default_factory=list)
    """The excluded state files, and the excluded folders that hold configuration or a state."""
    gaps: dict[Path, str] = field(default_factory=dict)
    """Maps a folder to why it may have roots that were not found. The text follows the folder's name."""
    stack_gaps: dict[Path, str] = field(default_factory=dict)
    loops: list[Path] = field(default_factory=list)
    outside_links: list[Path] = field(default_factory=list)
    """These links lead to folders outside the repository."""
    uncalled: list[Path] = field(default_factory=list)
    """These folders have resources or module calls, but they are no roots and only examples call them."""

    def walk(self, *, is_deep: bool) -> None:
        """Search the folders. Without ``is_deep``, those below the top are searched only for settings files."""

        def failed(folder: Path, error: OSError) -> None:
            if is_deep or folder == self.top:
                self.gaps[folder] = (
                    f"cannot be searched for roots ({error.strerror}). Check the path and its permissions."
                )

        owners: dict[Path, Path | None] = {}
        caches = terragrunt.moved_caches()
        for folder, subfolders, files in walk(self.top, failed):
            is_top = folder == self.top
            owner, has_code = None if is_top else owners[folder.parent], any(map(_is_code, files))
            if not (is_top or has_code) and initialised.is_data_folder(folder, {*files, *subfolders}):
                if owner and os.path.realpath(folder) != os.path.realpath(initialised.data_folder(owner)):
                    self.data_folders[owner].append(folder)
                subfolders.clear()
                continue
            if not (is_deep or is_top) and (
                has_code or len(folder.parts) - len(self.top.parts) > _DEEPEST_BELOW_ONE_ROOT
            ):
                subfolders.clear()
                continue
            if has_code or (".terraform" in subfolders and (is_deep or is_top) and _is_initialised(folder)):
                self.folders[owner := folder] = {*files, *subfolders}
            owners[folder] = owner
            self._classify_files(folder, files, owner, with_states=is_deep)
            moved = {os.path.abspath(start / cache) for cache in caches for start in (Path(), folder)}  # noqa: PTH100
            subfolders[:] = [
                name
                for name in subfolders
                if name not in INSTALLED
                and not (moved and os.path.abspath(folder / name) in moved)  # noqa: PTH100
                and not self._leaves_out(folder / name)
            ]
            for link in filter(os.path.islink, map(folder.joinpath, subfolders if is_deep else ())):
                if folder.resolve().is_relative_to(target := link.resolve()):
                    self.loops.append(link)
                elif not any(map(target.is_relative_to, (self.top.resolve(), *self.other_tops))):
                    self._note_outside_link(link)

    def _note_outside_link(self, link: Path) -> None:
        for folder, subfolders, files in walk(link):
            has_backend = any(map(is_configuration, files)) and self.module(folder).backend
            if has_backend or terragrunt.unit_file(files) or any(name.endswith(".tfstate") for name in files):
                self.gaps[link] = "is a link to a root outside the repository. Give it as --repo, or exclude it."
                return
            is_deepest = len(folder.parts) - len(link.parts) >= _DEEPEST_BELOW_ONE_ROOT
            subfolders[:] = [name for name in subfolders if not is_deepest and name not in INSTALLED]
        self.outside_links.append(link)

    def _classify_files(self, folder: Path, files: Collection[str], owner: Path | None, *, with_states: bool) -> None:
        for name in files:
            if name.endswith(".tfstate"):
                if with_states:
                    (self.left_out if self.is_excluded(Found(folder / name)) else self.states).append(folder / name)
            elif not _is_code(name) and (is_var_file(name) or may_be_backend_file(folder, name)):
                (self.settings[owner] if owner else self.shared_settings).append(folder / name)

    def _leaves_out(self, folder: Path) -> bool:
        if not self.is_excluded(Found(folder, is_folder=True)):
            return False
        if any(_is_code(name) or name.endswith(".tfstate") for _, _, files in walk(folder) for name in files):
            self.left_out.append(folder)
        return True

    def roots(self) -> Iterator[Path]:
        """Yield the folders that are roots.

        A root is a Terragrunt unit, a folder that was initialised or applied, or one with a backend block. A folder
        with a provider block or auto-loaded variables is one too, unless it is called as a module, is an example, or
        lies in a `modules` folder.
        """
        units = {at: at / name for at, names in self.folders.items() if (name := terragrunt.unit_file(names))}
        below: dict[Path, list[Path]] = defaultdict(list)
        for folder, file in units.items():
            for parent in filter(units.__contains__, folder.parents):
                below[parent].append(file)
        templates = self._check_stacks()
        run_by_units = tuple(set(filter(None, map(terragrunt.module_source, units.values()))))
        called = self._called_by(self.folders)
        in_use = self._called_by(folder for folder in self.folders if not self._is_example(folder))
        for folder, names in self.folders.items():
            module, real = self.module(folder), os.path.realpath(folder)
            if folder in units:
                file = units[folder]
                is_root = (real not in templates and _is_unit(file, names, below[folder])) or bool(
                    self.working_folder(file)
                )
            elif _was_applied(folder, names) or self.data_folders.get(folder):
                is_root = True
            elif real.endswith(run_by_units) and not (module.backend and module.backend.settings):
                is_root = False
            else:
                is_example = self._is_example(folder)
                is_run = module.has_provider or (module.blocks and any(map(is_auto_loaded, names)))
                # A file that was not read may hold the backend.
                may_be = (is_run and not is_example and not self.is_in_library(folder)) or module.problems
                is_root = bool(module.backend or (may_be and real not in called))
                if module.blocks and not (is_root or is_example or real in in_use):
                    self.uncalled.append(folder)
            if is_root:
                yield folder

    def is_in_library(self, folder: Path) -> bool:
        return _LIBRARY in folder.relative_to(self.top).parts

    def _is_example(self, folder: Path) -> bool:
        return not _EXAMPLES.isdisjoint(folder.relative_to(self.top).parts)

    def _called_by(self, folders: Iterable[Path]) -> set[str]:
        sources = ((folder, call.source) for folder in folders for call in self.module(folder).calls.values())
        return {os.path.realpath(folder / source) for folder, source in sources if source and is_local(source)}

    def shared_files(self, roots: Sequence[Path]) -> dict[Path, dict[Path, bool]]:
        """Map each root to the outside settings files that may be for it, and whether each is for it alone.

        A file may be for the roots that lie nearest to it. If it is named after some of those, it is for them.
        """
        below: dict[Path, list[Path]] = defaultdict(list)
        for root in roots:
            for parent in root.parents:
                below[parent].append(root)
        names = {root: name_of(root.name) for root in roots}
        found: dict[Path, dict[Path, bool]] = defaultdict(dict)
        for file in self._files_outside(roots):
            top = next((parent for parent in file.parents if parent in below), file.parent)
            near, name = below.get(top, []), name_of(file.relative_to(top))
            near = [root for root in near if names[root] and names[root] <= name] or near
            for root in near:
                found[root][file] = len(near) == 1
        return found

    def _files_outside(self, roots: Collection[Path]) -> Iterator[Path]:
        """Yield the settings files that lie outside all code, or in a folder above roots that has no use for them."""
        yield from self.shared_settings
        above, known = {parent for root in roots for parent in root.parents}, set(roots)
        for folder, files in self.settings.items():
            if folder in above and not self.module(folder).backend:
                yield from (file for file in files if folder not in known or not is_var_file(file.name))

    def _check_stacks(self) -> set[str]:
        """Note each stack that lacks a unit, and return the folders that stacks copy their members from."""
        stacks = {}
        for folder in (folder for folder, names in self.folders.items() if terragrunt.STACK_FILE in names):
            try:
                stacks[folder] = terragrunt.stack_members(folder)
            except UnreadableError as error:
                self.stack_gaps[folder] = f"has a {terragrunt.STACK_FILE} that {error}. Mend that file."
        templates = {template for members in stacks.values() for member in members for template in member.templates}
        for folder, members in stacks.items():
            absent = [] if os.path.realpath(folder) in templates else terragrunt.not_generated(folder, members)
            wanted = [m.name for m in absent if not (m.folder and self.is_excluded(Found(m.folder, is_folder=True)))]
            self.left_out += (member.folder for member in absent if member.folder and member.name not in wanted)
            if wanted:
                self.stack_gaps[folder] = (
                    f"is a Terragrunt stack that has not generated {series(wanted)}. "
                    "Run `terragrunt stack run init` there."
                )
        return templates


def _is_code(name: str) -> bool:
    return is_configuration(name) or name in (*terragrunt.UNIT_FILES, terragrunt.STACK_FILE)


def _is_initialised(folder: Path) -> bool:
    return os.path.lexists(initialised.data_folder(folder) / "terraform.tfstate")


def _was_applied(folder: Path, names: Collection[str]) -> bool:
    return "terraform.tfstate" in names or "terraform.tfstate.d" in names or _is_initialised(folder)


def _is_unit(file: Path, names: Collection[str], below: Collection[Path]) -> bool:
    """Return whether a Terragrunt file is run itself. One above other units is usually only included by them."""
    if not below or terragrunt.includes_another(file):
        return True
    has_code = any(map(is_configuration, names)) or terragrunt.module_source(file)
    return bool(has_code) and not any(map(terragrunt.includes_parent, below))
