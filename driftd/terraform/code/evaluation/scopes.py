"""Evaluate one instance of a module: its variables, locals, outputs, calls and resource blocks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from driftd.model.addresses import quoted
from driftd.model.code import ANY_KEY, UNKNOWN
from driftd.terraform.code.evaluation.expressions import TOO_DEEP, Context, Evaluator, tree_of
from driftd.terraform.code.evaluation.parser import Node, parse
from driftd.terraform.code.evaluation.values import (
    NOT_KNOWN,
    LimitError,
    Type,
    UnsureError,
    Value,
    check_size,
    converted,
    value_of,
)
from driftd.terraform.code.syntax import Body, Definitions, Written

Bound = Mapping[str, Value]
Instances = Mapping[str, Bound]
"""Maps each key of a block, as an address spells it, to its ``count`` or ``each``."""

_UNBOUND: Bound = {}
_ANY_INSTANCE: Instances = {ANY_KEY: {}}
_NOT_VALUES = frozenset({"count", "for_each", "provider", "depends_on", "lifecycle", "provisioner", "connection"})
_STEPS_AN_INSTANCE = 10


@dataclass
class Run:
    """What all the module instances of one root share."""

    modules: Mapping[str, Definitions]
    """Maps the prefix of each module that was wholly read, without keys, to what it defines."""
    describe: Callable[[Written], str]
    evaluator: Evaluator = field(default_factory=Evaluator)
    notes: dict[str, str] = field(default_factory=dict)
    """There is one note for each cause."""
    pending: list[tuple["Scope", str]] = field(default_factory=list)

    def note(self, name: str, written: Written, cause: str) -> None:
        text = f"{self.describe(written)}: {name} {cause}, so what depends on it is not compared with state."
        self.notes.setdefault(cause, text)


@dataclass(eq=False)
class Scope:
    run: Run
    definitions: Definitions
    prefix: str = ""
    block_prefix: str = ""
    """This is the ``prefix`` without keys."""
    given: Callable[[str], Value | None] = lambda _: NOT_KNOWN
    """This returns an input, or ``None`` if the call leaves it out. A root's are unknown, since `-var` may set any."""
    _values: dict[str, Value] = field(default_factory=dict)
    _instances: dict[str, Instances] = field(default_factory=dict)
    _children: dict[tuple[str, str], "Scope"] = field(default_factory=dict)
    _empty: set[str] = field(default_factory=set)
    """The texts of ``for_each`` that gave no instance. Others are not shared, since values record their place."""

    def named(self, kind: str, name: str) -> Value:
        address = f"{kind}.{name}"
        if kind == "local" and (written := self.definitions.locals.get(name)):
            return self._once(address, written, lambda: self._evaluate(written, address))
        if body := self.definitions.bodies.get(address):
            compute = {"var": self._variable, "module": self._outputs, "output": self._output}[kind]
            return self._once(address, body.start, lambda: compute(address, body))
        return NOT_KNOWN

    def output(self, call: str, name: str) -> Value:
        """Evaluate only the output that is asked for, since another may depend on the asker."""
        address = f"module.{call}"
        if address not in self.definitions.bodies:
            return NOT_KNOWN
        if "" not in self.instances(address):
            by_key = self.named("module", call).data
            return by_key.get(name, NOT_KNOWN) if isinstance(by_key, dict) else NOT_KNOWN
        return child.named("output", name) if (child := self.child(address, "")) else NOT_KNOWN

    def child(self, call: str, key: str) -> "Scope | None":
        block_prefix = f"{self.block_prefix}{call}."
        if (call, key) not in self._children and (definitions := self.run.modules.get(block_prefix)):
            given = partial(self._input, call, self.instances(call)[key])
            self._children[call, key] = Scope(self.run, definitions, f"{self.prefix}{call}{key}.", block_prefix, given)
        return self._children.get((call, key))

    def instances(self, address: str) -> Instances:
        if address not in self._instances:
            body = self.definitions.bodies[address]
            if _for_each_text(body) in self._empty:
                return {}
            made = self._once(f"the instances of {address}", body.start, lambda: self._expanded(body))
            if made.data is UNKNOWN:
                return _ANY_INSTANCE
            self._instances[address] = {key: bound.data for key, bound in made.data.items()}
        return self._instances[address]

    def resource(self, address: str, key: str) -> Value:
        body, bound = self.definitions.bodies[address], self.instances(address)[key]
        return self._once(address + key, body.start, lambda: self._block(body, bound, _NOT_VALUES))

    def _once(self, name: str, written: Written, compute: Callable[[], Value]) -> Value:
        if name in self._values:
            return self._values[name]
        pending = self.run.pending
        if (self, name) in pending:
            # A circle through a module may be only apparent, since Terraform follows each output by itself.
            if all(each.startswith("local.") for _, each in pending[pending.index((self, name)) :]):
                self.run.note(name, written, "depends on itself")
            return NOT_KNOWN
        if not pending:
            self.run.evaluator.begin()
        pending.append((self, name))
        try:
            value = self.run.evaluator.apart(compute)
        except (LimitError, RecursionError) as error:
            self.run.note(name, written, str(error) if isinstance(error, LimitError) else TOO_DEEP)
            value = NOT_KNOWN
        finally:
            pending.pop()
        self._values[name] = value
        return value

    def _evaluate(self, written: Written, holder: str = "", bound: Bound = _UNBOUND, tree: Node | None = None) -> Value:
        evaluator, context = self.run.evaluator, Context(self, written, holder, bound)
        return evaluator.apart(lambda: evaluator.evaluate(tree or tree_of(written), context))

    def _setting(self, body: Body, name: str, default: bool) -> object:
        return self._evaluate(body.attributes[name]).data if name in body.attributes else default

    def _marked(self, value: Value, body: Body) -> Value:
        return value.marked(any(self._setting(body, name, False) is not False for name in ("sensitive", "ephemeral")))

    def _input(self, call: str, bound: Bound, name: str) -> Value | None:
        written = self.definitions.bodies[call].attributes.get(name)
        return self._evaluate(written, f"{call}.{name}", bound) if written else None

    def _variable(self, address: str, body: Body) -> Value:
        value = self.given(address.removeprefix("var."))
        if value is None or (value.data is None and self._setting(body, "nullable", True) in (False, "false")):
            default = body.attributes.get("default")
            value = self._evaluate(default, address, tree=tree_of(default, is_template=False)) if default else NOT_KNOWN
        if written := body.attributes.get("type"):
            self.run.evaluator.spend(value.size // 2)
            value = converted(value, parse(written.text), lambda node: self._evaluate(written, address, tree=node))
        return self._marked(value, body)

    def _output(self, address: str, body: Body) -> Value:
        written = body.attributes.get("value")
        is_plain = written and "type" not in body.attributes
        return self._marked(self._evaluate(written, address), body) if written and is_plain else NOT_KNOWN

    def _outputs(self, address: str, body: Body) -> Value:
        """Return a call as an object of its outputs, or as a collection of one such object for each instance."""
        objects = []
        for key, bound in self.instances(address).items():
            if key == ANY_KEY or not (child := self.child(address, key)):
                return NOT_KNOWN
            names = [name.removeprefix("output.") for name in child.definitions.bodies if name.startswith("output.")]
            self.run.evaluator.spend(len(names))
            objects.append((bound, value_of({name: child.named("output", name) for name in names}, Type.OBJECT)))
        if "for_each" in body.attributes:
            return value_of({bound["each"].data["key"].data: each for bound, each in objects}, Type.OBJECT)
        if "count" in body.attributes:
            return value_of([each for _, each in objects], Type.TUPLE)
        return objects[0][1] if objects else NOT_KNOWN

    def _expanded(self, body: Body) -> Value:
        """Return the ``Instances`` inside a value, so that the limits and the check for circles cover them."""
        count, for_each = body.attributes.get("count"), body.attributes.get("for_each")
        made: dict[str, Bound] = {"": {}}
        if count:
            check_size(total := self._evaluate(count).of(int))
            if total < 0 or for_each:
                raise UnsureError
            self.run.evaluator.spend(total * _STEPS_AN_INSTANCE)
            made = {f"[{i}]": {"count": value_of({"index": value_of(i)}, Type.OBJECT)} for i in range(total)}
        elif for_each:
            over = self._evaluate(for_each)
            if over.is_sensitive or not (isinstance(over.data, dict) or over.type is Type.SET or over.data == []):
                raise UnsureError
            self.run.evaluator.spend(len(over.children) * _STEPS_AN_INSTANCE)
            made = {f"[{quoted(key.of(str))}]": {"each": _entry(key, each)} for key, each in over.entries()}
            if not made and (text := _for_each_text(body)):
                self._empty.add(text)
        # OpenTofu can turn a block off.
        switches = [each.attributes.get("enabled") for each in body.blocks if each.type == "lifecycle"]
        if (enabled := next(filter(None, reversed(switches)), None)) and not self._evaluate(enabled).of(bool):
            made = {}
        return Value({key: Value(bound) for key, bound in made.items()})

    def _block(self, body: Body, bound: Bound, skipped: frozenset[str] = frozenset()) -> Value:
        self.run.evaluator.spend(1)
        written = ((name, each) for name, each in body.attributes.items() if name not in skipped)
        values = {name: self._evaluate(each, "", bound) for name, each in written}
        nested: dict[str, list[Value]] = {}
        for block in body.blocks:
            if block.name not in skipped:
                made = self._dynamic(block, bound) if block.type == "dynamic" else [self._block(block, bound)]
                nested.setdefault(block.name, []).extend(made)
        for name, blocks in nested.items():
            start = next(block.start for block in body.blocks if block.name == name)
            value = replace(value_of(blocks, Type.LIST), place=self._place(start))
            values[name] = value.as_unknown() if any(each.data is UNKNOWN for each in blocks) else value
        return replace(value_of(values, Type.OBJECT), place=self._place(body.start))

    def _place(self, start: Written) -> tuple[Context, Node]:
        return Context(self, start, "", {}), Node("block", 0)

    def _dynamic(self, block: Body, bound: Bound) -> list[Value]:
        content = next((each for each in block.blocks if each.type == "content"), None)
        if not (content and "for_each" in block.attributes):
            return [NOT_KNOWN]
        over = self._evaluate(block.attributes["for_each"], "", bound)
        name = block.attributes["iterator"].text.strip('"') if "iterator" in block.attributes else block.name
        if not isinstance(over.data, list | dict) or over.type is Type.UNORDERED_SET:
            return [replace(NOT_KNOWN, inputs=(over, self._block(content, {**bound, name: NOT_KNOWN})))]
        made = (self._block(content, {**bound, name: _entry(*entry)}) for entry in over.entries())
        return [each.marked(over.is_sensitive) for each in made]

    def is_affordable(self) -> bool:
        """Count the steps that listing this instance's blocks takes, and return whether they are within the limit."""
        self.run.evaluator.begin()
        try:
            self.run.evaluator.spend(len(self.definitions.bodies))
        except LimitError as error:
            if first := next(iter(self.definitions.bodies.values()), None):
                self.run.note(self.prefix[:-1], first.start, str(error))
            return False
        return True


def _for_each_text(body: Body) -> str:
    """Return the text of a ``for_each`` in native syntax that alone decides a block's instances, or nothing."""
    written = body.attributes.get("for_each")
    return written.text if written and not written.is_json and "count" not in body.attributes else ""


def _entry(key: Value, value: Value) -> Value:
    return value_of({"key": key, "value": value}, Type.OBJECT)
