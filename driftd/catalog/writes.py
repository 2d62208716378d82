"""How the newest probed provider writes a change to each field. Only the types that `revert` can write are probed."""

from functools import cache
from importlib.resources import files

import msgspec

from driftd.catalog.applies import paths_to
from driftd.catalog.registry import KINDS

PATCH, PUT = "patch", "update"
REPLACE = "replace"
"""This stands in for the calls where the provider deletes the resource and creates it again."""


@cache
def _by_type() -> dict[str, dict[str, tuple[str, ...]]]:
    """A path's entry holds for all that is below it and has no entry. The empty path stands for the whole type."""
    data = (files(__package__) / "data" / "writes.json").read_bytes()
    by_type = msgspec.json.decode(data, type=dict[str, dict[str, tuple[str, ...]]])
    aliases = {alias: name for kind in KINDS.values() for alias, name in kind.aliases.items()}
    return by_type | {alias: by_type[name] for alias, name in aliases.items() if name in by_type}


def provider_calls(type_name: str, field: str) -> tuple[str, ...]:
    """Return the names of the API methods that the provider calls, in order, when only this field has changed."""
    recorded = _by_type().get(type_name, {})
    return next((recorded[path] for path in reversed(["", *paths_to(type_name, field)]) if path in recorded), ())


def method_for(type_name: str, field: str) -> str | None:
    """Return the name of the method that writes a field in place, as ``shapes.methods_of`` has it, if there is one.

    The provider's PUT counts as a PATCH, since a PUT would wipe what the API does not return.
    """
    # The provider overlooks a lone change to a few fields of a backend, but it writes them with the rest of the block.
    calls = provider_calls(type_name, field) or provider_calls(type_name, field.partition(".")[0])
    if not calls or REPLACE in calls:
        return None
    return next((call for call in calls if call not in (PATCH, PUT)), PATCH)
