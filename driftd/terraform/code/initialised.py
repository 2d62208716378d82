"""Read what `terraform init` leaves in a root."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from operator import eq, ge, gt, le, lt, ne
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from driftd.model.errors import UnreadableError
from driftd.terraform.code.files import read_json, text_or_empty
from driftd.terraform.code.modules import Backend

_LARGEST_SETTINGS = 1 << 16
_CONSTRAINT = re.compile(r"(~>|[<>!]=|[<>=])?\s*v?(\d{1,9}(?:\.\d{1,9}){0,2})")
_COMPARISONS = {"=": eq, "!=": ne, "<": lt, "<=": le, ">": gt, ">=": ge, "~>": ge}


class _Backend(msgspec.Struct):
    type: str
    config: dict[str, Any] | None = None


class _Settings(msgspec.Struct):
    backend: _Backend | None = None


class Installed(msgspec.Struct, rename="pascal"):
    key: str
    dir: str
    source: str = ""
    version: str = ""

    def is_current(self, source: str | None, versions: str | None) -> bool:
        """Return whether this is still what a call asks for. `init` adds to a source what its short form leaves out."""
        (address, _, query), (own_address, _, own_query) = (source or "").partition("?"), self.source.partition("?")
        own_words = iter(re.findall(r"\w+", own_address.lower()))
        is_same = all(word in own_words for word in re.findall(r"\w+", address.lower()))
        is_same &= sorted(unquote(query).split("&")) == sorted(unquote(own_query).split("&"))
        return is_same and (not versions or all(_allows(each.strip(), self.version) for each in versions.split(",")))


def _allows(constraint: str, version: str) -> bool:
    asked, has = _CONSTRAINT.fullmatch(constraint), _CONSTRAINT.fullmatch(version)
    if not (asked and has):
        return constraint.lstrip("= v") == version
    bound, own = ([int(each) for each in match[2].split(".")] for match in (asked, has))
    fixed = len(bound) - 1 if asked[1] == "~>" else 0
    return own[:fixed] == bound[:fixed] and bool(_COMPARISONS[asked[1] or "="]([*own, 0, 0][:3], [*bound, 0, 0][:3]))


class _Manifest(msgspec.Struct, rename="pascal"):
    modules: list[Installed] = []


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


def installed_modules(root: Path) -> Mapping[str, Installed]:
    """Return each installed module, keyed by the names of the calls that lead to it, joined by dots."""
    try:
        manifest = msgspec.convert(read_json(data_folder(root) / "modules" / "modules.json"), _Manifest)
    except (UnreadableError, ValueError):
        return {}
    found = (msgspec.structs.replace(each, dir=str(root / each.dir)) for each in manifest.modules)
    return {each.key: each for each in found if os.path.isdir(each.dir)}  # noqa: PTH112


def selected_workspace(root: Path) -> str:
    return os.environ.get("TF_WORKSPACE") or text_or_empty(data_folder(root) / "environment").strip()


def is_opentofu(root: Path) -> bool:
    """Return whether the providers came from OpenTofu's registry. Before `init`, assume that they will."""
    registries = text_or_empty(root / ".terraform.lock.hcl")
    return '"registry.opentofu.org/' in registries or '"registry.terraform.io/' not in registries
