"""From what the provider read, the facts of each attribute: where the API keeps it, and what its absence reads as."""

import re
from collections.abc import Iterator
from typing import Any

from scripts.generate.catalog.probe import ProbedType
from scripts.generate.catalog.schema import BLOCKS, Attribute, ResourceType

Fact = dict[str, Any]


def declared(resource_type: ResourceType) -> dict[str, Fact]:
    """Return what the schema alone says of each attribute that a configuration can set."""
    attributes = resource_type.attributes
    return {
        path: {"type": each.type} | {flag: True for flag in ("computed", "sensitive") if getattr(each, flag)}
        for path, each in attributes.items()
        if each.configurable and attributes[path.partition(".")[0]].configurable
    }


def learnt(reading: ProbedType) -> dict[str, Fact]:
    """Add what the probe showed to the schema's facts. An attribute that is not read back gets no ``api``."""
    facts = declared(reading.type)
    for path, fact in facts.items():
        if path in reading.samples[0].identity:
            fact["identity"] = True
        elif fact["type"] not in BLOCKS and (source := _source(reading, path, reading.type.attributes[path])):
            fact["api"] = source
            default = _at(reading.bare, path)
            if default and not reading.bodies.source_of(default) and fact["type"] in ("text", "number", "flag"):
                fact["default"] = default
    return facts


def place_blocks(facts: dict[str, Fact]) -> None:
    """Give each block the message that holds its attributes."""
    for path, fact in sorted(facts.items()):
        leaves = [
            f["api"] for p, f in facts.items() if p.startswith(f"{path}.") and f["type"] not in BLOCKS and "api" in f
        ]
        if fact["type"] not in BLOCKS or not leaves:
            continue
        above = facts.get(path.rpartition(".")[0], {}).get("api", "")
        common = [holder for holder in _holders(leaves[0]) if all(holder in _holders(leaf) for leaf in leaves)]
        choices = [holder for holder in common if len(holder) > len(above)]
        # A list in between belongs to this block. Otherwise, go no deeper than the message that is named like it.
        repeated = [holder for holder in choices if holder.endswith(("[]", "{}"))]
        named = [holder for holder in choices if _stem(holder) == _stem(path)]
        if repeated and (fact["type"] != "block" or not named):
            named = repeated
        fact["api"] = (named or choices[-1:] or [above])[0]


def _holders(api_path: str) -> list[str]:
    """Return the path of each message that a field lies in, outermost first."""
    steps = api_path.split(".")
    return [".".join(steps[:depth]) for depth in range(1, len(steps))]


def _stem(path: str) -> str:
    return re.sub(r"(ies|y|s)$", "", re.sub(r"[\W_]", "", path.rpartition(".")[2].lower()))


def numeric_ids(reading: ProbedType) -> Iterator[str]:
    """Yield the attributes in which the provider records the resource's numeric ID."""
    if reading.bodies and reading.recipe.at is None and reading.recipe.scope != "locations":
        yield from (name for name, value in reading.full.items() if _is_id(reading, value))


def _is_id(reading: ProbedType, value: Any) -> bool:
    return str(value).isdigit() and reading.bodies is not None and reading.bodies.source_of(value) == "id"


def labels(reading: ProbedType, attribute: str = "labels") -> str | None:
    """Return where the API keeps the resource's labels, if the type has any."""
    sources = (_source(reading, name, Attribute("map")) for name in ("effective_labels", attribute))
    return next(filter(None, sources), None)


def _source(reading: ProbedType, path: str, attribute: Attribute) -> str | None:
    if (bodies := reading.bodies) is None:
        return None
    if attribute.type == "flag":
        flags = bodies.sources_of_flag([_at(state, path) for state in reading.coded])
        # A flag that switches its block off hides half of what its neighbours spell.
        return next(iter(flags if len(flags) == 1 else [flag for flag in flags if _stem(flag) == _stem(path)]), None)
    for state in (reading.full, *reading.coded):
        value = _at(state, path)
        if source := bodies.source_of(next(iter(value), None) if isinstance(value, list | dict) else value):
            return source.removesuffix("{}.{key}") if attribute.type == "map" else source.removesuffix("[]")
    return next((key for key, value in reading.recipe.body.items() if value == reading.full.get(path)), None)


def _at(attributes: Any, path: str) -> Any:
    for step in path.split("."):
        attributes = attributes[0] if isinstance(attributes, list) and attributes else attributes
        attributes = attributes.get(step) if isinstance(attributes, dict) else None
    return attributes
