"""The provider's own account of its resource types."""

import json


def schemas_of(terraform):
    """By type, each dotted path and whether a configuration can set it."""
    [provider] = json.loads(terraform.run("providers", "schema", "-json").stdout)["provider_schemas"].values()
    return {
        name: dict(_paths(schema["block"]))
        for name, schema in provider["resource_schemas"].items()
        if name.startswith(("google_compute_", "google_container_"))
    }


def _paths(block, prefix=""):
    for name, attribute in block.get("attributes", {}).items():
        is_configurable = bool(attribute.get("optional") or attribute.get("required"))
        yield prefix + name, is_configurable
        # Older providers declare some blocks as lists of objects, whose fields have no flags of their own.
        yield from ((path, is_configurable) for path in _fields(attribute["type"], f"{prefix}{name}."))
    for name, nested in block.get("block_types", {}).items():
        yield prefix + name, True
        yield from _paths(nested["block"], f"{prefix}{name}.")


def _fields(type_, prefix):
    match type_:
        case ["list" | "set", element]:
            yield from _fields(element, prefix)
        case ["object", fields]:
            for name, field in fields.items():
                yield prefix + name
                yield from _fields(field, f"{prefix}{name}.")
