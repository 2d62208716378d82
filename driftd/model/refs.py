"""One spelling for every way that Terraform and the Compute API name a resource."""

import re
from typing import Self

GLOBAL = "global"
ZONES = "zones"
REGIONS = "regions"

_LINK = re.compile(
    r"(?:(?:^|/)projects/(?P<project>[^/]+)/|^)"
    r"(?P<scope>global|(?:zones|regions)/[^/]+)/(?P<collection>[A-Za-z]+)/(?P<name>(?:family/)?[^/]+)$"
)


class Ref(str):
    """A relative resource path: ``projects/P/SCOPE/COLLECTION/NAME``."""

    __slots__ = ()

    @classmethod
    def of(cls, project: str, scope: str, collection: str, name: str) -> Self:
        return cls(f"projects/{project}/{scope}/{collection}/{name}")

    @property
    def project(self) -> str:
        return self.split("/", 2)[1]

    @property
    def scope_type(self) -> str:
        """``global``, ``regions`` or ``zones``."""
        return self.split("/", 3)[2]

    @property
    def scope(self) -> str:
        """``global``, ``regions/R`` or ``zones/Z``."""
        return GLOBAL if self.scope_type == GLOBAL else "/".join(self.split("/", 4)[2:4])

    @property
    def location(self) -> str:
        """``global``, or the bare name of the zone or region."""
        return self.scope.rpartition("/")[2]

    @property
    def region(self) -> str:
        """The scope of the region that holds this resource, or ``global``."""
        return region_of(self.scope)

    @property
    def collection(self) -> str:
        return self._tail()[0]

    @property
    def name(self) -> str:
        """The name or numeric ID; ``family/F`` for an image family."""
        return self._tail()[1]

    def _tail(self) -> list[str]:
        return self.split("/", 4 if self.scope_type == GLOBAL else 5)[-2:]


def region_of(scope: str) -> str:
    kind, _, location = scope.partition("/")
    return f"{REGIONS}/{location.rpartition('-')[0]}" if kind == ZONES else scope


def parse_link(text: str, project: str | None = None) -> Ref | None:
    """Read a URL or partial path, whatever its host, API version and query. ``project`` fills in a missing one."""
    path = text.partition("?")[0]
    # Starting at the project saves trying the pattern at each character of the host.
    match = _LINK.search(path, max(0, path.find("/projects/")))
    if match is None or not (project := match["project"] or project):
        return None
    return Ref.of(project.replace("%3A", ":"), match["scope"], match["collection"], match["name"])


def localise(ref: Ref, project: str) -> Ref:
    """Replace a project number with the ID of the project that the link was found in."""
    return Ref.of(project, ref.scope, ref.collection, ref.name) if ref.project.isdigit() else ref


def resolve(text: str, owner: Ref, collection: str, scope: str) -> Ref:
    """Read a reference that ``owner`` holds. A bare name is taken to be in ``scope`` of the owner's project."""
    if ref := parse_link(text, owner.project):
        return localise(ref, owner.project)
    return Ref.of(owner.project, scope, collection, text.partition("?")[0].rpartition("/")[2])
