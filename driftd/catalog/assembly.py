"""Build a kind's tree of attributes from its generated facts and its overrides."""

import fnmatch
import re
from collections import defaultdict
from dataclasses import fields, replace
from typing import Any

from driftd.catalog import values
from driftd.catalog.index import Fact, facts_of
from driftd.catalog.overrides import IDENTITY, Override, Table
from driftd.catalog.repeated import Blocks, Members
from driftd.catalog.tree import Block, Convert, Leaf, LeftOut, Map, Node, pick
from driftd.model.refs import Ref

NOT_READ = LeftOut("The provider does not read it back, so no plan shows a change to it either")
LABELS = LeftOut("Compared by `label-drift` and `label-unmanaged`")


def tree_of(kind: str, overrides: Table, *, labels: str | None) -> Block:
    """``labels`` names the attribute that the checks of labels compare instead."""
    table = {**overrides, **({labels: LABELS} if labels else {})}
    added = {
        path: Fact(each.type)
        for path, each in table.items()
        if isinstance(each, Override) and each.type and not {"*", " "} & set(path)
    }
    return Block(**_Assembly(added | facts_of(kind), table).contents("", Override()))


class _Assembly:
    def __init__(self, facts: dict[str, Fact], table: Table) -> None:
        self._facts = facts
        self._overrides: dict[str, list[Override | LeftOut]] = defaultdict(list)
        for glob, entry in ((glob, entry) for globs, entry in table.items() for glob in globs.split()):
            for path in fnmatch.filter(facts, glob) if "*" in glob else [glob]:
                self._overrides[path].append(entry)
        self._below: dict[str, list[str]] = defaultdict(list)
        for path in sorted(facts):
            self._below[path.rpartition(".")[0]].append(path)

    def contents(self, block: str, override: Override) -> dict[str, Any]:
        """Build the ``children`` and ``left_out`` of the block at a path."""
        built = {path.rpartition(".")[2]: self._node(path, block) for path in self._below[block]}
        names = dict.fromkeys([*(name for name in override.first.split() if name in built), *built])
        return {
            "children": tuple(node for name in names if isinstance(node := built[name], Node)),
            "left_out": {name: entry.reason for name, entry in built.items() if isinstance(entry, LeftOut)},
        }

    def _override(self, path: str) -> Override | LeftOut:
        merged = Override()
        for entry in self._overrides[path]:
            if isinstance(entry, LeftOut):
                return entry
            given = {each.name: getattr(entry, each.name) for each in fields(entry)}
            merged = replace(merged, **{k: v for k, v in given.items() if v is not getattr(Override, k)})
        return merged

    def _node(self, path: str, block: str) -> Node | LeftOut:
        fact, override = self._facts[path], self._override(path)
        if isinstance(override, LeftOut):
            return override
        if (api := override.api) is None:
            if fact.api is None:
                return IDENTITY if fact.identity else NOT_READ
            api = fact.api.removeprefix((self._facts[block].api or "") if block else "").lstrip(".")
        steps = tuple(filter(None, re.sub(r"\[]|{}", "", api).split(".")))
        type_ = override.type or fact.type
        options: dict[str, Any] = {
            "name": path.rpartition(".")[2],
            "api_path": steps,
            "filled_in": override.filled_in,
            "in_state": override.in_state,
            "in_api": override.in_api,
        }
        if type_ == "texts" and "[]." in api and not override.in_api:
            options["in_api"] = lambda parent, _: pick(parent, ".".join(steps))
        if type_ not in ("block", "list", "set"):
            return _value(type_, fact, override, options)
        options |= self.contents(path, override) | {"is_map": api.endswith("{}")}
        if override.where:
            options["where"] = override.where
        if override.key or type_ == "set":
            return Members(key=override.key, **options)
        return Blocks(**options) if type_ == "list" else Block(implied=not override.is_switch, **options)


def _value(type_: str, fact: Fact, override: Override, options: dict[str, Any]) -> Node:
    default: Any = fact.default if override.default is None else override.default
    is_secret = override.secret or fact.sensitive
    convert = override.convert or (values.as_digest if is_secret else values.as_any)
    options["secret"] = is_secret
    if type_ == "flag":
        return Leaf(convert=override.convert or values.as_flag, empty=bool(default), **options)
    if type_ == "number":
        return Leaf(
            convert=values.to_number(0 if override.zero_is_a_value else default or 0), empty=default or 0, **options
        )
    if type_ == "map":
        return Map(convert=override.whole or _to_map(convert if is_secret else values.as_text), **options)
    if type_ == "texts":
        whole = override.whole or _to_texts(convert, is_ordered=override.ordered)
        return Leaf(convert=whole, empty=default or (), ordered=override.ordered, **options)
    return Leaf(convert=convert, empty=default, **options)


def _to_map(convert: Convert) -> Convert:
    return lambda raw, owner: {key: convert(value, owner) for key, value in raw.items() if value}


def _to_texts(convert: Convert, *, is_ordered: bool) -> Convert:
    def convert_all(raw: Any, owner: Ref) -> tuple[str, ...]:
        if not isinstance(raw, list):
            raise TypeError
        members = (convert(member, owner) for member in raw if member)
        return tuple(members if is_ordered else sorted(set(members)))

    return convert_all
