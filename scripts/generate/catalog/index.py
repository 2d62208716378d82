"""The catalog's data files: one index of the kinds, and the attributes of each kind in a file of its own."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from google.cloud import compute_v1

from scripts.generate import ROOT
from scripts.generate.catalog import api, facts
from scripts.generate.catalog.facts import Fact
from scripts.generate.catalog.probe import Probe, ProbedType
from scripts.generate.catalog.schema import ResourceType

DATA = ROOT / "driftd" / "catalog" / "data"
APPLIES = DATA / "applies.json"


def files(newest: Probe, oldest: Probe) -> dict[Path, str]:
    by_kind: dict[str, list[ProbedType]] = defaultdict(list)
    for name in newest.types:
        reading = newest.readings.get(name) or oldest.readings[name]
        by_kind[reading.recipe.kind].append(reading)
    index, schemas, written = {}, {}, {}
    for kind, readings in sorted(by_kind.items()):
        older = [each for name, each in oldest.readings.items() if each.recipe.kind == kind and name in newest.types]
        index[kind] = _entry(readings, older)
        attributes = attributes_of(newest, readings, older)
        written[DATA / "kinds" / f"{kind}.json"] = one_a_line(attributes)
        schemas |= {each.type.name: _schema(newest.types[each.type.name], attributes) for each in readings}
    return {DATA / "index.json": one_a_line(index), DATA / "schemas.json": one_a_line(schemas), **written}


def _schema(resource_type: ResourceType, of_kind: dict[str, Fact]) -> dict[str, list[str]]:
    """Return what a type's HCL must set, and which of its kind's attributes its blocks lack."""
    own = facts.declared(resource_type)
    return {
        "required": required(resource_type),
        "absent": sorted(path for path in of_kind if path not in own and path.rpartition(".")[0] in own),
    }


def required(resource_type: ResourceType) -> list[str]:
    return [path for path in facts.declared(resource_type) if resource_type.attributes[path].required]


def one_a_line(entries: dict[str, Any]) -> str:
    """Write one entry on each line, so that a diff shows which kind or attribute changed."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(entries.items()))
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _entry(readings: list[ProbedType], older: list[ProbedType]) -> dict[str, Any]:
    recipe = readings[0].recipe
    service = api.service_at(recipe.scope, recipe.collection)
    entry: dict[str, Any] = {}
    if recipe.at is not None:
        entry["parent"] = service.lister.name if service else "projects"
    else:
        entry["collection"] = recipe.collection
        entry["argument"] = service and re.sub(r"(?=[A-Z])", "_", service.argument).lower()
        entry["ids"] = list(dict.fromkeys(name for each in (*readings, *older) for name in facts.numeric_ids(each)))
        entry["records_creation"] = any("creation_timestamp" in each.full for each in (*readings, *older))
        entry["labels"] = next(filter(None, map(facts.labels, readings)), None)
    scopes: dict[str, dict[str, Any]] = {}
    for reading in sorted(readings, key=lambda each: (_service_name(each) != recipe.kind, len(each.type.name))):
        scopes.setdefault(reading.recipe.scope, _scope(reading))["terraform_types"].append(reading.type.name)
    return {key: value for key, value in entry.items() if value} | {"scopes": list(scopes.values())}


def _service_name(reading: ProbedType) -> str | None:
    service = api.service_at(reading.recipe.scope, reading.recipe.collection)
    return service and service.name


def _scope(reading: ProbedType) -> dict[str, Any]:
    scope: dict[str, Any] = {"type": reading.recipe.scope, "terraform_types": []}
    if reading.recipe.at is not None:
        naming = (key for key, value in reading.recipe.state.items() if str(value).endswith(("NAME", "PATH")))
        scope["parent_attribute"] = next(key for key in naming if key != "id")
    elif service := api.service_at(reading.recipe.scope, reading.recipe.collection):
        scope["permission"] = service.permission
        if hasattr(compute_v1, f"{(client := service.name[0].upper() + service.name[1:])}Client"):
            scope["service"] = client
        if "setLabels" in service.methods:
            scope["sets_labels"] = True
    return scope


def attributes_of(newest: Probe, readings: list[ProbedType], older: list[ProbedType]) -> dict[str, Fact]:
    """Merge the attributes of all the kind's types. The newest provider decides any that it still has."""
    merged: dict[str, Fact] = {}
    for reading in readings:
        for path, fact in (facts.declared(newest.types[reading.type.name]) | facts.learnt(reading)).items():
            known = merged.setdefault(path, fact)
            if len({known.get("api"), fact.get("api")} - {None}) > 1:
                raise SystemExit(
                    f"{reading.type.name} reads {path} from {fact['api']}, and a type of its kind does not."
                )
            merged[path] = fact | known
    for reading in older:
        for path, fact in facts.learnt(reading).items():
            merged.setdefault(path, fact | {"retired": True})
    facts.place_blocks(merged)
    return merged
