"""How a configuration spells what the catalog has normalised, and which values cannot be spelled again."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from driftd.catalog import values
from driftd.catalog.overrides import Override
from driftd.catalog.registry import TERRAFORM_TYPES, is_service_type
from driftd.model.changes import Value
from driftd.model.refs import LINK_ROOT, Ref, relative_link


class UnwritableError(Exception):
    """No HCL can be given that is sure to be right and to hold no secret."""


def self_link(value: Any) -> Any:
    """The provider keeps a link as the API gives it, and not every attribute takes a shorter form as the same."""
    return LINK_ROOT + value if isinstance(value, Ref) else value


def _never(_: Any) -> Any:
    raise UnwritableError


def _free_text(text: str) -> str:
    """Refuse text that looks like a link, since the catalog has dropped its host and query."""
    return _never(text) if relative_link(text) else text


def _scope(name: str) -> str:
    """Spell an OAuth scope in full. The catalog keeps only its last part."""
    if name in ("openid", "email", "profile"):
        return name
    return f"https://www.googleapis.com/auth/{name}" if name else _never(name)


# Each of these tables has globs of `KIND:PATH`, separated by spaces.
_SPELLED: dict[str, Callable[[Any], Any]] = {
    "*description": _free_text,
    "*:service_account.scopes": _scope,
    "targetPools:instances": lambda vm: f"{vm.location}/{vm.name}",
    # The catalog reduces these links to a name, and a configuration may give the name too.
    "*:machine_type *:guest_accelerator.type *:distribution_policy_zones disks:type routes:next_hop_gateway "
    "networkEndpointSets:*.instance": str,
    # The catalog keeps these as a digest, as a list of grants, and as a flag that the resource exists.
    "sslCertificates:certificate *iamPolicies:policy_data projects:shared_vpc_host": _never,
    # The catalog keeps this JSON text as a list of columns.
    "*.tables:schema": _never,
    # This is an address or a name, and the catalog does not keep which.
    "routes:next_hop_ilb": _never,
    # It conflicts with `initialize_params`, which most configurations have.
    "instances:boot_disk.source": _never,
}
_ASSIGNED = "instances:*.nat_ip"
_NOT_EMPTY_BY_DEFAULT = (
    "*.capacity_scaler *:boot_disk.auto_delete *.enable_vtpm *.enable_integrity_monitoring *:log_config.sample_rate "
    "*.signed_url_cache_max_age_sec"
)
_CONFLICTING = "instanceGroupManagers:*fixed instanceGroupManagers:*percent *_health_check.port *:backend.max_*"


@dataclass(frozen=True)
class Spelling:
    """How a configuration writes one attribute or block of one Terraform type."""

    member: Callable[[Any], Any]
    """Spells a value, or one member of a set. Raises UnwritableError."""
    is_required: bool
    is_absent: bool
    """This Terraform type lacks the attribute. It belongs to a related type, or to an older provider."""
    is_assigned: bool
    """Google may have chosen the value for now, so a configuration must not pin it."""
    needs_empty: bool
    """An empty value must be written out, because the provider would otherwise use a default that is not empty."""
    conflicts: bool
    """The provider rejects this attribute beside one of its siblings, so it is left out when it is empty."""

    def of(self, value: Value) -> Value:
        return tuple(map(self.member, value)) if isinstance(value, tuple) else value and self.member(value)


class _Schema(msgspec.Struct, frozen=True):
    required: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()


@cache
def _schemas() -> dict[str, _Schema]:
    data = (files("driftd.catalog") / "data" / "schemas.json").read_bytes()
    schemas = defaultdict(_Schema, msgspec.json.decode(data, type=dict[str, _Schema]))
    schemas["google_compute_instance_from_machine_image"] = schemas["google_compute_instance_from_template"]
    return schemas


def _schema_of(type_name: str) -> _Schema:
    if not is_service_type(type_name):
        return _schemas()[type_name]
    # Imported here, so that a scan of Compute alone loads nothing of the other services.
    from driftd.catalog.records import type_records

    kind = TERRAFORM_TYPES[type_name][0]
    return _Schema(type_records(kind.service)[kind.aliases.get(type_name, type_name)].required)


def _is_in(text: str, globs: str) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs.split())


@cache
def required_in(type_name: str, block: str) -> frozenset[str]:
    """Return the names that a nested block must set."""
    paths = (path.rpartition(".") for path in _schema_of(type_name).required)
    return frozenset(name for parent, _, name in paths if parent == block)


@cache
def spelling(type_name: str, path: str) -> Spelling:
    """Look up how an attribute is written. ``path`` is dotted, and has no indices."""
    kind, schema = TERRAFORM_TYPES[type_name][0].name, _schema_of(type_name)
    is_name = any(
        isinstance(entry, Override) and entry.convert is values.as_name and _is_in(path, globs)
        for globs, entry in TERRAFORM_TYPES[type_name][0].overrides.items()
    )
    key = f"{kind}:{path}"
    spelled = (spell for globs, spell in _SPELLED.items() if _is_in(key, globs))
    return Spelling(
        member=next(spelled, _never if is_name else self_link),
        is_required=path in schema.required,
        is_absent=path in schema.absent,
        is_assigned=_is_in(key, _ASSIGNED),
        needs_empty=_is_in(key, _NOT_EMPTY_BY_DEFAULT),
        conflicts=_is_in(key, _CONFLICTING),
    )
