"""Work out which backends a folder has, from its block, its backend files and what `init` stored."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from driftd.config.schema import Config
from driftd.config.sources import Repo, StateSource
from driftd.model.errors import UnreadableError
from driftd.model.text import series
from driftd.terraform.backends.local import path_text
from driftd.terraform.code import initialised
from driftd.terraform.code.backend_files import disagreements, names_a_state
from driftd.terraform.code.backends import LOCAL, states_of
from driftd.terraform.code.files import walk
from driftd.terraform.code.modules import Backend, Module
from driftd.terraform.code.roots import Root

_OUTDATED_INIT = (
    "was initialised with another {keys} than its backend block has, "
    "and that state was read. If the block is the newer, run `terraform init` there."
)
_ONLY_FLAGS = (
    "gets its backend from flags of `init`, so only the environment that is "
    "initialised was read. Give any other as --state, or put its settings in a *.tfbackend file."
)


@dataclass(frozen=True)
class BackendFinder:
    """Finds the backends of the folders in one repository."""

    repo: Repo
    config: Config
    data_folders: Mapping[Path, Sequence[Path]]
    """Maps each folder to what `init` made there under other values of `TF_DATA_DIR`."""

    def roots(self, root: Root, working_folder: Path, module: Module, files: Mapping[Path, Backend]) -> Iterator[Root]:
        """Yield a copy of the root for each of its backends. Raises UnreadableError."""
        written, stored = module.backend, initialised.backend(initialised.data_folder(working_folder))
        if not (written or stored) and module.problems and not _has_local_state(working_folder):
            file, cause = next(iter(module.problems.items()))
            raise UnreadableError(f"may name a backend in {path_text(file.name)}, which {cause}. Mend that file.")
        if written and stored and written.type != stored.type:
            raise UnreadableError("was initialised with another kind of backend. Run `terraform init` there.")
        current = next(
            (f for f, each in files.items() if stored and not disagreements(each.settings, stored.settings)), None
        )
        is_partial = bool(written and written.type != "cloud" and not (files or names_a_state(written)))
        if written and stored and not current and (keys := disagreements(written.settings, stored.settings)):
            root = _with_note(root, _OUTDATED_INIT.format(keys=series(keys)))
        if is_partial and stored and names_a_state(stored) and root.variables.files:
            root = _with_note(root, _ONLY_FLAGS)
        # Flags of `init` may have put the state elsewhere, or it may not have been moved to the backend yet.
        root = replace(root, may_be_unapplied=not ((is_partial and not stored) or _has_local_resources(working_folder)))
        backends: dict[Path | None, Backend] = dict(files.items())
        if stored:
            backends[current] = stored
        found = [self._with_states(replace(root, backend_file=f), working_folder, each) for f, each in backends.items()]

        def add_if_new(other: Root) -> None:
            if other.states not in (each.states for each in found):
                found.append(other)

        for data in self.data_folders.get(root.folder, ()):
            if backend := initialised.backend(data):
                add_if_new(
                    self._with_states(replace(root, data_folder=data.relative_to(root.folder)), working_folder, backend)
                )
        plain = self._with_states(root, working_folder, written or LOCAL)
        is_another = bool(written and names_a_state(written) and plain.states and None not in backends)
        if is_another or not found:
            add_if_new(plain)
        for each in found:
            is_selectable = each.backend_file or (each is plain and files)
            yield replace(each, needs_init=bool(is_selectable and not (stored and len(found) == 1)))

    def _with_states(self, root: Root, working_folder: Path, backend: Backend) -> Root:
        root = replace(root, is_remote=backend.type != LOCAL.type)
        try:
            states = states_of(backend, working_folder, self.config)
        except UnreadableError as error:
            return replace(root, problem=str(error))
        source = self.with_repo_settings(states.source)
        root = replace(root, may_be_unapplied=root.may_be_unapplied and root.is_remote and not states.is_anonymous)
        kept = Path(source.workspaces).parents[1] if source.workspaces and not root.is_remote else None
        workspaces = next((subfolders for _, subfolders, _ in walk(kept)), []) if kept else []
        return replace(root, states=replace(states, source=source), local_workspaces=workspaces)

    def with_repo_settings(self, source: StateSource) -> StateSource:
        repo = self.repo
        return source.model_copy(update={"assume_unlocked": repo.assume_unlocked, "encryption": repo.encryption})


def _with_note(root: Root, text: str) -> Root:
    return replace(root, notes=(*root.notes, f"{path_text(root.folder)} {text}"))


def is_empty(file: Path) -> bool:
    with suppress(OSError):
        return file.stat().st_size == 0
    return False


def _has_local_resources(folder: Path) -> bool:
    """Return whether a local state is not empty. Moving a state to a remote backend leaves an empty file."""
    states = (folder / "terraform.tfstate", *folder.glob("terraform.tfstate.d/*/terraform.tfstate"))
    return any(os.path.lexists(state) and not is_empty(state) for state in states)


def _has_local_state(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in ("terraform.tfstate", "terraform.tfstate.d"))
