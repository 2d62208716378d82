"""Turn the objects of a state or plan into claims on resources."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import msgspec

from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.entry import Kind, Neighbours
from driftd.catalog.grants import RECORDED, members, principal
from driftd.catalog.registry import TERRAFORM_TYPES, giver_of, is_service_type
from driftd.compare.setters import PARTIAL_TYPES, SETTER_TYPES, is_reported_on_parent, shared_fields_of
from driftd.model.findings import Basis
from driftd.model.refs import MEMBERS, ORGANIZATION, Ref, ServiceRef
from driftd.model.resources import Claim, Deletion, Role, SharedField, State, once_per_state
from driftd.terraform.state.objects import Object, identity, project_of, text_of

_IDENTITY = frozenset({"self_link", "id", "project", "zone", "region", "name", "effective_labels"})
_NUMBER = re.compile(r"projects/(\d+)/")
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
        if giver_of(item.type) and item.exists and item.role is Role.MANAGED:
            shared_fields.extend(_grants_given(item))
        if is_service_type(item.type):
            if claim := _service_claim(item, source, basis, neighbours):
                claims.append(claim)
                recorded[item.type].update(item.attributes)
                mentioned.add((ref := claim.ref).project)
                project_ids |= _numbered(item, ref)
        elif item.exists and item.type in TERRAFORM_TYPES:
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
    state = with_project_ids(state, project_ids) if project_ids else state
    return with_homes(state, homes_in(state))


def _is_managed_compute(item: Object) -> bool:
    # A grant on a shared subnetwork or image does not bring its project into the scan.
    return item.role is not Role.DATA and item.type.startswith("google_compute_") and "_iam_" not in item.type


def _grants_given(item: Object) -> Iterator[SharedField]:
    """Yield each grant that an object gives. One that cannot be read gives none."""
    giver = giver_of(item.type)
    assert giver is not None
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        whole, bindings, is_record = giver(item.attributes)
        field = RECORDED if is_record else MEMBERS
        yield from (SharedField(ServiceRef(whole), field, key) for key, _ in members({"bindings": bindings}))


def _service_claim(item: Object, source: str, basis: Basis, neighbours: Neighbours) -> Claim | None:
    """An object that cannot be read counts as not compared. It must not cost the scan the rest of its state."""
    # A plan's word that it was deleted needs no access to the service, so that stays a ``Deletion``.
    is_there = item.exists and not item.is_deleted
    if is_there and item.role is not Role.DATA and (ref := identity(item.type, item.attributes, "")):
        with suppress(ValueError):
            return _claim(item, ref, source, basis, (), neighbours)
    return None


def _numbered(item: Object, ref: Ref) -> dict[str, str]:
    """Return the ID of an object's project by its number, if the object's own path is recorded in both forms."""
    project = text_of(item.attributes, "project") if ref.project.isdigit() else ref.project
    paths = (_NUMBER.match(text_of(item.attributes, key)) for key in ("id", "name"))
    is_named = project not in ("", ORGANIZATION) and not project.isdigit() and "/" not in project
    return {path[1]: project for path in paths if path} if is_named else {}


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
        outlives_destroy=item.type in PARTIAL_TYPES or kind.outlives_destroy(item.attributes),
        configured=item.configured,
        written=item.written,
        default_labels=_default_labels(kind, item),
        shown_on=tuple(share.subject for share in shares) if shares and is_reported_on_parent(item.type) else (),
    )


def _key_secrets(kind: Kind, item: Object) -> tuple[str, ...]:
    marked = (
        (text_of(item.attributes, name) for name in kind.part.private if name in item.sensitive) if kind.part else ()
    )
    return tuple(principal(text) for text in marked if text)


def _default_labels(kind: Kind, item: Object) -> frozenset[str]:
    every, own = item.attributes.get("terraform_labels"), item.attributes.get(kind.labels_attribute)
    return _interned(frozenset(every).difference(own or ()) if isinstance(every, dict) else frozenset())


@lru_cache(maxsize=1024)
def _interned(keys: frozenset[str]) -> frozenset[str]:
    """Return one object for all equal sets of keys, which saves memory."""
    return keys


@lru_cache(maxsize=1024)
def _masked_paths(kind: Kind, marked: frozenset[str]) -> frozenset[str]:
    return frozenset(
        re.sub(rf"^{kind.labels_attribute}\b", "labels", path).removeprefix("terraform_").removeprefix("effective_")
        for path in marked
        # The provider marks every encryption key, set or not, which would mask the whole block around it.
        if "." not in path
        or path.startswith(f"{kind.labels_attribute}.")
        or not any(f"{path}.".startswith(f"{out}.") for out in kind.left_out)
    )


def numbers_in(state: State) -> set[str]:
    """Return the numbers that stand for projects in which the state manages something of Compute's."""
    return set(filter(str.isdigit, state.compute_projects))


@once_per_state
def homes_in(state: State) -> dict[Ref, str]:
    """Return the project of each resource whose path has none, or ``ORGANIZATION`` if only its grants are here."""
    wholes = (claim.ref.whole for claim in state.service_claims)
    homes: dict[Ref, str] = {}
    for whole in wholes:
        if isinstance(whole, ServiceRef) and not whole.has_project_in_path:
            homes[whole] = homes.get(whole, ORGANIZATION) if whole.project == ORGANIZATION else whole.project
    return homes


def with_homes(state: State, homes: Mapping[Ref, str]) -> State:
    """Return the state with each grant in the project of its parent, which the grant's own entry may not name."""

    def placed(claim: Claim) -> Claim:
        if (home := homes.get(claim.ref.whole, claim.ref.project)) == claim.ref.project:
            return claim
        resource = msgspec.structs.replace(claim.resource, ref=claim.ref.in_project(home))
        return msgspec.structs.replace(claim, resource=resource)

    if not homes or all(placed(claim) is claim for claim in state.service_claims):
        return state
    return replace(state, claims=tuple(claim if claim.ref.is_compute else placed(claim) for claim in state.claims))


def with_project_ids(state: State, ids: Mapping[str, str]) -> State:
    """Return the state with each of these numbers replaced by its project's ID.

    A provider that is given a project's number records the number, except in links that came from the API.
    """

    def respelled(text: str) -> str:
        return re.sub(r"(?<=^projects/)\d+(?=/|$)", lambda number: ids.get(number[0], number[0]), text)

    def claim_with_ids(claim: Claim) -> Claim:
        if claim.ref.project not in ids:
            return claim
        resource = msgspec.structs.replace(claim.resource, ref=claim.ref.in_project(ids[claim.ref.project]))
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
