"""The IAM members, bindings and policies of every Compute kind that has them."""

from typing import Any

import msgspec

from driftd.catalog import values
from driftd.catalog.compute.declare import part
from driftd.catalog.entry import Kind
from driftd.catalog.grants import binding_key, bindings, member_key, members, principal
from driftd.catalog.index import INDEX
from driftd.catalog.overrides import IDENTITY, Override
from driftd.catalog.parts import PartLayout, Request
from driftd.catalog.tree import UNKNOWN, Document
from driftd.model.refs import Ref

# The API leaves conditions out of an older version of a policy.
_GET_POLICY = Request("getIamPolicy", permission="getIamPolicy", query={"optionsRequestedPolicyVersion": "3"})
_MEMBER = PartLayout("iamMembers", member_key, members, request=_GET_POLICY, private=("member",))
_BINDING = PartLayout("iamBindings", binding_key, bindings, request=_GET_POLICY, may_be_empty=True)
_POLICY = PartLayout("iamPolicies", lambda _: "policy", lambda policy: [("policy", policy)], request=_GET_POLICY)


def _declared_bindings(attributes: Document, _: Ref) -> Any:
    text = attributes.get("policy_data")
    return msgspec.json.decode(text).get("bindings") if text else UNKNOWN


def _as_grants(raw: Any, _: Ref) -> tuple[str, ...]:
    return tuple(sorted({key for key, _ in members({"bindings": raw})}))


def _kinds_of(parent: str) -> tuple[Kind, ...]:
    return (
        part(f"{parent}.iamMembers", _MEMBER, overrides={"condition": IDENTITY}),
        part(
            f"{parent}.iamBindings",
            _BINDING,
            overrides={
                "condition": IDENTITY,
                "members": Override(api="members", convert=lambda raw, owner: principal(values.as_text(raw, owner))),
            },
        ),
        part(
            f"{parent}.iamPolicies",
            _POLICY,
            overrides={
                "policy_data": Override(type="texts", api="bindings", in_state=_declared_bindings, whole=_as_grants)
            },
            is_permanent=True,
        ),
    )


KINDS = tuple(kind for name in INDEX if f"{name}.iamPolicies" in INDEX for kind in _kinds_of(name))
