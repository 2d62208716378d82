"""From the objects of a state or plan to the claims that they make."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from driftd.catalog import TERRAFORM_TYPES, is_kind
from driftd.catalog.instances import TEMPLATES
from driftd.catalog.shared_fields import SHARED_FIELDS
from driftd.model.findings import Basis
from driftd.model.refs import GLOBAL, Ref, localise, parse_link
from driftd.model.resources import Claim, Role, SharedField, State
from driftd.terraform.objects import Object

_IDENTITY = frozenset({"self_link", "id", "project", "zone", "region", "name", "effective_labels"})
_NONE_INHERITED: Mapping[str, str] = {}


def to_state(objects: Iterable[Object], source: str, basis: Basis, lineage: str | None, serial: int | None) -> State:
    claims: list[Claim] = []
    shared_fields: list[SharedField] = []
    projects: set[str | None] = set()
    mentioned: set[str | None] = set()
    unclaimed: Counter[str] = Counter()
    recorded: dict[str, set[str]] = defaultdict(set)
    unidentified: list[str] = []
    ids_by_number: dict[str, str] = {}
    for item in objects:
        ref, project = None, _project(item.attributes)
        if item.exists and item.type in TERRAFORM_TYPES:
            kind, _ = TERRAFORM_TYPES[item.type]
            if ref := _identity(item, project):
                claims.append(_claim(item, ref, source, basis))
            elif item.role is not Role.DATA or kind is TEMPLATES:
                unidentified.append(item.address)
            if item.role is Role.MANAGED:
                recorded[item.type].update(item.attributes)
        if item.exists and item.role is Role.MANAGED and item.type in SHARED_FIELDS:
            shared_fields.extend(SHARED_FIELDS[item.type](item.attributes))
        if ref is None and item.role is Role.MANAGED:
            unclaimed[item.type] += 1
        project = ref.project if ref else project
        if (number := _text(item.attributes, "project")).isdigit() and not project.isdigit():
            ids_by_number[number] = project
        mentioned.add(project)
        if item.exists and _is_managed_compute(item):
            projects.add(project)
    if ids_by_number:
        # A provider that is given a project's number records that, except in links that came from the API.
        projects, mentioned = ({ids_by_number.get(p or "", p) for p in each} for each in (projects, mentioned))
        shared_fields = [_with_project_ids(shared, ids_by_number) for shared in shared_fields]
    return State(
        source=source,
        basis=basis,
        lineage=lineage,
        serial=serial,
        claims=tuple(claims),
        shared_fields=tuple(shared_fields),
        projects=frozenset(filter(None, projects)),
        mentioned_projects=frozenset(filter(None, mentioned)),
        unclaimed=unclaimed,
        unread_attributes={
            name: frozenset(keys - TERRAFORM_TYPES[name][0].state_keys - _IDENTITY) for name, keys in recorded.items()
        },
        unidentified=tuple(unidentified),
    )


def _with_project_ids(shared: SharedField, ids_by_number: Mapping[str, str]) -> SharedField:
    def respelled(text: str) -> str:
        return re.sub(r"(?<=^projects/)\d+(?=/)", lambda number: ids_by_number.get(number[0], number[0]), text)

    member = shared.member and type(shared.member)(respelled(shared.member))
    return SharedField(Ref(respelled(shared.subject)), shared.field, member)


def _is_managed_compute(item: Object) -> bool:
    # A grant on a shared subnetwork or image does not make its project ours to judge.
    return item.role is not Role.DATA and item.type.startswith("google_compute_") and "_iam_" not in item.type


def _text(attributes: Mapping[str, Any], key: str) -> str:
    value = attributes.get(key)
    return value if isinstance(value, str) else ""


def _project(attributes: Mapping[str, Any]) -> str:
    named = (_text(attributes, "project") or _text(attributes, "project_id")).removeprefix("projects/")
    link = parse_link(_text(attributes, "self_link"))
    return localise(link, named or link.project).project if link else named


def _identity(item: Object, project: str) -> Ref | None:
    kind, scope = TERRAFORM_TYPES[item.type]
    for key in ("self_link", "id"):
        link = parse_link(_text(item.attributes, key), project)
        if link and is_kind(link, kind):
            return localise(link, project or link.project)
    # A create that failed part-way records no link.
    name = _text(item.attributes, "name")
    location = _text(item.attributes, scope.type.removesuffix("s")).rpartition("/")[2]
    place = GLOBAL if scope.type == GLOBAL else f"{scope.type}/{location}"
    return parse_link(f"{place}/{kind.collection}/{name}", project)


def _claim(item: Object, ref: Ref, source: str, basis: Basis) -> Claim:
    kind, _ = TERRAFORM_TYPES[item.type]
    inherited = item.attributes.get("effective_labels") if item.type in kind.inherits_labels else None
    try:
        resource = kind.from_state(ref, item.attributes)
        inherited_labels = msgspec.convert(inherited, dict[str, str]) if inherited else _NONE_INHERITED
    except ValueError as error:
        raise ValueError(f"{item.address} has an attribute of the wrong type") from error
    return Claim(
        resource=resource,
        type=item.type,
        address=item.address,
        source=source,
        role=item.role,
        basis=basis,
        owns_all_labels="effective_labels" not in item.attributes,
        inherited_labels=inherited_labels,
        sensitive=frozenset(
            path.removeprefix("terraform_").removeprefix("effective_")
            for path in item.sensitive
            # The provider marks every encryption key, set or not, which would mask the whole block around it.
            if "." not in path
            or path.startswith("labels.")
            or not any(f"{path}.".startswith(f"{out}.") for out in kind.left_out)
        ),
    )
