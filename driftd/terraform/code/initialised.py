"""Read what `terraform init` leaves in a root."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from driftd.model.errors import UnreadableError
from driftd.terraform.code.files import read_json, text_or_empty
from driftd.terraform.code.modules import Backend

_LARGEST_SETTINGS = 1 << 16


class _Backend(msgspec.Struct):
    type: str
    config: dict[str, Any] | None = None


class _Settings(msgspec.Struct):
    backend: _Backend | None = None


class _Installed(msgspec.Struct, rename="pascal"):
    key: str
    dir: str


class _Manifest(msgspec.Struct, rename="pascal"):
    modules: list[_Installed] = []


def data_folder(root: Path) -> Path:
    """Return the root's data folder. An absolute `TF_DATA_DIR` is taken to belong to the current folder alone."""
    folder = Path(os.environ.get("TF_DATA_DIR") or ".terraform")
    return root / (".terraform" if folder.is_absolute() and os.path.realpath(root) != str(Path.cwd()) else folder)


def is_data_folder(folder: Path, names: Collection[str]) -> bool:
    """Return whether `init` made a folder, whatever `TF_DATA_DIR` called it."""
    if "modules" in names and os.path.lexists(folder / "modules" / "modules.json"):
        return True
    with suppress(UnreadableError, OSError):
        if "terraform.tfstate" in names and (folder / "terraform.tfstate").stat().st_size <= _LARGEST_SETTINGS:
            return backend(folder) is not None
    return False


def backend(data: Path) -> Backend | None:
    """Return the backend in a data folder, with the values that `-backend-config` gave. Raises UnreadableError."""
    if not os.path.lexists(path := data / "terraform.tfstate"):
        return None
    try:
        found = msgspec.convert(read_json(path), _Settings).backend
    except (UnreadableError, ValueError):
        raise UnreadableError(
            f"has backend settings in {path} that cannot be read. Run `terraform init` there."
        ) from None
    return Backend(found.type, found.config or {}) if found else None


def installed_modules(root: Path) -> Mapping[str, Path]:
    """Return each installed module's folder, keyed by the names of the calls that lead to it, joined by dots."""
    try:
        manifest = msgspec.convert(read_json(data_folder(root) / "modules" / "modules.json"), _Manifest)
    except (UnreadableError, ValueError):
        return {}
    return {each.key: root / each.dir for each in manifest.modules if os.path.isdir(root / each.dir)}  # noqa: PTH112


def selected_workspace(root: Path) -> str:
    return os.environ.get("TF_WORKSPACE") or text_or_empty(data_folder(root) / "environment").strip()


def is_opentofu(root: Path) -> bool:
    """Return whether the providers came from OpenTofu's registry. Before `init`, assume that they will."""
    registries = text_or_empty(root / ".terraform.lock.hcl")
    return '"registry.opentofu.org/' in registries or '"registry.terraform.io/' not in registries
