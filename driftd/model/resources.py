"""A resource as state or the cloud describes it, and the states that hold resources, with their versions and locks."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property, wraps
from typing import Any, TypeVar

import msgspec

from driftd.model.changes import Change, short_slow_digest
from driftd.model.findings import Basis
from driftd.model.refs import Ref

Derived = TypeVar("Derived")


@dataclass(frozen=True, slots=True)
class ImageSource:
    """The images that one ``source_image`` may mean, in the order that the provider tries them."""

    candidates: tuple[Ref, ...]


# This and Claim are structs because a scan makes hundreds of thousands, and a frozen dataclass is slow to make.
class Resource(msgspec.Struct, frozen=True):
    """Holds what checks may know about a resource. ``None`` means not recorded, which differs from empty."""

    ref: Ref
    numeric_id: str | None = None
    created: datetime | None = None
    labels: Mapping[str, str] | None = None
    pools: frozenset[Ref] | None = None
    templates: frozenset[Ref] = frozenset()
    members: frozenset[Ref] = frozenset()
    images: tuple[ImageSource, ...] = ()
    group: Ref | None = None
    """The MIG that made this VM. It is only a hint, since it survives the VM's removal from the group."""
    service_owned: bool = False
    obsolete: bool = False
    running: bool = False
    target: Ref | None = None
    """The resource that this one sends traffic to: a forwarding rule's target, or a pool's backup."""
    autoscaled: bool = False
    ssh_keys: frozenset[tuple[str, str, str]] = frozenset()
    """The SSH keys that do not expire soon, each as the metadata key that holds it, its user and its digest."""
    cluster_ranges: Mapping[str, frozenset[str]] | None = None
    """The project's metadata keys in which GKE records a cluster's ranges, each with the ranges that it names."""
    access_configs: tuple[tuple[str, str], ...] = ()
    """The name of each of a VM's NICs, with that of its access config, if any. Only a GET of the VM fills this."""
    marks: Mapping[str, list[Any]] | None = None
    """The values, by dotted path, that a service's module keeps as evidence. They are not compared."""
    attributes: tuple[object, ...] = ()
    """Everything else that is compared, in the shape of the catalog's tree. Secrets are there only as digests."""

    def __repr__(self) -> str:
        # No value is shown, since state may mark any of them sensitive.
        return f"Resource({self.ref})"


@dataclass(frozen=True, slots=True)
class SharedField:
    """Records that another Terraform resource sets one member of a field, or the whole field if ``member`` is None."""

    subject: Ref
    field: str
    member: str | None


class Role(StrEnum):
    MANAGED = "managed"
    DEPOSED = "deposed"
    DATA = "data"


class Claim(msgspec.Struct, frozen=True):
    """Records that one object in a state or plan manages or reads a resource."""

    resource: Resource
    type: str
    address: str
    source: str
    role: Role
    basis: Basis
    owns_all_labels: bool
    """Before provider 5, Terraform removes every label that it does not know."""
    inherited_labels: Mapping[str, str]
    sensitive: frozenset[str]
    """The dotted paths that state marks sensitive, without list indices."""
    key_secrets: tuple[str, ...] = ()
    """The sensitive texts in a part's key, such as an IAM member."""
    is_partial: bool = False
    """Its type manages only some fields of the resource, and other types may manage the rest."""
    outlives_destroy: bool = False
    default_labels: frozenset[str] = frozenset()
    """The keys of the labels that the provider adds, and that the block's ``labels`` do not set."""
    shown_on: tuple[Ref, ...] = ()
    """The parents on which this part's drift is reported, where a state manages one of them."""
    configured: frozenset[str] = frozenset()
    """The dotted paths that its block is known to set. Only a plan records them."""
    written: Mapping[str, bool | None] | None = None
    """Maps each path that a plan shows in its block to whether that sets a value, or to ``None`` if it may be null."""
    joined: tuple["Claim", ...] = ()
    """The claims that were merged into this one, where several objects each set some fields of the resource."""

    def __repr__(self) -> str:
        return f"Claim({self.address} in {self.source}: {self.ref})"

    @property
    def ref(self) -> Ref:
        return self.resource.ref

    @property
    def shown_ref(self) -> Ref:
        """The path that findings show. A slow digest stands for a key that holds a secret."""
        ref = self.ref
        if not self.key_secrets:
            return ref
        return ref.whole.part(ref.collection, f"sensitive-{short_slow_digest(ref.name, ref.whole)}")

    def with_joined_secrets(self, one: "Claim") -> "Claim":
        """Return one of the ``joined`` claims with the sensitive marks of all of them."""
        return msgspec.structs.replace(one, sensitive=frozenset().union(*(each.sensitive for each in self.joined)))

    def is_sensitive(self, path: str) -> bool:
        """Return whether a field lies within a sensitive path, or contains one."""
        spellings = (f"{path}.", re.sub(r"\.\d+(?=\.)", "", f"{path}."))
        return any(p.startswith(f"{mark}.") or mark.startswith(p) for mark in self.sensitive for p in spellings)


@dataclass(frozen=True, slots=True)
class Deletion:
    """A managed object, of any type, that a plan found deleted outside Terraform."""

    type: str
    address: str
    source: str
    project: str = field(repr=False)
    """This is empty if the object records no project. It only decides which scan reports it."""


@dataclass(frozen=True, slots=True)
class PendingChange:
    """A managed object, of any type, that a plan would create, update, replace or delete."""

    address: str
    actions: tuple[str, ...]
    is_deposed: bool
    changes: tuple[Change, ...]
    """The top-level attributes that an update or a replacement changes, with their texts masked."""


@dataclass(frozen=True)
class State:
    """A state or plan. Only a raw state file records a lineage and serial."""

    source: str
    basis: Basis
    lineage: str | None
    serial: int | None
    claims: tuple[Claim, ...]
    shared_fields: tuple[SharedField, ...]
    projects: frozenset[str]
    """The projects where it manages Compute resources, and so may own anything. A grant alone does not count."""
    mentioned_projects: frozenset[str]
    unclaimed: Mapping[str, int]
    """The number of managed objects that gave no claim, by type."""
    unread_attributes: Mapping[str, frozenset[str]]
    unidentified: tuple[str, ...]
    """Addresses of objects of a covered type that do not say which resource they are."""
    project_ids: Mapping[str, str] = field(default_factory=dict)
    """The IDs of the projects that it names both by ID and by number, by number."""
    deletions: tuple[Deletion, ...] = ()
    is_opentofu: bool = False
    unclaimed_addresses: tuple[str, ...] = ()
    """The addresses of the objects that ``unclaimed`` counts."""
    pending: tuple[PendingChange, ...] = ()
    _derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def has_resources(self) -> bool:
        """Whether it manages anything that is compared."""
        return bool(self.touched_projects or self.unidentified)

    @cached_property
    def service_claims(self) -> tuple[Claim, ...]:
        """Its claims on services beside Compute."""
        return tuple(claim for claim in self.claims if not claim.resource.ref.is_compute)

    @cached_property
    def compute_projects(self) -> frozenset[str]:
        """The ``touched_projects`` that it would have without the services beside Compute."""
        if not self.service_claims:
            return self.touched_projects
        by_project = self.claims_by_project.items()
        return self.projects.union(p for p, claims in by_project if any(c.ref.is_compute for c in claims))

    @cached_property
    def unclaimed_deletions(self) -> tuple[Deletion, ...]:
        """The deleted objects that gave no claim, so that only the plan shows them. ``unclaimed`` counts them too."""
        claimed = {claim.address for claim in self.claims if claim.role is Role.MANAGED} if self.deletions else ()
        return tuple(deletion for deletion in self.deletions if deletion.address not in claimed)

    @cached_property
    def refs(self) -> frozenset[Ref]:
        """The resources that it manages, deposed ones included, less those that a destroy would leave."""
        return frozenset(c.ref for c in self.claims if c.role is not Role.DATA and not c.outlives_destroy)

    @cached_property
    def touched_projects(self) -> frozenset[str]:
        """Its ``projects``, and any other project in which it manages something that is compared."""
        return self.projects.union(self.claims_by_project)

    @cached_property
    def claims_by_project(self) -> Mapping[str, Sequence[Claim]]:
        """Its claims by project, without those of data sources."""
        by_project: dict[str, list[Claim]] = defaultdict(list)
        for claim in self.claims:
            if claim.role is not Role.DATA:
                by_project[claim.ref.project].append(claim)
        return dict(by_project)

    @cached_property
    def templates(self) -> frozenset[Ref]:
        """The templates that its objects refer to."""
        return frozenset().union(*(claim.resource.templates for claim in self.claims))


def once_per_state(derive: Callable[[State], Derived]) -> Callable[[State], Derived]:
    """Cache a function's result on the state. Scans share an unchanged state, so callers must not alter the result."""

    @wraps(derive)
    def kept(state: State) -> Derived:
        if derive not in state._derived:
            state._derived[derive] = derive(state)
        result: Derived = state._derived[derive]
        return result

    return kept


@dataclass(frozen=True, slots=True)
class Lock:
    planning: bool
    """Whether the lock is for a plan, which changes nothing."""
    since: datetime | None


@dataclass(frozen=True, slots=True)
class StateVersion:
    """A state's version and lock, as its source reports them without the state being downloaded."""

    id: str | None
    """A value that changes with the content. ``None`` for a stream, which can be read only once."""
    lock: Lock | None = None
    lock_visible: bool = True
    """Whether driftd would see a lock that Terraform held."""
    is_missing: bool = False
    """The source says that there is no such state."""


@dataclass(frozen=True, slots=True)
class BusyState:
    """A state that may not describe the cloud as it was read."""

    source: str
    projects: frozenset[str]
    lock: Lock | None
    """The lock, or ``None`` if the state was not locked but kept changing."""
