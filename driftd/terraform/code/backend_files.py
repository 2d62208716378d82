"""Recognise the files that `init -backend-config` takes. With one for each environment, a root has many backends."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from driftd.model.errors import UnreadableError
from driftd.terraform.backends.local import path_text
from driftd.terraform.code.files import read_file, read_text
from driftd.terraform.code.modules import Backend, settings_of
from driftd.terraform.code.syntax import BACKEND
from driftd.terraform.code.variables import is_auto_loaded, is_var_file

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


def names_a_state(written: Backend) -> bool:
    """Return whether a block names a state of its own, so that `init` may also be run with no file."""
    return any(map(written.settings.get, _NAMING_KEYS))


def disagreements(written: Mapping[str, Any], stored: Mapping[str, Any]) -> list[str]:
    """Return the literal settings of the state's location for which `init` has stored another value."""
    return [
        key for key in _LOCATION_KEYS if isinstance(written.get(key), str) and written[key] != (stored.get(key) or "")
    ]
