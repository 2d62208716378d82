"""Test which ports and addresses some traffic covers. Traffic is written as ``all``, ``icmp`` or ``tcp:80-90``."""

import re
from collections.abc import Collection, Iterable
from enum import IntEnum

from driftd.catalog.ranges import is_within, span_of

EVERYONE = ("0.0.0.0/0", "::/0")
_ALL_PORTS = (0, 65535)
_NOT_PUBLIC = (
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24"),
    *("192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3", "::/3", "4000::/2", "8000::/1"),
    # Only Google's own systems send from these: health checks and load balancers, IAP, and Cloud DNS and connectors.
    *("35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22", "108.170.220.0/23"),
    *("2600:2d00:1:b029::/64", "2600:2d00:1:1::/64", "2600:1901:8001::/48"),
    *("35.235.240.0/20", "2600:2d00:1:7::/64", "35.199.192.0/19", "35.199.224.0/19", "107.178.230.64/26"),
)


class Reach(IntEnum):
    """Says how much of the internet some source ranges cover."""

    NOBODY = 0
    SOME = 1
    EVERYONE = 2
    """The ranges hold more public addresses than a /8 of IPv4 or of IPv6 does."""


def covers_traffic(outer: Collection[str], inner: Iterable[str]) -> bool:
    return "all" in outer or all(
        is_within(_ports(entry), (_ports(each) for each in outer if _protocol(each) == _protocol(entry)))
        for entry in inner
    )


def shares_traffic(one: Collection[str], other: Collection[str]) -> bool:
    """Return whether some protocol and port is in both."""

    def overlap(first: str, second: str) -> bool:
        starts, ends = zip(_ports(first), _ports(second), strict=True)
        return "all" in (first, second) or (_protocol(first) == _protocol(second) and max(starts) <= min(ends))

    return any(overlap(first, second) for first in one for second in other)


def reach_of(ranges: Collection[str]) -> Reach:
    spans = [span for text in ranges if (span := span_of(text))]
    reach = Reach.NOBODY
    for first, last in filter(None, map(span_of, EVERYONE)):
        closed = [span for text in _NOT_PUBLIC if (span := span_of(text)) and first <= span[0] <= last]
        public = _size([*closed, *(span for span in spans if first <= span[0] <= last)]) - _size(closed)
        reach = max(reach, Reach.EVERYONE if public > (last - first + 1) // 256 else Reach(public > 0))
    return reach


def is_dangerous(traffic: Collection[str]) -> bool:
    """Return whether the traffic includes SSH, RDP or all ports."""
    return any(covers_traffic(traffic, [entry]) for entry in ("tcp:22", "tcp:3389", "udp:1-65535"))


def _size(spans: Iterable[tuple[int, int]]) -> int:
    """Count the addresses in spans that may overlap."""
    total, reached = 0, 0
    for first, last in sorted(spans):
        total += max(0, last + 1 - max(first, reached))
        reached = max(reached, last + 1)
    return total


def _protocol(entry: str) -> str:
    return entry.partition(":")[0]


def _ports(entry: str) -> tuple[int, int]:
    ports = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", entry.partition(":")[2])
    return (int(ports[1]), int(ports[2] or ports[1])) if ports else _ALL_PORTS
