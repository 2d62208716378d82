"""Work out which backends a folder has, from its block, its backend files and what `init` stored.

A backend file is one that `init -backend-config` takes. With one for each environment, a root has many backends.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from driftd.config.schema import Config
from driftd.config.sources import Repo, StateSource
from driftd.model.errors import UnreadableError
from driftd.model.text import series
from driftd.terraform.backends.local import path_text
from driftd.terraform.code import initialised
from driftd.terraform.code.backends import LOCAL, states_of
from driftd.terraform.code.files import read_file, read_text, walk
from driftd.terraform.code.modules import Backend, Module, settings_of
from driftd.terraform.code.roots import Root
from driftd.terraform.code.syntax import BACKEND
from driftd.terraform.code.variables import is_auto_loaded, is_var_file

_OUTDATED_INIT = (
    "was initialised with another {keys} than its backend block has, "
    "and that state was read. If the block is the newer, run `terraform init` there."
)
_ONLY_FLAGS = (
    "gets its backend from flags of `init`, so only the environment that is "
    "initialised was read. Give any other as --state, or put its settings in a *.tfbackend file."
)
_LOCATION_KEYS = ("bucket", "prefix", "key", "address", "path", "organization", "hostname")
_NAMING_KEYS = ("prefix", "key", "address", "path", "workspaces")
"""The settings that tell one root's state from the next."""
_SETS_A_LOCATION = re.compile(rf'(^[ \t]*|")({"|".join((*_LOCATION_KEYS, "workspaces"))})("\s*:|[ \t]*[={{])', re.M)
_SUFFIXES = ("", ".hcl", ".conf", ".config", ".cfg", ".backend", ".ini", ".properties", ".txt", ".json", ".tfvars")
_SAMPLE_SUFFIXES = (".example", ".sample", ".dist", ".template", ".tpl", ".tmpl", ".tftpl", ".j2", ".bak", ".orig")
_ENVIRONMENT = re.compile(r"(?<![a-z])(env(ironment)?s?|prod(uction)?|dev(elopment)?|stag(e|ing)|test|qa|uat)(?![a-z])")
_STATE_WORD = re.compile(r"terraform|tofu|(?<![a-z])(tf)?states?(?![a-z])")
_REQUIRED = {
    "gcs": ("bucket",),
    "s3": ("bucket", "key"),
    "http": ("address",),
    "remote": ("organization", "workspaces"),
}
_LARGEST = 1 << 16
_HCP_KEYS = "hostname|organization|token|workspaces"
_KEYS = {
    "local": "path|workspace_dir",
    "gcs": r"bucket|prefix|credentials|access_token|impersonate_\w+|(kms_)?encryption_key|storage_custom_endpoint",
    "s3": (
        r"bucket|key|region|profile|token|encrypt|acl|insecure|external_id|role_arn|session_name|kms_key_id|"
        r"(access|secret)_key|workspace_key_prefix|custom_ca_bundle|max_retries|retry_mode|"
        r"(assume|dynamodb|ec2|shared|skip|sse|sts|use)_\w+|\w*(endpoints?|_proxy|_path_style|_account_ids)"
    ),
    "http": r"\w*address|\w+_method|username|password|headers|skip_cert_verification|(retry|client)_\w+",
    "remote": _HCP_KEYS,
}
"""Maps each backend to the settings that it takes. `init` refuses a file with any other."""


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
            (f for f, each in files.items() if stored and not _disagreements(each.settings, stored.settings)), None
        )
        is_partial = bool(written and written.type != "cloud" and not (files or _names_a_state(written)))
        if written and stored and not current and (keys := _disagreements(written.settings, stored.settings)):
            root = _with_note(root, _OUTDATED_INIT.format(keys=series(keys)))
        if is_partial and stored and _names_a_state(stored) and root.variables.files:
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
        is_another = bool(written and _names_a_state(written) and plain.states and None not in backends)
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


def may_be_backend_file(folder: Path, name: str) -> bool:
    suffix = os.path.splitext(name)[1]  # noqa: PTH122 - a Path for every file of a repository is slow
    if name.endswith(".tfbackend"):
        return True
    if suffix not in _SUFFIXES and (suffix in _SAMPLE_SUFFIXES or "backend" not in f"{folder.name}/{name}"):
        return False
    try:
        return (folder / name).stat().st_size <= _LARGEST and bool(_SETS_A_LOCATION.search(read_text(folder / name)))
    except (OSError, UnreadableError):
        return False


def backends_from_files(
    root: Path, files: Iterable[Path], written: Backend, variables: Collection[str]
) -> dict[Path, Backend]:
    """Return the backend that each file makes of the block, by its path from the root. Raises UnreadableError.

    A file must set a state's location. It counts if it is named as a backend file and lies in the root. Any other
    must hold only this backend's keys, and show by its name or its values that it is not some other tool's.
    """
    found = {}
    for file in (file for file in files if may_be_backend_file(file.parent, file.name)):
        relative = Path(os.path.relpath(file, root))
        is_named = file.suffix == ".tfbackend" or (
            "backend" in file.name and file.suffix in _SUFFIXES and file.suffix not in ("", ".json")
        )
        try:
            settings = settings_of(read_file(file, BACKEND))
        except UnreadableError as error:
            if not _is_broken_backend_file(file, written, is_named=is_named):
                continue
            problem = f"has backend settings in {path_text(relative)}, which {error}. Mend that file."
            raise UnreadableError(problem) from None
        if settings.keys().isdisjoint((*_LOCATION_KEYS, "workspaces")):
            continue
        sets_variables = is_auto_loaded(str(relative)) or (is_var_file(file.name) and settings.keys() <= {*variables})
        says_backend = is_named or ("backend" in str(relative) and file.suffix not in ("", ".json"))
        if (is_named and relative.parts[0] != "..") or (
            _fits(settings, written)
            and (says_backend or (not sets_variables and _has_evidence(root, relative, settings, written)))
        ):
            found[relative] = Backend(written.type, {**written.settings, **settings})
    return found


def _fits(keys: Iterable[str], written: Backend) -> bool:
    return all(re.fullmatch(_KEYS.get(written.type, ""), key) for key in keys)


def _is_broken_backend_file(file: Path, written: Backend, *, is_named: bool) -> bool:
    """Return whether a file that does not parse was meant as backend settings, by its name or its outermost keys."""
    if is_named and file.suffix in (".tfbackend", ".hcl"):
        return True
    if file.suffix != ".hcl" and "backend" not in file.name:
        return False
    keys = re.findall(r"^\w+", read_text(file), re.M)
    return bool(keys) and _fits(keys, written)


def _has_evidence(root: Path, relative: Path, settings: Mapping[str, Any], written: Backend) -> bool:
    """Return whether more than its keys shows a file to be backend settings. Many tools have a `path` or a `bucket`."""
    places = [value for key in _LOCATION_KEYS if isinstance(value := settings.get(key), str)]
    is_hcl = relative.suffix in (".hcl", ".tfvars")
    is_environment = bool(_ENVIRONMENT.search(str(relative).lower()))
    if written.type == "local":
        return (is_hcl and is_environment) or any(_is_state(root / place) for place in places)
    is_needed = any(key in settings and not written.settings.get(key) for key in _REQUIRED.get(written.type, ()))
    fills_in = completes(Backend(written.type, settings), written)
    return is_hcl or is_needed or (is_environment and fills_in) or any(map(_STATE_WORD.search, places))


def _is_state(path: Path) -> bool:
    if path.suffix in (".tfstate", ".state"):
        return True
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return b'"lineage"' in file.read(_LARGEST)
    return False


def completes(file_backend: Backend, written: Backend) -> bool:
    """Return whether a file says something about the state's place that the block leaves open."""
    return any(file_backend.settings.get(k) and not written.settings.get(k) for k in (*_LOCATION_KEYS, "workspaces"))


def _names_a_state(written: Backend) -> bool:
    """Return whether a block names a state of its own, so that `init` may also be run with no file."""
    return any(map(written.settings.get, _NAMING_KEYS))


def _disagreements(written: Mapping[str, Any], stored: Mapping[str, Any]) -> list[str]:
    """Return the literal settings of the state's location for which `init` has stored another value."""
    return [
        key for key in _LOCATION_KEYS if isinstance(written.get(key), str) and written[key] != (stored.get(key) or "")
    ]
