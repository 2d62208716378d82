"""Evaluate expressions, within limits on their work and depth."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from driftd.model.code import UNKNOWN
from driftd.terraform.code.evaluation import functions
from driftd.terraform.code.evaluation.parser import Node, normalised, number, parse
from driftd.terraform.code.evaluation.values import (
    NOT_KNOWN,
    InvalidError,
    LimitError,
    Type,
    UnsureError,
    Value,
    check_size,
    perhaps_a_set,
    unified,
    value_of,
)
from driftd.terraform.code.syntax import Written

MOST_STEPS = 1_000_000
"""One root may take this many steps, each of which is about one operator, reference or element."""
MOST_STEPS_AT_ONCE = 200_000
"""One local or block may take this many, with all that it is the first to use."""
_FEWEST_STEPS_AT_ONCE = 2_000
"""Each one that runs past its limit leaves the next ones a quarter of it, down to this, so that many end quickly."""
DEEPEST = 100
"""Expressions may be nested this deep, counting those that they refer to."""
TOO_DEEP = f"is nested past the limit of {DEEPEST} levels"


class Names(Protocol):
    """The module instance in which an expression is written."""

    prefix: str

    def named(self, kind: str, name: str) -> Value:
        """Return ``var.NAME``, ``local.NAME`` or ``module.NAME``."""

    def output(self, call: str, name: str) -> Value: ...


class Context(NamedTuple):
    names: Names
    written: Written
    holder: str
    """This is the ``name`` of a ``Source``."""
    bound: Mapping[str, Value]
    """The values of ``each``, ``count`` and the variables of loops."""


def tree_of(written: Written, *, is_template: bool = True) -> Node:
    """Parse what is written. A string in JSON is a template, except in a variable's default."""
    content = written.content
    if not written.is_json:
        return parse(content)
    if isinstance(content, list):
        return Node("tuple", 0, tuple(Node("json", 0, (each, is_template)) for each in content))
    if isinstance(content, dict):
        pairs = (((each._replace(content=key), is_template), (each, is_template)) for key, each in content.items())
        return Node("object", 0, tuple((Node("json", 0, key), Node("json", 0, each)) for key, each in pairs))
    if isinstance(content, str):
        return parse(content, is_template=True) if is_template else Node("literal", 0, (normalised(content),))
    try:
        return Node("literal", 0, (content if isinstance(content, bool | None) else number(repr(content)),))
    except ValueError:
        return Node("unknown", 0)


class Evaluator:
    def __init__(self) -> None:
        self.steps = 0
        self._allowed = self._stop_at = MOST_STEPS_AT_ONCE
        self._depth = 0
        self._unknowns = 0
        """Counts the unknown results so far. Any of them might have been an error, which `try` would catch."""
        self._inputs: list[Value] = []

    @property
    def is_spent(self) -> bool:
        return self.steps > MOST_STEPS

    def begin(self) -> None:
        """Start counting the steps of a value that no other is waiting for."""
        if self.steps > self._stop_at:
            self._allowed = max(self._allowed // 4, _FEWEST_STEPS_AT_ONCE)
        self._stop_at = self.steps + self._allowed

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise LimitError(f"takes its root past the limit of {MOST_STEPS:,} steps")
        if self.steps > self._stop_at:
            raise LimitError(f"takes more than the limit of {MOST_STEPS_AT_ONCE:,} steps")

    def apart(self, compute: Callable[[], Value]) -> Value:
        """Compute a value whose errors and unknown parts are no concern of a `try` around its use."""
        outer = self._unknowns, self._inputs
        self._inputs = []
        try:
            return compute()
        except (InvalidError, UnsureError):
            return replace(NOT_KNOWN, inputs=self._inputs)
        finally:
            self._unknowns, self._inputs = outer

    def evaluate(self, node: Node, context: Context) -> Value:
        """Raises InvalidError and LimitError."""
        self.spend(1)
        if self._depth >= DEEPEST:
            raise LimitError(TOO_DEEP)
        outer, self._inputs = self._inputs, []
        self._depth += 1
        try:
            value = _KINDS[node.kind](self, context, *node.args)
        except UnsureError:
            value = NOT_KNOWN.marked(any(each.has_secret for each in self._inputs))
        finally:
            inputs, self._inputs = self._inputs, outer
            self._depth -= 1
        if value.place is None:
            value = replace(value, place=(context, node), inputs=(*value.inputs, *inputs))
        self._unknowns += value.data is UNKNOWN
        outer.append(value)
        return value

    def _unknown(self, context: Context, *parts: Node) -> Value:
        """Evaluate the parts only to record that they are used."""
        for part in parts:
            with suppress(InvalidError):
                self.evaluate(part, context)
        raise UnsureError

    def _json(self, context: Context, written: Written, is_template: bool) -> Value:
        return self.evaluate(tree_of(written, is_template=is_template), context._replace(written=written))

    def _template(self, context: Context, *parts: Node) -> Value:
        values = [self.evaluate(part, context) for part in parts]
        check_size(size := sum(each.size for each in values))
        self.spend(size // 64)
        return value_of("".join([each.of(str) for each in values])).marked(any(each.has_secret for each in values))

    def _tuple(self, context: Context, *items: Node) -> Value:
        return value_of([self.evaluate(item, context) for item in items], Type.TUPLE)

    def _object(self, context: Context, *items: tuple[Node, Node]) -> Value:
        pairs = [(self.evaluate(key, context), self.evaluate(each, context)) for key, each in items]
        made = value_of({key.of(str): each for key, each in pairs}, Type.OBJECT)
        return made.marked(any(key.has_secret for key, _ in pairs))

    def _attribute(self, context: Context, owner: Node, name: str) -> Value:
        if (kind := _free_name(owner, context)) in ("var", "local", "module"):
            return context.names.named(kind, name)
        if owner.kind == "attribute" and _free_name(owner.args[0], context) == "module":
            return context.names.output(owner.args[1], name)
        value = self.evaluate(owner, context)
        if value.data is not UNKNOWN and not isinstance(value.data, dict):
            raise InvalidError
        return _element(value, value_of(name))

    def _index(self, context: Context, owner: Node, key: Node) -> Value:
        collection, index = self.evaluate(owner, context), self.evaluate(key, context)
        return _chosen_by(index, _element(collection, index))

    def _splat(self, context: Context, owner: Node, each: Node) -> Value:
        value = self.evaluate(owner, context)
        if value.data is UNKNOWN or (value.data is None and value.type not in (Type.SCALAR, Type.NULL_STRING)):
            raise UnsureError
        is_list = isinstance(value.data, list)
        elements = value.elements() if is_list else [] if value.data is None else [value]
        results = [self.evaluate(each, context._replace(bound={**context.bound, "*": one})) for one in elements]
        type_ = Type.LIST if is_list and value.type is not Type.TUPLE else Type.TUPLE
        return value_of(results, type_).marked(value.is_sensitive)

    def _operation(self, context: Context, operator: str, *operands: Node) -> Value:
        if operator not in ("&&", "||"):
            return self._call(context, operator, operands, False)
        # Only newer versions of Terraform forgive an error in the operand that does not decide.
        try:
            values = [self.evaluate(each, context) for each in operands]
            flags = [each.of(bool) for each in values if each.data is not UNKNOWN]
        except InvalidError:
            raise UnsureError from None
        deciding = operator == "||"
        if deciding not in flags and len(flags) < len(values):
            raise UnsureError
        return value_of(any(flags) if deciding else all(flags)).marked(any(each.has_secret for each in values))

    def _condition(self, context: Context, test: Node, *branches: Node) -> Value:
        if (flag := self.evaluate(test, context)).data is UNKNOWN:
            return self._unknown(context, *branches)
        taken, left = branches if flag.of(bool) else reversed(branches)
        value, other = self.evaluate(taken, context), self.apart(lambda: self.evaluate(left, context))
        if other.data is UNKNOWN or (other.data is None and other.type is Type.SET):
            self.spend(value.size // 4)
            value = perhaps_a_set(value)
        elif other.data not in ([], {}) or value.type not in (Type.LIST, Type.MAP):
            self.spend((value.size + other.size) // 4)
            value = unified([value, other])[0]
        return _chosen_by(flag, value).marked(other.is_sensitive)

    def _for(self, context: Context, *args: Any) -> Value:
        names, over, key, body, condition, is_grouped = args
        collection = self.evaluate(over, context)
        if collection.data is None:
            raise InvalidError
        if collection.data is UNKNOWN or (collection.type is Type.UNORDERED_SET and (is_grouped or not key)):
            inner = context._replace(bound={**context.bound, **dict.fromkeys(names, NOT_KNOWN)})
            return self._unknown(inner, *filter(None, (key, body, condition)))
        self.spend(len(collection.children))
        groups: dict[str, list[Value]] = {}
        is_sensitive = collection.is_sensitive
        for entry in collection.entries():
            inner = context._replace(bound={**context.bound, **dict(zip(names, entry, strict=True))})
            if condition:
                flag = self.evaluate(condition, inner)
                is_sensitive |= flag.has_secret
                if not flag.of(bool):
                    continue
            name = self.evaluate(key, inner) if key else value_of("")
            is_sensitive |= name.has_secret
            groups.setdefault(name.of(str), []).append(self.evaluate(body, inner))
        if not key:
            return value_of(groups.get("", []), Type.TUPLE).marked(is_sensitive)
        if not is_grouped and any(group[1:] for group in groups.values()):
            raise InvalidError
        made = {name: value_of(group, Type.TUPLE) if is_grouped else group[0] for name, group in groups.items()}
        return value_of(made, Type.OBJECT).marked(is_sensitive)

    def _call(self, context: Context, name: str, arguments: tuple[Node, ...], is_spread: bool) -> Value:
        if name in ("try", "can") and not is_spread:
            found = self._first_valid(context, arguments)
            if name == "can":
                return value_of(found is not None).marked(bool(found and found.has_secret))
            if found is None:
                raise InvalidError
            return found
        values = [self.evaluate(each, context) for each in arguments]
        if is_spread:
            values += values.pop().elements()
        self.spend(functions.cost(name, values))
        result = functions.call(name, values)
        self.spend(len(result.children) // 4 if result.place is None else 0)
        return result

    def _first_valid(self, context: Context, arguments: tuple[Node, ...]) -> Value | None:
        for each in arguments:
            unknowns = self._unknowns
            with suppress(InvalidError):
                value = self.evaluate(each, context)
                if self._unknowns > unknowns:
                    raise UnsureError
                return value
        return None


def _free_name(node: Node, context: Context) -> str:
    return str(node.args[0]) if node.kind == "name" and node.args[0] not in context.bound else ""


def _element(collection: Value, key: Value) -> Value:
    if collection.data is UNKNOWN or collection.type is Type.LIST_OR_SET:
        raise UnsureError
    found: Value | None = None
    if isinstance(collection.data, dict):
        found = collection.data.get(key.of(str))
    elif collection.type in (Type.TUPLE, Type.LIST) and 0 <= (index := key.of(int)) < len(collection.of(list)):
        found = collection.data[index]
    if found is None:
        raise InvalidError
    return found.marked(collection.is_sensitive)


def _chosen_by(chooser: Value, value: Value) -> Value:
    return replace(value, inputs=(*value.inputs, chooser)).marked(chooser.has_secret)


_KINDS: Mapping[str, Callable[..., Value]] = {
    "literal": lambda _evaluator, _context, data: value_of(data),
    "name": lambda _evaluator, context, name: context.bound.get(name, NOT_KNOWN),
    "unknown": Evaluator._unknown,
    "json": Evaluator._json,
    "template": Evaluator._template,
    "tuple": Evaluator._tuple,
    "object": Evaluator._object,
    "attribute": Evaluator._attribute,
    "index": Evaluator._index,
    "splat": Evaluator._splat,
    "operation": Evaluator._operation,
    "condition": Evaluator._condition,
    "for": Evaluator._for,
    "call": Evaluator._call,
}
