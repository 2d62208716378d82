"""Turn a backend's settings into the source of its states, in every workspace.

Credentials go only to Google's, Amazon's and HashiCorp's own hosts, and to those that the user's settings name.
"""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from driftd.config.schema import Config
from driftd.config.sources import StateSource
from driftd.model.errors import UnreadableError
from driftd.model.globs import is_glob
from driftd.terraform.code import initialised
from driftd.terraform.code.modules import Backend

LOCAL = Backend("local", {})
_HASHICORP = ("app.terraform.io", "app.eu.terraform.io")
_S3_ENDPOINTS = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")


@dataclass(frozen=True)
class States:
    source: StateSource
    workspace_pattern: str | None = None
    """This pattern finds a non-default workspace in a state's name. It is ``None`` if there is only one."""
    is_anonymous: bool = False
    """The backend's credentials are withheld, so an answer that there is no state may be a denial."""


@dataclass(frozen=True)
class _Settings:
    backend: Backend
    root: Path
    config: Config
    values: Mapping[str, Any]

    def text(self, key: str, default: str | None = None) -> str:
        """Return a setting that is written as a literal. Without a default, the setting is required."""
        value = self.values.get(key)
        if value in (None, "") and default is not None:
            return default
        if not (value and isinstance(value, str) and value.isprintable()):
            raise UnreadableError(
                f"has a {self.backend.type} backend whose `{key}` is not written out. Run `terraform init` there."
            )
        return value

    def name(self, key: str, default: str | None = None) -> str:
        """Return a setting that goes into a source, where a wildcard would lead to other roots' states."""
        if is_glob(value := self.text(key, default)):
            raise UnreadableError(f"has a backend whose `{key}` holds `*` or `?`, which driftd takes for a wildcard.")
        return value

    def section(self, key: str) -> "_Settings":
        value = self.values.get(key)
        value = value[0] if isinstance(value, list) and value else value
        return _Settings(self.backend, self.root, self.config, value if isinstance(value, Mapping) else {})


def states_of(backend: Backend, root: Path, config: Config) -> States:
    """Return the states that a backend keeps. Raises UnreadableError, whose text follows the root's name."""
    if backend.type not in _LAYOUTS:
        raise UnreadableError(
            f"keeps its state in a backend that driftd does not read ({backend.type:.40}). "
            "Give what `terraform state pull` prints as --state, and add this gap to accept_gaps."
        )
    try:
        return _LAYOUTS[backend.type](_Settings(backend, root, config, backend.settings))
    except ValueError:
        raise UnreadableError(f"has a {backend.type} backend whose address, host or region is not valid.") from None


def _local(settings: _Settings) -> States:
    path = settings.root / settings.name("path", "terraform.tfstate")
    others = settings.root / settings.name("workspace_dir", "terraform.tfstate.d")
    source = StateSource(source=as_source(path), workspaces=as_source(others / "*" / "terraform.tfstate"))
    return States(source, rf"{re.escape(others.name)}/([^/]+)/terraform\.tfstate$")


def as_source(path: Path) -> str:
    """Write a path as a source, so that a name such as `-` is still taken for a file."""
    return text if (text := os.path.normpath(path))[0] not in "-~" else f"./{text}"


def _gcs(settings: _Settings) -> States:
    steps = (settings.name("bucket"), settings.name("prefix", "").strip("/"), "*.tfstate")
    return States(StateSource(source=f"gs://{'/'.join(filter(None, steps))}"), r"([^/]+)\.tfstate$")


def _s3(settings: _Settings) -> States:
    endpoint = _host(settings.section("endpoints").text("s3", "") or settings.text("endpoint", ""))
    chosen = _host(next(filter(None, map(os.environ.get, _S3_ENDPOINTS)), ""))
    if endpoint not in ("", chosen) and not endpoint.endswith(".amazonaws.com"):
        raise UnreadableError(
            f"keeps its state at {endpoint}. If AWS credentials may go there, set AWS_ENDPOINT_URL_S3 to its URL."
        )
    bucket, key = f"s3://{settings.name('bucket')}", settings.name("key")
    prefix = "" if settings.values.get("workspace_key_prefix") == "" else settings.name("workspace_key_prefix", "env:")
    others = f"{bucket}/{prefix}".rstrip("/")
    region = settings.text("region", "") or None
    source = StateSource(source=f"{bucket}/{key}", workspaces=f"{others}/*/{key}", region=region)
    return States(source, f"^{re.escape(others)}/([^/]+)/{re.escape(key)}$")


def _http(settings: _Settings) -> States:
    """A host that the user has not named is asked without any credential, even the backend's own."""
    own_address = os.environ.get("TF_HTTP_ADDRESS", "")
    url = urlsplit(settings.text("address", own_address or None))
    if url.scheme not in ("http", "https"):
        raise ValueError("not a URL")
    host, (written, _, place) = _host(url.geturl()), url.netloc.rpartition("@")
    named = [each for each in settings.config.states if each.source.startswith("http") and _host(each.source) == host]
    user, password = (settings.text(k, os.environ.get(f"TF_HTTP_{k.upper()}", "")) for k in ("username", "password"))
    if user:
        written = f"{quote(user, safe='')}:{quote(password, safe='')}"
    if written and (named or host in (_host(own_address), *map(_host, settings.config.trusted_hosts))):
        place = f"{written}@{place}"
    headers = next((each.headers_from_env for each in named if each.headers_from_env), {})
    source = StateSource(source=url._replace(netloc=place).geturl(), headers_from_env=headers)
    return States(source, is_anonymous=bool(written) and not (headers or "@" in place))


def _hcp(settings: _Settings) -> States:
    """Return the states of a `remote` backend or a `cloud` block."""
    own_host, workspaces = os.environ.get("TF_CLOUD_HOSTNAME", ""), settings.section("workspaces")
    host = _host(settings.text("hostname", own_host or _HASHICORP[0]))
    if host not in (*_HASHICORP, *map(_host, (own_host, *settings.config.trusted_hosts))):
        raise UnreadableError(f"keeps its state at {host}. If a token may go there, give --trust-host {host}.")
    organization = settings.name("organization", os.environ.get("TF_CLOUD_ORGANIZATION") or None)
    tags, prefix = _tags(workspaces.values.get("tags")), workspaces.name("prefix", "")
    if tags or prefix:
        # Only a `cloud` block has tags, and only it takes a project.
        project = workspaces.text("project", os.environ.get("TF_CLOUD_PROJECT", "")) if tags else None
        pattern = f"hcp://{organization}/{prefix}*"
        source = StateSource(source=pattern, hostname=host, tags=tags, hcp_project=project or None)
        return States(source, f"/{re.escape(prefix)}([^/]+)$")
    name = workspaces.name("name", initialised.selected_workspace(settings.root) or None)
    return States(StateSource(source=f"hcp://{organization}/{name}", hostname=host))


def _tags(value: Any) -> list[str]:
    # `init` stores a value of no fixed type together with its type.
    if isinstance(value, dict) and value.keys() == {"value", "type"}:
        value = value["value"]
    pairs = value.items() if isinstance(value, dict) else [(tag,) for tag in value] if isinstance(value, list) else []
    if (value and not pairs) or not all(isinstance(text, str) for pair in pairs for text in pair):
        raise UnreadableError("has a cloud block whose `tags` are not written out. Run `terraform init` there.")
    return ["=".join(pair) for pair in pairs]


def _host(address: str) -> str:
    """Return the host, with its port unless that is 443. Raises ValueError."""
    url = urlsplit(address if "://" in address else f"https://{address}")
    port = url.port or (80 if url.scheme == "http" else 443)
    return f"{url.hostname or ''}{'' if port == 443 else f':{port}'}"


_LAYOUTS: Mapping[str, Callable[[_Settings], States]] = {
    "local": _local,
    "gcs": _gcs,
    "s3": _s3,
    "http": _http,
    "remote": _hcp,
    "cloud": _hcp,
}
