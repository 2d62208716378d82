"""IAM's service accounts and their keys, custom roles, and workload identity pools and their providers."""

import json
import re
from typing import Any

from msgspec import structs

from driftd.catalog import values
from driftd.catalog.compute.fields import unique_id
from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import FILLED_IN, Override, default
from driftd.catalog.records import KindRecord
from driftd.catalog.rest.meaning import Case, Caution, Meaning
from driftd.catalog.tree import Document, LeftOut
from driftd.model.changes import Change
from driftd.model.refs import BINDINGS, MEMBERS, POLICY, Ref

QUOTA = 6000

_IN_ANY_PROJECT = re.compile(
    r"projects/-/serviceAccounts/(?:[^@/]+@([^./]+)\.iam|(\d+)-compute@developer|([^@/]+)@appspot)\.gserviceaccount\.com"
)


def _with_project(attributes: Document) -> Document:
    """A grant may name its account below `projects/-`. The account's address then tells its project."""
    if not (match := _IN_ANY_PROJECT.match(attributes.get("id") or "")):
        return attributes
    return {**attributes, "id": attributes["id"].replace("/-/", f"/{next(filter(None, match.groups()))}/", 1)}


def _as_json(raw: Any, owner: Ref) -> str:
    text = values.as_text(raw, owner)
    try:
        return json.dumps(json.loads(text), sort_keys=True)
    except ValueError:
        return text


def _as_trimmed(raw: Any, owner: Ref) -> str:
    return values.as_text(raw, owner).strip()


def _gains_a_permission(_: Case, change: Change) -> bool:
    return change.field == "permissions" and bool(change.actual)


def _is_deleted(body: Document) -> bool:
    """A deleted role, pool or provider can be read for as long as it can be restored."""
    return bool(body.get("deleted")) or body.get("state") == "DELETED"


def _listed_only(record: KindRecord) -> KindRecord:
    """The whole list says all that is compared and proves an absence, so no key is ever asked for."""
    return structs.replace(record, get=None, listing=record.listing and structs.replace(record.listing, query={}))


def _disabled_key(_: Change) -> Caution:
    return Caution(
        "Google disables a key that it finds exposed, so learn why first. An apply does not enable it.",
        "If the key is safe, enable it with `gcloud iam service-accounts keys enable`.",
        "If it should stay disabled, replace the key or remove it from the configuration.",
    )


def _undeleted(group: str) -> str:
    return f"Restore it with `gcloud iam {group} undelete` within 30 days. An apply fails while its ID is taken."


def _role(console: str) -> Meaning:
    return Meaning(
        noun="custom role",
        console=console,
        # ALPHA is the first of the stages, so the API leaves it out.
        overrides={"stage": default("ALPHA")},
        is_gone=_is_deleted,
        widens=_gains_a_permission,
    )


MEANINGS = {
    "serviceAccounts": Meaning(
        console="iam-admin/serviceaccounts/details/{name}",
        restoring=(
            "Restore it with `gcloud iam service-accounts undelete` within 30 days. An apply would create another "
            "account under its address, with none of its roles or keys, and the old one could then not be restored."
        ),
        grant_command=GrantCommand("iam service-accounts"),
        # An account that is created again under its old address has none of the old one's roles.
        fields=(unique_id("unique_id", "uniqueId"),),
    ),
    **{f"serviceAccounts.{sort}": Meaning(state=_with_project) for sort in (MEMBERS, BINDINGS, POLICY)},
    "serviceAccountKeys": Meaning(
        console="iam-admin/serviceaccounts/details/{account}/keys",
        record=_listed_only,
        # The provider has no attribute for this, and creates every key enabled.
        overrides={"disabled": Override(type="flag", api="disabled", in_state=lambda *_: False)},
        caution=_disabled_key,
    ),
    "roles": _role("iam-admin/roles/details/projects%3C{project}%3Croles%3C{name}"),
    "organizationRoles": _role("iam-admin/roles"),
    "workloadIdentityPools": Meaning(
        console="iam-admin/workload-identity-pools/pool/{name}",
        grant_command=GrantCommand("iam workload-identity-pools", flags="--location=global"),
        overrides={
            "mode": default("FEDERATION_ONLY"),
            "attestation_rules": LeftOut("Only a call of its own returns them, which driftd does not make"),
            "*.key_algorithm *.lifetime *.rotation_window_percentage": FILLED_IN,
            "*.pem_certificate": Override(convert=_as_trimmed),
            "inline_trust_config.additional_trust_bundles": Override(key="trust_domain"),
        },
        restoring=_undeleted("workload-identity-pools"),
        is_gone=_is_deleted,
    ),
    "workloadIdentityPoolProviders": Meaning(
        console="iam-admin/workload-identity-pools/pool/{pool}/provider/{name}",
        overrides={"oidc.jwks_json": Override(convert=_as_json), "*.pem_certificate": Override(convert=_as_trimmed)},
        restoring=_undeleted("workload-identity-pools providers"),
        is_gone=_is_deleted,
    ),
}
