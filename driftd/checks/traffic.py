"""Whether some addresses or ports lie within others. Traffic reads ``all``, ``icmp`` or ``tcp:80-90``."""

import ipaddress
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

EVERYONE = ("0.0.0.0/0", "::/0")
_ALL_PORTS = (0, 65535)


def covers_addresses(outer: Collection[str], inner: Iterable[str]) -> bool:
    spans = [span for text in outer if (span := _span(text))]
    return all(text in outer or ((span := _span(text)) and _is_within(span, spans)) for text in inner)


def covers_traffic(outer: Collection[str], inner: Iterable[str]) -> bool:
    return "all" in outer or all(
        _is_within(_ports(entry), (_ports(each) for each in outer if _protocol(each) == _protocol(entry)))
        for entry in inner
    )


def is_everyone(ranges: Collection[str]) -> bool:
    """Whether they are all of IPv4 or all of IPv6, in one range or several."""
    return any(covers_addresses(ranges, [family]) for family in EVERYONE)


def is_dangerous(traffic: Collection[str]) -> bool:
    """Whether it takes in SSH, RDP or all ports."""
    return any(covers_traffic(traffic, [entry]) for entry in ("tcp:22", "tcp:3389", "udp:1-65535"))


def _span(text: str) -> tuple[int, int] | None:
    with suppress(ValueError):
        network = ipaddress.ip_network(text)
        # Far apart on one number line, so that neither family can cover the other.
        offset = 0 if network.version == 4 else 2**130
        return int(network.network_address) + offset, int(network.broadcast_address) + offset
    return None


def _protocol(entry: str) -> str:
    return entry.partition(":")[0]


def _ports(entry: str) -> tuple[int, int]:
    ports = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", entry.partition(":")[2])
    return (int(ports[1]), int(ports[2] or ports[1])) if ports else _ALL_PORTS


def _is_within(span: tuple[int, int], spans: Iterable[tuple[int, int]]) -> bool:
    reached, end = span
    for first, last in sorted(spans):
        if first <= reached <= last:
            reached = last + 1
    return reached > end
