"""Declare a Compute kind. The generated index gives its scopes and types, and its family's module the rest."""

import re
from datetime import datetime
from typing import Any

from driftd.catalog.compute.fields import labels, numeric_id
from driftd.catalog.compute.marks import service_marks
from driftd.catalog.entry import Field, Kind
from driftd.catalog.index import INDEX
from driftd.catalog.parts import PartLayout
from driftd.model.refs import LOCATIONS, Ref

SERVICE = "compute"
_ACRONYMS = re.compile(r"\b(grpc|https?|iam|nat|ssl|tcp|url|vpc|vpn)\b")


def kind(name: str, *fields: Field, noun: str = "", is_listed: bool = True, **options: Any) -> Kind:
    """Declare a kind of whole resource. ``options`` are fields of ``Kind``."""
    entry = INDEX[name]
    usual = [numeric_id(*entry.ids), *service_marks(entry.labels)] if entry.argument else []
    # Many types record no numeric ID, or did not in older providers. A VM's always did.
    if entry.argument and name != "instances":
        in_state = ("creation_timestamp",) if entry.records_creation else ()
        usual.append(Field("created", _read_creation, state=in_state, api=("creationTimestamp",)))
    if entry.labels:
        usual.append(labels(entry.labels))
    return Kind(
        SERVICE,
        name,
        noun or noun_for(name),
        entry.collection or name,
        entry.scopes,
        entry.argument,
        is_listed=is_listed and bool(entry.argument) and entry.scopes[0].type != LOCATIONS,
        fields=(*usual, *fields),
        **options,
    )


def part(name: str, layout: PartLayout, *, noun: str = "", **options: Any) -> Kind:
    """Declare a kind of part. ``options`` are fields of ``Kind``."""
    noun = noun or noun_for(name.rpartition(".")[2])
    return Kind(SERVICE, name, noun, layout.collection, INDEX[name].scopes, part=layout, **options)


def _read_creation(values: list[Any], _: Ref) -> datetime | None:
    """A time that cannot be read counts as not recorded, since all else can be compared without it."""
    try:
        return next((time for time in map(datetime.fromisoformat, values) if time.tzinfo), None)
    except (TypeError, ValueError):
        return None


def noun_for(name: str) -> str:
    """Turn a name such as ``targetHttpsProxies`` into a noun such as "target HTTPS proxy"."""
    words = re.sub(r"(?=[A-Z])", " ", name).lower().removeprefix("region ")
    singular = re.sub(r"ies$", "y", re.sub(r"(?<=ss)es$|(?<=x)es$|(?<!ie)s$", "", words))
    return _ACRONYMS.sub(lambda match: match[0].upper(), singular)
