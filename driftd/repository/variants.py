"""The files that `init -backend-config` takes. With one for each environment, a root has several backends."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from driftd.model.errors import UnreadableError
from driftd.repository.files import read_file, read_text
from driftd.repository.modules import Backend, settings_of
from driftd.repository.syntax import BACKEND
from driftd.repository.variables import is_loaded_unasked, is_var_file
from driftd.sources.local import path_text

_PLACE_KEYS = ("bucket", "prefix", "key", "address", "path", "organization", "hostname")
_NAMING_KEYS = ("prefix", "key", "address", "path", "workspaces")
"""The settings that tell one root's state from the next."""
_SETS_A_PLACE = re.compile(rf'(^[ \t]*|")({"|".join((*_PLACE_KEYS, "workspaces"))})("\s*:|[ \t]*[={{])', re.M)
_SUFFIXES = ("", ".hcl", ".conf", ".config", ".cfg", ".backend", ".ini", ".properties", ".txt", ".json", ".tfvars")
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
"""By backend, the settings that it takes. `init` refuses a file with any other."""


def may_be_backend_file(folder: Path, name: str) -> bool:
    suffix = os.path.splitext(name)[1]  # noqa: PTH122 - a Path for every file of a repository is slow
    if suffix not in _SUFFIXES:
        return name.endswith(".tfbackend")
    try:
        return (folder / name).stat().st_size <= _LARGEST and bool(_SETS_A_PLACE.search(read_text(folder / name)))
    except (OSError, UnreadableError):
        return False


def variants(root: Path, files: Iterable[Path], written: Backend, variables: Collection[str]) -> dict[Path, Backend]:
    """Return the backend that each file makes of the block, by its path from the root. Raises UnreadableError."""
    found = {}
    for file in (file for file in files if may_be_backend_file(file.parent, file.name)):
        relative = Path(os.path.relpath(file, root))
        try:
            settings = settings_of(read_file(file, BACKEND))
        except UnreadableError as error:
            if file.suffix not in (".tfbackend", ".hcl"):
                continue
            problem = f"has backend settings in {path_text(relative)}, which {error}. Mend that file."
            raise UnreadableError(problem) from None
        if settings.keys().isdisjoint((*_PLACE_KEYS, "workspaces")):
            continue
        is_named = file.suffix == ".tfbackend" or ("backend" in str(relative) and file.suffix not in ("", ".json"))
        sets_variables = is_loaded_unasked(str(relative)) or (
            is_var_file(file.name) and settings.keys() <= {*variables}
        )
        fits = all(re.fullmatch(_KEYS.get(written.type, ""), key) for key in settings)
        if (is_named and relative.parts[0] != "..") or (fits and (is_named or not sets_variables)):
            found[relative] = Backend(written.type, {**written.settings, **settings})
    return found


def completes(file_backend: Backend, written: Backend) -> bool:
    """Return whether a file says something about the state's place that the block leaves open."""
    return any(file_backend.settings.get(k) and not written.settings.get(k) for k in (*_PLACE_KEYS, "workspaces"))


def names_a_state(written: Backend) -> bool:
    """Return whether a block names a state of its own, so that `init` may also be run with no file."""
    return any(map(written.settings.get, _NAMING_KEYS))


def disagreements(written: Mapping[str, Any], stored: Mapping[str, Any]) -> list[str]:
    """The literal settings on where the state is that `init` has stored otherwise."""
    return [key for key in _PLACE_KEYS if isinstance(written.get(key), str) and written[key] != (stored.get(key) or "")]
