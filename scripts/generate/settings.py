"""driftd's settings as a JSON schema that describes how they are written, where pydantic's describes the result."""

from typing import Any

from driftd import Config
from driftd.catalog.records import service_records

Schema = dict[str, Any]

_DURATION = r"([0-9]+(\.[0-9]+)?(ms|[smhd]))+"
_CONSTRAINTS = ("type", "enum", "pattern", "minLength", "minimum", "maximum", "required")


def config_schema() -> Schema:
    schema = Config.model_json_schema()
    written = _as_written(schema, schema["$defs"])
    # A state may be its source alone, and a repository its path.
    for name in ("states", "repos"):
        written["properties"][name]["items"]["type"] = ["object", "string"]
    # Helm can drop a null, which would leave the default.
    written["properties"]["changes"]["properties"]["poll"]["pattern"] = f"^(never|{_DURATION})$"
    services, names = written["properties"]["services"], list(service_records())
    services |= {"type": [*services["type"], "string"], "pattern": "^auto$", "minItems": 1}
    services["items"] = {"enum": ["compute", *names]}
    written["properties"]["endpoints"]["propertyNames"] = {"enum": names}
    return written


def _as_written(schema: Schema, definitions: dict[str, Schema]) -> Schema:
    """Flat, with no $ref or anyOf, since Helm would report a mistake once for each branch."""
    if "$ref" in schema:
        return _as_written(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _either([_as_written(branch, definitions) for branch in schema["anyOf"]])
    if schema.get("format") == "duration":
        return {"type": "string", "pattern": f"^{_DURATION}$"}

    written = {key: schema[key] for key in _CONSTRAINTS if key in schema}
    for key in ("items", "additionalProperties"):
        if key in schema:
            written[key] = schema[key] if isinstance(schema[key], bool) else _as_written(schema[key], definitions)
    if "properties" in schema:
        written["properties"] = {}
        for name, field in schema["properties"].items():
            # A null is read as the default.
            null = [] if name in schema.get("required", ()) else [{"type": "null"}]
            written["properties"][name] = _either([_as_written(field, definitions), *null])
    return written


def _either(branches: list[Schema]) -> Schema:
    """For branches of different types, whose constraints then do not touch each other."""
    merged = {key: value for branch in branches for key, value in branch.items()}
    kinds = [branch["type"] for branch in branches]
    merged["type"] = sorted({name for kind in kinds for name in ([kind] if isinstance(kind, str) else kind)})
    if "enum" in merged and "null" in merged["type"] and None not in merged["enum"]:
        merged["enum"] = [*merged["enum"], None]
    return merged
