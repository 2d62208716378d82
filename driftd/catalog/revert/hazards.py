"""Changes that are safe for most resources, and that delete VMs or cannot work for some."""

from collections.abc import Mapping

from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.registry import KINDS, is_kind, kind_of, value_of
from driftd.model.reads import UNASKED, Answer, ListAll, Read
from driftd.model.refs import Ref, is_same_link
from driftd.model.resources import Resource
from driftd.model.text import count, series

_AUTOSCALERS = KINDS["autoscalers"]
_HEALTH_CHECKS = (KINDS["healthChecks"], KINDS["httpHealthChecks"], KINDS["httpsHealthChecks"])
_NATS = KINDS["routerNats"]
_DRAINING = ("drain_nat_ips", "source_nat_drain_ips", "source_nat_drain_ranges")
_MAXIMUM, _MODE = "autoscaling_policy.max_replicas", "autoscaling_policy.mode"


def reads(live: Resource, after: Resource) -> list[Read]:
    """Return the reads that ``of`` needs."""
    is_needed = kind_of(live.ref) in _HEALTH_CHECKS or _new_limit(live, after) is not None
    return [ListAll(live.ref.project, GROUPS.name)] if is_needed else []


def of(live: Resource, after: Resource, answers: Mapping[Read, Answer]) -> str | None:
    """Return why a resource must not become ``after``, if that could cost VMs."""
    for read in reads(live, after):
        if not (groups := answers.get(read, UNASKED)).complete:
            causes = (gap.message for gap in groups.gaps)
            return " ".join(["The project's MIGs could not be listed, so the change might delete their VMs.", *causes])
        if (limit := _new_limit(live, after)) is not None:
            return _shrunk(live, limit, groups)
        healed = [
            ref.name
            for ref, group in groups.resources.items()
            if is_same_link(value_of(group, "auto_healing_policies.health_check"), live.ref)
        ]
        if healed:
            return f"This health check heals MIG {series(sorted(healed))}, so changing it could recreate VMs."
    return None


def of_creating(declared: Resource) -> str | None:
    """Return why a deleted resource cannot be created as state has it."""
    if is_kind(declared.ref, _NATS) and _drains(_NATS.attributes.named(declared.attributes)):
        return "State has addresses that this NAT was draining, and a new NAT cannot have any. Follow the advice."
    return None


def _drains(value: object, name: str = "") -> bool:
    """Return whether a NAT, or one of its rules, has something to drain."""
    if isinstance(value, dict):
        return any(_drains(each, key) for key, each in value.items())
    if isinstance(value, list | tuple):
        return any(_drains(each, name) for each in value)
    return name in _DRAINING and isinstance(value, str)


def _new_limit(live: Resource, after: Resource) -> float | None:
    """Return an autoscaler's maximum if the change lowers it, or turns the autoscaler on so that it takes effect."""
    if not is_kind(live.ref, _AUTOSCALERS):
        return None
    old, new = (_number(side, _MAXIMUM) for side in (live, after))
    starts = value_of(after, _MODE) == "ON" and value_of(live, _MODE) != "ON"
    return new if new < old or starts else None


def _shrunk(autoscaler: Resource, limit: float, groups: Answer) -> str | None:
    target = Ref(value_of(autoscaler, "target"))
    for ref, group in groups.resources.items():
        if is_same_link(ref, target) and (size := int(_number(group, "target_size"))) > limit:
            return f"MIG {ref.name} has {count(size, 'VM')}, so the lower maximum would delete some of them."
    return None


def _number(resource: Resource, field: str) -> float:
    value = value_of(resource, field)
    return value if isinstance(value, int | float) else 0
