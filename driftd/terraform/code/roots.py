"""A repository's roots, each with its states and its blocks."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from driftd.config.schema import Config
from driftd.config.sources import Repo, StateSource
from driftd.model.errors import UnreadableError
from driftd.model.findings import Location
from driftd.model.rules import IgnoreRule
from driftd.model.text import series
from driftd.model.urls import is_url
from driftd.terraform.backends.local import is_excluded, path_text
from driftd.terraform.code import initialised, terragrunt
from driftd.terraform.code.backends import LOCAL, States, as_source, states_of
from driftd.terraform.code.blocks import Blocks
from driftd.terraform.code.declarations import Declarations
from driftd.terraform.code.files import read_text
from driftd.terraform.code.modules import Backend, Module, Place, read_module
from driftd.terraform.code.search import Search
from driftd.terraform.code.variables import Variables, is_loaded_unasked, is_var_file, name_of, variables_in
from driftd.terraform.code.variants import completes, disagreements, names_a_state, variants
from driftd.terraform.code.walking import walk

_UNKNOWN = "so `ignore_changes` is unknown there and nothing of it is repaired."
_MOST_NOTES = 20


@dataclass(frozen=True)
class Root:
    folder: Path
    states: States | None = None
    problem: str | None = None
    """Why its states cannot be located. It follows the folder's name."""
    is_remote: bool = False
    """It is known not to use the local backend."""
    is_terragrunt: bool = False
    backend_file: Path | None = None
    """The file of settings that gives this backend. A folder is a root once for each of its backends."""
    data_folder: Path | None = None
    """The `TF_DATA_DIR` that has this backend, unless that is the usual one."""
    needs_init: bool = False
    """A command must select this backend first."""
    has_code: bool = False
    may_be_unapplied: bool = False
    """If its remote backend has no state, nothing suggests that there is one elsewhere."""
    local_workspaces: Sequence[str] = ()
    """The names of a local backend's workspaces besides the default, whether or not the scan reads them."""
    variables: Variables = field(default_factory=Variables)
    given: Mapping[str, str | None] = field(default_factory=dict)
    """For a root that was read only for lying beside local files: their real paths, and the workspace of each.

    That is ``None`` for a file that the backend does not lead to, such as a plan or a pulled state.
    The root in the current folder also has one key for all the inputs that are no files.
    """
    locations: Mapping[str, Location] = field(default_factory=dict)
    rules: Sequence[IgnoreRule] = ()
    notes: Sequence[str] = ()
    without_rules: Collection[str] = ()
    """The addresses of the Cloud Armor policies whose block writes no rule of its own."""
    declarations: Declarations = field(default_factory=Declarations)

    @property
    def source(self) -> StateSource | None:
        """Its states as an entry of the settings, with what the code says of them."""
        known = {"ignore_changes_known": self.has_code, "may_be_unapplied": self.may_be_unapplied}
        return self.states.source.model_copy(update=known) if self.states else None

    @property
    def selector(self) -> Path | None:
        """The path that tells this backend from the folder's others."""
        return self.backend_file or self.data_folder

    def location(self, block: str) -> Location | None:
        """Of the block, or else of the nearest module call that leads to it."""
        steps = block.split(".")
        nearest_first = (".".join(steps[:length]) for length in range(len(steps), -1, -2))
        return next((self.locations[address] for address in nearest_first if address in self.locations), None)

    def workspace(self, state: str) -> str | None:
        """That of the state with this name. ``None`` where the backend has only one."""
        if not (self.states and self.states.workspace_pattern):
            return None
        return match[1] if (match := re.search(self.states.workspace_pattern, state)) else "default"


class Repository:
    """Without ``is_deep``, only the folder itself can be a root. With ``is_root``, any code there makes it one."""

    def __init__(self, repo: Repo, config: Config, *, is_deep: bool = True, is_root: bool = False) -> None:
        self._repo, self._config, self._top = repo, config, Path(os.path.realpath(repo.path))
        folders = (self._top, *self._top.parents)
        self._checkout = next((folder for folder in folders if os.path.lexists(folder / ".git")), self._top)
        self._module, self._relative = cache(read_module), cache(self._relative_path)
        self._workplace = cache(terragrunt.Workplaces(self._checkout).of)
        self._search = search = Search(
            repo.path,
            cache(lambda folder: self._module(folder, is_opentofu=initialised.is_opentofu(folder))),
            lambda found: any(is_excluded(found, rule) for rule in config.exclude_states),
            self._workplace,
            [Path(os.path.realpath(each.path)) for each in config.repos] if is_deep else [],
        )
        search.walk(is_deep=is_deep)
        found = list(search.folders if is_root else search.roots())
        self._shared = _sharing(search.shared_among(found), found)
        self.roots = [root for folder in found for root in self._roots(folder)]
        self.roots += [Root(folder, problem=problem) for folder, problem in search.gaps.items()]
        self.roots += [Root(folder, problem=problem, is_remote=True) for folder, problem in search.stack_gaps.items()]

    @property
    def loose_states(self) -> list[StateSource]:
        """The state files that no root's backend leads to, less those that a move to a remote backend leaves."""
        owned = local_workspaces(self.roots, self._search.states)
        remote = {root.folder for root in self.roots if root.is_remote}
        return [
            self._with_settings(StateSource(source=as_source(file)))
            for file in self._search.states
            if file not in owned and _default_root(file) not in remote and not _is_empty(file)
        ]

    @property
    def left_out(self) -> list[str]:
        """The folders and state files that ``exclude_states`` kept out of the search."""
        return list(map(path_text, self._search.left_out))

    @property
    def notes(self) -> list[str]:
        notes = notes_of(self.roots)
        if links := series(map(path_text, self._search.loops)):
            notes.append(f"A link that makes a loop was not followed: {links}.")
        if links := series(map(path_text, self._search.ways_out)):
            notes.append(f"A link out of the repository was not searched for roots: {links}. Give it as --repo.")
        return notes

    def _roots(self, folder: Path) -> list[Root]:
        unit = terragrunt.unit_file(self._search.folders[folder])
        workplace = self._workplace(folder / unit) if unit else folder
        if workplace is None:
            problem = (
                "is a Terragrunt unit that has not been initialised. Run `terragrunt init` there, "
                "or set TG_DOWNLOAD_DIR if its cache is elsewhere."
            )
            return [Root(folder, problem=problem, is_remote=True)]
        read = partial(self._module, is_opentofu=initialised.is_opentofu(workplace))
        blocks = Blocks(read, initialised.installed_modules(workplace), self._location, self._describe)
        if place := unit and self._location(Place(folder / unit, 1)):
            blocks.locations[""] = place
        blocks.add(workplace)
        module = read(workplace)
        root = Root(
            folder,
            is_terragrunt=bool(unit),
            has_code=bool(module.files),
            locations=blocks.locations,
            rules=blocks.rules,
            declarations=blocks.declarations,
            without_rules=blocks.without_rules,
            notes=list(self._notes(folder, blocks)),
        )
        try:
            files = {} if unit else self._backend_files(folder, module)
            root = root if unit else replace(root, variables=self._variables(folder, module, files))
            return list(self._for_each_backend(root, workplace, module, files))
        except UnreadableError as error:
            return [replace(root, problem=str(error), is_remote=(module.backend or LOCAL).type != LOCAL.type)]

    def _backend_files(self, folder: Path, module: Module) -> dict[Path, Backend]:
        """A file that several roots could share counts for those whose block needs it. Raises UnreadableError."""
        if not (written := module.backend):
            return {}
        shared = self._shared.get(folder, {})
        own = [*self._search.settings[folder], *(file for file, is_alone in shared.items() if is_alone)]
        common = variants(folder, (file for file in shared if not shared[file]), written, module.variables)
        needed = {file: backend for file, backend in common.items() if completes(backend, written)}
        return variants(folder, own, written, module.variables) | needed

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
            {file: sets for file, sets in files.items() if not is_loaded_unasked(str(file))},
            exist,
            follow_workspace=exist and (is_hcp or any(map(_reads_workspace, module.files))),
        )

    def _for_each_backend(
        self, root: Root, workplace: Path, module: Module, files: Mapping[Path, Backend]
    ) -> Iterator[Root]:
        """Raises UnreadableError."""
        written, stored = module.backend, initialised.backend(initialised.data_folder(workplace))
        if not (written or stored) and module.problems and not _has_local_state(workplace):
            file, cause = next(iter(module.problems.items()))
            raise UnreadableError(f"may name a backend in {path_text(file.name)}, which {cause}. Mend that file.")
        if written and stored and written.type != stored.type:
            raise UnreadableError("was initialised with another kind of backend. Run `terraform init` there.")
        current = next(
            (f for f, each in files.items() if stored and not disagreements(each.settings, stored.settings)), None
        )
        if written and stored and not current and (keys := disagreements(written.settings, stored.settings)):
            note = (
                f"{path_text(root.folder)} was initialised with another {series(keys)} than its backend block has, "
                "and that state was read. If the block is the newer, run `terraform init` there."
            )
            root = replace(root, notes=(*root.notes, note))
        is_partial = bool(written and written.type != "cloud" and not (files or names_a_state(written)))
        if is_partial and stored and names_a_state(stored) and root.variables.files:
            note = (
                f"{path_text(root.folder)} gets its backend from flags of `init`, so only the environment that is "
                "initialised was read. Give any other as --state, or put its settings in a *.tfbackend file."
            )
            root = replace(root, notes=(*root.notes, note))
        # Flags of `init` may have put the state elsewhere, or it may not have been moved to the backend yet.
        root = replace(root, may_be_unapplied=not ((is_partial and not stored) or _has_local_resources(workplace)))
        backends: dict[Path | None, Backend] = dict(files.items())
        if stored:
            backends[current] = stored
        found = [self._with_states(replace(root, backend_file=f), workplace, each) for f, each in backends.items()]

        def add_if_new(other: Root) -> None:
            if other.states not in (each.states for each in found):
                found.append(other)

        for data in self._search.data_folders.get(root.folder, ()):
            if backend := initialised.backend(data):
                add_if_new(
                    self._with_states(replace(root, data_folder=data.relative_to(root.folder)), workplace, backend)
                )
        plain = self._with_states(root, workplace, written or LOCAL)
        is_another = bool(written and names_a_state(written) and plain.states and None not in backends)
        if is_another or not found:
            add_if_new(plain)
        for each in found:
            is_selectable = each.backend_file or (each is plain and files)
            yield replace(each, needs_init=bool(is_selectable and not (stored and len(found) == 1)))

    def _with_states(self, root: Root, workplace: Path, backend: Backend) -> Root:
        root = replace(root, is_remote=backend.type != LOCAL.type)
        try:
            states = states_of(backend, workplace, self._config)
        except UnreadableError as error:
            return replace(root, problem=str(error))
        source = self._with_settings(states.source)
        root = replace(root, may_be_unapplied=root.may_be_unapplied and root.is_remote and not states.is_anonymous)
        kept = Path(source.workspaces).parents[1] if source.workspaces and not root.is_remote else None
        workspaces = next((subfolders for _, subfolders, _ in walk(kept)), []) if kept else []
        return replace(root, states=replace(states, source=source), local_workspaces=workspaces)

    def _with_settings(self, source: StateSource) -> StateSource:
        repo = self._repo
        return source.model_copy(update={"assume_unlocked": repo.assume_unlocked, "encryption": repo.encryption})

    def _notes(self, folder: Path, blocks: Blocks) -> Iterator[str]:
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
        """Also whether it is part of the checkout, and not something that was installed into it."""
        real = Path(os.path.realpath(file))
        steps = real.relative_to(self._checkout).parts if real.is_relative_to(self._checkout) else None
        installed = {".terraform", terragrunt.CACHE, initialised.data_folder(Path()).name}
        installed.update(cache.name for cache in terragrunt.moved_caches() if not cache.is_absolute())
        is_cached = any(map(real.is_relative_to, terragrunt.moved_caches()))
        is_own = steps is not None and installed.isdisjoint(steps) and not is_cached
        return path_text(os.path.relpath(real, self._top)), is_own

    def _location(self, place: Place) -> Location | None:
        file, is_own = self._relative(place.file)
        folder = "/".join(self._top.parts[len(self._checkout.parts) :])
        return Location(file, place.line, path_text(folder)) if is_own else None

    def _describe(self, place: Place) -> str:
        return f"{self._relative(place.file)[0]}:{place.line}"


def notes_of(roots: Iterable[Root]) -> list[str]:
    notes = list(dict.fromkeys(note for root in roots for note in root.notes))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"{len(notes) - _MOST_NOTES:,} more notes on unread configuration are left out."]
    return notes


def local_workspaces(roots: Iterable[Root], files: Iterable[Path]) -> dict[Path, list[tuple[Root, str]]]:
    """Return, for each file that a local backend leads to, those roots and the workspace that it is of each."""
    defaults: dict[str, list[Root]] = defaultdict(list)
    others: dict[str, list[Root]] = defaultdict(list)
    for root in roots:
        if root.states and (source := root.states.source).workspaces and not is_url(source.source):
            defaults[os.path.realpath(source.source)].append(root)
            others[os.path.realpath(Path(source.workspaces).parents[1])].append(root)
    found = {}
    for file in files:
        own = [(root, "default") for root in defaults.get(os.path.realpath(file), ())]
        for path in (file.absolute(), Path(os.path.realpath(file))) if file.name == "terraform.tfstate" else ():
            own = own or [(root, path.parent.name) for root in others.get(os.path.realpath(path.parent.parent), ())]
        if own:
            found[file] = own
    return found


def _sharing(files: Iterable[Path], roots: Sequence[Path]) -> dict[Path, dict[Path, bool]]:
    """Return, by root, the settings files outside all roots that may be for it, and whether for it alone.

    A file may be for the roots that lie nearest to it. If it is named after some of those, it is for them.
    """
    below: dict[Path, list[Path]] = defaultdict(list)
    for root in roots:
        for parent in root.parents:
            below[parent].append(root)
    names = {root: name_of(root.name) for root in roots}
    found: dict[Path, dict[Path, bool]] = defaultdict(dict)
    for file in files:
        top = next((parent for parent in file.parents if parent in below), file.parent)
        near, name = below.get(top, []), name_of(file.relative_to(top))
        near = [root for root in near if names[root] and names[root] <= name] or near
        for root in near:
            found[root][file] = len(near) == 1
    return found


def _default_root(state: Path) -> Path | None:
    """Return the folder that keeps a state at this path when it has no backend."""
    if state.name != "terraform.tfstate":
        return None
    return state.parents[2] if state.parts[-3:-2] == ("terraform.tfstate.d",) else state.parent


def _is_empty(file: Path) -> bool:
    with suppress(OSError):
        return file.stat().st_size == 0
    return False


def _reads_workspace(file: Path) -> bool:
    with suppress(UnreadableError):
        return re.search(r"\b(terraform|tofu)\.workspace\b", read_text(file)) is not None
    return False


def _has_local_resources(folder: Path) -> bool:
    """Moving a state to a remote backend leaves an empty file behind."""
    states = (folder / "terraform.tfstate", *folder.glob("terraform.tfstate.d/*/terraform.tfstate"))
    return any(os.path.lexists(state) and not _is_empty(state) for state in states)


def _has_local_state(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in ("terraform.tfstate", "terraform.tfstate.d"))
