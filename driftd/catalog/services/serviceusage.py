"""The services that are enabled in a project."""

from driftd.catalog.rest.meaning import Meaning
from driftd.catalog.tree import Document

QUOTA = 600


def _with_current_name(attributes: Document) -> Document:
    """The provider still accepts BigQuery's old name, which the API no longer lists."""
    is_old = attributes.get("service") == "bigquery-json.googleapis.com"
    return {**attributes, "service": "bigquery.googleapis.com"} if is_old else attributes


MEANINGS = {
    "services": Meaning(
        noun="enabled service",
        console="apis/library/{name}",
        is_shareable=True,
        state=_with_current_name,
        is_gone=lambda body: body.get("state") == "DISABLED",
        outlives_destroy=lambda attributes: not attributes.get("disable_on_destroy"),
    ),
}
