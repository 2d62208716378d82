"""The grants that a state gives through a type that is not compared as a grant, such as a bucket's ACL."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from driftd.catalog import grants
from driftd.catalog.sets import tail
from driftd.catalog.tree import Document, pick
from driftd.model.refs import MEMBERS, ServiceRef
from driftd.model.resources import SharedField

_Given = tuple[str, Iterable[Document]]
"""This pair holds a resource's path and the bindings that it is given."""

_ACL_ROLES = {"READER": "Reader", "WRITER": "Writer", "OWNER": "Owner"}
_PUBLIC_ACLS = {
    "publicRead": "READER:allUsers",
    "publicReadWrite": "WRITER:allUsers",
    "authenticatedRead": "READER:allAuthenticatedUsers",
}
_DATASET_ROLES = {"READER": "dataViewer", "WRITER": "dataEditor", "OWNER": "dataOwner"}
_NAMED = {"group": "group_by_email", "domain": "domain"}
_AUTHORIZED = {"view": "view", "routine": "routine", "dataset": "dataset.dataset"}
_TARGET_KEYS = ("project_id", "dataset_id", "table_id", "routine_id")

RECORDED = "recordedGrants"
"""A resource's own record of its grants is shared under this field. A binding may have revoked some of them since."""


def _run_service(attributes: Document) -> _Given:
    """The grant types of Cloud Run's first API act on the same services as those of the second."""
    path = f"projects/{attributes['project']}/locations/{attributes['location']}/services/{tail(attributes['service'])}"
    own = {**attributes, "members": pick(attributes, "members") or pick(attributes, "member")}
    return f"//run.googleapis.com/{path}", [own] if "role" in own else grants.declared_bindings(attributes)


def _bucket_acl(attributes: Document) -> _Given:
    """A bucket's policy shows each entry of its ACL as a legacy role."""
    entries = [*pick(attributes, "role_entity"), _PUBLIC_ACLS.get(attributes.get("predefined_acl") or "", "")]
    entries.append(f"{attributes.get('role')}:{attributes.get('entity')}")
    bindings = (
        {"role": f"roles/storage.legacyBucket{_ACL_ROLES[role]}", "members": _as_principals(entity)}
        for role, _, entity in (entry.partition(":") for entry in entries)
        if role in _ACL_ROLES
    )
    return f"//storage.googleapis.com/b/{tail(attributes['bucket'])}", bindings


def _as_principals(entity: str) -> list[str]:
    sort, _, name = entity.partition("-")
    return _by_address(name) if sort == "user" else [f"{sort}:{name}" if name else entity]


def _by_address(address: str) -> list[str]:
    return [f"{'serviceAccount' if address.endswith('.gserviceaccount.com') else 'user'}:{address}"]


def dataset_role(role: str) -> str:
    """BigQuery gives three of its roles back under their legacy names."""
    return f"roles/bigquery.{_DATASET_ROLES[role]}" if role in _DATASET_ROLES else role


def dataset_binding(entry: Document) -> Document:
    """Read an `access` block as a binding. For an authorized view, routine or dataset, that word stands as the role."""
    for sort, path in _AUTHORIZED.items():
        for target in pick(entry, path):
            return {"role": sort, "members": [".".join(filter(None, map(target.get, _TARGET_KEYS)))]}
    members = pick(entry, "special_group") + pick(entry, "iam_member")
    for address in pick(entry, "user_by_email"):
        members += [address] if address.startswith("deleted:") else _by_address(address)
    members += (f"{sort}:{name}" for sort, key in _NAMED.items() for name in pick(entry, key))
    return {"role": dataset_role(entry.get("role") or ""), "condition": entry.get("condition"), "members": members}


def _dataset_access(attributes: Document) -> _Given:
    """A dataset holds its grants in `access` blocks, and the type for one grant has the attributes of such a block."""
    path = f"projects/{attributes['project']}/datasets/{attributes['dataset_id']}"
    return f"//bigquery.googleapis.com/{path}", map(dataset_binding, pick(attributes, "access") or [attributes])


GIVERS: dict[str, Callable[[Document], _Given]] = {
    **{f"google_cloud_run_service_iam_{sort}": _run_service for sort in ("member", "binding", "policy")},
    **dict.fromkeys(("google_storage_bucket_acl", "google_storage_bucket_access_control"), _bucket_acl),
    **dict.fromkeys(("google_bigquery_dataset", "google_bigquery_dataset_access"), _dataset_access),
}


def given_by(type_name: str, attributes: Document) -> Iterator[SharedField]:
    """Yield the key of each grant that an object gives. One that cannot be read gives none."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        path, bindings = GIVERS[type_name](attributes)
        for key, _ in grants.members({"bindings": bindings}):
            yield SharedField(ServiceRef(path), RECORDED if "access" in attributes else MEMBERS, key)
