"""Glob matching. Only ``*`` and ``?`` are special, since Terraform addresses and folder names hold square brackets."""

import fnmatch
import re
from collections.abc import Sequence


def matches(pattern: str, text: str | None) -> bool:
    """Whether a name matches. Here ``*`` and ``?`` match a slash too."""
    return text is not None and fnmatch.fnmatchcase(text, pattern.replace("[", "[[]"))


def matches_path(pattern: str, path: str) -> bool:
    """Whether a path matches. Here ``*`` and ``?`` stay within a segment, and ``**`` crosses segments."""
    return _match_segments(pattern.split("/"), path.split("/"))


def _match_segments(globs: Sequence[str], names: Sequence[str]) -> bool:
    if not (globs and names):
        return not (globs or names)
    glob, *rest = globs
    if glob == "**" and rest:
        return any(_match_segments(rest, names[skipped:]) for skipped in range(len(names)))
    # Within a segment, `a**b` means `a*b` or `a*/**/*b`.
    return (matches(glob, names[0]) and _match_segments(rest, names[1:])) or any(
        matches(f"{glob[: stars.start()]}*", names[0])
        and _match_segments(["**", f"*{glob[stars.end() :]}", *rest], names[1:])
        for stars in re.finditer(r"\*{2,}", glob)
    )


def fixed_start(pattern: str) -> str:
    """All of the pattern that comes before its first wildcard."""
    return re.split(r"[*?]", pattern, maxsplit=1)[0]


def is_glob(pattern: str) -> bool:
    return fixed_start(pattern) != pattern
