"""The metadata keys that turn a feature of Google's on or off, and the values that they take.

Metadata is reduced to digests as it enters. A switch's value is recognised by its digest, so a value that is not listed
here cannot be shown, whatever its key.
"""

import re
from dataclasses import replace
from functools import cache

from driftd.catalog.compute.service import COMPUTE
from driftd.catalog.values import as_digest
from driftd.model.changes import Change, digest
from driftd.model.findings import NO_RESOURCE
from driftd.model.refs import Ref

_ON_OR_OFF = tuple(
    spell(word) for word in ("true", "false", "yes", "no", "y", "n", "1", "0") for spell in (str, str.upper, str.title)
)
_DNS = ("ZonalOnly", "ZonalPreferred", "GlobalDefault", "GlobalOnly")
_FLAGS = (
    "block-project-ssh-keys",
    "disable-account-manager",
    "disable-address-manager",
    "disable-agent-updates",
    "disable-legacy-endpoints",
    "enable-diagnostics",
    "enable-guest-attributes",
    "enable-os-inventory",
    "enable-osconfig",
    "enable-oslogin",
    "enable-oslogin-2fa",
    "enable-oslogin-certificates",
    "enable-oslogin-sk",
    "enable-windows-ssh",
    "enable-wsfc",
    "google-logging-enable",
    "google-logging-enabled",
    "google-monitoring-enable",
    "google-monitoring-enabled",
    "serial-port-enable",
    "serial-port-logging-enable",
)
SWITCHES = dict.fromkeys(_FLAGS, _ON_OR_OFF) | {"vmdnssetting": _DNS}
"""This maps each key, in lower case, to the values that it takes."""
_FIELD = re.compile(r"(?:\w+\.)*metadata\.(?:items\.)?([\w-]+)")


def revealed(resource: Ref, change: Change) -> Change:
    """Unmask each side of a change that is a switch's value. The change keeps its digests, and so its identity."""
    if not change.digests or (key := _key(resource, change.field).lower()) not in SWITCHES:
        return change
    known, (expected, actual) = _by_digest(SWITCHES[key]), change.digests
    return replace(change, expected=known.get(expected, change.expected), actual=known.get(actual, change.actual))


def _key(resource: Ref, field: str) -> str:
    if not resource.is_compute:
        return ""
    if field == "value" and resource and COMPUTE.by_place[resource.place].name == "projectMetadataItems":
        return resource.name
    return match[1] if (match := _FIELD.fullmatch(field)) else ""


@cache
def _by_digest(values: tuple[str, ...]) -> dict[str | None, str]:
    return {digest(as_digest(value, NO_RESOURCE)): value for value in values}
