"""Builders for the attribute tables. Each takes the API's path, if that is not the name in camel case."""

import hashlib
import ipaddress
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from driftd.catalog.tree import UNKNOWN, Block, Blocks, Convert, Leaf, LeftOut, Map, Members, Node, sorted_out
from driftd.model.refs import GLOBAL, Ref, parse_link, resolve

Table = Mapping[str, Node | LeftOut]

PROVIDER_ONLY = LeftOut("Steers the provider, and is not stored in the cloud")
WRITE_ONLY = LeftOut("The API takes it at creation and does not return it")
KEY = LeftOut("Encryption keys cannot be changed, and raw ones are never returned")
AT_CREATION = LeftOut("Says how it was created, which cannot change")
ASSIGNED = LeftOut("Google assigns or moves it")
LABELS = LeftOut("Compared by `label-drift` and `label-unmanaged`")


def _text(raw: Any) -> str:
    if not isinstance(raw, str):
        raise TypeError
    return raw


def as_text(raw: Any, _: Ref) -> str:
    return sys.intern(_text(raw))


def as_name(raw: Any, _: Ref) -> str:
    """The last part of a link."""
    return sys.intern(_text(raw).rpartition("/")[2])


def as_upper(raw: Any, _: Ref) -> str:
    return sys.intern(_text(raw).upper())


def as_range(raw: Any, _: Ref) -> str:
    """An address or CIDR range in its canonical spelling."""
    with suppress(ValueError):
        return str(ipaddress.ip_network(_text(raw), strict=False))
    return _text(raw)


def as_address(raw: Any, _: Ref) -> Any:
    """A configuration may name a reserved address instead, which says nothing to compare."""
    with suppress(ValueError):
        return str(ipaddress.ip_interface(_text(raw)).ip)
    return UNKNOWN


def as_ports(raw: Any, _: Ref) -> str:
    first, _dash, last = str(raw).partition("-")
    return first if last in ("", first) else f"{first}-{last}"


def as_digest(raw: Any, _: Ref) -> str:
    """Secrets are reduced as they enter. The digest only ever meets another digest."""
    return hashlib.sha256(_text(raw).encode()).hexdigest()


def to_link(collection: str, scope: Callable[[Ref], str] = lambda _: GLOBAL) -> Convert:
    """``scope`` says, given the owner, where a bare name is."""
    return lambda raw, owner: resolve(_text(raw), owner, collection, scope(owner))


def own_scope(owner: Ref) -> str:
    return owner.scope


def own_region(owner: Ref) -> str:
    return owner.region


def as_subnetwork(raw: Any, owner: Ref) -> Any:
    """A global resource does not say which region a bare name is in."""
    if owner.scope == GLOBAL and parse_link(_text(raw), owner.project) is None:
        return UNKNOWN
    return resolve(_text(raw), owner, "subnetworks", owner.region)


def text(api: str | None = None, *, default: str | None = None, convert: Convert = as_text, **options: Any) -> Leaf:
    return Leaf(api=api, convert=convert, empty=default, **options)


def link(collection: str, api: str | None = None, scope: Callable[[Ref], str] = lambda _: GLOBAL, **more: Any) -> Leaf:
    return text(api, convert=to_link(collection, scope), **more)


def flag(api: str | None = None, *, default: bool = False, **options: Any) -> Leaf:
    # Version 3 state spells every scalar as text.
    return Leaf(api=api, convert=lambda raw, _: raw in (True, "true", "1"), empty=default, **options)


def number(api: str | None = None, *, default: float = 0, zero_is_a_value: bool = False, **options: Any) -> Leaf:
    """State holds 0 for a number that was never set, so 0 means the default unless it is a value in its own right."""

    def convert(raw: Any, _: Ref) -> float:
        # The API keeps fractions in single precision.
        value = raw if type(raw) is int else round(float(raw), 6)
        return (int(value) if value == int(value) else value) if value or zero_is_a_value else default

    return Leaf(api=api, convert=convert, empty=default, **options)


def each(convert: Convert) -> Convert:
    def convert_all(raw: Any, owner: Ref) -> tuple[str, ...]:
        if not isinstance(raw, list):
            raise TypeError
        return tuple(sorted({convert(member, owner) for member in raw if member}))

    return convert_all


def texts(api: str | None = None, *, convert: Convert = as_text, **options: Any) -> Leaf:
    """A set."""
    return Leaf(api=api, convert=each(convert), empty=(), **options)


def mapping(api: str | None = None, *, secret: bool = False) -> Map:
    convert = as_digest if secret else as_text
    return Map(api=api, secret=secret, convert=lambda raw, owner: {k: convert(v, owner) for k, v in raw.items() if v})


def block(table: Table, api: str | None = None, **options: Any) -> Block:
    return Block(api=api, **sorted_out(table), **options)


def settings(table: Table, api: str | None = None, **options: Any) -> Block:
    """A block whose absence means its defaults."""
    return block(table, api, implied=True, **options)


def blocks(table: Table, api: str | None = None, **options: Any) -> Blocks:
    return Blocks(api=api, **sorted_out(table), **options)


def members(table: Table, api: str | None = None, **options: Any) -> Members:
    return Members(api=api, **sorted_out(table), **options)


def under(parent: str, table: Table) -> Table:
    """The same attributes, where the API keeps them one level further down."""

    def moved(name: str, node: Node) -> Node:
        find = node.in_api
        return replace(
            node,
            api=".".join((parent, *replace(node, name=name).api_path)),
            in_api=find and (lambda body, owner: find(body.get(parent) or {}, owner)),
        )

    return {name: moved(name, entry) if isinstance(entry, Node) else entry for name, entry in table.items()}


def leave(reason: LeftOut, names: str) -> dict[str, LeftOut]:
    return dict.fromkeys(names.split(), reason)


def resource(table: Table) -> Block:
    identity = leave(LeftOut("Part of its identity"), "id name project zone region")
    return block({**identity, **leave(PROVIDER_ONLY, "timeouts deletion_policy"), **table}, "")


DURATION: Table = {"seconds": number(), "nanos": number()}
