"""Cloud DNS's zones, record sets and policies."""

import ipaddress
import re
from contextlib import suppress
from typing import Any

from driftd.catalog import values
from driftd.catalog.compute.fields import numeric_id
from driftd.catalog.overrides import Override, default
from driftd.catalog.rest.meaning import Case, Meaning
from driftd.catalog.tree import UNKNOWN, Document, LeftOut
from driftd.model.changes import Change

_CASELESS = frozenset({"ALIAS", "CNAME", "DS", "MX", "NS", "PTR", "SOA", "SRV", "SSHFP", "TLSA"})
"""The data of these types has only numbers, domain names and hexadecimal digits."""
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"|((?:[^\s\\]|\\.)+)')
_SERIAL = 2
"""This is the serial's place among the words of an SOA record."""


def _spelled(data: str, record_type: str) -> str:
    """Give one record's data the spelling that all of its equivalents share."""
    if record_type in ("TXT", "SPF"):
        # A space outside quotes starts another string, which clients join without it.
        return " ".join(f'"{quoted or bare}"' for quoted, bare in _STRING.findall(data))
    if record_type == "AAAA":
        with suppress(ValueError):
            return str(ipaddress.IPv6Address(data))
    return " ".join(data.lower().split()) if record_type in _CASELESS else data


def _respelled(record_set: Document) -> Document:
    """Respell all the data in a record set, that of its routing policy too. State and the API use the same key."""
    record_type = record_set.get("type", "")
    if record_type == "A":
        return record_set

    def visit(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: visit(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [visit(each, key) for each in value]
        if key != "rrdatas" or not isinstance(value, str):
            return value
        return UNKNOWN if record_type is UNKNOWN else _spelled(value, record_type)

    return {name: visit(each, name) for name, each in record_set.items()}


def _unless_serial(case: Case, change: Change) -> Change | None:
    """Tools such as gcloud raise the SOA's serial with each change to any other record of the zone."""

    def without_serial(records: Any) -> list[list[str]]:
        return [words[:_SERIAL] + words[_SERIAL + 1 :] for words in map(str.split, records)]

    is_soa = case.claim.ref.name == "SOA" and change.is_set
    return None if is_soa and without_serial(change.expected) == without_serial(change.actual) else change


def _unless_filled_in(case: Case, change: Change) -> Change | None:
    """Google chooses the keys of a zone that had no DNSSEC settings, and keeps them after DNSSEC is turned off."""
    return None if case.in_state("dnssec_config.state") is None and change.expected is None else change


_FORWARDING = {"*.forwarding_path": default("default")}

MEANINGS = {
    "managedZones": Meaning(
        noun="DNS zone",
        console="net-services/dns/zones/{name}/details",
        fields=(numeric_id("managed_zone_id"),),
        overrides={
            **_FORWARDING,
            "visibility": Override(convert=values.as_lower),
            "dnssec_config*.kind": LeftOut("Names the API's message, and is no setting"),
            "dnssec_config.state": default("off"),
            "private_visibility_config.gke_clusters": Override(type="set"),
        },
        state_marks=("dnssec_config.state",),
        allowances={"dnssec_config.default_key_specs dnssec_config.non_existence": _unless_filled_in},
    ),
    "rrsets": Meaning(
        noun="record set",
        console="net-services/dns/zones/{managed_zone}/rrsets/{name}/{type}/view",
        state=_respelled,
        body=_respelled,
        overrides={"*.load_balancer_type": default("none")},
        allowances={"rrdatas": _unless_serial},
        # The provider leaves a zone's own NS and SOA. A record set's attributes do not tell that NS from a delegation.
        outlives_destroy=lambda attributes: attributes.get("type") in ("NS", "SOA"),
    ),
    "policies": Meaning(noun="DNS policy", console="net-services/dns/policies", overrides=_FORWARDING),
}
