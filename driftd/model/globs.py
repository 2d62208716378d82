"""Match globs. Only ``*`` and ``?`` are special, since Terraform addresses and folder names hold square brackets."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache

MISPLACED_GLOBSTAR = "`**` must be a whole segment, as in `envs/**/*.tfstate`"
_DOT = "\0"
"""This replaces each dot, since wcmatch's wildcards skip the segments `.` and `..`, which a bucket's keys may have."""


def matches(pattern: str, text: str | None) -> bool:
    """Return whether a name matches. Here ``*`` and ``?`` match a slash too."""
    return text is not None and fnmatch.fnmatchcase(text, pattern.replace("[", "[[]"))


def matches_path(pattern: str, path: str) -> bool:
    """Return whether a path matches. ``*`` and ``?`` stay within a segment, and the segment ``**`` matches many."""
    return _path_matcher(pattern)(path.replace(".", _DOT))


@lru_cache(maxsize=4096)
def _path_matcher(pattern: str) -> Callable[[str], bool]:
    # Imported here, since most scans match no path.
    from wcmatch import glob

    escaped = re.sub(r"[\[\\]", r"\\\g<0>", pattern).replace(".", _DOT)
    return glob.compile(escaped, flags=glob.GLOBSTAR | glob.FORCEUNIX).match


def has_misplaced_globstar(pattern: str) -> bool:
    """Return whether ``**`` is only part of a segment. It would match less there than its author expects."""
    return any("**" in segment and segment != "**" for segment in pattern.split("/"))


def fixed_start(pattern: str) -> str:
    """Return the part of the pattern before its first wildcard."""
    return re.split(r"[*?]", pattern, maxsplit=1)[0]


def is_glob(pattern: str) -> bool:
    return fixed_start(pattern) != pattern
