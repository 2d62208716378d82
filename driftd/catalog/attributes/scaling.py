"""Instance groups, managed or not, and autoscalers."""

from typing import Any

from driftd.catalog.attributes import builders as w
from driftd.catalog.attributes.builders import Table, flag, link, number, text, texts
from driftd.catalog.tree import UNKNOWN, Document, LeftOut
from driftd.model.refs import Ref


def _declared_versions(attributes: Document, _: Ref) -> Any:
    """Provider 1.x has a single template at the top level."""
    template = attributes.get("instance_template")
    return attributes.get("version") or ([{"instance_template": template}] if template else UNKNOWN)


def _live_versions(body: Document, _: Ref) -> Any:
    return body.get("versions") or [{"instanceTemplate": body.get("instanceTemplate")}]


def _keyed(api: str, key: str, **options: Any) -> dict[str, Any]:
    """Options for a set that the API keeps as a map: each key becomes a field of its entry."""

    def entries(parent: Document, _: Ref) -> list[Document]:
        for step in api.split("."):
            parent = parent.get(step) or {}
        return [{**entry, key: name} for name, entry in parent.items()]

    return {"api": api, "in_api": entries, "key": key, **options}


def _map_key(key: str) -> Any:
    return text("", in_api=lambda entry, _: entry[key])


_AMOUNT: Table = {"fixed": number(), "percent": number()}
_NAMED_PORTS = w.members({"name": text(), "port": number()}, "namedPorts")
_STATEFUL_IP: Table = {"interface_name": _map_key("interface_name"), "delete_rule": text("autoDelete", default="NEVER")}

GROUP_MANAGER = w.resource(
    {
        "description": text(),
        "base_instance_name": text(),
        "target_size": number(),
        "version": w.members(
            {
                "instance_template": link("instanceTemplates"),
                # The console names an unnamed version with a timestamp.
                "name": text(computed=True),
                "target_size": w.settings(_AMOUNT),
            },
            "versions",
            key="instance_template",
            in_state=_declared_versions,
            in_api=_live_versions,
        ),
        "named_port": _NAMED_PORTS,
        "auto_healing_policies": w.block(
            {"health_check": link("healthChecks"), "initial_delay_sec": number()},
            where=lambda policy: policy.get("healthCheck"),
        ),
        "update_policy": w.settings(
            {
                "type": text(default="OPPORTUNISTIC"),
                "minimal_action": text(default="REPLACE"),
                "most_disruptive_allowed_action": text(default="REPLACE"),
                "replacement_method": text(default="SUBSTITUTE"),
                "instance_redistribution_type": text(default="PROACTIVE"),
                "max_surge_fixed": number("maxSurge.fixed"),
                "max_surge_percent": number("maxSurge.percent"),
                "max_unavailable_fixed": number("maxUnavailable.fixed"),
                "max_unavailable_percent": number("maxUnavailable.percent"),
            },
            computed=True,
        ),
        "instance_lifecycle_policy": w.settings(
            {"default_action_on_failure": text(default="REPAIR"), "force_update_on_repair": text(default="NO")}
        ),
        "standby_policy": w.settings({"mode": text(default="MANUAL"), "initial_delay_sec": number()}, computed=True),
        "all_instances_config": w.settings(
            {"labels": w.mapping(), "metadata": w.mapping(secret=True)}, "allInstancesConfig.properties"
        ),
        "stateful_disk": w.members(
            {"device_name": _map_key("device_name"), "delete_rule": text("autoDelete", default="NEVER")},
            **_keyed("statefulPolicy.preservedState.disks", "device_name"),
        ),
        "stateful_internal_ip": w.members(
            _STATEFUL_IP, **_keyed("statefulPolicy.preservedState.internalIPs", "interface_name")
        ),
        "stateful_external_ip": w.members(
            _STATEFUL_IP, **_keyed("statefulPolicy.preservedState.externalIPs", "interface_name")
        ),
        "list_managed_instances_results": text(default="PAGELESS"),
        "distribution_policy_target_shape": text("distributionPolicy.targetShape", default="EVEN"),
        "distribution_policy_zones": texts(
            "distributionPolicy.zones",
            convert=lambda zone, owner: w.as_name(zone["zone"] if isinstance(zone, dict) else zone, owner),
            computed=True,
        ),
        "instance_flexibility_policy": w.settings(
            {
                "instance_selections": w.members(
                    {"name": _map_key("name"), "machine_types": texts(), "rank": number()},
                    **_keyed("instanceSelections", "name"),
                )
            }
        ),
        "resource_policies": w.settings({"workload_policy": text(convert=w.as_name)}),
        "target_size_policy": w.settings({"mode": text(default="INDIVIDUAL")}),
        "target_pools": LeftOut("Compared by `target-pool-still-attached` and `target-pool-detached`"),
        **w.leave(w.ASSIGNED, "target_stopped_size target_suspended_size"),
        **w.leave(w.PROVIDER_ONLY, "wait_for_instances wait_for_instances_status"),
    }
)

INSTANCE_GROUP = w.resource(
    {
        "description": text(),
        "network": link("networks", computed=True),
        "named_port": _NAMED_PORTS,
        # The body does not list them. The check asks for them separately.
        "instances": texts("", convert=w.to_link("instances", w.own_scope), in_api=lambda *_: UNKNOWN),
    }
)

_POLICY: Table = {
    "min_replicas": number("minNumReplicas"),
    "max_replicas": number("maxNumReplicas"),
    "cooldown_period": number("coolDownPeriodSec", default=60),
    "mode": text(default="ON"),
    "cpu_utilization": w.block(
        {"target": number("utilizationTarget"), "predictive_method": text(default="NONE")}, computed=True
    ),
    "load_balancing_utilization": w.settings({"target": number("utilizationTarget")}),
    "metric": w.members(
        {
            "name": text("metric"),
            "target": number("utilizationTarget"),
            "type": text("utilizationTargetType"),
            "single_instance_assignment": number(),
            "filter": text(default="resource.type = gce_instance"),
        },
        "customMetricUtilizations",
    ),
    "scale_in_control": w.settings({"max_scaled_in_replicas": w.settings(_AMOUNT), "time_window_sec": number()}),
    "scaling_schedules": w.members(
        {
            "name": _map_key("name"),
            "schedule": text(),
            "time_zone": text(default="UTC"),
            "duration_sec": number(),
            "min_required_replicas": number(),
            "disabled": flag(),
            "description": text(),
        },
        **_keyed("scalingSchedules", "name"),
    ),
    "stabilization_period": number("stabilizationPeriodSec"),
}

AUTOSCALER = w.resource(
    {
        "description": text(),
        "target": link("instanceGroupManagers", scope=w.own_scope),
        "autoscaling_policy": w.settings(_POLICY),
    }
)
