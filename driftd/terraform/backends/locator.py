"""Find the states that a path or URL names."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from driftd.config.schema import Config
from driftd.config.sources import StateSource
from driftd.model.errors import UnreadableError
from driftd.model.globs import matches
from driftd.model.urls import is_url
from driftd.terraform.backends import buckets, local
from driftd.terraform.backends.base import MissingError, NoStateError, Source, may_exist
from driftd.terraform.backends.remote import DeniedError, Limits

_OPTIONS = {"headers_from_env", "region", "hostname", "tags", "hcp_project"}

Backend = TypeVar("Backend")


@dataclass(frozen=True)
class Located:
    """The states that a configured source leads to."""

    sources: Sequence[Source]
    excluded: Sequence[str]
    """The names of the states that ``exclude_states`` left out."""
    has_unlisted_workspaces: bool = False
    """Only the default workspace was looked for, since listing the others was denied."""
    may_be_unapplied: bool = False
    """If this state turns out not to exist, its root has none in any workspace."""


class Locator:
    """Finds states, and keeps its clients from one scan to the next. It is safe to share between threads."""

    def __init__(self, config: Config) -> None:
        self._limits = Limits.of(config.compute, config.max_state_size)
        self._backends: dict[object, Any] = {}
        self._opening = threading.Lock()

    def locate_all(self, entry: StateSource, exclude: Sequence[str]) -> Located:
        """Return a configured source's states, with those of its other workspaces. Raises UnreadableError."""
        options = entry.model_dump(include=_OPTIONS)
        found: list[Sequence[Source]] = []
        missing: list[MissingError] = []
        is_unlisted = False
        for pattern in filter(None, (entry.source, entry.workspaces)):
            try:
                found.append(self.locate(pattern, **options))
            except MissingError as error:
                missing.append(error)
            except DeniedError:
                # Terraform and OpenTofu go on with the default workspace, so a role may be limited to its one key.
                if not (found and pattern.startswith("s3://")):
                    raise
                is_unlisted = True
        if not found:
            raise missing[0]
        every = [*filter(may_exist, found[0]), *found[1]] if len(found) == 2 else found[0]
        if entry.may_be_unapplied and not every:
            raise NoStateError("has no state yet. Apply it once, or leave it out.")
        excluded = {source.name for source in every if any(_is_excluded(source, rule) for rule in exclude)}
        # An object that is not found says nothing of its bucket. A listing does.
        saw_all = not is_unlisted and all(isinstance(error, NoStateError) for error in missing)
        kept = [source for source in every if source.name not in excluded]
        return Located(kept, sorted(excluded), is_unlisted, entry.may_be_unapplied and saw_all and len(every) == 1)

    def locate(
        self,
        pattern: str,
        *,
        headers_from_env: Mapping[str, str] = {},
        region: str | None = None,
        hostname: str | None = None,
        tags: Sequence[str] = (),
        hcp_project: str | None = None,
    ) -> Sequence[Source]:
        """Return the states that a path, folder, glob, URL or ``-`` names. Raises UnreadableError if there is none.

        A glob of remote states asks the server for a listing, so call this under the scan's deadline.
        """
        scheme = pattern.partition("://")[0].lower() if is_url(pattern) else None
        if headers_from_env and scheme not in ("http", "https"):
            raise UnreadableError("has headers_from_env, which only an https:// or http:// source takes. Remove it.")
        # A file is shown by its whole path, so what may hold a password is taken for a file only if there is one.
        if scheme is None and not local.is_path(pattern):
            raise UnreadableError(
                "looks like a mistyped URL, and matches no file. Start a URL with https://, gs://, s3:// or hcp://, "
                "with no space, quote or prefix before it."
            )
        # Imported on use: Google's client alone takes 0.4 s and 56 MB.
        match scheme:
            case None:
                return local.locate(pattern)
            case "gs":
                from driftd.terraform.backends.gcs import CloudStorage

                return buckets.locate(self._backend(CloudStorage), pattern)
            case "s3":
                from driftd.terraform.backends.s3 import S3

                return buckets.locate(self._backend(S3, region), pattern)
            case "http" | "https":
                from driftd.terraform.backends.http import HttpBackend

                return self._backend(HttpBackend).locate(pattern, headers_from_env)
            case "hcp":
                from driftd.terraform.backends.hcp import HcpBackend

                return self._backend(HcpBackend).locate(pattern, hostname, tags, hcp_project)
        raise UnreadableError(
            "is not a gs://, s3://, https:// or hcp:// URL. For another backend, "
            "run `terraform state pull | driftd scan --state -`."
        )

    def close(self) -> None:
        with self._opening:
            while self._backends:
                self._backends.popitem()[1].close()

    def _backend(self, kind: Callable[..., Backend], *settings: object) -> Backend:
        with self._opening:
            if (key := (kind, settings)) not in self._backends:
                self._backends[key] = kind(self._limits, *settings)
            return cast("Backend", self._backends[key])


def _is_excluded(source: Source, rule: str) -> bool:
    """A rule's ``*`` crosses segments, and a rule that names a folder covers what is in it."""
    if isinstance(source, local.File):
        return local.is_excluded(source, rule)
    return is_url(source.name) and any(matches(glob, source.name) for glob in (rule, f"{rule.rstrip('/')}/*"))
