"""What an apply does about a field that has changed in the cloud. It is true of the newest provider that was probed."""

from collections.abc import Container
from functools import cache
from importlib.resources import files

import msgspec

from driftd.catalog.compute.networks import keeps_lone_range as keeps_lone_range
from driftd.catalog.registry import KINDS, TERRAFORM_TYPES
from driftd.catalog.tree import Block, Node


class _Applies(msgspec.Struct, frozen=True):
    """Each holds dotted paths, without indices."""

    computed: frozenset[str] = frozenset()
    replacing: frozenset[str] = frozenset()


_NEITHER = _Applies()


@cache
def _by_type() -> dict[str, _Applies]:
    data = (files(__package__) / "data" / "applies.json").read_bytes()
    by_type = msgspec.json.decode(data, type=dict[str, _Applies])
    return by_type | {alias: by_type[name] for kind in KINDS.values() for alias, name in kind.aliases.items()}


def paths_to(type_name: str, field: str) -> list[str]:
    """The path of each block around a change's field, and last its own. Indices and a map's keys are left out."""
    node: Node = TERRAFORM_TYPES[type_name][0].attributes
    paths: list[str] = []
    for step in field.split("."):
        if isinstance(node, Block) and step in node.places:
            node = node.children[node.places[step]]
            paths.append(f"{paths[-1]}.{step}" if paths else step)
    return paths


def is_computed(type_name: str, path: str) -> bool:
    """Whether this attribute or block keeps its live value where the configuration leaves it out."""
    return path in _by_type().get(type_name, _NEITHER).computed


def may_be_left(type_name: str, field: str, configured: Container[str] = ()) -> bool:
    """Whether an apply may only copy this field into state, given the paths that the configuration is known to set."""
    return any(is_computed(type_name, path) and path not in configured for path in paths_to(type_name, field))


def forces_replacement(type_name: str, field: str) -> bool:
    """Whether the provider can put this field back only by deleting the resource and creating it again."""
    return not _by_type().get(type_name, _NEITHER).replacing.isdisjoint(paths_to(type_name, field)[-1:])
