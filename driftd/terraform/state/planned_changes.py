"""Read a plan's actions, dependencies and provider constraints, what each object uses, and the outside edits."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from driftd.catalog import aws
from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.references import (
    HOLDERS,
    HOLDING,
    TEMPLATE_TYPES,
    Ip,
    aliases_of,
    held_by,
    template_aliases,
    templates_held,
)
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.tree import Document
from driftd.compare.setters import PARTIAL_TYPES
from driftd.model.addresses import without_indices
from driftd.model.findings import Basis
from driftd.model.plans import CREATE, DELETE, OutsideEdit, Planned, PlannedChanges
from driftd.model.refs import Ref, parse_link
from driftd.model.resources import Claim, Resource
from driftd.terraform.state.claims import to_state
from driftd.terraform.state.objects import Object, address_of, identity, project_of
from driftd.terraform.state.shown import edited_objects

_PLACE = ("name", "project", "zone", "region")
_PARENTS = (
    "router",
    "network",
    "group",
    "backend_service",
    "backend_bucket",
    "disk",
    "instance_group_manager",
    "region_instance_group_manager",
    "firewall_policy",
)
"""These attributes name the parent of a resource that has no link of its own, such as a NAT or a peering."""


def read_planned_changes(text: str, source: str) -> PlannedChanges:
    """Read a plan's JSON. Raises ValueError if it has the wrong shape."""
    plan = msgspec.json.decode(text)
    try:
        changes = [entry for entry in plan.get("resource_changes") or () if entry.get("mode") != "data"]
        prior = list(_resources(((plan.get("prior_state") or {}).get("values") or {}).get("root_module") or {}))
        # What a targeted plan leaves out stays as it is.
        entries = {
            (address, entry.get("deposed_key")): {**entry, "change": {"actions": [], "before": entry.get("values")}}
            for address, entry in prior
            if entry.get("mode") != "data"
        }
        entries |= {(_address(entry, entry.get("module_address")), entry.get("deposed")): entry for entry in changes}
        configuration = plan.get("configuration") or {}
        edges = [*_configured_edges(configuration.get("root_module") or {}, "")]
        edges += [(address, needed) for address, entry in prior for needed in entry.get("depends_on") or ()]
        dependents: dict[str, set[str]] = defaultdict(set)
        for dependent, needed in edges:
            dependents[without_indices(needed)].add(without_indices(dependent))
        return PlannedChanges(
            source,
            tuple(_without_copied_uses([_planned(address, entry) for (address, _), entry in entries.items()])),
            Counter(entry["type"] for entry in changes if entry["change"]["actions"] != ["no-op"]),
            {needed: frozenset(each) for needed, each in dependents.items()},
            _constraints(configuration.get("provider_config") or {}),
            tuple(_outside_edits(text, source)),
        )
    except (AttributeError, LookupError, TypeError):
        raise ValueError("a part of it has the wrong type") from None


def locked_versions(text: str) -> dict[str, str]:
    """Read each provider's version from a dependency lock file, which Terraform writes in one fixed layout."""
    bare = re.sub(r"(?m)^\s*(#|//).*", "", text)
    return dict(re.findall(r'provider\s+"[^"]*/([^"/]+)"\s*\{[^}]*?\bversion\s*=\s*"([^"]+)"', bare))


def _address(entry: Document, module: str | None) -> str:
    return address_of(module, entry.get("mode", "managed"), entry["type"], entry["name"], entry.get("index"))


def _resources(module: Document) -> Iterator[tuple[str, Document]]:
    yield from ((_address(entry, module.get("address")), entry) for entry in module.get("resources") or ())
    for child in module.get("child_modules") or ():
        yield from _resources(child)


def _planned(address: str, entry: Document) -> Planned:
    type_name, change = entry["type"], entry["change"]
    actions, before = tuple(change["actions"]), change.get("before") or {}
    after = (change.get("after") or {}) if actions and "forget" not in actions else before
    unknown = marks if isinstance(marks := change.get("after_unknown"), dict) else {}
    ref = parse_link(str(before.get("self_link")))
    # On AWS, a name is unique within the region and account that the ARN gives.
    home = before.get("project") or after.get("project") or ":".join(str(before.get("arn")).split(":")[3:5])
    owner = ref or Ref.of(str(home), "global", "", "")
    is_emptied = GROUPS.name == (ref and ref.collection) and not (
        after.get("target_pools") or unknown.get("target_pools")
    )
    # The provider then only drops it from state, though the plan says "delete".
    is_abandoned = DELETE in actions and before.get("deletion_policy") == "ABANDON"
    used = _uses(type_name, before, owner)
    return Planned(
        address=address,
        type=type_name,
        provider=str(entry.get("provider_name", "")).rpartition("/")[2].partition(".")[0],
        actions=actions,
        ref=ref,
        identity=identity(type_name, before, project_of(before)) if type_name in TERRAFORM_TYPES else None,
        name=str(before.get("name", "")),
        aliases=frozenset() if is_abandoned else _aliases(type_name, before, owner),
        keeps_identity=bool(before) and CREATE in actions and _is_same_place(before, after, () if ref else _PARENTS),
        has_name_prefix=type_name in (*TEMPLATE_TYPES, aws.LAUNCH_CONFIGURATION) or "name_prefix" in before,
        uses=used,
        will_use=_still_used(used, _uses(type_name, after, owner), actions) | (used if is_abandoned else frozenset()),
        lost_pools=tuple(sorted(GROUPS.from_state(ref, before).pools or ())) if ref and is_emptied else (),
    )


def _is_same_place(before: Document, after: Document, parents: tuple[str, ...]) -> bool:
    """An unknown project or location is the provider's default, as it was. An unknown name or parent is new."""
    keys = [*(key for key in _PLACE if after.get(key)), "name", *parents]
    pairs = ((str(before[key]), str(after.get(key))) for key in keys if before.get(key))
    return bool(before.get("name")) and all(old.rpartition("/")[2] == new.rpartition("/")[2] for old, new in pairs)


def _configured_edges(module: Document, prefix: str) -> Iterator[tuple[str, str]]:
    """Yield each dependent with what it needs. A plan lacks locals, so these only add to what state records."""
    for entry in module.get("resources") or ():
        yield from _edges(prefix + entry["address"], entry, prefix)
    for name, output in (module.get("outputs") or {}).items():
        yield from _edges(prefix + name, output, prefix)
    for name, call in (module.get("module_calls") or {}).items():
        inner = f"{prefix}module.{name}."
        for variable, expression in (call.get("expressions") or {}).items():
            yield from _edges(f"{inner}var.{variable}", expression, prefix)
        yield from _configured_edges(call.get("module") or {}, inner)


def _edges(dependent: str, value: Any, prefix: str) -> Iterator[tuple[str, str]]:
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key in ("references", "depends_on") and isinstance(child, list):
            yield from ((dependent, prefix + str(needed)) for needed in child)
        elif key != "constant_value":
            yield from _edges(dependent, child, prefix)


def _constraints(providers: Document) -> dict[str, str]:
    """Return each provider's version constraints, joined, since those of every module apply at once."""
    found: dict[str, list[str]] = defaultdict(list)
    for entry in providers.values():
        if constraint := entry.get("version_constraint"):
            found[(entry.get("full_name") or entry["name"]).rpartition("/")[2]].append(constraint)
    return {name: ", ".join(dict.fromkeys(each)) for name, each in found.items()}


def _outside_edits(text: str, source: str) -> Iterator[OutsideEdit]:
    """Yield what the plan's refresh found changed, beside what the plan will make of it."""

    def claim(item: Object | None) -> Claim | None:
        return next(iter(to_state([item] if item else [], source, Basis.PLAN, None, None).claims), None)

    for objects in edited_objects(text):
        stored, found, planned = map(claim, objects)
        if stored and planned and (found or objects[1] is None):
            planned = msgspec.structs.replace(planned, sensitive=planned.sensitive | stored.sensitive)
            yield OutsideEdit(stored.resource, found.resource if found else None, planned)


def _aliases(type_name: str, values: Document, owner: Ref) -> frozenset[str]:
    """Return the ways in which others may refer to an object that cannot be deleted while in use."""
    if type_name == aws.LAUNCH_CONFIGURATION:
        return aws.configuration_names(type_name, values, owner)
    if type_name in TEMPLATE_TYPES:
        return template_aliases(values, owner)
    kind, _ = TERRAFORM_TYPES.get(type_name, (None, None))
    is_held = kind and kind.collection in HOLDERS and not kind.parent
    return aliases_of(held) if is_held and (held := _resource(type_name, values, owner)) else frozenset()


def _uses(type_name: str, values: Document, owner: Ref) -> frozenset[str]:
    """Return the resources that cannot be deleted while this object refers to them."""
    if type_name == aws.AUTOSCALING_GROUP:
        return aws.configuration_names(type_name, values, owner)
    kind, _ = TERRAFORM_TYPES.get(type_name, (None, None))
    if not kind or (kind.parent or kind).collection not in HOLDING:
        return frozenset()
    user = _resource(type_name, values, owner)
    return templates_held(kind, values, owner).union(held_by(user) if user else ())


def _still_used(used: frozenset[str], planned: frozenset[str], actions: Sequence[str]) -> frozenset[str]:
    """Return the ``planned`` uses, less the stale values that a plan carries over."""
    if CREATE in actions:
        # An IP, unlike a link, can outlive its address or pass to a new one.
        return frozenset(each for each in planned if not isinstance(each, Ip))
    # A VM's network and subnetwork are each computed from the other, so a plan that moves one keeps the other.
    places = {each for each in used if isinstance(each, Ref) and each.collection in ("networks", "subnetworks")}
    left = {each.collection for each in places - planned}
    return planned - {each for each in places if left and each.collection not in left}


def _without_copied_uses(objects: Sequence[Planned]) -> Iterator[Planned]:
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
