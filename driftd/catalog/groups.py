"""Instance groups, their autoscalers, and the target pools that they feed."""

from typing import Any

from driftd.catalog import services
from driftd.catalog.attributes import balancing, scaling
from driftd.catalog.common import numeric_id, read_target, read_templates, texts
from driftd.catalog.entry import Field, Kind, Scope
from driftd.model.refs import REGIONS, ZONES, Ref, localise, parse_link, resolve


def _read_pools(values: list[Any], group: Ref) -> frozenset[Ref]:
    return frozenset(resolve(text, group, "targetPools", group.region) for text in texts(values))


def _read_members(values: list[Any], pool: Ref) -> frozenset[Ref]:
    links = (parse_link(text, pool.project) for text in texts(values))
    return frozenset(localise(link, pool.project) for link in links if link)


GROUPS = Kind(
    name="instanceGroupManagers",
    noun="MIG",
    argument="instance_group_manager",
    scopes=(
        Scope(ZONES, "InstanceGroupManagers", ("google_compute_instance_group_manager",)),
        Scope(REGIONS, "RegionInstanceGroupManagers", ("google_compute_region_instance_group_manager",)),
    ),
    fields=(
        numeric_id("instance_group_manager_id"),
        Field("pools", _read_pools, state=("target_pools",), api=("targetPools",)),
        Field(
            "templates",
            read_templates,
            state=("instance_template", "version.instance_template"),
            api=("instanceTemplate", "versions.instanceTemplate"),
        ),
        Field("autoscaled", lambda links, _: bool(links), api=("status.autoscaler",)),
        *services.SERVICE_MARKS,
    ),
    attributes=scaling.GROUP_MANAGER,
)

POOLS = Kind(
    name="targetPools",
    noun="target pool",
    argument="target_pool",
    scopes=(Scope(REGIONS, "TargetPools", ("google_compute_target_pool",)),),
    fields=(
        Field("members", _read_members, api=("instances",)),
        numeric_id(),
        Field("target", read_target, api=("backupPool",)),
        *services.SERVICE_MARKS,
    ),
    attributes=balancing.POOL,
)

INSTANCE_GROUPS = Kind(
    name="instanceGroups",
    noun="instance group",
    argument="instance_group",
    scopes=(Scope(ZONES, "InstanceGroups", ("google_compute_instance_group",)),),
    fields=(numeric_id(), *services.SERVICE_MARKS),
    attributes=scaling.INSTANCE_GROUP,
)

AUTOSCALERS = Kind(
    name="autoscalers",
    noun="autoscaler",
    argument="autoscaler",
    scopes=(
        Scope(ZONES, "Autoscalers", ("google_compute_autoscaler",)),
        Scope(REGIONS, "RegionAutoscalers", ("google_compute_region_autoscaler",)),
    ),
    fields=(numeric_id(), *services.SERVICE_MARKS),
    attributes=scaling.AUTOSCALER,
)
