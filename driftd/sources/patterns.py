"""Globs over the names of objects and workspaces."""

import re
from collections.abc import Sequence

from driftd.model.errors import UnreadableError
from driftd.model.text import matches
from driftd.sources.base import Source

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def fixed_start(pattern: str) -> str:
    """All of the pattern that comes before its first wildcard."""
    return re.split(r"[*?]", pattern, maxsplit=1)[0]


def is_glob(pattern: str) -> bool:
    return fixed_start(pattern) != pattern


def compile_glob(pattern: str) -> re.Pattern[str]:
    """``*`` and ``?`` stay within a segment and ``**`` crosses them. Nothing else is special."""
    parts = re.split(r"((?<![^/])\*\*/|\*\*|\*|\?)", pattern)
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts), re.S)


def without_excluded(found: Sequence[Source], rules: Sequence[str]) -> Sequence[Source]:
    """As for local paths, a rule's ``*`` crosses segments, and a rule that names a folder covers what is in it."""
    globs = [glob for rule in rules for glob in (rule, f"{rule.rstrip('/')}/*")]
    kept = [source for source in found if not any(matches(glob, source.name) for glob in globs)]
    if found and not kept:
        raise UnreadableError("matches only states that exclude_states leaves out. Change one or the other.")
    return kept
