"""Read the roots of a repository."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from driftd.config.schema import Config
from driftd.config.sources import Repo, StateSource
from driftd.model.errors import UnreadableError
from driftd.model.findings import Location
from driftd.model.text import series
from driftd.terraform.backends.local import is_excluded, path_text
from driftd.terraform.code import initialised, terragrunt
from driftd.terraform.code.backends import LOCAL, as_source
from driftd.terraform.code.blocks import BlockIndex
from driftd.terraform.code.files import text_or_empty
from driftd.terraform.code.modules import Backend, FileLine, Module, read_module
from driftd.terraform.code.root_backends import BackendFinder, backends_from_files, completes, is_empty
from driftd.terraform.code.roots import Root, capped, local_workspaces, notes_of
from driftd.terraform.code.search import Search
from driftd.terraform.code.variables import Variables, is_auto_loaded, is_var_file, variables_in

_WORKSPACE = re.compile(r"\b(terraform|tofu)\.workspace\b")
_UNKNOWN = "so `ignore_changes` is unknown there and nothing of it is repaired."
_UNCALLED = (
    "has resources but no backend, provider or state, and nothing calls it. "
    "If it is a root, run `terraform init` there or give its state as --state."
)


class Repository:
    """Finds and reads the roots in a folder.

    Without ``is_deep``, only the folder itself can be a root. With ``is_root``, any code there makes it one.
    """

    def __init__(self, repo: Repo, config: Config, *, is_deep: bool = True, is_root: bool = False) -> None:
        self._top = Path(os.path.realpath(repo.path))
        folders = (self._top, *self._top.parents)
        self._checkout = next((folder for folder in folders if os.path.lexists(folder / ".git")), self._top)
        self._top_in_checkout = path_text("/".join(self._top.parts[len(self._checkout.parts) :]))
        self._module, self._relative = cache(read_module), cache(self._relative_path)
        self._relative_folder = cache(self._folder_from_top)
        self._working_folder = cache(terragrunt.WorkingFolders(self._checkout).of)
        self._search = search = Search(
            repo.path,
            cache(lambda folder: self._module(folder, is_opentofu=initialised.is_opentofu(folder))),
            lambda found: any(is_excluded(found, rule) for rule in config.exclude_states),
            self._working_folder,
            [Path(os.path.realpath(each.path)) for each in config.repos] if is_deep else [],
        )
        search.walk(is_deep=is_deep)
        found = list(search.folders if is_root else search.roots())
        self._shared = search.shared_files(found)
        self._backends = BackendFinder(repo, config, search.data_folders)
        self.roots = [root for folder in found for root in self._roots(folder)]
        self.roots += [Root(folder, problem=problem) for folder, problem in search.gaps.items()]
        self.roots += [Root(folder, problem=problem, is_remote=True) for folder, problem in search.stack_gaps.items()]

    @property
    def loose_states(self) -> list[StateSource]:
        """Return the state files that belong to no root, except those left by a move to a remote backend."""
        owned = local_workspaces(self.roots, self._search.states)
        remote = {root.folder for root in self.roots if root.is_remote}
        return [
            self._backends.with_repo_settings(StateSource(source=as_source(file)))
            for file in self._search.states
            if file not in owned and _default_root(file) not in remote and not is_empty(file)
        ]

    @property
    def left_out(self) -> list[str]:
        """Return the folders and state files that ``exclude_states`` kept out of the search."""
        return list(map(path_text, self._search.left_out))

    @property
    def notes(self) -> list[str]:
        notes = notes_of(self.roots)
        if links := series(map(path_text, self._search.loops)):
            notes.append(f"A link that makes a loop was not followed: {links}.")
        if links := series(map(path_text, self._search.outside_links)):
            notes.append(f"A link out of the repository was not searched for roots: {links}. Give it as --repo.")
        uncalled, is_in_library = self._search.uncalled, self._search.is_in_library
        notes += capped([f"{path_text(folder)} {_UNCALLED}" for folder in uncalled if not is_in_library(folder)])
        if modules := series(path_text(folder) for folder in uncalled if is_in_library(folder)):
            notes.append(f"A module that nothing here calls was not taken for a root: {modules}.")
        return notes

    def _roots(self, folder: Path) -> list[Root]:
        unit = terragrunt.unit_file(self._search.folders[folder])
        working_folder = self._working_folder(folder / unit) if unit else folder
        if working_folder is None:
            problem = (
                "is a Terragrunt unit that has not been initialised. Run `terragrunt init` there, "
                "or set TG_DOWNLOAD_DIR if its cache is elsewhere."
            )
            return [Root(folder, problem=problem, is_remote=True)]
        is_opentofu, seen = initialised.is_opentofu(working_folder), dict[Path, Module]()

        def read(each: Path) -> Module:
            return seen.setdefault(each, self._module(each, is_opentofu=is_opentofu))

        blocks = BlockIndex(read, initialised.installed_modules(working_folder), self._location, self._describe)
        if place := unit and self._location(FileLine(folder / unit, 1)):
            blocks.locations[""] = place
        blocks.add(working_folder)
        module = read(working_folder)
        root = Root(
            folder,
            is_terragrunt=bool(unit),
            has_code=bool(module.files),
            files=[file for each in seen.values() for file in each.files],
            locations=blocks.locations,
            rules=blocks.rules,
            declarations=blocks.declarations,
            without_rules=blocks.without_rules,
            notes=list(self._notes(folder, blocks)),
        )
        try:
            files = {} if unit else self._backend_files(folder, module)
            root = root if unit else replace(root, variables=self._variables(folder, module, files))
            return list(self._backends.roots(root, working_folder, module, files))
        except UnreadableError as error:
            return [replace(root, problem=str(error), is_remote=(module.backend or LOCAL).type != LOCAL.type)]

    def _backend_files(self, folder: Path, module: Module) -> dict[Path, Backend]:
        """Return the backend that each file gives. A shared file counts only if the block needs it."""
        if not (written := module.backend):
            return {}
        shared = self._shared.get(folder, {})
        own = [*self._search.settings[folder], *(file for file, is_alone in shared.items() if is_alone)]
        common = backends_from_files(folder, (file for file in shared if not shared[file]), written, module.variables)
        needed = {file: backend for file, backend in common.items() if completes(backend, written)}
        return backends_from_files(folder, own, written, module.variables) | needed

    def _variables(self, folder: Path, module: Module, backend_files: Mapping[Path, Backend]) -> Variables:
        own, shared = self._search.settings[folder], self._shared.get(folder, {})
        files = {
            relative: sets
            for file in (*own, *shared)
            if is_var_file(file.name) and (relative := Path(os.path.relpath(file, folder))) not in backend_files
            if (sets := variables_in(file)) is None or file not in shared or sets & module.variables
        }
        exist = bool(files or module.variables)
        is_hcp = (module.backend or LOCAL).type in ("remote", "cloud")
        return Variables(
            {file: sets for file, sets in files.items() if not is_auto_loaded(str(file))},
            exist,
            follow_workspace=exist and (is_hcp or any(map(_WORKSPACE.search, map(text_or_empty, module.files)))),
        )

    def _notes(self, folder: Path, blocks: BlockIndex) -> Iterator[str]:
        for file, cause in blocks.unread_files.items():
            yield f"{self._relative(file)[0]} {cause}, {_UNKNOWN}"
        by_cause: dict[str, list[str]] = defaultdict(list)
        for address, cause in blocks.unread_calls.items():
            by_cause[cause].append(address)
        for cause, addresses in by_cause.items():
            subject = f"each of {series(addresses)}" if addresses[1:] else addresses[0]
            cure = " Run `terraform init` there." if cause == "is not installed" else ""
            yield f"In {path_text(folder)}, {subject} {cause}, {_UNKNOWN}{cure}"

    def _relative_path(self, file: Path) -> tuple[str, bool]:
        """Return the file's path from the repository, and whether it is the checkout's own and not installed."""
        if os.path.islink(file):  # noqa: PTH114 - never raises
            file = Path(os.path.realpath(file))
        folder, is_own = self._relative_folder(file.parent)
        return path_text(os.path.normpath(f"{folder}/{file.name}")), is_own

    def _folder_from_top(self, folder: Path) -> tuple[str, bool]:
        real = Path(os.path.realpath(folder))
        steps = real.relative_to(self._checkout).parts if real.is_relative_to(self._checkout) else None
        installed = {".terraform", terragrunt.CACHE, initialised.data_folder(Path()).name}
        installed.update(cache.name for cache in terragrunt.moved_caches() if not cache.is_absolute())
        is_cached = any(map(real.is_relative_to, terragrunt.moved_caches()))
        is_own = steps is not None and installed.isdisjoint(steps) and not is_cached
        return os.path.relpath(real, self._top), is_own

    def _location(self, place: FileLine) -> Location | None:
        file, is_own = self._relative(place.file)
        return Location(file, place.line, self._top_in_checkout) if is_own else None

    def _describe(self, place: FileLine) -> str:
        return f"{self._relative(place.file)[0]}:{place.line}"


def _default_root(state: Path) -> Path | None:
    """Return the folder that keeps a state at this path when it has no backend."""
    if state.name != "terraform.tfstate":
        return None
    return state.parents[2] if state.parts[-3:-2] == ("terraform.tfstate.d",) else state.parent
