"""Make a kind from its generated entry, and whatever checks need to know of it besides its attributes."""

import re
from datetime import datetime
from typing import Any

from driftd.catalog.compute.fields import labels, numeric_id
from driftd.catalog.compute.marks import service_marks
from driftd.catalog.entry import Field, Kind
from driftd.catalog.index import INDEX
from driftd.catalog.parts import PARTS
from driftd.model.refs import Ref

_ACRONYMS = re.compile(r"\b(grpc|https?|iam|nat|ssl|tcp|url|vpc|vpn)\b")
_NOUNS = {
    "globalAddresses": "address",
    "globalForwardingRules": "forwarding rule",
    "httpHealthChecks": "legacy health check",
    "httpsHealthChecks": "legacy health check",
    "instanceGroupManagers": "MIG",
    "instanceTemplates": "template",
    "instances": "VM",
    "routerNats": "NAT",
    "backendBucketKeys": "signed URL key",
    "backendServiceKeys": "signed URL key",
    "diskPolicies": "disk's attachment to a resource policy",
    "instancePolicies": "VM's attachment to a resource policy",
    "sharedVpcHosts": "attachment to a Shared VPC host",
    "instanceSettings": "zone's instance settings",
    "snapshotSettings": "project's snapshot settings",
}


def kind(name: str, *fields: Field, **options: Any) -> Kind:
    entry, short_name = INDEX[name], name.rpartition(".")[2]
    noun = _NOUNS.get(name) or _noun(short_name)
    if entry.parent:
        part = PARTS[short_name]
        return Kind(name, noun, part.collection, entry.scopes, fields=fields, part=part, **options)
    usual = [numeric_id(*entry.ids), *service_marks(entry.labels)] if entry.argument else []
    # Many types record no numeric ID, or did not in older providers. A VM's always did.
    if entry.argument and name != "instances":
        usual.append(Field("created", _read_creation, state=("creation_timestamp",), api=("creationTimestamp",)))
    if entry.labels:
        usual.append(labels(entry.labels))
    return Kind(name, noun, entry.collection or name, entry.scopes, entry.argument, (*usual, *fields), **options)


def _read_creation(values: list[Any], _: Ref) -> datetime | None:
    """A time that cannot be read counts as not recorded, since all else can be compared without it."""
    try:
        return next((time for time in map(datetime.fromisoformat, values) if time.tzinfo), None)
    except (TypeError, ValueError):
        return None


def _noun(name: str) -> str:
    """``targetHttpsProxies`` gives "target HTTPS proxy"."""
    words = re.sub(r"(?=[A-Z])", " ", name).lower().removeprefix("region ")
    singular = re.sub(r"ies$", "y", re.sub(r"(?<=ss)es$|(?<=x)es$|(?<!ie)s$", "", words))
    return _ACRONYMS.sub(lambda match: match[0].upper(), singular)
