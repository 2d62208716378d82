"""Whether a VPC firewall rule lets more through than it did. It can match more, or change places with another rule."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from driftd.catalog import value_of
from driftd.compare.traffic import Reach, covers_addresses, covers_traffic, reach_of, shares_traffic
from driftd.model.resources import Resource

_DEFAULT_TRAFFIC = (("icmp",), ("tcp:22",), ("tcp:3389",))
_SETUP_TIME = timedelta(minutes=10)


@dataclass(frozen=True)
class _Rule:
    resource: Resource
    fallback: Resource

    def __getitem__(self, field: str) -> tuple[str, ...]:
        value = value_of(self.resource, field)
        value = value_of(self.fallback, field) if value is None else value
        return value if isinstance(value, tuple) else (str(value),)

    @property
    def priority(self) -> float:
        return float(self["priority"][0])

    def traffic(self, verb: str) -> tuple[str, ...]:
        return () if self["disabled"] == ("True",) else self[verb]


def is_widened(declared: Resource, live: Resource) -> bool:
    if declared.attributes == live.attributes:
        return False
    # What an older state does not record is taken to be unchanged.
    old, new = _Rule(declared, live), _Rule(live, live)
    return not _covers(old, new, "allow") or not _covers(new, old, "deny")


def is_reordered(declared: Resource, live: Resource, others: Iterable[tuple[Resource, Resource]]) -> bool:
    """Return whether a rule's new priority puts an allow ahead of a deny for some of the same ports.

    ``others`` has the project's rules, each as it was declared and as it is. Sources and targets are not compared,
    since tags and ranges can name the same VMs.
    """
    old, new = _Rule(declared, live), _Rule(live, live)
    if new.priority == old.priority:
        return False
    for other_declared, other_live in others:
        other_old, other = _Rule(other_declared, other_live), _Rule(other_live, other_live)
        if new.priority < old.priority:
            is_opened = _overrules(new, other) and not old.priority < other_old.priority
        else:
            is_opened = _overrules(other, new) and not other_old.priority < old.priority
        if is_opened:
            return True
    return False


def _overrules(allow: _Rule, deny: _Rule) -> bool:
    """At equal priority the deny wins."""
    return (
        allow.priority < deny.priority
        and all(allow[field] == deny[field] for field in ("network", "direction"))
        and shares_traffic(allow.traffic("allow"), deny.traffic("deny"))
    )


def public_reach(resource: Resource) -> Reach:
    """Say how much of the internet a live rule lets in."""
    rule = _Rule(resource, resource)
    lets_in = rule["direction"] == ("INGRESS",) and rule.traffic("allow")
    return reach_of(rule["source_ranges"]) if lets_in else Reach.NOBODY


def is_default_rule(resource: Resource, network: Resource | None) -> bool:
    """Whether Google made a rule together with a project's default network, and it still allows what it did then."""
    if not (network and network.ref.name == "default" and value_of(network, "auto_create_subnetworks")):
        return False
    rule = _Rule(resource, resource)
    is_as_old = resource.created and network.created and abs(resource.created - network.created) < _SETUP_TIME
    is_internal = rule["source_ranges"] == ("10.128.0.0/9",)
    return bool(is_as_old) and rule["priority"] == ("65534",) and (is_internal or rule["allow"] in _DEFAULT_TRAFFIC)


def allowed_traffic(resource: Resource) -> tuple[str, ...]:
    return _Rule(resource, resource).traffic("allow")


def _covers(outer: _Rule, inner: _Rule, verb: str) -> bool:
    """Whether all that ``inner`` allows or denies, ``outer`` does too."""
    if not inner.traffic(verb):
        return True
    peers = ("source_tags", "source_service_accounts")
    targets = ("target_tags", "target_service_accounts")
    is_from_anywhere = "0.0.0.0/0" in outer["source_ranges"]
    return (
        all(outer[field] == inner[field] for field in ("network", "direction"))
        and covers_traffic(outer.traffic(verb), inner.traffic(verb))
        and all(_covers_ranges(outer, inner, field) for field in ("source_ranges", "destination_ranges"))
        and (is_from_anywhere or all({*inner[field]} <= {*outer[field]} for field in peers))
        # A rule with no target applies to every VM.
        and (
            not any(outer[field] for field in targets)
            or (any(inner[field] for field in targets) and all({*inner[field]} <= {*outer[field]} for field in targets))
        )
    )


def _covers_ranges(outer: _Rule, inner: _Rule, field: str) -> bool:
    # On the VM's own side, no range means any address. On the peer's, it means that only tags or accounts match.
    is_own_side = (field == "destination_ranges") == (outer["direction"] == ("INGRESS",))
    if is_own_side and not (outer[field] and inner[field]):
        return not outer[field]
    return covers_addresses(outer[field], inner[field])
