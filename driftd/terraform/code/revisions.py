"""Notice that a repository's code has changed, whether its files were edited or a link now leads to a new checkout."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from driftd.config.sources import Repo
from driftd.terraform.code.files import walk
from driftd.terraform.code.search import INSTALLED

_SUFFIXES = (".tf", ".tofu", ".tfvars", ".hcl", ".tfbackend")


def revision_of(repos: Sequence[Repo]) -> int:
    """Return a number that changes with the code. No file is opened, and what `init` installs is not covered."""
    return hash(tuple(fact for repo in repos for fact in _facts(repo)))


def is_behind(repo: Repo) -> bool:
    """Return whether the tool that updates the repository says that it is failing."""
    return repo.sync_error_file is not None and os.path.lexists(repo.sync_error_file)


def _facts(repo: Repo) -> Iterator[object]:
    yield os.path.realpath(repo.path), is_behind(repo)
    for folder, subfolders, files in walk(repo.path):
        subfolders[:] = [name for name in subfolders if name not in INSTALLED]
        for name in files:
            if name.removesuffix(".json").endswith(_SUFFIXES):
                with suppress(OSError):
                    status = (file := folder / name).stat()
                    yield file, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
