"""The API methods that `revert` calls and the shapes of their bodies, generated from the discovery document."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from driftd.model.refs import Ref


class Method(msgspec.Struct, frozen=True):
    """A method is one way to write to the resources of a collection."""

    verb: str
    """This is the HTTP verb."""
    path: str
    """This is a template of ``project``, ``location`` and ``name``, below the API's root."""
    body: str | None = None
    """This names the shape of the request's body, if it has one."""
    query: tuple[str, ...] = ()
    """The method takes these query parameters, such as ``requestId``, ``updateMask`` and ``priority``."""
    name_parameter: str | None = None
    """This query parameter takes the resource's name, where the path does not."""

    def path_for(self, ref: Ref) -> str:
        whole = ref.whole
        return self.path.format(project=whole.project, location=whole.location, name=whole.name)


class Property(msgspec.Struct, frozen=True):
    """A property is one field of a shape."""

    type: str
    """The type is ``string``, ``boolean``, ``integer``, ``int64``, ``number``, ``any`` or the name of a shape."""
    many: str | None = None
    """This is ``list`` or ``map`` if the field holds several values of the type."""
    output_only: bool = False


class _Definitions(msgspec.Struct, frozen=True):
    methods: dict[str, msgspec.Raw]
    shapes: dict[str, msgspec.Raw]


@cache
def _definitions() -> _Definitions:
    return msgspec.json.decode((files(__package__) / "data" / "shapes.json").read_bytes(), type=_Definitions)


@cache
def _methods_at(scope_type: str, collection: str) -> Mapping[str, Method]:
    """Return a collection's write methods by the API's names, such as ``patch``, ``insert`` and ``setUrlMap``."""
    raw = _definitions().methods.get(f"{scope_type} {collection}")
    return msgspec.json.decode(raw, type=dict[str, Method]) if raw else {}


def methods_of(ref: Ref) -> Mapping[str, Method]:
    """Return a resource's write methods. A part has those of its parent."""
    return _methods_at(*ref.place[:2])


@cache
def shape(name: str) -> Mapping[str, Property]:
    return msgspec.json.decode(_definitions().shapes[name], type=dict[str, Property])


def misfits(name: str, body: Mapping[str, Any]) -> list[str]:
    """Return the dotted path, without indices, of each field that a shape lacks or whose value has the wrong type.

    A null fits any field, since it clears the field. A live body can have fields that are newer than the shapes.
    """
    return list(dict.fromkeys(_misfits(name, body, "")))


def _misfits(type_: str, value: Any, path: str) -> Iterator[str]:
    if type_ in _SCALARS:
        yield from () if _SCALARS[type_](value) else [path]
        return
    if not isinstance(value, Mapping):
        yield path
        return
    for key, held in value.items():
        below = f"{path}.{key}" if path else key
        if (field := shape(type_).get(key)) is None or (members := _members(field, held)) is None:
            yield below
        else:
            yield from (each for member in members for each in _misfits(field.type, member, below))


def _members(field: Property, held: Any) -> list[Any] | None:
    """Return the values that a field holds, or ``None`` if it should hold a list or a map and does not."""
    if held is None:
        return []
    if field.many == "list":
        return held if isinstance(held, list) else None
    if field.many == "map":
        return [each for each in held.values() if each is not None] if isinstance(held, Mapping) else None
    return [held]


def _is_int64(value: Any) -> bool:
    """The API gives a 64-bit number as text, and takes either form."""
    return type(value) is int or (isinstance(value, str) and value.removeprefix("-").isdecimal())


_SCALARS: dict[str, Callable[[Any], bool]] = {
    "string": lambda value: isinstance(value, str),
    "boolean": lambda value: isinstance(value, bool),
    "integer": lambda value: type(value) is int,
    "int64": _is_int64,
    "number": lambda value: type(value) in (int, float),
    "any": lambda _: True,
}
