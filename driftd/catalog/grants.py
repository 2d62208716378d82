"""The bindings and members of an IAM policy, each under a key that is the same in state and in the API."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from driftd.catalog import values
from driftd.catalog.entry import Field
from driftd.catalog.overrides import IDENTITY, Override
from driftd.catalog.parts import PartLayout, Request
from driftd.catalog.tree import UNKNOWN, Document, pick
from driftd.model.changes import Change, digest
from driftd.model.refs import AUDIT_CONFIGS, BINDINGS, MEMBERS, POLICY, Ref
from driftd.model.resources import Resource

_IGNORE_CASE = re.compile(r"((?:deleted:)?(?:user|group|serviceAccount|domain):)(.*)", re.DOTALL)
_KEY = re.compile(r"((?:(?:projects|organizations)/[^/]+/)?roles/[^/]+)(?:/if-([0-9a-f]{8}))?/(.+)", re.DOTALL)
_AUDIT = "auditConfigs"

RECORDED = "recordedGrants"
"""A resource's own record of its grants is shared under this field. A binding may have revoked some of them since."""


class Condition(NamedTuple):
    title: str
    description: str
    expression: str

    @property
    def digest(self) -> str:
        return str(digest(self))[:8]


class Grant(NamedTuple):
    """A grant gives one role to one member."""

    role: str
    condition: str
    """This is the digest of its condition, or empty."""
    member: str

    @property
    def binding(self) -> str:
        return f"{self.role}/if-{self.condition}" if self.condition else self.role

    @property
    def key(self) -> str:
        return f"{self.binding}/{self.member}"

    @property
    def is_deleted(self) -> bool:
        """Google keeps a deleted principal in a policy for a while, under this prefix."""
        return self.member.startswith("deleted:")


def grant_at(key: str) -> Grant | None:
    """Take a member's key apart, or return ``None`` if the text is no such key."""
    match = _KEY.fullmatch(key)
    return Grant(*match.groups("")) if match else None


def principal(text: str) -> str:
    """Put a principal's address in lower case, since Google may give it back in another case."""
    match = _IGNORE_CASE.fullmatch(text)
    return match[1] + match[2].lower() if match else text


def by_address(address: str) -> str:
    """Return the principal that has an email address, for an API that does not say which sort it is."""
    return f"{'serviceAccount' if address.endswith('.gserviceaccount.com') else 'user'}:{address}"


def _condition_of(binding: Document) -> Condition | None:
    for raw in pick(binding, "condition"):
        if raw.get("expression"):
            return Condition(*(raw.get(key) or "" for key in Condition._fields))
    return None


def binding_key(binding: Document) -> str:
    """Return the role and a digest of any condition. As in the provider, another condition makes another binding."""
    condition = _condition_of(binding)
    return Grant(str(binding["role"]), condition.digest if condition else "", "").binding


def member_key(grant: Document) -> str:
    return f"{binding_key(grant)}/{principal(grant['member'])}"


def key_changes(held: Resource, written: Document) -> Iterator[Change]:
    """Yield where a block certainly has another role, member or condition than its member or binding in state."""
    grant = grant_at(held.ref.name if held.ref.collection == MEMBERS else f"{held.ref.name}/*")
    if grant is None:
        return
    for name, old in (("role", grant.role), ("member", grant.member)):
        if isinstance(new := written.get(name), str) and new and new.lower() != old.lower():
            yield Change(name, new, old)
    blocks = pick(written, "condition")
    if not all(isinstance(block, dict) for block in blocks):
        return
    condition = next(iter((held.marks or {}).get(grant.condition, ())), None)
    if blocks and condition:
        for name, old in condition._asdict().items():
            if isinstance(new := blocks[0].get(name) or "", str) and new.split() != old.split():
                yield Change(f"condition.0.{name}", new, old)
    elif grant.condition and not blocks:
        yield Change("condition", None, "present")
    elif blocks and not grant.condition and blocks[0].get("expression") not in (None, "", UNKNOWN):
        yield Change("condition", "present", None)


def bindings(policy: Document) -> Iterator[tuple[str, Document]]:
    """Yield each binding once with all its members, since a policy may list one role several times."""
    merged: dict[str, list[str]] = defaultdict(list)
    for binding in policy.get("bindings") or ():
        merged[binding_key(binding)] += binding.get("members") or ()
    return ((key, {"members": principals}) for key, principals in merged.items())


def members(policy: Document) -> Iterator[tuple[str, Document]]:
    return ((f"{key}/{principal(each)}", {}) for key, binding in bindings(policy) for each in binding["members"])


def _entries(policy: Document) -> list[str]:
    """Return the key of each grant in a policy, and a text for each audit log and each member exempted from one."""
    entries = [key for key, _ in members(policy)]
    for service, config in _audit_configs(policy):
        for log in pick(config, "auditLogConfigs"):
            start = f"{_AUDIT}/{service}/{log.get('logType')}"
            entries += (start, *(f"{start}/exempt/{principal(each)}" for each in pick(log, "exemptedMembers")))
    return entries


def _whole_policy(policy: Document) -> list[tuple[str, Document]]:
    return [("policy", {"entries": _entries(policy), "bindings": policy.get("bindings")})]


def declared_bindings(attributes: Document) -> list[Document]:
    return pick(msgspec.json.decode(attributes["policy_data"]), "bindings")


def _declared_entries(attributes: Document, _: Ref) -> Any:
    text = attributes.get("policy_data")
    return _entries(msgspec.json.decode(text)) if text else UNKNOWN


def _for_commands(found: list[Any], _: Ref) -> dict[str, list[Any]] | None:
    """Keep what a key loses and a command needs: each condition by its digest, and each principal's own case.

    ``found`` has the text of a policy, bindings or conditions.
    """
    holders: list[Document] = []
    for each in filter(None, found):
        holders += pick(msgspec.json.decode(each), "bindings") if isinstance(each, str) else [each, {"condition": each}]
    kept: dict[str, list[Any]] = {each.digest: [each] for each in map(_condition_of, holders) if each}
    spellings = (member for holder in holders for member in pick(holder, "members"))
    return kept | {principal(each): [each] for each in spellings if principal(each) != each} or None


def _as_principal(raw: Any, owner: Ref) -> str:
    return principal(values.as_text(raw, owner))


def _audit_configs(policy: Document) -> Iterator[tuple[str, Document]]:
    return ((config["service"], config) for config in pick(policy, _AUDIT))


# Compute leaves conditions out of an older version of a policy. Each other service's record has its own call.
GET_POLICY = Request("getIamPolicy", permission="getIamPolicy", query={"optionsRequestedPolicyVersion": "3"})
_POLICY_DATA = Override(type="texts", api="entries", in_state=_declared_entries, convert=values.as_text)
_MARKS = (Field("marks", _for_commands, state=("condition",), api=("bindings",)),)
_POLICY_MARKS = (Field("marks", _for_commands, state=("policy_data",), api=("bindings",)),)
_AUDIT_LOGS = {
    "audit_log_config": Override(type="set", api="auditLogConfigs", key="log_type"),
    "audit_log_config.log_type": Override(type="text", api="logType"),
    "audit_log_config.exempted_members": Override(type="texts", api="exemptedMembers", convert=_as_principal),
}

GRANTS: dict[str, tuple[PartLayout, dict[str, Any]]] = {
    "member": (
        PartLayout(MEMBERS, member_key, members, request=GET_POLICY, private=("member",)),
        {"overrides": {"condition": IDENTITY}, "fields": _MARKS},
    ),
    "binding": (
        PartLayout(BINDINGS, binding_key, bindings, request=GET_POLICY, may_be_empty=True),
        {
            "overrides": {"condition": IDENTITY, "members": Override(api="members", convert=_as_principal)},
            "fields": _MARKS,
        },
    ),
    "policy": (
        PartLayout(POLICY, lambda _: "policy", _whole_policy, request=GET_POLICY),
        {"overrides": {"policy_data": _POLICY_DATA}, "fields": _POLICY_MARKS, "is_permanent": True},
    ),
    "audit_config": (
        PartLayout(AUDIT_CONFIGS, lambda config: config["service"], _audit_configs, request=GET_POLICY),
        {"overrides": _AUDIT_LOGS},
    ),
}
"""The layout of each sort of grant on any parent, and the fields of its ``Kind``, by the end of its type's name."""
