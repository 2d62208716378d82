"""Instance groups, their autoscalers, and the target pools that they feed."""

from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.declare import kind, part
from driftd.catalog.compute.fields import read_target, read_templates, texts
from driftd.catalog.entry import Field
from driftd.catalog.overrides import FILLED_IN, NAME, SECRET, Override, Table, default, link
from driftd.catalog.parts import BY_NAME, GET_PARENT, PartLayout, Request, below, key_from, names_at, objects_at
from driftd.catalog.tree import UNKNOWN, Document, LeftOut, pick
from driftd.model.refs import REGIONS, ZONES, Ref, localise, parse_link, resolve


def _read_pools(values: list[Any], group: Ref) -> frozenset[Ref]:
    return frozenset(resolve(text, group, "targetPools", group.region) for text in texts(values))


def _read_members(values: list[Any], pool: Ref) -> frozenset[Ref]:
    links = (parse_link(text, pool.project) for text in texts(values))
    return frozenset(localise(link, pool.project) for link in links if link)


def instance_group_of(mig: Ref) -> Ref:
    return Ref.of(mig.project, mig.scope, INSTANCE_GROUPS.collection, mig.name)


def _declared_versions(attributes: Document, _: Ref) -> Any:
    """Provider 1.x has a single template at the top level."""
    template = attributes.get("instance_template")
    return attributes.get("version") or ([{"instance_template": template}] if template else UNKNOWN)


def _live_versions(body: Document, _: Ref) -> Any:
    return body.get("versions") or [{"instanceTemplate": body.get("instanceTemplate")}]


_STATEFUL: Table = {
    "stateful_disk preserved_state.disk": Override(key="device_name"),
    "stateful_*_ip preserved_state.*_ip": Override(key="interface_name"),
    "*.delete_rule *.auto_delete": default("NEVER"),
    "*.metadata": SECRET,
}

_GROUP_MANAGER: Table = {
    **_STATEFUL,
    "version": Override(key="instance_template", in_state=_declared_versions, in_api=_live_versions),
    "version.instance_template": link("instanceTemplates"),
    # The console names an unnamed version with a timestamp.
    "version.name": FILLED_IN,
    "version.target_size.fixed": Override(api="fixed"),
    "auto_healing_policies": Override(is_switch=True, where=lambda policy: policy.get("healthCheck")),
    "auto_healing_policies.health_check": link("healthChecks"),
    "update_policy distribution_policy_zones": FILLED_IN,
    "update_policy.type": default("OPPORTUNISTIC"),
    "*.minimal_action *.most_disruptive_allowed_action": default("REPLACE"),
    "*.replacement_method": default("SUBSTITUTE"),
    "*.instance_redistribution_type": default("PROACTIVE"),
    "*.default_action_on_failure": default("REPAIR"),
    "*.force_update_on_repair": default("NO"),
    "standby_policy.mode": default("MANUAL"),
    "list_managed_instances_results": default("PAGELESS"),
    "distribution_policy_target_shape": default("EVEN"),
    "distribution_policy_zones *.workload_policy": NAME,
    "*.instance_selections": Override(key="name"),
    "target_size_policy": Override(type="block"),
    "target_size_policy.mode": default("INDIVIDUAL"),
    "target_pools": LeftOut("Compared by `target-pool-still-attached` and `target-pool-detached`"),
}


def _as_member(raw: Any, pool: Ref) -> Ref:
    """State spells a pool's VM as ``zone/name``."""
    return resolve(raw, pool, "instances", f"zones/{raw.partition('/')[0]}")


_POOL: Table = {
    "session_affinity": default("NONE"),
    "backup_pool": link("targetPools", values.own_scope),
    "health_checks": link("httpHealthChecks"),
    "instances": Override(convert=_as_member),
}

_AUTOSCALER: Table = {
    "target": link("instanceGroupManagers", values.own_scope),
    "*.cooldown_period": default(60),
    "*.mode": default("ON"),
    "*.cpu_utilization": Override(is_switch=True, first="target"),
    "*.metric": Override(type="set", first="name target type single_instance_assignment"),
    "*.metric.filter": default("resource.type = gce_instance"),
    "*.scaling_schedules": Override(key="name"),
    "*.time_zone": default("UTC"),
}


def _preserving_config(attributes: Document) -> str:
    """A config that preserves nothing leaves its group stateless. It gets no key, and so is not compared."""
    return BY_NAME(attributes) if attributes.get("preserved_state") else ""


_CONFIG = PartLayout(
    "perInstanceConfigs", _preserving_config, objects_at("items"), request=Request("listPerInstanceConfigs", "POST")
)
_NAMED_PORT = PartLayout(
    "namedPorts",
    lambda attributes: f"{attributes['name']}:{attributes['port']}",
    lambda group: ((f"{each.get('name')}:{each.get('port')}", {}) for each in pick(group, "namedPorts")),
    request=GET_PARENT,
)
_MEMBER = PartLayout(
    "instances",
    key_from("instance"),
    names_at("items.instance"),
    request=Request("listInstances", "POST", "list", body={"instanceState": "ALL"}),
)
_GROUP_PAGE = "compute/instanceGroups/details/{location}/{name}"

GROUPS = kind(
    "instanceGroupManagers",
    Field("pools", _read_pools, state=("target_pools",), api=("targetPools",)),
    Field(
        "templates",
        read_templates,
        state=("instance_template", "version.instance_template"),
        api=("instanceTemplate", "versions.instanceTemplate"),
    ),
    Field("autoscaled", lambda links, _: bool(links), api=("status.autoscaler",)),
    noun="MIG",
    overrides=_GROUP_MANAGER,
    derived_values={"target_pools": lambda group: tuple(sorted(group.pools or ()))},
    console_pages={ZONES: _GROUP_PAGE, REGIONS: _GROUP_PAGE},
)
POOLS = kind(
    "targetPools",
    Field("members", _read_members, api=("instances",)),
    Field("target", read_target, api=("backupPool",)),
    overrides=_POOL,
    console_pages={
        REGIONS: "net-services/loadbalancing/advanced/targetPools/details/regions/{location}/targetPools/{name}"
    },
)
INSTANCE_GROUPS = kind(
    "instanceGroups",
    overrides={
        "network": Override(convert=values.to_link("networks"), filled_in=True),
        "named_port": Override(type="set"),
        # The body does not list them. The check asks for them separately.
        "instances": Override(api="", convert=values.to_link("instances", values.own_scope), in_api=lambda *_: UNKNOWN),
    },
    console_pages={ZONES: _GROUP_PAGE},
)
AUTOSCALERS = kind("autoscalers", overrides=_AUTOSCALER)

KINDS = (
    GROUPS,
    part("perInstanceConfigs", _CONFIG, overrides={**_STATEFUL, "*.mode": default("READ_WRITE")}),
    part("resizeRequests", below("resizeRequests")),
    INSTANCE_GROUPS,
    part("namedPorts", _NAMED_PORT),
    part("instanceGroupMembers", _MEMBER),
    AUTOSCALERS,
    POOLS,
)
