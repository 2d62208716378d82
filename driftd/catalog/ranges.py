"""Test whether some ranges of addresses lie within others."""

import ipaddress
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache


def covers_addresses(outer: Collection[str], inner: Iterable[str]) -> bool:
    spans = [span for text in outer if (span := span_of(text))]
    return all(text in outer or ((span := span_of(text)) and is_within(span, spans)) for text in inner)


@lru_cache(maxsize=4096)
def span_of(text: str) -> tuple[int, int] | None:
    with suppress(ValueError):
        network = ipaddress.ip_network(text)
        # IPv4 and IPv6 lie far apart on one number line, so that neither can cover the other.
        offset = 0 if network.version == 4 else 2**130
        return int(network.network_address) + offset, int(network.broadcast_address) + offset
    return None


def is_within(span: tuple[int, int], spans: Iterable[tuple[int, int]]) -> bool:
    reached, end = span
    for first, last in sorted(spans):
        if first <= reached <= last:
            reached = last + 1
    return reached > end
