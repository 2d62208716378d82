"""Evaluate a root: list its instances, and give each one's values the shape that they have in state."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

from driftd.catalog.index import Fact, facts_of
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.model.addresses import AttributePath, quoted, without_indices
from driftd.model.code import ANY_KEY, UNKNOWN, Code, Instance, Source
from driftd.model.findings import Location
from driftd.terraform.code.evaluation.parser import Node, parse
from driftd.terraform.code.evaluation.scopes import Run, Scope
from driftd.terraform.code.evaluation.values import InvalidError, Type, UnsureError, Value, value_of
from driftd.terraform.code.syntax import Definitions, Written

_SCALARS = {"text": str, "number": Fraction, "flag": bool}
_ELEMENT = Fact("text")
_ADDRESS = re.compile(r'((?:module\.[^.\[]+(?:\[(?:[\d*]+|"(?:\\.|[^"\\])*")\])?\.)*)(([^.]+)\.[^\[]+)(.*)')
_facts_of = cache(facts_of)


def evaluate(
    modules: Mapping[str, Definitions],
    location: Callable[[Written], Location | None],
    describe: Callable[[Written], str],
    notes: Sequence[str],
) -> Code:
    """``modules`` maps the prefix of each module that was wholly read, without keys, to what it defines."""
    values = _Values(Run(modules, describe, notes={note: note for note in notes}), location)
    keys: dict[str, Collection[str] | None] = {}
    moves, forgotten, imported = [], set(), set()
    for scope in values.scopes.values():
        for name, body in scope.definitions.bodies.items():
            if body.type == "module" or (body.type == "resource" and body.labels[0] in TERRAFORM_TYPES):
                keys[scope.prefix + name] = None if ANY_KEY in (own := scope.instances(name)) else own.keys()
        for body in scope.definitions.statements:
            old, new = (_address(body.attributes.get(end)) for end in ("from", "to"))
            if body.type == "moved" and old and new:
                moves.append((scope.prefix + old, scope.prefix + new))
            elif body.type == "import" and new:
                imported.add(scope.block_prefix + without_indices(new.replace(ANY_KEY, "")))
            elif body.type == "removed" and old:
                # OpenTofu forgets, and Terraform destroys, where the block does not say.
                given = [each.attributes.get("destroy") for each in body.blocks if each.type == "lifecycle"]
                if not any(each and each.text == "true" for each in given):
                    forgotten.add(scope.block_prefix + old)
    return Code(values, keys, values.scopes.keys(), moves, forgotten, imported)


class _Values:
    def __init__(self, run: Run, location: Callable[[Written], Location | None]) -> None:
        self._run, self._location = run, location
        self.scopes: dict[str, Scope] = {}
        self._instances: dict[str, Instance | None] = {}
        waiting = [Scope(run, run.modules[""])] if "" in run.modules else []
        while waiting and (scope := waiting.pop()).is_affordable():
            self.scopes[scope.prefix] = scope
            for name in (name for name, body in scope.definitions.bodies.items() if body.type == "module"):
                waiting += filter(None, (scope.child(name, key) for key in scope.instances(name)))

    @property
    def notes(self) -> Sequence[str]:
        # A circle among the root's locals stops every plan, even if no compared resource uses them.
        for name in root.definitions.locals if (root := self.scopes.get("")) else ():
            self.scopes[""].named("local", name)
        return list(self._run.notes.values())

    def _value(self, address: str) -> tuple[str, Value]:
        """Return a resource's type and value."""
        match = _ADDRESS.fullmatch(address)
        assert match is not None
        prefix, block, type_, key = match.groups()
        return type_, self.scopes[prefix].resource(block, key)

    def instance(self, address: str) -> Instance | None:
        if address not in self._instances:
            type_, value = self._value(address)
            facts, sensitive = _facts_of(TERRAFORM_TYPES[type_][0].name), set[str]()
            try:
                attributes = _block(value, "", facts, sensitive)
            except RecursionError:
                attributes = UNKNOWN
            is_known = attributes is not UNKNOWN
            self._instances[address] = Instance(address, type_, attributes, frozenset(sensitive)) if is_known else None
        return self._instances[address]

    def source(self, address: str, path: AttributePath) -> Source | None:
        value = self._value(address)[1]
        place = value.place
        for step in path:
            children: Any = dict(enumerate(value.data)) if isinstance(value.data, list) else value.data
            if isinstance(children, dict) and step in children:
                value = children[step]
            elif step != 0 or value.type is not Type.OBJECT:  # JSON may write one block without a list.
                return None
            place = value.place or place
        if value.data is UNKNOWN or place is None:
            return None
        context, node = place
        written = context.written
        if not written.is_json:
            written = written._replace(line=written.line + written.content.count("\n", 0, node.at))
        is_literal = value.place is not None and node.kind in ("literal", "tuple", "object", "block")
        is_whole = not written.is_json and node == parse(written.content)
        module = context.names.prefix[:-1]
        return Source(_key(place), self._location(written), context.holder, module, is_literal, is_whole)

    def users(self, source: Source) -> Collection[str]:
        if source.key[0] not in self._files:
            return ()
        return [ANY_KEY] if self._users is None else self._users.get(source.key, ())

    @cached_property
    def _files(self) -> set[str]:
        return {file for module in self._run.modules.values() for file in module.files}

    @cached_property
    def _users(self) -> Mapping[tuple[object, ...], set[str]] | None:
        """Only advice asks, so only then are blocks of other types evaluated. Past the limit, this is ``None``."""
        users, evaluator = defaultdict(set), self._run.evaluator
        for scope in self.scopes.values():
            for name in (name for name, body in scope.definitions.bodies.items() if body.type == "resource"):
                for key in scope.instances(name):
                    used = list(_used_by(scope.resource(name, key)))
                    evaluator.steps += len(used) // 4
                    if evaluator.is_spent:
                        return None
                    for place in filter(None, (each.place for each in used)):
                        users[_key(place)].add(scope.prefix + name + key)
        return users


def _key(place: Any) -> tuple[object, ...]:
    context, node = place
    return context.written.file, context.written.offset, node.at, node.kind


def _used_by(value: Value) -> Iterator[Value]:
    seen, waiting = set(), [value]
    while waiting:
        if id(value := waiting.pop()) not in seen:
            seen.add(id(value))
            waiting += (*value.children, *value.inputs)
            yield value


def _block(value: Value, path: str, facts: Mapping[str, Fact], sensitive: set[str]) -> Any:
    if not isinstance(value.data, dict):
        return UNKNOWN
    if value.is_sensitive:
        sensitive.add(path[:-1])
    made = {
        name: _shaped(each, path + name, facts.get(path + name), facts, sensitive)
        for name, each in value.data.items()
        if name not in ("dynamic", "//")
    }
    # Only JSON leaves a dynamic block among the values.
    dynamic = value.data["dynamic"].plain() if "dynamic" in value.data else []
    groups = dynamic if isinstance(dynamic, list) else [dynamic]
    if not all(isinstance(group, dict) for group in groups):
        return UNKNOWN
    return made | {name: UNKNOWN for group in groups for name in group}


def _shaped(value: Value, path: str, fact: Fact | None, facts: Mapping[str, Fact], sensitive: set[str]) -> Any:
    """Convert a value to its attribute's type, and add the paths of its secrets to ``sensitive``."""
    type_ = fact.type if fact else ""
    if value.is_sensitive or (value.has_secret and not type_):
        sensitive.add(path)
    if value.data is None or value.data is UNKNOWN or not type_:
        return value.plain()
    try:
        if type_ in _SCALARS:
            return value_of(value.of(_SCALARS[type_])).plain()
        if type_ == "map":
            return {key: _element(each, f"{path}.{key}", sensitive) for key, each in value.of(dict).items()}
        if type_ == "texts":
            return [_element(each, path, sensitive) for each in value.elements()]
        entries = [value] if value.type is Type.OBJECT else value.elements()
        blocks = [_block(each, f"{path}.", facts, sensitive) for each in entries]
    except (UnsureError, InvalidError):
        return UNKNOWN
    return UNKNOWN if UNKNOWN in blocks else blocks


def _element(value: Value, path: str, sensitive: set[str]) -> Any:
    """Providers differ in whether they drop a null element or keep it as empty text."""
    return UNKNOWN if value.data is None else _shaped(value, path, _ELEMENT, {}, sensitive)


def _address(written: Written | None) -> str:
    """Spell the address in a ``moved``, ``removed`` or ``import`` block as state does, or return nothing."""
    try:
        text = _spelled(parse(written.text)) if written else ""
    except (ValueError, RecursionError):
        return ""
    is_whole = without_indices(text).count(".") % 2 == 1
    return text if is_whole and not re.search(r"(^|\.)data\.[^.]+\.[^.]+$", without_indices(text)) else ""


def _spelled(node: Node) -> str:
    match node:
        case ("name", _, (name,)):
            return str(name)
        case ("attribute", _, (owner, name)):
            return f"{_spelled(owner)}.{name}"
        case ("index", _, (owner, ("literal", _, (key,)))):
            return f"{_spelled(owner)}[{quoted(key) if isinstance(key, str) else key}]"
        case ("index", _, (owner, _)):
            return _spelled(owner) + ANY_KEY
    raise ValueError
