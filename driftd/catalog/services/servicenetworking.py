"""Private service connections, which peer a network with a service such as Cloud SQL."""

import re

from msgspec import structs

from driftd.catalog.records import KindRecord
from driftd.catalog.rest.meaning import Meaning
from driftd.catalog.tree import Document

_PATH = "projects/{project}/services/{service}/connections/{network}"
"""The API gives a connection no name, and state lacks the project's number, so this path is driftd's own."""
_NETWORK = re.compile(r"(?:.*projects/)?([^/]+)/(?:global/networks/)?[^/]+")


def _record(record: KindRecord) -> KindRecord:
    assert record.listing is not None
    listing = structs.replace(record.listing, item_path=_PATH)
    return structs.replace(record, path=_PATH, state_paths=(_PATH,), listing=listing)


def _with_project(attributes: Document) -> Document:
    """Only the network names the project. A bare name leaves it to the provider, which state does not record."""
    match = _NETWORK.fullmatch(attributes["network"])
    return {**attributes, "project": match[1] if match and match[1] != "global" else None}


MEANINGS = {
    "connections": Meaning(
        noun="private service connection",
        console="networking/networks/details/{network}",
        record=_record,
        state=_with_project,
    ),
}
