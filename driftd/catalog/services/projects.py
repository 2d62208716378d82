"""Resource Manager's projects. Of folders and organisations, only the grants are compared."""

from driftd.catalog.compute.fields import unique_id
from driftd.catalog.entry import GrantCommand
from driftd.catalog.overrides import Override
from driftd.catalog.rest.meaning import Meaning
from driftd.catalog.tree import Convert, Document, LeftOut
from driftd.catalog.values import as_name
from driftd.model.refs import Ref

QUOTA = 600


def _parent(sort: str) -> Convert:
    """The API has one parent with a type, where the provider has an attribute for each type."""

    def find(body: Document, _: Ref) -> str | None:
        parent = body.get("parent") or {}
        return parent.get("id") if parent.get("type") == sort else None

    return find


MEANINGS = {
    "projects": Meaning(
        console="home/dashboard",
        grant_command=GrantCommand("projects", "{name}"),
        overrides={
            "folder_id": Override(api="parent", in_api=_parent("folder"), convert=as_name),
            "org_id": Override(api="parent", in_api=_parent("organization"), convert=as_name),
            "billing_account": LeftOut("Only the Cloud Billing API has it, which driftd does not read"),
        },
        default_grants=("roles/editor/serviceAccount:{project}@appspot.gserviceaccount.com",),
        fields=(unique_id("number", "projectNumber"),),
        # A project can be read for 30 days after it was shut down.
        is_gone=lambda body: body.get("lifecycleState", "ACTIVE") != "ACTIVE",
        restoring="Restore it with `gcloud projects undelete` within 30 days. An apply fails, since no ID is reused.",
        outlives_destroy=lambda attributes: bool(attributes.get("skip_delete")),
    ),
    "folders": Meaning(grant_command=GrantCommand("resource-manager folders", "{name}")),
    "organizations": Meaning(noun="organisation", grant_command=GrantCommand("organizations", "{name}")),
}
