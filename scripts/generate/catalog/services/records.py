"""The files of ``data/services/``, in the form that ``driftd.catalog.records`` reads."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scripts.generate.catalog import api, facts, index
from scripts.generate.catalog.applies import Trials
from scripts.generate.catalog.probe import NEWEST, OLDEST, Probe
from scripts.generate.catalog.schema import ResourceType
from scripts.generate.catalog.services.calls import Collection, collections
from scripts.generate.catalog.services.covered import SERVICES
from scripts.generate.catalog.services.probe import probe, started

DATA = index.DATA / "services"
APPLIES = {service: DATA / service / "applies.json" for service in SERVICES}

_GRANTS = ("member", "binding", "policy", "audit_config")


def learn() -> dict[Path, str]:
    with tempfile.TemporaryDirectory() as newest, tempfile.TemporaryDirectory() as oldest:
        return files(probe(NEWEST, Path(newest)), probe(OLDEST, Path(oldest)))


def learn_applies(only: Sequence[str] = ()) -> dict[Path, str]:
    """Return what an apply does about each attribute, of all services or ``only`` these. All take minutes of CPU."""
    written = {}
    with tempfile.TemporaryDirectory() as folder, started(NEWEST, Path(folder)) as (provider, _, types):
        for service in only or SERVICES:
            own = [each for each in collections() if each.service_name == service]
            names = [each.terraform_type for each in own if not each.kind.only_grants]
            names += [name for each in own for name in _grant_types(each, types).values()]
            written[APPLIES[service]] = index.one_a_line(
                {
                    name: Trials(provider, types[name]).effects() | {"required": index.required(types[name])}
                    for name in names
                }
            )
    return written


def files(newest: Probe, oldest: Probe) -> dict[Path, str]:
    written, services = {}, {}
    for service in SERVICES:
        own = [each for each in collections() if each.service_name == service]
        kinds = {}
        for each in own:
            attributes = {} if each.kind.only_grants else _attributes(each.terraform_type, newest, oldest)
            kinds[each.name] = _kind(each, own, attributes, newest)
            if attributes:
                written[DATA / f"{each.name.replace('.', '/')}.json"] = index.one_a_line(attributes)
        written[DATA / service / "index.json"] = index.one_a_line(kinds)
        services[service] = _service(own[0], list(kinds.values()))
    return written | {DATA / "index.json": index.one_a_line(services)}


def _attributes(type_name: str, newest: Probe, oldest: Probe) -> dict[str, facts.Fact]:
    older = [oldest.readings[type_name]] if type_name in oldest.readings else []
    return index.attributes_of(newest, [newest.readings[type_name]], older)


def _service(first: Collection, kinds: list[dict[str, Any]]) -> dict[str, Any]:
    service, grants = first.service, [kind["grants"] for kind in kinds if "grants" in kind]
    calls = [
        each[key] for each in (*kinds, *grants) for key in ("get", "listing", "permission_test", "read") if key in each
    ]
    types = [name for kind in kinds for name in kind.get("terraform_types", ())]
    return {
        "title": service.title,
        "host": first.host,
        "root": first.root,
        "audit_name": f"{service.iam_name or service.api}.googleapis.com",
        "prefixes": [f"google_{prefix}" for prefix in service.prefixes],
        "terraform_types": sorted([*types, *(name for each in grants for name in each["terraform_types"].values())]),
        "permissions": sorted({call["permission"] for call in calls}),
    }


def _kind(own: Collection, kin: list[Collection], attributes: dict[str, facts.Fact], newest: Probe) -> dict[str, Any]:
    kind, reading = own.kind, newest.readings.get(own.terraform_type)
    above = _shape(own.list_path.rpartition("/")[0])
    labels = reading and kind.labels in attributes and facts.labels(reading, kind.labels)
    return api.given(
        path=kind.path,
        terraform_types=not kind.only_grants and [own.terraform_type],
        state_paths=not kind.only_grants and _state_paths(own, newest.types[own.terraform_type]),
        parent=next((each.name for each in kin if _shape(each.kind.path) == above), None),
        get=own.get(),
        listing=own.listing(),
        permission_test=kind.permission_test,
        labels=labels,
        labels_attribute=labels and kind.labels,
        grants=_grants(own, newest.types),
    )


def _state_paths(own: Collection, resource_type: ResourceType) -> list[str]:
    """Prefer the ID. Fall back on the attributes, where they are the path's variables."""
    if own.kind.state_path:
        return [own.kind.state_path]
    variables = set(re.findall(r"\{\+?(\w+)\}", own.kind.path)) - {"project_number"}
    return ["{+id}", own.kind.path] if variables <= resource_type.attributes.keys() else ["{+id}"]


def _grants(own: Collection, types: dict[str, ResourceType]) -> dict[str, Any] | None:
    if not (names := _grant_types(own, types)):
        return None
    required = [path for path, each in types[names["policy"]].attributes.items() if each.required]
    return api.given(
        terraform_types=names,
        named_by=[path for path in required if path != "policy_data"],
        state_paths=[own.kind.grant_path],
        read=own.policy(),
    )


def _grant_types(own: Collection, types: dict[str, ResourceType]) -> dict[str, str]:
    return {form: name for form in _GRANTS if (name := f"{own.terraform_type}_iam_{form}") in types}


def _shape(template: str) -> str:
    return re.sub(r"\{[^}]+\}", "*", template)
