"""Whether a firewall rule lets more through than it did. Each rule is judged alone, so priority plays no part."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from driftd.catalog import value_of
from driftd.model.resources import Resource

_ALL_PORTS = (0, 65535)


@dataclass(frozen=True)
class _Rule:
    resource: Resource
    fallback: Resource

    def __getitem__(self, field: str) -> tuple[str, ...]:
        value = value_of(self.resource, field)
        value = value_of(self.fallback, field) if value is None else value
        return value if isinstance(value, tuple) else (str(value),)

    def traffic(self, verb: str) -> tuple[str, ...]:
        return () if self["disabled"] == ("True",) else self[verb]


def is_widened(declared: Resource, live: Resource) -> bool:
    if declared.attributes == live.attributes:
        return False
    # What an older state does not record is taken to be unchanged.
    old, new = _Rule(declared, live), _Rule(live, live)
    return not _covers(old, new, "allow") or not _covers(new, old, "deny")


def is_open_to_everyone(resource: Resource) -> bool:
    """Whether a live rule allows ingress from all of IPv4 or IPv6, in one range or several."""
    rule = _Rule(resource, resource)
    spans = [span for text in rule["source_ranges"] if (span := _span(text))]
    is_from_everywhere = any(_is_within(everyone, spans) for everyone in map(_span, ("0.0.0.0/0", "::/0")) if everyone)
    return rule["direction"] == ("INGRESS",) and bool(rule.traffic("allow")) and is_from_everywhere


def opens_remote_login(resource: Resource) -> bool:
    """Whether a live rule allows SSH or RDP."""
    allowed = _Rule(resource, resource).traffic("allow")
    return any(_is_within_traffic(entry, allowed) for entry in ("tcp:22", "tcp:3389"))


def _covers(outer: _Rule, inner: _Rule, verb: str) -> bool:
    """Whether all that ``inner`` allows or denies, ``outer`` does too."""
    if not inner.traffic(verb):
        return True
    peers = ("source_tags", "source_service_accounts")
    targets = ("target_tags", "target_service_accounts")
    is_from_anywhere = "0.0.0.0/0" in outer["source_ranges"]
    return (
        all(outer[field] == inner[field] for field in ("network", "direction"))
        and all(_is_within_traffic(entry, outer.traffic(verb)) for entry in inner.traffic(verb))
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
    spans = [span for text in outer[field] if (span := _span(text))]
    return all(text in outer[field] or ((span := _span(text)) and _is_within(span, spans)) for text in inner[field])


def _span(text: str) -> tuple[int, int] | None:
    with suppress(ValueError):
        network = ipaddress.ip_network(text)
        # Far apart on one number line, so that neither family can cover the other.
        offset = 0 if network.version == 4 else 2**130
        return int(network.network_address) + offset, int(network.broadcast_address) + offset
    return None


def _is_within_traffic(entry: str, traffic: tuple[str, ...]) -> bool:
    protocol = entry.partition(":")[0]
    return "all" in traffic or _is_within(
        _ports(entry), (_ports(t) for t in traffic if t.partition(":")[0] == protocol)
    )


def _ports(entry: str) -> tuple[int, int]:
    ports = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", entry.partition(":")[2])
    return (int(ports[1]), int(ports[2] or ports[1])) if ports else _ALL_PORTS


def _is_within(span: tuple[int, int], spans: Iterable[tuple[int, int]]) -> bool:
    reached, end = span
    for first, last in sorted(spans):
        if first <= reached <= last:
            reached = last + 1
    return reached > end
