"""Work out which resources each object of a plan keeps from being deleted, and how other objects refer to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from driftd.catalog import aws
from driftd.catalog.compute.references import (
    HOLDERS,
    HOLDING,
    TEMPLATE_TYPES,
    Ip,
    held_by,
    spellings_of,
    template_spellings,
    templates_held,
)
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.tree import Document
from driftd.compare.setters import PARTIAL_TYPES
from driftd.model.plans import CREATE, Planned
from driftd.model.refs import Ref
from driftd.model.resources import Resource
from driftd.terraform.state.identity import identity, project_of


def spellings(type_name: str, values: Document, owner: Ref) -> frozenset[str]:
    """Return the ways in which others may refer to an object that cannot be deleted while in use."""
    if type_name == aws.LAUNCH_CONFIGURATION:
        return aws.configuration_names(type_name, values, owner)
    if type_name in TEMPLATE_TYPES:
        return template_spellings(values, owner)
    kind, _ = TERRAFORM_TYPES.get(type_name, (None, None))
    is_held = kind and kind.collection in HOLDERS and not kind.parent
    return spellings_of(held) if is_held and (held := _resource(type_name, values, owner)) else frozenset()


def uses(type_name: str, values: Document, owner: Ref) -> frozenset[str]:
    """Return the resources that cannot be deleted while this object refers to them."""
    if type_name == aws.AUTOSCALING_GROUP:
        return aws.configuration_names(type_name, values, owner)
    kind, _ = TERRAFORM_TYPES.get(type_name, (None, None))
    if not kind or (kind.parent or kind).collection not in HOLDING:
        return frozenset()
    user = _resource(type_name, values, owner)
    return templates_held(kind, values, owner).union(held_by(user) if user else ())


def still_used(used: frozenset[str], planned: frozenset[str], actions: Sequence[str]) -> frozenset[str]:
    """Return the ``planned`` uses, less the stale values that a plan carries over."""
    if CREATE in actions:
        # An IP, unlike a link, can outlive its address or pass to a new one.
        return frozenset(each for each in planned if not isinstance(each, Ip))
    # A VM's network and subnetwork are each computed from the other, so a plan that moves one keeps the other.
    places = {each for each in used if isinstance(each, Ref) and each.collection in ("networks", "subnetworks")}
    left = {each.collection for each in places - planned}
    return planned - {each for each in places if left and each.collection not in left}


def without_copied_uses(objects: Sequence[Planned]) -> Iterator[Planned]:
    """Drop the uses that an object only copies from a part or a partial type, which decides whether they last.

    For example, a VM's state also shows the policy that an attachment adds, and a NAT's shows its addresses.
    """
    added: dict[Ref, set[str]] = defaultdict(set)
    for item in objects:
        if item.identity and (item.type in PARTIAL_TYPES or item.identity.whole != item.identity):
            added[item.identity if item.type in PARTIAL_TYPES else item.identity.whole] |= item.uses
    for item in objects:
        copied = added.get(item.identity) if item.identity and item.type not in PARTIAL_TYPES else None
        yield replace(item, uses=item.uses - copied, will_use=item.will_use - copied) if copied else item


def _resource(type_name: str, values: Document, owner: Ref) -> Resource | None:
    """Read an object's values as a resource, or return ``None`` if they do not say which one it is."""
    ref = identity(type_name, values, project_of(values) or owner.project) if values else None
    return TERRAFORM_TYPES[type_name][0].from_state(ref, _known(values)) if ref else None


def _known(value: Any) -> Any:
    """Drop the nulls that a plan has in a list for members that are unknown until the apply."""
    if isinstance(value, dict):
        return {key: _known(each) for key, each in value.items()}
    return [_known(each) for each in value if each is not None] if isinstance(value, list) else value
