"""The operators, and the few pure functions that modules commonly use. Any other function is unknown."""

import ipaddress
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from driftd.model.code import UNKNOWN
from driftd.terraform.code.evaluation.parser import parse
from driftd.terraform.code.evaluation.values import (
    InvalidError,
    Type,
    UnsureError,
    Value,
    are_equal,
    check_size,
    converted,
    distinct,
    perhaps_a_set,
    unified,
    value_of,
)

_LARGEST_NUMBER = 10**30
_LONGEST_RANGE = 1024
"""This limit is Terraform's own."""


def call(name: str, arguments: Sequence[Value]) -> Value:
    """Apply a function or an operator. Raises InvalidError, UnsureError and LimitError."""
    try:
        if name in _SELECTING:
            return _SELECTING[name](*arguments).marked(any(each.is_sensitive for each in arguments))
        function, *types = _COMPUTING[name]
        types += types[-1:] * (len(arguments) - len(types))
        typed = zip(arguments, types, strict=False)
        result = function(*(each if own is Value else each.of(own) for each, own in typed))
    except (TypeError, ValueError, LookupError, ZeroDivisionError):
        raise UnsureError from None
    if isinstance(result, list):
        result = value_of([each if isinstance(each, Value) else value_of(each) for each in result], Type.LIST)
    return (result if isinstance(result, Value) else value_of(result)).marked(any(a.has_secret for a in arguments))


def cost(name: str, arguments: Sequence[Value]) -> int:
    """Return roughly how many steps a call takes."""
    if name in ("lookup", "length", "element", "sensitive") or any(each.data is None for each in arguments[1:2]):
        return 1
    return sum(len(each.children) if name in ("merge", "keys", "values") else each.size for each in arguments) // 4


def _require(is_sure: object) -> None:
    if not is_sure:
        raise UnsureError


def _indexed(value: Value) -> list[Value]:
    """Return the elements for a function that refuses sets."""
    _require(value.type is not Type.SET)
    return value.elements()


def _lookup(collection: Value, key: Value, *default: Value) -> Value:
    found: Value | None = collection.of(dict).get(key.of(str))
    if found is not None:
        return found
    if not default:
        raise InvalidError
    if collection.type is not Type.MAP:
        return default[0]
    # The default takes the type of the map's elements.
    sample = next((each for each in collection.children if each.data not in (None, UNKNOWN)), None)
    if sample and sample.type is Type.SCALAR and default[0].data is not None:
        return default[0].holding(default[0].of(Fraction if type(sample.data) is int else type(sample.data)))
    return unified([default[0], sample])[0] if sample else perhaps_a_set(default[0])


def _merge(*maps: Value) -> Value:
    merged = {key: each for one in maps if one.data is not None for key, each in one.of(dict).items()}
    return value_of(merged, Type.MAP if {one.type for one in maps} == {Type.MAP} else Type.OBJECT)


def _concat(*lists: Value) -> Value:
    elements = [each for one in lists for each in _indexed(one)]
    if any(one.type is Type.TUPLE for one in lists):
        return value_of(elements, Type.TUPLE)
    return value_of(unified(elements), Type.LIST)


def _flattened(value: Value) -> Iterator[Value]:
    for each in value.elements():
        _require(each.data is not UNKNOWN and (each.data is not None or each.type is Type.SCALAR))
        yield from _flattened(each) if isinstance(each.data, list) else [each]


def _coalesce(*values: Value) -> Value:
    for each in unified(values):
        if each.data not in (None, ""):
            return each
    raise InvalidError


def _coalescelist(*lists: Value) -> Value:
    _require(all(each.data is UNKNOWN or each.type in (Type.TUPLE, Type.LIST) for each in lists))
    for each in lists:
        if each.data is not None and _indexed(each):
            return each
    raise InvalidError


def _element(sequence: Value, index: Value) -> Value:
    elements = sequence.of(list)
    if not elements:
        raise InvalidError
    _require(sequence.type in (Type.TUPLE, Type.LIST) and index.of(int) >= 0)
    found: Value = elements[index.of(int) % len(elements)]
    return found


def _length(value: Value) -> Value:
    if value.data is None:
        raise InvalidError
    return value_of(len(_ascii(value.data) if isinstance(value.data, str) else value.data))


def _one(value: Value) -> Value:
    if value.of(list)[1:]:
        raise InvalidError
    return next(iter(value.children), value_of(None))


def _values(value: Value) -> Value:
    elements = [each for _, each in sorted(value.of(dict).items())]
    return value_of(elements, Type.LIST if value.type is Type.MAP else Type.TUPLE)


def _zipmap(keys: Value, values: Value) -> Value:
    pairs = dict(zip(_texts(keys), _indexed(values), strict=True))
    return value_of(pairs, Type.OBJECT if values.type is Type.TUPLE else Type.MAP).marked(keys.has_secret)


def _slice(sequence: Value, start: Value, end: Value) -> Value:
    elements = _indexed(sequence)
    if not 0 <= start.of(int) <= end.of(int) <= len(elements):
        raise InvalidError
    return value_of(elements[start.of(int) : end.of(int)], Type.TUPLE if sequence.type is Type.TUPLE else Type.LIST)


def _to(type_: str) -> Callable[[Value], Value]:
    return lambda value: converted(value, parse(type_))


def _texts(value: Value) -> list[str]:
    return [each.of(str) for each in value.elements()]


def _ascii(text: str) -> str:
    """Terraform counts characters as a reader would, and has its own rules for their case."""
    _require(text.isascii() and "\r" not in text)
    return text


def _compact(value: Value) -> list[Value]:
    return [each.holding(each.of(str)) for each in value.elements() if each.data not in (None, "")]


def _contains(collection: Value, wanted: Value) -> bool:
    _require(wanted.data is not None)
    return any(are_equal(each, wanted) for each in collection.of(list))


def _join(separator: str, *lists: Value) -> str:
    texts = [text for each in lists for text in _texts(each)]
    check_size(len(separator) * len(texts) // 64)
    return separator.join(texts)


def _replace(text: str, old: str, new: str) -> str:
    _require(old and not (old[1:] and old[0] == old[-1] == "/"))
    check_size(text.count(old) * len(new) // 64)
    return text.replace(old, new)


def _format(template: str, *values: Value) -> str:
    waiting = list(values)

    def filled(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        value = waiting.pop(0)
        _require(value.data is not None)
        if match[0] == "%s" or (match[0] == "%v" and isinstance(value.data, str | bool)):
            return str(value.of(str))
        _require(re.fullmatch(r"%(0?[1-9])?d", match[0]))
        return format(value.of(int), match[0][1:])

    check_size(sum(each.size for each in values))
    text = re.sub(r"%\d*.?", filled, template)
    _require(not waiting)
    return text


def _substr(text: str, start: int, length: int) -> str:
    _require(start >= 0 and length != 0)
    return _ascii(text)[start : None if length < 0 else start + length]


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    _require(not numbers[_LONGEST_RANGE:] and numbers.start <= numbers.stop and numbers.step > 0)
    return list(numbers)


def _remainder(one: Fraction, other: Fraction) -> Fraction:
    _require(one >= 0 and other > 0)
    return one % other


def _cidrsubnet(prefix: str, bits: int, index: int) -> str:
    _require(re.fullmatch(r"[\d.]+/\d+", prefix))
    network = ipaddress.IPv4Network(prefix, strict=False)
    length = network.prefixlen + bits
    _require(bits >= 0 and length <= network.max_prefixlen and 0 <= index < 1 << bits)
    return f"{network.network_address + (index << (network.max_prefixlen - length))}/{length}"


def _arithmetic(function: Callable[..., Fraction]) -> tuple[Any, ...]:
    """Terraform computes in binary and has a negative zero, so only results that neither affects are known."""

    def exact(*numbers: Fraction) -> Fraction:
        result = function(*map(Fraction, numbers))
        for each in (*numbers, result):
            _require(each.denominator.bit_count() == 1 and abs(each.numerator) + each.denominator < _LARGEST_NUMBER)
        _require(result or (numbers[1:] and all(each >= 0 for each in numbers)))
        return result

    return exact, Fraction


_SELECTING: Mapping[str, Callable[..., Value]] = {
    "coalesce": _coalesce,
    "coalescelist": _coalescelist,
    "concat": _concat,
    "element": _element,
    "flatten": lambda value: value_of(list(_flattened(value)), Type.TUPLE),
    "keys": lambda value: value_of(list(map(value_of, sorted(value.of(dict)))), Type.LIST),
    "length": _length,
    "lookup": _lookup,
    "merge": _merge,
    "one": _one,
    "sensitive": Value.marked,
    "slice": _slice,
    "tobool": _to("bool"),
    "tolist": _to("list"),
    "tomap": _to("map"),
    "tonumber": _to("number"),
    "toset": _to("set"),
    "tostring": _to("string"),
    "values": _values,
    "zipmap": _zipmap,
}
"""These pass elements on, each with its own place and mark, and whether or not it is known."""

_COMPUTING: Mapping[str, tuple[Any, ...]] = {
    "!": (operator.not_, bool),
    "==": (are_equal, Value),
    "!=": (lambda one, other: not are_equal(one, other), Value),
    "<": (operator.lt, Fraction),
    "<=": (operator.le, Fraction),
    ">": (operator.gt, Fraction),
    ">=": (operator.ge, Fraction),
    "+": _arithmetic(operator.add),
    "-": _arithmetic(lambda one, other=None: -one if other is None else one - other),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(operator.truediv),
    "%": _arithmetic(_remainder),
    "cidrsubnet": (_cidrsubnet, str, int),
    "compact": (_compact, Value),
    "contains": (_contains, Value),
    "distinct": (lambda value: distinct(unified(value.elements())), Value),
    "endswith": (lambda text, end: text.endswith(end), str),
    "format": (_format, str, Value),
    "join": (_join, str, Value),
    "lower": (lambda text: _ascii(text).lower(), str),
    "max": (lambda *numbers: max(numbers), Fraction),
    "min": (lambda *numbers: min(numbers), Fraction),
    "range": (_range, int),
    "replace": (_replace, str),
    "sort": (lambda value: sorted(_texts(value)), Value),
    "split": (lambda separator, text: text.split(separator), str),
    "startswith": (lambda text, start: text.startswith(start), str),
    "substr": (_substr, str, int),
    "trimprefix": (str.removeprefix, str),
    "trimspace": (lambda text: _ascii(text).strip(" \t\n\v\f"), str),
    "trimsuffix": (str.removesuffix, str),
    "upper": (lambda text: _ascii(text).upper(), str),
}
"""Each has its function, then the types of its arguments. The last type holds for any further arguments."""
