"""Read raw state files, versions 3 and 4."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from driftd.model.errors import UnreadableError
from driftd.terraform.state.objects import NULL, Object, address_of, decode_attributes, role_of

_UNKNOWN = "74D93920-ED26-11E3-AC10-0800200C9A66"


class _Step(msgspec.Struct):
    value: str | dict[str, Any]


class _Instance(msgspec.Struct):
    index_key: int | str | None = None
    deposed: str | None = None
    attributes: msgspec.Raw = NULL
    attributes_flat: dict[str, str] | None = None
    sensitive_attributes: msgspec.Raw = NULL


class _Resource(msgspec.Struct):
    type: str
    name: str
    instances: list[_Instance] | None
    mode: str = "managed"
    module: str | None = None


class _Version4(msgspec.Struct):
    resources: list[_Resource] | None


def version_4(text: str) -> Iterator[Object]:
    for resource in msgspec.json.decode(text, type=_Version4).resources or ():
        for instance in resource.instances or ():
            flat = instance.attributes_flat
            yield Object(
                resource.type,
                address_of(resource.module, resource.mode, resource.type, resource.name, instance.index_key),
                role_of(resource.mode, instance.deposed),
                expand(flat) if flat else decode_attributes(resource.type, instance.attributes),
                _sensitive_paths(bytes(instance.sensitive_attributes)),
            )


@lru_cache(maxsize=256)
def _sensitive_paths(text: bytes) -> frozenset[str]:
    """Decode the marked paths. They are cached, since the provider marks the same ones in every resource of a type."""
    return frozenset(map(_dotted, msgspec.json.decode(text, type=list[list[_Step]] | None) or ()))


def _dotted(path: list[_Step]) -> str:
    keys = (step.value if isinstance(step.value, str) else step.value.get("value") for step in path)
    return ".".join(key for key in keys if isinstance(key, str))


class _FlatInstance(msgspec.Struct):
    attributes: dict[str, str] | None = None


class _FlatResource(msgspec.Struct):
    type: str
    primary: _FlatInstance | None = None
    deposed: list[_FlatInstance] | None = None


class _Module(msgspec.Struct):
    path: list[str]
    resources: dict[str, _FlatResource] | None = None


class _Version3(msgspec.Struct):
    modules: list[_Module] | None = None
    backend: dict[str, Any] | None = None


def version_3(text: str) -> Iterator[Object]:
    state = msgspec.json.decode(text, type=_Version3)
    if state.backend and not any(module.resources for module in state.modules or ()):
        raise UnreadableError(
            "holds only a backend's settings, not its state. Run `terraform state pull | driftd scan --state -`."
        )
    if state.modules is None:
        raise ValueError("Object missing required field `modules`")
    for module in state.modules:
        prefix = ".".join(f"module.{name}" for name in module.path[1:])
        for key, resource in (module.resources or {}).items():
            mode = "data" if key.startswith("data.") else "managed"
            name, _, index = key.removeprefix("data.").partition(".")[2].partition(".")
            address = address_of(prefix, mode, resource.type, name, int(index) if index.isdigit() else None)
            for position, instance in enumerate([resource.primary, *(resource.deposed or ())]):
                if instance is not None:
                    yield Object(resource.type, address, role_of(mode, position > 0), expand(instance.attributes or {}))


def expand(flat: Mapping[str, str]) -> dict[str, Any]:
    """Nest Terraform 0.11's flat attributes as later versions store them. Scalars stay strings."""
    return {
        key: children[""] if "" in children else _collection(children)
        for key, children in _grouped(flat).items()
        if _UNKNOWN not in (children.get(""), children.get("#"), children.get("%"))
    }


def _grouped(flat: Mapping[str, str]) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for path, value in flat.items():
        head, _, rest = path.partition(".")
        groups[head][rest] = value
    return groups


def _collection(flat: dict[str, str]) -> Any:
    entries = {key: value for key, value in flat.items() if key not in ("#", "%")}
    # A count of zero overrides children that were left behind.
    if flat.get("#") == "0":
        return []
    if flat.get("%") == "0":
        return {}
    # A set's members are numbered by hash, with `~` if computed. Old maps are counted by `#` too, or not at all.
    if "#" in flat and all(key.partition(".")[0].lstrip("~-").isdigit() for key in entries):
        members = sorted(_grouped(entries).items(), key=lambda member: int(member[0].lstrip("~")))
        return [m[""] if "" in m else expand(m) for _, m in members if m.get("") != _UNKNOWN]
    return {key: value for key, value in entries.items() if value != _UNKNOWN}
