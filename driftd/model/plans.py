"""Describe what a plan proposes to do, in as much detail as the plan checks need."""

from collections.abc import Mapping
from dataclasses import dataclass

from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource

CREATE, UPDATE, DELETE = "create", "update", "delete"

Version = tuple[int, int, int]


@dataclass(frozen=True, slots=True, kw_only=True)
class Planned:
    """Describes one object and what the plan does to it."""

    address: str
    type: str
    provider: str
    """The provider's short name, such as ``google-beta``."""
    actions: tuple[str, ...]
    ref: Ref | None
    """The object's own link, which its findings name."""
    identity: Ref | None
    """The resource or part that it is, even where its type records no link."""
    name: str
    aliases: frozenset[str]
    """The ways in which other objects may refer to it. This is empty if it can be deleted while in use."""
    keeps_identity: bool
    """Its replacement has the same name, in the same place."""
    has_name_prefix: bool
    uses: frozenset[str] = frozenset()
    """The resources that cannot be deleted while this object refers to them."""
    will_use: frozenset[str] = frozenset()
    """The resources that it is known to use after the apply."""
    lost_pools: tuple[Ref, ...] = ()
    """A MIG's present pools, if the plan is known to leave it with none."""


@dataclass(frozen=True, slots=True)
class OutsideEdit:
    """A resource that changed outside Terraform, and that the plan changes or creates again."""

    stored: Resource
    found: Resource | None
    """The resource as the plan's refresh found it, or ``None`` if it was gone."""
    claim: Claim
    """The resource as it will be after the apply."""


@dataclass(frozen=True, slots=True)
class PlannedChanges:
    source: str
    objects: tuple[Planned, ...]
    changed: Mapping[str, int]
    """The number of objects of each type that the plan creates, changes or destroys."""
    dependents: Mapping[str, frozenset[str]]
    """The direct dependents of each resource, variable and output, by address without indices."""
    constraints: Mapping[str, str]
    """The constraints on each provider's version. A lock file's exact version replaces the configuration's."""
    outside_edits: tuple[OutsideEdit, ...]
