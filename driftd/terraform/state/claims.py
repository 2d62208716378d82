"""Turn the objects of a state or plan into claims on resources."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import msgspec

from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.entry import Kind, Neighbours
from driftd.catalog.grants import principal
from driftd.catalog.registry import TERRAFORM_TYPES, outlives_destroy
from driftd.compare.setters import PARTIAL_TYPES, SETTER_TYPES, is_reported_on_parent, shared_fields_of
from driftd.model.findings import Basis
from driftd.model.refs import ORGANIZATION, Ref
from driftd.model.resources import Claim, Deletion, Role, SharedField, State
from driftd.terraform.state.objects import Object, identity, project_of, text_of

_IDENTITY = frozenset({"self_link", "id", "project", "zone", "region", "name", "effective_labels"})
_NONE_INHERITED: Mapping[str, str] = {}


def to_state(objects: Iterable[Object], source: str, basis: Basis, lineage: str | None, serial: int | None) -> State:
    claims: list[Claim] = []
    shared_fields: list[SharedField] = []
    projects: set[str] = set()
    mentioned: set[str] = set()
    unclaimed: list[tuple[str, str]] = []
    recorded: dict[str, set[str]] = defaultdict(set)
    unidentified: list[str] = []
    project_ids: dict[str, str] = {}
    deletions: list[Deletion] = []
    neighbours: Neighbours = {}
    for item in objects:
        ref, project, shares = None, project_of(item.attributes), []
        if item.exists and item.role is Role.MANAGED and item.type in SETTER_TYPES:
            shared_fields.extend(shares := list(shared_fields_of(item.type, item.attributes)))
        if item.exists and item.type in TERRAFORM_TYPES:
            kind, _ = TERRAFORM_TYPES[item.type]
            if ref := identity(item.type, item.attributes, project):
                mentioned.add(own := ref.project)
                claims.append(_claim(item, ref, source, basis, shares, neighbours))
            # Old providers record too little of some parts. Neither those nor deleted objects can hide an orphan.
            elif kind.is_listed and not item.is_deleted and (item.role is not Role.DATA or kind is TEMPLATES):
                unidentified.append(item.address)
            if item.role is Role.MANAGED:
                recorded[item.type].update(item.attributes)
            # A part's parent may be in another project. The part does not bring that project into the scan.
            project = own if ref and not kind.parent else project
        if ref is None and item.role is Role.MANAGED:
            unclaimed.append((item.type, item.address))
        if item.is_deleted:
            deletions.append(Deletion(item.type, item.address, source, project))
        if (number := text_of(item.attributes, "project")).isdigit() and not project.isdigit():
            project_ids[number] = project
        if item.type == "google_project" and project and (number := text_of(item.attributes, "number")).isdigit():
            project_ids[number] = project
        mentioned.add(project)
        if item.exists and _is_managed_compute(item):
            projects.add(project)
    state = State(
        source=source,
        basis=basis,
        lineage=lineage,
        serial=serial,
        claims=tuple(claims),
        shared_fields=tuple(shared_fields),
        projects=frozenset(projects - {"", ORGANIZATION}),
        mentioned_projects=frozenset(mentioned - {""}),
        unclaimed=Counter(name for name, _ in unclaimed),
        unclaimed_addresses=tuple(address for _, address in unclaimed),
        unread_attributes={
            name: frozenset(keys - TERRAFORM_TYPES[name][0].state_keys - _IDENTITY) for name, keys in recorded.items()
        },
        unidentified=tuple(unidentified),
        project_ids=project_ids,
        deletions=tuple(deletions),
    )
    return with_project_ids(state, project_ids) if project_ids else state


def _is_managed_compute(item: Object) -> bool:
    # A grant on a shared subnetwork or image does not bring its project into the scan.
    return item.role is not Role.DATA and item.type.startswith("google_compute_") and "_iam_" not in item.type


def _claim(
    item: Object, ref: Ref, source: str, basis: Basis, shares: Sequence[SharedField], neighbours: Neighbours
) -> Claim:
    kind, _ = TERRAFORM_TYPES[item.type]
    inherited = item.attributes.get("effective_labels") if item.type in kind.inherits_labels else None
    try:
        resource = kind.from_state(ref, item.attributes, is_compared=item.role is not Role.DATA, neighbours=neighbours)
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
        sensitive=_masked_paths(kind, item.sensitive),
        key_secrets=_key_secrets(kind, item) if item.sensitive else (),
        is_partial=item.type in PARTIAL_TYPES,
        outlives_destroy=item.type in PARTIAL_TYPES or outlives_destroy(item.type),
        configured=item.configured,
        written=item.written,
        default_labels=_default_labels(item),
        shown_on=tuple(share.subject for share in shares) if shares and is_reported_on_parent(item.type) else (),
    )


def _key_secrets(kind: Kind, item: Object) -> tuple[str, ...]:
    marked = (
        (text_of(item.attributes, name) for name in kind.part.private if name in item.sensitive) if kind.part else ()
    )
    return tuple(principal(text) for text in marked if text)


def _default_labels(item: Object) -> frozenset[str]:
    every, own = item.attributes.get("terraform_labels"), item.attributes.get("labels")
    return _interned(frozenset(every).difference(own or ()) if isinstance(every, dict) else frozenset())


@lru_cache(maxsize=1024)
def _interned(keys: frozenset[str]) -> frozenset[str]:
    """Return one object for all equal sets of keys, which saves memory."""
    return keys


@lru_cache(maxsize=1024)
def _masked_paths(kind: Kind, marked: frozenset[str]) -> frozenset[str]:
    return frozenset(
        path.removeprefix("terraform_").removeprefix("effective_")
        for path in marked
        # The provider marks every encryption key, set or not, which would mask the whole block around it.
        if "." not in path
        or path.startswith("labels.")
        or not any(f"{path}.".startswith(f"{out}.") for out in kind.left_out)
    )


def numbers_in(state: State) -> set[str]:
    """Return the numbers that stand for projects in which the state manages something."""
    return set(filter(str.isdigit, state.touched_projects))


def with_project_ids(state: State, ids: Mapping[str, str]) -> State:
    """Return the state with each of these numbers replaced by its project's ID.

    A provider that is given a project's number records the number, except in links that came from the API.
    """

    def respelled(text: str) -> str:
        return re.sub(r"(?<=^projects/)\d+(?=/|$)", lambda number: ids.get(number[0], number[0]), text)

    def claim_with_ids(claim: Claim) -> Claim:
        if claim.ref.project not in ids:
            return claim
        resource = msgspec.structs.replace(claim.resource, ref=Ref(respelled(claim.ref)))
        return msgspec.structs.replace(
            claim, resource=resource, shown_on=tuple(Ref(respelled(ref)) for ref in claim.shown_on)
        )

    def shared_with_ids(shared: SharedField) -> SharedField:
        member = shared.member and type(shared.member)(respelled(shared.member))
        return SharedField(Ref(respelled(shared.subject)), shared.field, member)

    return replace(
        state,
        claims=tuple(map(claim_with_ids, state.claims)),
        shared_fields=tuple(map(shared_with_ids, state.shared_fields)),
        project_ids={**state.project_ids, **ids},
        projects=frozenset(ids.get(project, project) for project in state.projects),
        mentioned_projects=frozenset(ids.get(project, project) for project in state.mentioned_projects),
    )
