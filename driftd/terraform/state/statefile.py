"""Read raw state files, versions 3 and 4."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from driftd.model.errors import UnreadableError
from driftd.terraform.state.flatmap import expand
from driftd.terraform.state.objects import NULL, Object, address_of, decode_attributes, role_of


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
