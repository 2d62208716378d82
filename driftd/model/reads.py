"""The reads that checks may ask for, and their answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from driftd.model.gaps import Gap
from driftd.model.refs import Ref
from driftd.model.resources import Resource

EVERYWHERE = "*"


@dataclass(frozen=True, slots=True)
class ListAll:
    """This read lists every resource of one kind in a project."""

    project: str
    kind: str
    within: tuple[tuple[str, str], ...] = ()
    """These variables of the kind's path are fixed too, where the API lists by parent or by location."""


@dataclass(frozen=True, slots=True)
class _OfResource:
    ref: Ref

    @property
    def project(self) -> str:
        return self.ref.project


@dataclass(frozen=True, slots=True)
class Get(_OfResource):
    """This read gets one resource."""


@dataclass(frozen=True, slots=True)
class ListMembers(_OfResource):
    """This read lists a group's VMs. A MIG gives those that it means to keep, each with the template that it runs."""


@dataclass(frozen=True, slots=True)
class ListParts(_OfResource):
    """This read lists the parts of a resource that take a request of their own, such as its IAM policy."""

    method: str
    """This follows the resource's path in the request."""
    key: str = ""
    """This names the part, where the method gives only one."""


@dataclass(frozen=True, slots=True)
class NameProject(_OfResource):
    """This read asks Resource Manager for the ID of a project that is known by its number. It never has a gap."""


@dataclass(frozen=True, slots=True)
class CheckPermission(_OfResource):
    """This read asks whether driftd may see the fields of a resource that Google leaves out for other callers.

    Its answer is complete if so, and otherwise a refusal like any other.
    """


Read = CheckPermission | NameProject | ListAll | Get | ListMembers | ListParts


Decoded = tuple[tuple[Resource, ...], tuple[Resource, ...]]
"""This pair holds the resources and the parts that one item of a reply describes."""


@dataclass(frozen=True, slots=True)
class Access:
    """Access is what a read of a service beside Compute takes. The ledger remembers which has been given."""

    service: str
    project: str
    permission: str


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer holds what a read saw. A resource's absence from it means something only outside ``unlisted``."""

    resources: Mapping[Ref, Resource] = field(default_factory=dict)
    unlisted: frozenset[str] = frozenset()
    """These zones and regions were not fully listed. EVERYWHERE stands for all of them."""
    gaps: tuple[Gap, ...] = ()
    parts: Mapping[Ref, Resource] = field(default_factory=dict)
    decode_cache: Mapping[bytes, Decoded] = field(default_factory=dict, repr=False, compare=False)
    """Each item is kept by the digest of its bytes, so that the next read need not decode it. It is not evidence."""
    access: Access | None = None
    """This is set for a service beside Compute."""
    cure: str = ""
    """If that access was refused, this is a phrase on how to get it, such as "enable dns.googleapis.com"."""

    @property
    def complete(self) -> bool:
        return not self.unlisted

    def rules_out(self, ref: Ref) -> bool:
        """Return whether this answer shows that the resource does not exist."""
        is_seen = ref in self.resources or ref in self.parts
        return not is_seen and self.unlisted.isdisjoint((EVERYWHERE, ref.scope, ref.region))


UNASKED = Answer(unlisted=frozenset({EVERYWHERE}))
