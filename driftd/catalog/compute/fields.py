"""Fields and readers that several kinds share."""

from datetime import datetime
from decimal import Decimal
from sys import intern
from typing import Any

import msgspec

from driftd.catalog.entry import Field
from driftd.catalog.tree import UNKNOWN, Document
from driftd.catalog.values import as_text
from driftd.model.refs import GLOBAL, Ref, parse_link, resolve


def texts(values: list[Any]) -> list[str]:
    if not all(isinstance(value, str) for value in values):
        raise TypeError
    return values


def location_of(attributes: Document, scope_type: str) -> str:
    """Return the zone or region of an object in state, or ``""``."""
    if location := str(attributes.get(scope_type.removesuffix("s")) or "").rpartition("/")[2]:
        return location
    # Some types leave the provider's default place out of state, except in an ID: a path, or PROJECT/PLACE/...
    segments = str(attributes.get("id")).split("/")
    if link := parse_link("/".join(segments[:6])):
        return link.location
    return segments[1] if len(segments) > 3 else ""


def read_templates(values: list[Any], owner: Ref) -> frozenset[Ref]:
    return frozenset(resolve(text, owner, "instanceTemplates", GLOBAL) for text in texts(values))


def read_target(values: list[Any], owner: Ref) -> Ref | None:
    return next((resolve(text, owner, "targetPools", owner.scope) for text in texts(values)), None)


def _read_labels(maps: list[Any], _: Ref) -> dict[str, str]:
    # An estate has few distinct labels, so they are interned. That also refuses what is not text.
    return {intern(key): intern(value or "") for labels in maps for key, value in labels.items()}


def _read_id(values: list[Any], _: Ref) -> str | None:
    # The provider keeps some of these unsigned IDs in a signed integer, and 0 where it has none.
    for number in values:
        if unsigned := int(Decimal(str(number)) if isinstance(number, float) else number) % 2**64:
            return str(unsigned)
    return None


def _read_time(values: list[Any], _: Ref) -> datetime | None:
    times = msgspec.convert(values, list[datetime])
    return next((time for time in times if time.tzinfo), None)


def labels(api: str) -> Field:
    # Either map alone can be incomplete: default labels are only in the first, and it is empty after an upgrade.
    return Field("labels", _read_labels, state=("terraform_labels", "labels"), api=(api,))


def numeric_id(*state: str) -> Field:
    return Field("numeric_id", _read_id, state=state, api=("id",))


def unique_id(state: str, api: str) -> Field:
    """Read an ID of any form that tells a resource from an earlier one of the same name."""
    return Field("numeric_id", lambda found, _: str(found[0]) if found else None, (state,), (api,))


CREATED = Field("created", _read_time, api=("creationTimestamp",))


def _read_time_if_valid(values: list[Any], owner: Ref) -> datetime | None:
    try:
        return _read_time(values, owner)
    except msgspec.ValidationError:
        return None


CREATE_TIME = Field("created", _read_time_if_valid, state=("create_time",), api=("createTime",))
"""Where a service has no numeric IDs, this tells a resource from another of the same name."""


def as_subnetwork(raw: Any, owner: Ref) -> Any:
    """A global resource does not say which region a bare name is in."""
    if owner.scope == GLOBAL and parse_link(as_text(raw, owner), owner.project) is None:
        return UNKNOWN
    return resolve(as_text(raw, owner), owner, "subnetworks", owner.region)
