"""Tell a source's URL from a path, and show it without its credentials."""

import re

_SCHEME_ANYWHERE = re.compile(r"://|https?:[/\\]|\bhttps?//", re.I)
_PASSWORD_AT_START = re.compile(r"/*[^/:]*:.*@", re.S)
_USER_AND_HOST = re.compile(r"[^/]*@[\w-]+((\.[\w-]+)+(:\d+)?|:\d+)/")
_TOKEN_AT_START = re.compile(r"(//+)?[^/]*@|[\w+=-][\w+=/-]*@")
"""A token may hold a slash, as base64 does. A path that starts with `/` or `./` is not taken for one."""
_AFTER_A_NAME = re.compile(r"[^/]*=/+([^/:]*:.*|[^/]*)@", re.S)
_QUERY = re.compile(r"\?[\w-]+=")


def is_url(pattern: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+]+://", pattern) is not None


def starts_with_user_and_host(pattern: str) -> bool:
    """Return whether a path to write to is surely a URL, because its host has a dot or a port."""
    return _USER_AND_HOST.match(pattern) is not None


def resembles_url(pattern: str) -> bool:
    """Return whether this may be a mistyped URL. Only the disk can tell whether it is a path after all.

    ``TOKEN@gitlab/state`` cannot be told from ``team@prod/state``, so both count.
    """
    if is_url(pattern):
        return False
    has_credentials = any(form.match(pattern) for form in (_PASSWORD_AT_START, _TOKEN_AT_START, _AFTER_A_NAME))
    return bool(has_credentials or _SCHEME_ANYWHERE.search(pattern) or _QUERY.search(pattern))


def display_name(pattern: str) -> str:
    """Return a source for display. A URL, or what resembles one, loses its user, password and query."""
    if is_url(pattern):
        scheme, _, rest = pattern.partition("://")
        # A `?` with no `=` after it is a glob's.
        query = "[?].*=.*" if scheme in ("gs", "s3", "hcp") else "[?#].*"
        return f"{scheme}://{_host_and_path(rest, query)}"
    if resembles_url(pattern):
        query = "[?#].*" if "http" in pattern.lower() else "[?].*=.*"
        return ("...@" if "@" in pattern else "") + _host_and_path(pattern, query)
    return pattern


def _host_and_path(text: str, query: str) -> str:
    # An `@` inside the query leaves no telling where the host starts.
    if re.search("[?].*=.*@", text, flags=re.S):
        return "..."
    return re.sub(query, "", text.rpartition("@")[2], flags=re.S)
