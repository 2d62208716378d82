"""Write the simulator's table of reads for the services beside Compute, from their discovery documents.

It shares no code with the catalog's generator, so that each checks the other.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from googleapiclient.discovery_cache import get_static_doc

Json = dict[str, Any]

# Only Terraform's provider calls Cloud Billing, when it reads a project.
_APIS = (
    *("artifactregistry v1", "bigquery v2", "certificatemanager v1", "cloudbilling v1", "cloudkms v1"),
    *("cloudresourcemanager v1", "cloudresourcemanager v3", "container v1", "dns v1", "iam v1", "logging v2"),
    *("monitoring v3", "pubsub v1", "redis v1", "run v2", "secretmanager v1", "servicenetworking v1"),
    *("serviceusage v1", "sqladmin v1beta4", "storage v1"),
)
_PARTIAL = ("unreachable", "missingZones", "warnings")
_DEFAULT_SIZE = re.compile(r"(?:at most|default is|default value of|default page size is) (\d[\d,]*)")
_LARGEST_SIZE = re.compile(r"(?i:maximum(?: value| page size)? is|cannot exceed|capped at|parameter or) (\d[\d,]*)")
_ANY_LOCATION = re.compile(r'Location "-" matches|character - in place of LOCATION_ID|specified as `-` \(wildcard\)')


def table() -> str:
    """Give each method a line, so that a new revision of a document makes a short diff."""
    hosts: Json = {}
    for api in _APIS:
        document = json.loads(get_static_doc(*api.split()))
        host = hosts.setdefault(document["rootUrl"].split("/")[2], {"title": document["title"], "methods": {}})
        for method in _methods(document):
            if method["httpMethod"] == "GET" or method["id"].endswith(".getIamPolicy"):
                path = re.sub(r"\{[^}]*\}", "*", document["servicePath"] + method.get("flatPath", method["path"]))
                host["methods"][f"{method['httpMethod']} {path}"] = _facts(document["schemas"], method)
    blocks = (
        f'"{name}": {{"title": "{host["title"].removesuffix(" API")}", "methods": {{\n'
        + ",\n".join(f'  "{key}": {json.dumps(facts)}' for key, facts in sorted(host["methods"].items()))
        + "\n}}"
        for name, host in hosts.items()
    )
    return "{\n" + ",\n".join(blocks) + "\n}\n"


def _methods(holder: Json) -> Iterator[Json]:
    for resource in holder.get("resources", {}).values():
        yield from resource.get("methods", {}).values()
        yield from _methods(resource)


def _facts(schemas: Json, method: Json) -> Json:
    query = {key: each for key, each in sorted(method.get("parameters", {}).items()) if each["location"] == "query"}
    facts = {
        "name": ".".join(method["id"].split(".")[-2:]),
        "parameters": {key: each.get("enum", []) for key, each in query.items()},
        "required": [key for key, each in query.items() if each.get("required")],
    }
    if method["id"].endswith(".list"):
        facts |= _list_facts(schemas, method, query.get("pageSize") or query.get("maxResults") or {})
    return {name: fact for name, fact in facts.items() if fact}


def _list_facts(schemas: Json, method: Json, size: Json) -> Json:
    reply = schemas[method["response"]["$ref"]]["properties"]
    arrays = sorted(key for key, each in reply.items() if "items" in each and key not in _PARTIAL)
    if not arrays:
        return {}
    key = min(arrays, key=lambda each: reply[each]["items"].get("type") == "string")
    texts = [method.get("description", ""), *(each.get("description", "") for each in method["parameters"].values())]
    return {
        "items": key,
        "kind": reply.get("kind", {}).get("default"),
        # An item that has a schema of its own is a summary.
        "summary": sorted(reply[key]["items"].get("properties", ())),
        "partial": next((each for each in _PARTIAL if each in reply), None),
        "default_size": int(size.get("default", 0)) or _number(_DEFAULT_SIZE, size),
        "largest_size": _number(_LARGEST_SIZE, size),
        "any_location": any(map(_ANY_LOCATION.search, texts)),
    }


def _number(pattern: re.Pattern[str], parameter: Json) -> int | None:
    found = pattern.search(parameter.get("description", ""))
    return int(found[1].replace(",", "")) if found else None
