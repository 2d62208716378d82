"""What the simulator knows of each collection, from Compute's discovery document."""

import json
import re
from pathlib import Path
from typing import Any

from googleapiclient.discovery_cache import get_static_doc

from scripts.generate import ROOT

COLLECTIONS = ROOT / "driftd" / "sim" / "compute" / "collections.json"

_PATH = re.compile(
    r"(?:projects/\{project\}/(?P<scope>global|aggregated|regions|zones)(?:/\{(?:region|zone)\})?|locations/global)"
    r"/(?P<collection>\w+)(?P<name>/\{\w+\})?(?:/(?P<verb>\w+))?"
)
# Of the methods that many collections share, those that some lack.
_OPTIONAL = ("PATCH", "PUT", "getIamPolicy", "setLabels")

Json = dict[str, Any]


def files() -> dict[Path, str]:
    document = json.loads(get_static_doc("compute", "v1"))
    found: dict[str, Json] = {}
    for resource in document["resources"].values():
        for method in resource["methods"].values():
            if (path := _PATH.fullmatch(method["path"])) and (facts := _facts(document["schemas"], method, path)):
                entry = found.setdefault(f"{path['collection']} {path['scope'] or 'locations'}", {})
                entry |= facts | {"methods": sorted({*entry.get("methods", ()), *facts.get("methods", ())})}
    # A line for each, so that a new revision of the document makes a short diff.
    lines = [
        f"  {json.dumps(key)}: {json.dumps({name: fact for name, fact in sorted(entry.items()) if fact})}"
        for key, entry in sorted(found.items())
        if "kind" in entry or "list_kind" in entry
    ]
    return {COLLECTIONS: "{\n" + ",\n".join(lines) + "\n}\n"}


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
