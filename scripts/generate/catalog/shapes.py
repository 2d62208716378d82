"""The write methods that `revert` can call, and the shapes of their bodies, from the discovery document."""

import json
import re
from pathlib import Path
from typing import Any

from driftd.catalog.registry import KINDS
from driftd.catalog.revert.classes import ALLOWED
from driftd.repair.revert.compute import SETTERS
from scripts.generate.catalog import api
from scripts.generate.catalog.index import DATA, one_a_line

SHAPES = DATA / "shapes.json"

_WRITES = {
    *("insert", "delete", "patch", "addRule", "patchRule", "removeRule", "addAccessConfig", "deleteAccessConfig"),
    *SETTERS.values(),
}
_OUTPUT_ONLY = re.compile(r"\s*\[?output[ -]only", re.IGNORECASE)


def files() -> dict[Path, str]:
    methods, shapes = {}, {}
    for kind in (KINDS[name] for name in ALLOWED):
        collection = (kind.parent or kind).collection
        for scope in kind.scopes:
            service = api.service_at(scope.type, collection)
            methods[f"{scope.type} {collection}"] = {
                name: _method(method, service.argument if service else "")
                for name, method in sorted(api.methods(service.name if service else collection).items())
                if name in _WRITES
            }
    wanted = [method["body"] for each in methods.values() for method in each.values() if "body" in method]
    while wanted:
        if (name := wanted.pop()) not in shapes:
            shapes[name] = {key: _property(each) for key, each in sorted(api.message(name)["properties"].items())}
            wanted += [each["type"] for each in shapes[name].values() if each["type"][0].isupper()]
    sections = (f"{json.dumps(key)}: {one_a_line(each)}" for key, each in (("methods", methods), ("shapes", shapes)))
    return {SHAPES: "{\n" + ",\n".join(section.rstrip() for section in sections) + "\n}\n"}


def _method(method: api.Schema, argument: str) -> dict[str, Any]:
    query = sorted(name for name, each in method["parameters"].items() if each["location"] == "query")
    path = re.sub(r"\{(?!project|region|zone)\w+\}", "{name}", method["path"])
    return api.given(
        verb=method["httpMethod"],
        path=re.sub(r"\{(region|zone)\}", "{location}", path),
        body=method.get("request", {}).get("$ref"),
        query=query,
        name_parameter=argument in query and argument,
    )


def _property(field: api.Schema) -> dict[str, Any]:
    member = field.get("items") or field.get("additionalProperties") or field
    type_ = member.get("$ref") or ("int64" if member.get("format") in ("int64", "uint64") else member["type"])
    return api.given(
        type="any" if type_ == "object" else type_,
        many="list" if "items" in field else "map" if "additionalProperties" in field else None,
        output_only=bool(field.get("readOnly") or _OUTPUT_ONLY.match(field.get("description", ""))),
    )
