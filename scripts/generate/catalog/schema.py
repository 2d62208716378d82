"""The provider's account of its resource types, flattened to one entry for each attribute."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tests.e2e.terraform import Terraform

PREFIX = "google_compute_"
BLOCKS = ("block", "list", "set")
_SCALARS = {"string": "text", "number": "number", "bool": "flag"}


@dataclass(frozen=True)
class Attribute:
    type: str
    """The type is ``text``, ``number``, ``flag``, ``texts``, ``map``, or one of BLOCKS."""
    configurable: bool = True
    required: bool = False
    computed: bool = False
    sensitive: bool = False


@dataclass(frozen=True)
class ResourceType:
    name: str
    version: int
    attributes: dict[str, Attribute]
    """The keys are dotted paths."""

    @property
    def scope(self) -> str:
        """Guess the scope from the attributes. A global template has a `region` too, so a URL is surer."""
        return next((f"{key}s" for key in ("zone", "region") if key in self.attributes), "global")


def provider_schema(terraform: Terraform) -> dict[str, Any]:
    [provider] = json.loads(terraform.run("providers", "schema", "-json").stdout)["provider_schemas"].values()
    return provider


def resource_types(provider: dict[str, Any], prefix: str | tuple[str, ...] = PREFIX) -> dict[str, ResourceType]:
    return {
        name: ResourceType(name, schema["version"], dict(sorted(_in_block(schema["block"], ""))))
        for name, schema in sorted(provider["resource_schemas"].items())
        if name.startswith(prefix)
    }


def _in_block(block: dict[str, Any], prefix: str) -> Iterator[tuple[str, Attribute]]:
    for name, entry in block.get("attributes", {}).items():
        flags = {key: bool(entry.get(key)) for key in ("required", "computed", "sensitive")}
        own = Attribute("", configurable=bool(entry.get("optional") or entry.get("required")), **flags)
        yield from _of_type(entry["type"], prefix + name, own)
    for name, nested in block.get("block_types", {}).items():
        is_single = nested.get("max_items") == 1 or nested["nesting_mode"] == "single"
        is_required = bool(nested.get("min_items"))
        yield prefix + name, Attribute("block" if is_single else nested["nesting_mode"], required=is_required)
        yield from _in_block(nested["block"], f"{prefix}{name}.")


def _of_type(type_: Any, path: str, own: Attribute) -> Iterator[tuple[str, Attribute]]:
    match type_:
        # Older providers declare some blocks as lists of objects, whose fields have no flags of their own.
        case ["list" | "set" as mode, ["object", fields]]:
            yield path, replace(own, type=mode)
            for name, field in fields.items():
                yield from _of_type(field, f"{path}.{name}", Attribute("", own.configurable))
        case ["list" | "set", _]:
            yield path, replace(own, type="texts")
        case ["map", _]:
            yield path, replace(own, type="map")
        case _:
            yield path, replace(own, type=_SCALARS[type_])
