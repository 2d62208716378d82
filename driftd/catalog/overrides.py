"""Overrides add what the provider cannot say of an attribute: what its value means, or why to leave it out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from driftd.catalog import values
from driftd.catalog.tree import Convert, Document, LeftOut
from driftd.model.changes import Value
from driftd.model.refs import GLOBAL, Ref

KEY = LeftOut("Fixed at creation, and the API gives a key back in another form or not at all")
AT_CREATION = LeftOut("Says how it was created, which cannot change")
ASSIGNED = LeftOut("Google assigns or moves it")
IDENTITY = LeftOut("Part of its identity")


@dataclass(frozen=True, kw_only=True)
class Override:
    type: str | None = None
    """This replaces the provider's type. An override with a type can also add an attribute."""
    api: str | None = None
    """This is the dotted path from the enclosing block, for where the probe finds none or the wrong one."""
    in_state: Convert | None = None
    in_api: Convert | None = None
    """These find the raw value, given the block that holds it, where a path is not enough."""
    convert: Convert | None = None
    """This normalises the raw value, or each member of a set or map."""
    whole: Convert | None = None
    """This normalises a set or map all at once."""
    default: Value = None
    """An absent value means this one, which the API may or may not spell out."""
    zero_is_a_value: bool = False
    """Without this, 0 means the default, since state holds 0 for a number that was never set."""
    filled_in: bool = False
    """Google fills it in, so an empty value in state accepts any."""
    secret: bool = False
    ordered: bool = False
    """The order of these texts matters."""
    key: str | None = None
    """This attribute tells the blocks apart, and their order then does not matter."""
    where: Callable[[Document], object] | None = None
    """This selects the API's entries that the blocks stand for."""
    is_switch: bool = False
    """The block turns something on by being there. Otherwise no block means one with every default."""
    first: str = ""
    """These attributes lead when a finding shows the block on one line. Ledgers hold such lines, so keep the order."""


Table = Mapping[str, Override | LeftOut]
"""Each key is one or more globs of dotted paths, separated by spaces. A matching entry adds to those before it."""

FILLED_IN = Override(filled_in=True)
NUMBER = Override(type="number")
NAME = Override(convert=values.as_name)
RANGE = Override(convert=values.as_range)
DURATION = Override(convert=values.as_duration)
SECRET = Override(secret=True)


def default(value: Value) -> Override:
    return Override(default=value)


def choice(usual: str) -> Override:
    """Read an enum that means ``usual`` when it is absent or ``…_UNSPECIFIED``."""

    def convert(raw: object, owner: Ref) -> str:
        return usual if (text := values.as_text(raw, owner)).endswith("_UNSPECIFIED") else text

    return Override(default=usual, convert=convert)


def link(collection: str, scope: Callable[[Ref], str] = lambda _: GLOBAL) -> Override:
    """Read the attribute as a link that checks follow. ``scope`` says, given the owner, where a bare name is."""
    return Override(convert=values.to_link(collection, scope))


def switch(key: str) -> Override:
    """Read a block that turns something on even when it is empty, which the API gives as ``{}`` under this key."""
    return Override(
        is_switch=True, api=key, in_api=lambda parent, _: None if parent.get(key) is None else [parent[key]]
    )
