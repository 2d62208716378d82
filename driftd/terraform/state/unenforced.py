"""Find the arguments that a plan's configuration sets, and undo what its refresh copied into the other fields."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from driftd.catalog.applies import is_computed
from driftd.catalog.compute.networks import ANYWHERE, keeps_lone_range
from driftd.catalog.index import Fact, facts_of
from driftd.catalog.registry import TERRAFORM_TYPES

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Arguments:
    """The arguments of one block, by their dotted paths without indices."""

    values: Sequence[tuple[str, Any]]
    """The paths that may have a known value, each with that of the variable that it depends on, or else None."""
    written: Mapping[str, bool | None]
    """This is as in ``Claim``."""


_UNSET = (None, "")
"""The provider takes an empty text for null. An empty list or map is enforced."""
_ALL_LABELS = "effective_labels"
"""No configuration can set this attribute. On a VM from a template, it shows which labels were inherited."""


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
        for path, variable in arguments.values
        if variable is None or _scalars(variable) in map(_scalars, _values_at(planned, path.split(".")))
    )


def with_refresh(
    written: Mapping[str, bool | None], stored: Values, refreshed: Values, planned: Values
) -> Mapping[str, bool | None]:
    """Add what a plan does about an outside edit: a field that it changes is set, and one that it leaves is not."""
    known = dict(written)
    for path in {*_all_paths(stored, ""), *_all_paths(refreshed, "")}:
        old, found, new = (list(_values_at(side, path.split("."))) for side in (stored, refreshed, planned))
        if old != found:
            # A value that is unknown until the apply also looks as if it were left.
            known[path] = True if new != found else None if written.get(path) else False
    return known


def _all_paths(values: Values, prefix: str) -> Iterator[str]:
    for name, value in values.items():
        yield prefix + name
        for block in value if isinstance(value, list) else ():
            yield from _all_paths(block, f"{prefix}{name}.") if isinstance(block, dict) else ()


def _written(expressions: Values, prefix: str) -> Iterator[tuple[str, bool | None]]:
    for name, expression in expressions.items():
        if isinstance(expression, list):
            yield prefix + name, True
            for block in expression:
                yield from _written(block, f"{prefix}{name}.")
        elif references := expression.get("references"):
            # Modules pass on optional inputs, which are often null.
            yield prefix + name, None if any(each.startswith(("var.", "each.")) for each in references) else True
        else:
            # A function of constants has neither references nor a value.
            yield prefix + name, expression.get("constant_value", True) not in _UNSET


def _blocks(module: Values, prefix: str, known: Values) -> Iterator[tuple[str, Arguments]]:
    """Yield each block's arguments. ``known`` has the value of each ``var.NAME``, or None if that is unknown."""
    for entry in module.get("resources") or ():
        expressions = entry.get("expressions") or {}
        yield (
            prefix + entry["address"],
            Arguments(list(_paths(expressions, "", known)), dict(_written(expressions, ""))),
        )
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


@cache
def _facts(kind: str) -> Mapping[str, Fact]:
    return {**facts_of(kind), _ALL_LABELS: Fact("map")}


def _declared_ranges(stored: list[str], refreshed: list[str], planned: list[str]) -> list[str]:
    """Return a firewall's planned sources, less a ``0.0.0.0/0`` that is there only since the provider keeps it."""
    others = [each for each in planned if each != ANYWHERE]
    # Where state had a range and the plan has no other, the configuration has taken up the change.
    is_adopted = ANYWHERE in stored or (stored and not others)
    is_kept = ANYWHERE in refreshed and keeps_lone_range(refreshed, declared=len(others))
    return others if is_kept and not is_adopted else planned


@dataclass(frozen=True)
class Unenforced:
    """Restores the fields of one block that the provider computes and the configuration does not set."""

    type: str
    configured: Collection[str]

    def as_recorded(self, stored: Any, refreshed: Sequence[Any], path: str = "") -> Any:
        """Return ``stored`` without the nulls that a provider's upgrade put in for new fields.

        ``refreshed`` has the values at the same path after the refresh.
        """
        if isinstance(stored, list):
            members = [member for each in refreshed if isinstance(each, list) for member in each]
            return [self.as_recorded(member, members, path) for member in stored]
        if not isinstance(stored, dict):
            return stored
        values = {}
        for key, value in stored.items():
            below = f"{path}.{key}".lstrip(".")
            found = [each[key] for each in refreshed if isinstance(each, dict) and each.get(key) is not None]
            if not (found and self._is_new(value, below)):
                values[key] = self.as_recorded(value, found, below)
        return values

    def restored(self, stored: Any, refreshed: Any, planned: Any, path: str = "") -> Any:
        """Return ``planned``, with the stored value wherever the plan merely repeats the refreshed one."""
        if stored == refreshed or self._is_new(stored, path):
            return planned
        if planned == refreshed and self._covers(path):
            return stored
        if (self.type, path) == ("google_compute_firewall", "source_ranges"):
            return _declared_ranges(stored or [], refreshed or [], planned or [])
        if all(isinstance(side, dict) for side in (stored, refreshed, planned)):
            return self._by_key(stored, refreshed, planned, path)
        if all(isinstance(side, list) for side in (stored, refreshed, planned)):
            if (fact := self._fact(path)) and fact.type == "set":
                return [self._member(stored, refreshed, member, path) for member in planned]
            blocks = zip(stored, refreshed, planned, strict=False)
            paired = [self._by_key(*sides, path) for sides in blocks if all(isinstance(each, dict) for each in sides)]
            return [*paired, *planned[len(paired) :]]
        return planned

    def _by_key(self, stored: Any, refreshed: Any, planned: Any, path: str) -> dict[str, Any]:
        is_map = (fact := self._fact(path)) and fact.type == "map"
        values = {}
        for key in {**planned, **stored}:
            below = path if is_map else f"{path}.{key}".lstrip(".")
            value = self.restored(stored.get(key), refreshed.get(key), planned.get(key), below)
            if value is not None or (key in planned and not is_map):
                values[key] = value
        return values

    def _member(self, stored: list[Any], refreshed: list[Any], member: Any, path: str) -> Any:
        """A set has no order, so a member's stored form is the one that differs only in unenforced fields."""
        if member in stored or member not in refreshed:
            return member
        return next((old for old in stored if self._by_key(old, member, member, path) == old), member)

    def _is_new(self, stored: Any, path: str) -> bool:
        """Return whether an older provider lacked the field. One that has it stores "", 0 or false, and never null."""
        fact = self._fact(path)
        return stored is None and fact is not None and fact.type in ("text", "number", "flag")

    def _covers(self, path: str) -> bool:
        return (path == _ALL_LABELS or is_computed(self.type, path)) and path not in self.configured

    def _fact(self, path: str) -> Fact | None:
        return _facts(TERRAFORM_TYPES[self.type][0].name).get(path)
