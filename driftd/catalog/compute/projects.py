"""A project's own settings, and who has access to what is in it."""

from typing import Any

import msgspec

from driftd.catalog import grants, values
from driftd.catalog.compute.fields import LOGINS, lasting_keys
from driftd.catalog.compute.instances import METADATA
from driftd.catalog.overrides import IDENTITY, Override, Table, default
from driftd.catalog.tree import UNKNOWN, Document
from driftd.model.refs import Ref


def _value(item: Document, _: Ref) -> Any:
    value = item.get("value")
    return "\n".join(lasting_keys(value)) if value and item.get("key") in LOGINS else value


def _is_host(attributes: Document, _: Ref) -> Any:
    """The type that makes a project a host is the only one of its kind that sets nothing else."""
    return True if attributes.keys().isdisjoint(("metadata", "network_tier", "cloud_armor_tier")) else UNKNOWN


def _declared_bindings(attributes: Document, _: Ref) -> Any:
    text = attributes.get("policy_data")
    return msgspec.json.decode(text).get("bindings") if text else UNKNOWN


def _as_grants(bindings: Any, _: Ref) -> tuple[str, ...]:
    return tuple(sorted({key for key, _ in grants.members({"bindings": bindings})}))


TABLES: dict[str, Table] = {
    "projects": {
        "metadata": METADATA,
        "network_tier": default("PREMIUM"),
        "cloud_armor_tier": default("CA_STANDARD"),
        "shared_vpc_host": Override(
            type="flag", api="xpnProjectStatus", in_state=_is_host, convert=lambda raw, _: raw in (True, "HOST")
        ),
    },
    "projectMetadataItems": {"value": Override(api="value", secret=True, in_state=_value, in_api=_value)},
    "iamMembers": {"condition": IDENTITY},
    "iamBindings": {
        "condition": IDENTITY,
        "members": Override(api="members", convert=lambda raw, owner: grants.principal(values.as_text(raw, owner))),
    },
    "iamPolicies": {
        "policy_data": Override(type="texts", api="bindings", in_state=_declared_bindings, whole=_as_grants)
    },
}
