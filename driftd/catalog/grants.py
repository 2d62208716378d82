"""The bindings and members of an IAM policy, each under a key that is the same in state and in the API."""

from collections import defaultdict
from collections.abc import Iterator

from driftd.catalog.tree import Document
from driftd.model.changes import digest

_IGNORE_CASE = ("user:", "group:", "serviceAccount:", "domain:")


def principal(text: str) -> str:
    """Put a principal's address in lower case, since Google may give it back in another case."""
    prefix, colon, name = text.partition(":")
    return prefix + colon + name.lower() if text.startswith(_IGNORE_CASE) else text


def binding_key(binding: Document) -> str:
    """Return the role and a digest of any condition. As in the provider, another condition makes another binding."""
    condition = binding.get("condition") or [{}]
    condition = condition[0] if isinstance(condition, list) else condition
    if not condition.get("expression"):
        return str(binding["role"])
    texts = tuple(condition.get(key) or "" for key in ("title", "description", "expression"))
    return f"{binding['role']}/if-{str(digest(texts))[:8]}"


def member_key(grant: Document) -> str:
    return f"{binding_key(grant)}/{principal(grant['member'])}"


def bindings(policy: Document) -> Iterator[tuple[str, Document]]:
    """Yield each binding once with all its members, since a policy may list one role several times."""
    merged: dict[str, list[str]] = defaultdict(list)
    for binding in policy.get("bindings") or ():
        merged[binding_key(binding)] += binding.get("members") or ()
    return ((key, {"members": principals}) for key, principals in merged.items())


def members(policy: Document) -> Iterator[tuple[str, Document]]:
    return ((f"{key}/{principal(each)}", {}) for key, binding in bindings(policy) for each in binding["members"])
