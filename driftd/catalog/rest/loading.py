"""Load one service beside Compute when it is first needed, and find its kinds by name, type or path."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from threading import RLock

from driftd.catalog.index import Scope
from driftd.catalog.records import ServiceRecord, kind_records, service_records
from driftd.catalog.rest.kinds import ServiceKind, kinds_from
from driftd.catalog.rest.meaning import Given
from driftd.catalog.tree import Document

_QUOTA = 3000
"""A service whose module names no quota may be read this many times a minute."""


@dataclass(frozen=True)
class Service:
    record: ServiceRecord
    kinds: dict[str, ServiceKind]
    quota: int
    project_quota: int
    givers: Mapping[str, Callable[[Document], Given]]


_loaded: dict[str, Service] = {}
_lock = RLock()
"""States are read in parallel, and kinds are compared by identity, so a service must be loaded only once."""


def service(name: str) -> Service:
    if name not in _loaded:
        with _lock:
            _loaded[name] = _loaded.get(name) or _load(name)
    return _loaded[name]


def _load(name: str) -> Service:
    record, module = service_records()[name], f"driftd.catalog.services.{name}"
    said = vars(import_module(module)) if find_spec(module) else {}
    kinds = {
        kind.name: kind
        for full_name, each in kind_records(name).items()
        for kind in kinds_from(full_name, record.host, each, said.get("MEANINGS", {}))
    }
    quota = said.get("QUOTA", _QUOTA)
    return Service(record, kinds, quota, said.get("PROJECT_QUOTA", quota), said.get("GIVERS", {}))


@cache
def _services_by_type() -> dict[str, str]:
    return {type_name: name for name, record in service_records().items() for type_name in record.terraform_types}


def kind_of_type(type_name: str) -> tuple[ServiceKind, Scope] | None:
    """Return the kind of a Terraform type, or ``None`` if it is not covered."""
    kinds = service(name).kinds.values() if (name := _services_by_type().get(type_name)) else ()
    return next(((kind, kind.scopes[0]) for kind in kinds if type_name in kind.scopes[0].terraform_types), None)


def giver_of(type_name: str) -> Callable[[Document], Given] | None:
    """Return the function that reads a type's grants, if the module of a service with its prefix has one."""
    names = (name for name, record in service_records().items() if type_name.startswith(record.prefixes))
    return next(filter(None, (service(name).givers.get(type_name) for name in names)), None)


def kind_named(name: str) -> ServiceKind | None:
    start = name.partition(".")[0]
    return service(start).kinds.get(name) if start in service_records() else None


def kind_in(folder: str, part: str) -> ServiceKind:
    """Return the kind of the resources whose path is ``folder`` and a name, or of their parts. Raises KeyError."""
    host, _, path = folder[2:].partition("/")
    for name, record in service_records().items():
        for kind in service(name).kinds.values() if record.host == host else ():
            if not kind.part and kind.record.variables(f"{path}/name") is not None:
                return service(name).kinds[f"{kind.name}.{part}"] if part else kind
    raise KeyError(folder)
