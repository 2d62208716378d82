"""Cloud Storage's buckets."""

from collections.abc import Iterator

from msgspec import structs

from driftd.catalog import grants, values
from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import RANGE, Override, default, switch
from driftd.catalog.rest.meaning import Case, Caution, Given, Meaning
from driftd.catalog.sets import tail
from driftd.catalog.tree import UNKNOWN, Document, pick
from driftd.model.changes import Change
from driftd.model.reads import CheckPermission, Get, Read
from driftd.model.refs import Ref
from driftd.model.resources import Resource

QUOTA = 12000

_SOFT_DELETE = "soft_delete_policy.retention_duration_seconds"
_WEEK = 7 * 24 * 3600
_WITH_STATE = {None: "ANY", True: "LIVE", False: "ARCHIVED"}
_ACL_ROLES = {"READER": "Reader", "WRITER": "Writer", "OWNER": "Owner"}
_PUBLIC_ACLS = {
    "publicRead": "READER:allUsers",
    "publicReadWrite": "WRITER:allUsers",
    "authenticatedRead": "READER:allAuthenticatedUsers",
}


def _cors_rules(attributes: Document, _: Ref) -> object:
    """State keeps an empty `cors` block, which the API drops."""
    rules = attributes.get("cors", UNKNOWN)
    return [rule for rule in rules if rule and any(rule.values())] if isinstance(rules, list) else rules


def _unless_default_soft_delete(case: Case, change: Change) -> Change | None:
    """Google gave a week of soft delete to buckets that had no policy. One that turned it off has a policy of 0."""
    return None if case.in_state(_SOFT_DELETE) is None and change.actual == _WEEK else change


def _filter_reads(case: Case) -> Iterator[Read]:
    """A list gives an IP filter without its sources, and a caller who may not read it gets no filter and no error."""
    if case.in_state("ip_filter"):
        yield CheckPermission(case.claim.ref)
        yield Get(case.claim.ref)


def _with_filter_as_read(case: Case) -> tuple[Resource, Resource]:
    """Take the IP filter from the ``get``. Its absence means that it was removed only if driftd may read it."""
    if not case.in_state("ip_filter"):
        return case.declared, case.live
    ref, place = case.claim.ref, case.kind.attributes.places["ip_filter"]
    whole = case.answer(Get(ref)).resources.get(ref)
    is_seen = whole and (whole.attributes[place] or case.answer(CheckPermission(ref)).complete)
    attributes = list(case.live.attributes)
    attributes[place] = whole.attributes[place] if whole and is_seen else UNKNOWN
    return case.declared, structs.replace(case.live, attributes=tuple(attributes))


def _may_be_made_public(_: Case, change: Change) -> bool:
    return change.field == "public_access_prevention" and change.expected == "enforced"


def _bucket_acl(attributes: Document) -> Given:
    """A bucket's policy shows each entry of its ACL as a legacy role."""
    entries = [*pick(attributes, "role_entity"), _PUBLIC_ACLS.get(attributes.get("predefined_acl") or "", "")]
    entries.append(f"{attributes.get('role')}:{attributes.get('entity')}")
    bindings = (
        {"role": f"roles/storage.legacyBucket{_ACL_ROLES[role]}", "members": [_as_principal(entity)]}
        for role, _, entity in (entry.partition(":") for entry in entries)
        if role in _ACL_ROLES
    )
    return Given(f"//storage.googleapis.com/b/{tail(attributes['bucket'])}", bindings)


def _as_principal(entity: str) -> str:
    sort, _, name = entity.partition("-")
    return grants.by_address(name) if sort == "user" else f"{sort}:{name}" if name else entity


GIVERS = dict.fromkeys(("google_storage_bucket_acl", "google_storage_bucket_access_control"), _bucket_acl)


def _caution(change: Change) -> Caution | None:
    if change.field != "retention_policy.is_locked" or not change.actual:
        return None
    return Caution(
        "An apply without the lock would try to replace this bucket, and `force_destroy` lets it delete objects.",
        "A locked retention policy cannot be unlocked, shortened or removed.",
    )


MEANINGS = {
    "buckets": Meaning(
        console="storage/browser/{name};tab=configuration",
        grant_command=GrantCommand("storage buckets", "gs://{name}"),
        overrides={
            "location custom_placement_config.data_locations": Override(convert=values.as_upper),
            # "unspecified" is the older name of "inherited".
            "public_access_prevention": Override(
                default="inherited", convert=lambda raw, _: raw.replace("unspecified", "inherited")
            ),
            "rpo": default("DEFAULT"),
            "autoclass.terminal_storage_class": default("NEARLINE"),
            "encryption.*.restriction_mode": default("NotRestricted"),
            "cors": Override(in_state=_cors_rules),
            "enable_object_retention": Override(
                api="objectRetention.mode", convert=lambda raw, _: raw in (True, "Enabled")
            ),
            "lifecycle_rule.condition.with_state": Override(
                api="isLive", default="ANY", in_api=lambda condition, _: _WITH_STATE[condition.get("isLive")]
            ),
            "ip_filter": switch("ipFilter"),
            "ip_filter.*.allowed_ip_cidr_ranges": RANGE,
        },
        confirms=True,
        default_grants=tuple(
            f"roles/storage.legacy{on}{role}/project{team}:{{project}}"
            for on in ("Bucket", "Object")
            for role, team in (("Owner", "Owner"), ("Owner", "Editor"), ("Reader", "Viewer"))
        ),
        state_marks=(_SOFT_DELETE,),
        reads=_filter_reads,
        sides=_with_filter_as_read,
        allowances={_SOFT_DELETE: _unless_default_soft_delete},
        widens=_may_be_made_public,
        caution=_caution,
        restoring=(
            "Restore it and its objects with `gcloud storage restore`, while soft delete keeps them. An apply would "
            "create an empty bucket, which takes the name that the old one needs."
        ),
    ),
}
