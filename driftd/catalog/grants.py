"""The bindings and members of an IAM policy, each under a key that is the same in state and in the API."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from driftd.catalog import values
from driftd.catalog.overrides import IDENTITY, Override
from driftd.catalog.parts import PartLayout, Request
from driftd.catalog.tree import UNKNOWN, Document, pick
from driftd.model.changes import digest
from driftd.model.refs import AUDIT_CONFIGS, BINDINGS, MEMBERS, POLICY, Ref

_IGNORE_CASE = ("user:", "group:", "serviceAccount:", "domain:")


def principal(text: str) -> str:
    """Put a principal's address in lower case, since Google may give it back in another case."""
    prefix, colon, name = text.partition(":")
    return prefix + colon + name.lower() if text.startswith(_IGNORE_CASE) else text


def binding_key(binding: Document) -> str:
    """Return the role and a digest of any condition. As in the provider, another condition makes another binding."""
    condition = binding.get("condition") or [{}]
    condition = condition[0] if isinstance(condition, list) else condition
    if not condition.get("expression"):
        return str(binding["role"])
    texts = tuple(condition.get(key) or "" for key in ("title", "description", "expression"))
    return f"{binding['role']}/if-{str(digest(texts))[:8]}"


def member_key(grant: Document) -> str:
    return f"{binding_key(grant)}/{principal(grant['member'])}"


def bindings(policy: Document) -> Iterator[tuple[str, Document]]:
    """Yield each binding once with all its members, since a policy may list one role several times."""
    merged: dict[str, list[str]] = defaultdict(list)
    for binding in policy.get("bindings") or ():
        merged[binding_key(binding)] += binding.get("members") or ()
    return ((key, {"members": principals}) for key, principals in merged.items())


def members(policy: Document) -> Iterator[tuple[str, Document]]:
    return ((f"{key}/{principal(each)}", {}) for key, binding in bindings(policy) for each in binding["members"])


def _declared_bindings(attributes: Document, _: Ref) -> Any:
    text = attributes.get("policy_data")
    return msgspec.json.decode(text).get("bindings") if text else UNKNOWN


def _as_grants(raw: Any, _: Ref) -> tuple[str, ...]:
    return tuple(sorted({key for key, _ in members({"bindings": raw})}))


def _as_principal(raw: Any, owner: Ref) -> str:
    return principal(values.as_text(raw, owner))


def _audit_configs(policy: Document) -> Iterator[tuple[str, Document]]:
    return ((config["service"], config) for config in pick(policy, "auditConfigs"))


# Compute leaves conditions out of an older version of a policy. Each other service's record has its own call.
GET_POLICY = Request("getIamPolicy", permission="getIamPolicy", query={"optionsRequestedPolicyVersion": "3"})
_POLICY_DATA = Override(type="texts", api="bindings", in_state=_declared_bindings, whole=_as_grants)
_AUDIT_LOGS = {
    "audit_log_config": Override(type="set", api="auditLogConfigs", key="log_type"),
    "audit_log_config.log_type": Override(type="text", api="logType"),
    "audit_log_config.exempted_members": Override(type="texts", api="exemptedMembers", convert=_as_principal),
}

GRANTS: dict[str, tuple[PartLayout, dict[str, Any]]] = {
    "member": (
        PartLayout(MEMBERS, member_key, members, request=GET_POLICY, private=("member",)),
        {"overrides": {"condition": IDENTITY}},
    ),
    "binding": (
        PartLayout(BINDINGS, binding_key, bindings, request=GET_POLICY, may_be_empty=True),
        {"overrides": {"condition": IDENTITY, "members": Override(api="members", convert=_as_principal)}},
    ),
    "policy": (
        PartLayout(POLICY, lambda _: "policy", lambda policy: [("policy", policy)], request=GET_POLICY),
        {"overrides": {"policy_data": _POLICY_DATA}, "is_permanent": True},
    ),
    "audit_config": (
        PartLayout(AUDIT_CONFIGS, lambda config: config["service"], _audit_configs, request=GET_POLICY),
        {"overrides": _AUDIT_LOGS},
    ),
}
"""The layout of each sort of grant on any parent, and the fields of its ``Kind``, by the end of its type's name."""
