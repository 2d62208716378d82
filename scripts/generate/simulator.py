"""Write what the simulator knows of each collection and request, from Compute's discovery documents.

The catalog reads the same documents with its own code, so that each checks the other.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from googleapiclient.discovery_cache import get_static_doc

from scripts.generate import ROOT, simulated_apis

COLLECTIONS = ROOT / "driftd" / "sim" / "compute" / "collections.json"
REQUESTS = COLLECTIONS.with_name("requests.json")
METHODS = ROOT / "driftd" / "sim" / "rest" / "methods.json"

_PATH = re.compile(
    r"(?:projects/\{project\}/(?P<scope>global|aggregated|regions|zones)(?:/\{(?:region|zone)\})?|locations/global)"
    r"/(?P<collection>\w+)(?P<name>/\{\w+\})?(?:/(?P<verb>\w+))?"
)
# Of the methods that many collections share, those that some lack.
_OPTIONAL = ("getIamPolicy", "setLabels")

Json = dict[str, Any]


def files() -> dict[Path, str]:
    v1, beta = (json.loads(get_static_doc("compute", version)) for version in ("v1", "beta"))
    return {COLLECTIONS: _collections(v1), REQUESTS: _requests(v1, beta), METHODS: simulated_apis.table()}


def _collections(document: Json) -> str:
    found: dict[str, Json] = {}
    for resource in document["resources"].values():
        for method in resource["methods"].values():
            if (path := _PATH.fullmatch(method["path"])) and (facts := _facts(document["schemas"], method, path)):
                entry = found.setdefault(f"{path['collection']} {path['scope'] or 'locations'}", {})
                entry |= facts | {"methods": sorted({*entry.get("methods", ()), *facts.get("methods", ())})}
    kept = {
        key: {name: fact for name, fact in entry.items() if fact}
        for key, entry in found.items()
        if "kind" in entry or "list_kind" in entry
    }
    return _lines(kept) + "\n"


def _lines(entries: Json) -> str:
    """Give each entry a line, so that a new revision of the document makes a short diff."""
    lines = [f"  {json.dumps(key)}: {json.dumps(entry, sort_keys=True)}" for key, entry in sorted(entries.items())]
    return "{\n" + ",\n".join(lines) + "\n}"


def _facts(schemas: Json, method: Json, path: re.Match[str]) -> Json:
    if (verb := path["verb"] or method["httpMethod"]) != "GET":
        return {"methods": [verb]} if verb in _OPTIONAL else {}
    fields = schemas[method["response"]["$ref"]]["properties"]
    kind = fields.get("kind", {}).get("default", "")
    if path["name"]:
        return {"kind": kind, "fingerprints": [name for name in ("fingerprint", "labelFingerprint") if name in fields]}
    if "items" not in fields:
        return {}
    facts = {"list_kind": kind, "list_fields": [name for name in ("id", "selfLink", "unreachables") if name in fields]}
    if path["scope"] == "aggregated":
        scoped = schemas[fields["items"]["additionalProperties"]["$ref"]]["properties"]
        [facts["scoped_key"]] = scoped.keys() - {"warning"}
    return facts


def _requests(v1: Json, beta: Json) -> str:
    """Return each method that writes, the fields of each schema, and the fields that beta adds or changes."""
    writes = [
        method
        for resource in v1["resources"].values()
        for method in resource["methods"].values()
        if method["httpMethod"] != "GET"
    ]
    methods = dict(map(_method, writes))
    roots = [method["request"]["$ref"] for method in writes if "request" in method]
    schemas, in_beta = (_reachable(each["schemas"], roots) for each in (v1, beta))
    added = {
        name: {field: shape for field, shape in fields.items() if shape != schemas.get(name, {}).get(field)}
        for name, fields in in_beta.items()
        if fields != schemas.get(name)
    }
    return f'{{"methods": {_lines(methods)},\n"schemas": {_lines(schemas)},\n"beta": {_lines(added)}}}\n'


def _method(method: Json) -> tuple[str, Json]:
    # The simulator spells every global path with `global`, which a few methods of proxies leave out.
    path = re.sub(r"^projects/\*/(?=target)", "projects/*/global/", re.sub(r"\{[^}]*\}", "*", method["path"]))
    facts = {"schema": method.get("request", {}).get("$ref"), "takes_request_id": "requestId" in method["parameters"]}
    return f"{method['httpMethod']} {path}", {name: fact for name, fact in facts.items() if fact}


def _reachable(schemas: Json, roots: Iterable[str]) -> Json:
    """Return the fields of each root, and of every schema below one, as `driftd.sim.compute.shapes` reads them."""
    found: Json = {}

    def shape(schema: Json, name: str) -> Any:
        if "$ref" in schema:
            return shape(schemas[schema["$ref"]], schema["$ref"])
        if "items" in schema:
            return [shape(schema["items"], name)]
        if "additionalProperties" in schema:
            return {"values": shape(schema["additionalProperties"], name)}
        if "enum" in schema:
            return {"enum": sorted(schema["enum"])}
        if schema["type"] != "object":
            return "integer" if schema.get("format", "").endswith("int64") else schema["type"]
        if name not in found:
            found[name] = {}
            for field, each in schema["properties"].items():
                found[name][field] = shape(each, f"{name}.{field}")
        return name

    for root in sorted(schemas.keys() & set(roots)):
        shape(schemas[root], root)
    return found
