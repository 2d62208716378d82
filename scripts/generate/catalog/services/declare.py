"""What a covered service or kind declares.

Templates are those of ``driftd.catalog.records``. In ``state`` and ``body``, NAME stands for a sample's own name, PATH
for its path, and PARENT for its parent's.
"""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Kind:
    path: str
    type: str = ""
    """This is the Terraform type without ``google_``. The types of its grants are named after it."""
    name: str = ""
    """The name defaults to the last collection in the path."""
    only_grants: bool = False
    permission: str = ""
    """This is ``PERMISSION`` in ``PERMISSION.get``. It defaults to the API's name and the kind's collection."""
    version: str = ""
    """The version defaults to the service's."""
    state_path: str = ""
    """State gives the path in this way, where its ID is no path and its attributes are not the path's variables."""
    grant_path: str = "{+id}"
    item_path: str = ""
    """This defaults to the path, so that an item's ``name`` gives the last segment."""
    listed: bool = True
    any_location: bool = False
    page_size: int = 1000
    list_query: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)
    """Both ``get`` and ``list`` need this query to return every field."""
    get_query: dict[str, str] = field(default_factory=dict)
    permission_test: dict[str, Any] | None = None
    """This call tests for a permission without which the API leaves some fields out of a body."""
    policy_version: int = 3
    """Only version 3 has conditions. A kind whose policies cannot have any may know only version 1."""
    labels: str = "labels"
    """This attribute holds the labels, if the type has it."""
    state: dict[str, Any] = field(default_factory=dict)
    """The provider needs these attributes to find a sample, beside its ID and the variables of its path."""
    body: dict[str, Any] = field(default_factory=dict)
    """These fields of a sample must have these values."""
    unfilled: tuple[str, ...] = ()
    """The provider fails on a made-up value in these fields."""
    needed: tuple[str, ...] = ()
    """The provider fails without the fields that match these patterns."""
    hiding: tuple[str, ...] = ()
    """The provider ignores other fields while these are set, so only the full body has them."""

    @property
    def collection(self) -> str:
        return [step for step in self.path.split("/") if "{" not in step][-1]


@dataclass(frozen=True)
class Service:
    title: str
    api: str
    version: str
    prefixes: tuple[str, ...]
    kinds: tuple[Kind, ...]
    iam_name: str = ""
    """Permissions and audit logs call the API this, if not by its own name."""
    bare_names: bool = False
    """A body's ``name`` is the last segment of its path, not the whole."""
