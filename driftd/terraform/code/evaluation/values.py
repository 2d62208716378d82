"""Terraform's values, any part of which may be unknown, and its conversions between their types."""

from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Context, Decimal
from enum import Enum, auto
from fractions import Fraction
from typing import Any

import msgspec
from msgspec.structs import replace

from driftd.model.code import UNKNOWN
from driftd.terraform.code.evaluation.parser import Node, normalised, number

LARGEST_VALUE = 50_000
"""A value may have this many elements, at all depths together. Every 64 characters of text count as one."""


class InvalidError(Exception):
    """Terraform would certainly refuse the expression, so `try` goes on to its next argument."""


class UnsureError(Exception):
    """The expression's value is unknown, and so is whether Terraform would accept it."""


class LimitError(Exception):
    """A limit was passed. The text follows the name of what was being evaluated."""


class Type(Enum):
    SCALAR = auto()
    NULL_STRING = auto()
    """A null that is known to be a string turns the numbers that it is unified with into strings."""
    TUPLE = auto()
    LIST = auto()
    SET = auto()
    UNORDERED_SET = auto()
    """A set of collections, whose order driftd does not work out."""
    LIST_OR_SET = auto()
    """The other branch of a condition decides which, and is unknown. The elements are the same either way."""
    OBJECT = auto()
    MAP = auto()


class Value(msgspec.Struct, frozen=True, eq=False):
    data: Any
    """This is ``UNKNOWN``, ``None``, a bool, an int, a fraction, a string, or a list or dict of values."""
    type: Type = Type.SCALAR
    size: int = 1
    is_whole: bool = True
    """No part of it is unknown."""
    is_sensitive: bool = False
    has_secret: bool = False
    """It, or some part of it, is sensitive."""
    place: Any = None
    """The evaluator notes here where the value is written."""
    inputs: Sequence["Value"] = ()
    """The values from which it was computed or by which it was chosen."""

    def __repr__(self) -> str:
        return f"Value({self.type.name})"

    @property
    def children(self) -> Collection["Value"]:
        return self.data.values() if isinstance(self.data, dict) else self.data if isinstance(self.data, list) else ()

    def marked(self, is_sensitive: bool = True) -> "Value":
        return replace(self, is_sensitive=True, has_secret=True) if is_sensitive else self

    def holding(self, data: Any, type_: Type = Type.SCALAR) -> "Value":
        """Return other data with this value's place and mark."""
        return replace(value_of(data, type_), place=self.place, inputs=self.inputs).marked(self.is_sensitive)

    def as_unknown(self) -> "Value":
        return replace(NOT_KNOWN, place=self.place, inputs=(self,)).marked(self.has_secret)

    def entries(self) -> list[tuple["Value", "Value"]]:
        """Return the keys and elements in the order in which Terraform visits them."""
        if isinstance(self.data, dict):
            pairs = [(value_of(key), self.data[key]) for key in sorted(self.data)]
        elif self.type in (Type.SET, Type.UNORDERED_SET):
            pairs = [(each, each) for each in self.of(list)]
        else:
            is_list = self.type is not Type.LIST_OR_SET
            pairs = [(value_of(i if is_list else UNKNOWN), each) for i, each in enumerate(self.of(list))]
        return [(key.marked(self.is_sensitive), each.marked(self.is_sensitive)) for key, each in pairs]

    def elements(self) -> list["Value"]:
        """Return the elements of a sequence whose order is known."""
        if self.type is Type.UNORDERED_SET:
            raise UnsureError
        return [each.marked(self.is_sensitive) for each in self.of(list)]

    def of(self, wanted: Any) -> Any:
        """Return the data as a ``str``, ``bool``, ``int``, ``Fraction``, ``list`` or ``dict``, converting it."""
        data = self.data
        if data is None:
            raise InvalidError
        if type(data) is wanted or (wanted is Fraction and type(data) is int):
            return data
        if wanted is str and isinstance(data, int | Fraction):
            return _text(data)
        if wanted is bool and data in ("true", "false"):
            return data == "true"
        if wanted in (int, Fraction) and isinstance(data, str):
            try:
                return value_of(number(data)).of(wanted)
            except ValueError:
                pass
        raise UnsureError

    def plain(self) -> Any:
        if isinstance(self.data, dict):
            return {key: each.plain() for key, each in self.data.items()}
        if isinstance(self.data, list):
            return UNKNOWN if self.type is Type.UNORDERED_SET else [each.plain() for each in self.data]
        return float(self.data) if type(self.data) is Fraction else self.data


NOT_KNOWN = Value(UNKNOWN, is_whole=False)
NULL = Value(None)


def value_of(data: Any, type_: Type = Type.SCALAR) -> Value:
    if isinstance(data, list | dict):
        size, is_whole, has_secret = 1, type_ is not Type.UNORDERED_SET, False
        for each in data.values() if isinstance(data, dict) else data:
            size, is_whole, has_secret = size + each.size, is_whole and each.is_whole, has_secret or each.has_secret
        value = Value(data, type_, size, is_whole, has_secret=has_secret)
    elif isinstance(data, str):
        value = Value(normalised(data), size=1 + len(data) // 64)
    else:
        data = int(data) if type(data) is Fraction and data.denominator == 1 else data
        return Value(data, type_, is_whole=data is not UNKNOWN)
    check_size(value.size)
    return value


def check_size(size: int) -> None:
    if size > LARGEST_VALUE:
        raise LimitError(f"grows past the limit of {LARGEST_VALUE:,} elements")


def _text(data: int | Fraction) -> str:
    if isinstance(data, int):
        return str(data).lower()
    return format(Context(prec=200).divide(Decimal(data.numerator), Decimal(data.denominator)), "f")


def are_equal(one: Value, other: Value) -> bool:
    """Terraform also compares types, which are not all known here. Values that differ only in type are unsure."""
    if UNKNOWN in (one.data, other.data):
        raise UnsureError
    if one.data is None or other.data is None:
        return one.data is other.data
    if not (one.is_whole and other.is_whole):
        raise UnsureError
    if _loosely(one) != _loosely(other):
        return False
    if not _have_one_type(one, other):
        raise UnsureError
    return True


def _loosely(value: Value) -> Any:
    if isinstance(value.data, dict):
        return tuple((key, _loosely(value.data[key])) for key in sorted(value.data))
    if isinstance(value.data, list):
        return tuple(map(_loosely, value.data))
    return None if value.data is None else value.of(str)


def _have_one_type(one: Value, other: Value) -> bool:
    if one.type is Type.SCALAR:
        return type(one.data) is type(other.data) and one.data is not None
    if one.type is not other.type or one.type not in (Type.TUPLE, Type.OBJECT) or one.data is None:
        return False
    return all(_have_one_type(a, b) for (_, a), (_, b) in zip(one.entries(), other.entries(), strict=True))


def distinct(values: Iterable[Value]) -> list[Value]:
    """Drop the repeats among wholly known values of one type."""
    first: dict[Any, Value] = {}
    for each in values:
        if not each.is_whole:
            raise UnsureError
        first.setdefault(_loosely(each), each)
    return list(first.values())


def as_set(value: Value, elements: Sequence[Value]) -> Value:
    """An unknown element may equal another, so it makes the whole set unknown."""
    if not all(each.is_whole for each in elements):
        return value.as_unknown()
    members, value = distinct(elements), value.marked(value.has_secret)
    if not members[1:]:
        return value.holding(members, Type.SET)
    if any(each.type is not Type.SCALAR or each.data is None for each in members):
        return value.holding(members, Type.UNORDERED_SET)
    return value.holding(sorted(members, key=lambda each: each.data), Type.SET)


def unified(values: Sequence[Value]) -> list[Value]:
    """Convert values to one type, as Terraform does with a list's elements and a condition's branches."""
    known = [each for each in values if each.data is not UNKNOWN and each.data is not None]
    forms = {int if type(each.data) is Fraction else type(each.data) for each in known}
    if any(each.type is Type.NULL_STRING for each in values):
        forms.add(str)
    elif not known[1:]:
        return list(values)
    if forms <= {str, int, bool} and (str in forms or len(forms) == 1):
        done = [each.holding(each.of(str)) for each in known] if len(forms) > 1 else known
    elif len(forms) == 1:
        done = _unified_collections(known)
    else:
        done = [each.as_unknown() for each in known]
    converted = iter(done)
    return [each if each.data is UNKNOWN or each.data is None else next(converted) for each in values]


def _unified_collections(values: Sequence[Value]) -> list[Value]:
    types, is_map = {each.type for each in values}, isinstance(values[0].data, dict)
    keys = [sorted(each.data) if is_map else range(len(each.data)) for each in values]
    if types <= {Type.TUPLE, Type.OBJECT} and all(own == keys[0] for own in keys):
        columns = [unified([each.data[key] for each in values]) for key in keys[0]]
        rows, type_ = [[column[row] for column in columns] for row in range(len(values))], values[0].type
    else:
        cells = iter(unified([each.data[key] for each, own in zip(values, keys, strict=True) for key in own]))
        rows, type_ = [[next(cells) for _ in own] for own in keys], Type.MAP if is_map else Type.LIST
    if types <= {Type.TUPLE, Type.SET, Type.UNORDERED_SET} and types != {Type.TUPLE}:
        return list(map(as_set, values, rows))
    if types & {Type.UNORDERED_SET, Type.LIST_OR_SET}:
        return list(map(perhaps_a_set, values))
    return [
        each.holding(dict(zip(own, row, strict=True)) if is_map else row, type_)
        for each, own, row in zip(values, keys, rows, strict=True)
    ]


def perhaps_a_set(value: Value) -> Value:
    """Return what is left of a value that is unified with one of unknown type. A tuple may become a list or a set."""
    if value.type is not Type.TUPLE or not value.data:
        return value
    elements = unified(value.data)
    if elements[1:] and as_set(value, elements).data != value.data:
        return value.as_unknown()
    return value.holding(elements, Type.LIST_OR_SET)


_SCALARS = {"string": str, "number": Fraction, "bool": bool}
_COLLECTIONS = {"list": Type.LIST, "set": Type.SET, "map": Type.MAP, "tuple": Type.TUPLE, "object": Type.OBJECT}
ANY = Node("name", 0, ("any",))


def converted(value: Value, type_: Node, evaluate: Callable[[Node], Value] = lambda _: NOT_KNOWN) -> Value:
    """Convert a value to a variable's type. ``evaluate`` gives the defaults of ``optional`` attributes."""
    name = type_.args[0] if type_.kind in ("name", "call") else ""
    if name == "any" or value.data is UNKNOWN:
        return value
    if value.data is None:
        return value.holding(None, Type.NULL_STRING if name == "string" else _COLLECTIONS.get(name, Type.SCALAR))
    try:
        if name in _SCALARS:
            return value.holding(value.of(_SCALARS[name]))
        (inner,) = type_.args[1] if type_.kind == "call" else (ANY,)
        if name == "object" and inner.kind == "object":
            given = value.of(dict)
            return value.holding(
                {key.args[0]: _attribute(given.get(key.args[0]), each, evaluate) for key, each in inner.args},
                Type.OBJECT,
            )
        if name == "tuple" and inner.kind == "tuple":
            pairs = zip(value.elements(), inner.args, strict=True)
            return value.holding([converted(each, own, evaluate) for each, own in pairs], Type.TUPLE)
        given = value.of(dict).values() if name == "map" else value.of(list) if name == "set" else value.elements()
        elements = [converted(each, inner, evaluate) for each in given]
        elements = unified(elements) if _has_any(inner) else elements
        if name == "map":
            return value.holding(dict(zip(value.data, elements, strict=True)), Type.MAP)
        if name in ("list", "set"):
            return as_set(value, elements) if name == "set" else value.holding(elements, Type.LIST)
    except (UnsureError, ValueError, IndexError):
        pass
    return value.as_unknown()


def _attribute(given: Value | None, type_: Node, evaluate: Callable[[Node], Value]) -> Value:
    if type_.kind == "call" and type_.args[0] == "optional":
        type_, *default = type_.args[1]
        if given is None or given.data is None:
            given = evaluate(default[0]) if default else given or NULL
    if given is None:
        raise UnsureError
    return converted(given, type_, evaluate)


def _has_any(part: object) -> bool:
    if isinstance(part, Node) and part.kind == "name":
        return part.args[0] not in _SCALARS
    return isinstance(part, tuple) and any(map(_has_any, part))
