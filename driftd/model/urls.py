"""Tell a source's URL from a path, and show it without its credentials."""

import re


def is_url(pattern: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+]+://", pattern) is not None


def display_name(pattern: str) -> str:
    """A source as it may be shown: a URL loses its user, password and query."""
    if not is_url(pattern):
        return pattern
    scheme, _, rest = pattern.partition("://")
    # A `?` with no `=` after it is a glob's.
    path = re.sub(r"\?.*=.*" if scheme in ("gs", "s3", "hcp") else r"[?#].*", "", rest.rpartition("@")[2], flags=re.S)
    # An `@` inside the query leaves no telling where the host starts.
    return f"{scheme}://{'...' if re.search('[?].*=.*@', rest) else path}"
