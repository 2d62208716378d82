"""Ways to read an attribute's raw value, so that two spellings of one meaning come out equal."""

import hashlib
import ipaddress
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any

from driftd.catalog.tree import UNKNOWN, Convert
from driftd.model.refs import GLOBAL, Ref, parse_link, relative_link, resolve


def _text(raw: Any) -> str:
    if not isinstance(raw, str):
        raise TypeError
    return raw


def as_text(raw: Any, _: Ref) -> str:
    return sys.intern(_text(raw))


def as_any(raw: Any, _: Ref) -> str:
    """Shorten a link to its relative path, and keep other text. State holds some of the API's numbers as text."""
    return _link_or_text(str(raw) if type(raw) is int else _text(raw))


@lru_cache(maxsize=4096)
def _link_or_text(text: str) -> str:
    if path := relative_link(text):
        return Ref(path) if parse_link(path) == path else path
    return sys.intern(text)


def as_flag(raw: Any, _: Ref) -> bool:
    # Version 3 state spells every scalar as text, and the API a few flags.
    return raw in (True, "true", "1", "TRUE")


def to_number(zero: float) -> Convert:
    """Read a number, and 0 as ``zero``, since state holds 0 for a number that was never set."""

    def convert(raw: Any, _: Ref) -> float:
        # The API keeps fractions in single precision.
        value = raw if type(raw) is int else round(float(raw), 6)
        return (int(value) if value == int(value) else value) or zero

    return convert


def as_name(raw: Any, _: Ref) -> str:
    """Keep only the last segment of a link."""
    return sys.intern(_text(raw).rpartition("/")[2])


def as_upper(raw: Any, _: Ref) -> str:
    return sys.intern(_text(raw).upper())


def as_lower(raw: Any, _: Ref) -> str:
    return sys.intern(_text(raw).lower())


def as_key(raw: Any, owner: Ref) -> str:
    """Read a Cloud KMS key without its version, which the API adds."""
    return as_any(_text(raw).partition("/cryptoKeyVersions/")[0], owner)


def as_range(raw: Any, _: Ref) -> str:
    """Give an address or CIDR range its canonical spelling."""
    with suppress(ValueError):
        return str(ipaddress.ip_network(_text(raw), strict=False))
    return _text(raw)


def as_address(raw: Any, _: Ref) -> Any:
    """Read an IP address. A configuration may name a reserved address instead, which reads as unknown."""
    with suppress(ValueError):
        return str(ipaddress.ip_interface(_text(raw)).ip)
    return UNKNOWN


def as_duration(raw: Any, owner: Ref) -> str:
    """The API writes 600.0s as 600s and 0.5s as 0.500s, and state may keep the configuration's spelling."""
    text = as_text(raw, owner)
    try:
        return f"{Decimal(text.removesuffix('s')).normalize():f}s"
    except InvalidOperation:
        return text


def is_later_version(one: object, other: object) -> bool:
    """Compare two versions, such as POSTGRES_9_6 and POSTGRES_15, by the numbers in them."""
    first, second = ([int(number) for number in re.findall(r"\d+", str(each or ""))] for each in (one, other))
    return bool(second) and first > second


def as_ports(raw: Any, _: Ref) -> str:
    first, _dash, last = str(raw).partition("-")
    return first if last in ("", first) else f"{first}-{last}"


def as_digest(raw: Any, _: Ref) -> str:
    """Replace a secret with its digest as it is read. The digest is only ever compared with another digest."""
    return hashlib.sha256(_text(raw).encode()).hexdigest()


def to_link(collection: str, scope: Callable[[Ref], str] = lambda _: GLOBAL) -> Convert:
    """Read a link. ``scope`` says, given the owner, where a bare name is."""
    return lambda raw, owner: resolve(_text(raw), owner, collection, scope(owner))


def own_scope(owner: Ref) -> str:
    return owner.scope
