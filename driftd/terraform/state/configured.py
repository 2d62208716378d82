"""Work out which arguments a plan's configuration is known to set."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Values = Mapping[str, Any]

Arguments = Sequence[tuple[str, Any]]
"""A block's dotted paths, without indices, each with the value of the variable that it depends on, or else None."""

_UNSET = (None, "")
"""The provider takes an empty text for null. An empty list or map is enforced."""


def arguments_by_block(configuration: Values, variables: Values) -> dict[str, Arguments]:
    """Return the arguments that each block may set, by its address. A plan leaves out what ``dynamic`` blocks set."""
    known = {f"var.{name}": variable.get("value") for name, variable in variables.items()}
    return dict(_blocks(configuration.get("root_module") or {}, "", known))


def arguments_set(arguments: Arguments, planned: Values) -> frozenset[str]:
    """Return the paths that the configuration sets in an object with these planned values.

    A plan records ``var.on ? 1 : null`` just as it does ``var.on``. So a variable counts only where the planned value
    is the variable's own.
    """
    return frozenset(
        path
        for path, variable in arguments
        if variable is None or _scalars(variable) in map(_scalars, _values_at(planned, path.split(".")))
    )


def _blocks(module: Values, prefix: str, known: Values) -> Iterator[tuple[str, Arguments]]:
    """Yield each block's arguments. ``known`` has the value of each ``var.NAME``, or None if that is unknown."""
    for entry in module.get("resources") or ():
        yield prefix + entry["address"], list(_paths(entry.get("expressions") or {}, "", known))
    for name, call in (module.get("module_calls") or {}).items():
        inner, given = call.get("module") or {}, call.get("expressions") or {}
        inner_known = {
            f"var.{key}": _value(given[key], known) if key in given else variable.get("default")
            for key, variable in (inner.get("variables") or {}).items()
        }
        yield from _blocks(inner, f"{prefix}module.{name}.", inner_known)


def _paths(expressions: Values, prefix: str, known: Values) -> Iterator[tuple[str, Any]]:
    for name, expression in expressions.items():
        if isinstance(expression, list):
            yield prefix + name, None
            for block in expression:
                yield from _paths(block, f"{prefix}{name}.", known)
        elif (value := _value(expression, known)) not in _UNSET:
            yield prefix + name, value if expression.get("references") else None


def _value(expression: Values, known: Values) -> Any:
    """Return the value of a constant or a lone variable. For any other expression a plan gives only the references."""
    if references := expression.get("references"):
        return known.get(references[0]) if len(references) == 1 else None
    return expression.get("constant_value")


def _values_at(value: Any, path: Sequence[str]) -> Iterator[Any]:
    if not path:
        yield value
    elif isinstance(value, list):
        for block in value:
            yield from _values_at(block, path)
    elif isinstance(value, Mapping):
        yield from _values_at(value.get(path[0]), path[1:])


def _scalars(value: Any) -> set[str]:
    """Return the plain values inside one as text, since Terraform converts between texts, numbers and collections."""
    if isinstance(value, list | dict):
        members = value.values() if isinstance(value, dict) else value
        return {scalar for member in members for scalar in _scalars(member)}
    return set() if value is None else {value if isinstance(value, str) else json.dumps(value)}
