"""One spelling for every way to name a resource, and the choice of projects that one driftd scans."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

GLOBAL = "global"
ZONES = "zones"
REGIONS = "regions"
PROJECTS = "projects"
LOCATIONS = "locations"
LINK_ROOT = "https://www.googleapis.com/compute/v1/"

ORGANIZATION = "(organization)"
"""This stands for the project of what an organisation or folder owns. No project can have this ID."""

_COLLECTION = re.compile(
    r"(?:(?:^|/)projects/(?P<project>[^/]+)/|^)"
    r"(?P<scope>global|(?:zones|regions)/[^/]+)/(?P<collection>[A-Za-z]+(?:/family)?)\Z"
)
# Anyone can serve a bucket from Cloud Storage's hosts, so those are not among the APIs'.
_API_HOST = r"(?![\w.-]*storage[.-])[\w.-]+\.googleapis\.com"
_ANY_LINK = re.compile(
    rf"(?:(?:(?:https?:)?//)?{_API_HOST}/(?:(?:compute/)?(?:v\d\w*|beta|alpha)/)?)?"
    r"((?:projects|locations|organizations|folders)/[^?\s]+)(?:\?\S*)?"
)
_SEGMENTS = {ZONES: 6, REGIONS: 6, GLOBAL: 5}


class Ref(str):
    """A relative resource path, in one of these forms:

    - ``projects/P/SCOPE/COLLECTION/NAME``, with no name where a scope has only one, as it has of ``instanceSettings``
    - ``projects/P``
    - ``locations/global/COLLECTION/ID``, for what an organisation or folder owns
    - any of those and ``/COLLECTION/KEY``, for a part of it. The key may hold slashes
    """

    __slots__ = ()

    @classmethod
    def of(cls, project: str, scope: str, collection: str, name: str) -> Self:
        return cls(f"projects/{project}/{scope}/{collection}/{name}")

    def part(self, collection: str, key: str) -> "Ref":
        return Ref(f"{self}/{collection}/{key}")

    def in_project(self, project: str) -> "Ref":
        return Ref("/".join((PROJECTS, project, *self.split("/", 2)[2:])))

    @property
    def project(self) -> str:
        segments = self.split("/", 2)
        return segments[1] if segments[0] == PROJECTS else ORGANIZATION

    @property
    def scope_type(self) -> str:
        """The type is ``global``, ``regions`` or ``zones``, or else ``projects`` or ``locations``."""
        return self._split()[1]

    @property
    def scope(self) -> str:
        """The scope is ``global``, ``regions/R`` or ``zones/Z``."""
        segments, scope_type, _ = self._split()
        return f"{scope_type}/{segments[3]}" if scope_type in (ZONES, REGIONS) else GLOBAL

    @property
    def location(self) -> str:
        """The location is ``global``, or the bare name of the zone or region."""
        return self.scope.rpartition("/")[2]

    @property
    def region(self) -> str:
        """The region is ``regions/R`` for a zonal or regional resource, and otherwise ``global``."""
        return region_of(self.scope)

    @property
    def collection(self) -> str:
        _, collection, of_part = self.place
        return of_part or collection

    @property
    def name(self) -> str:
        """The name may be a numeric ID. An image family's is ``family/F``, and a part's is its key."""
        segments, _, length = self._split()
        if len(segments) == length:
            return segments[-1]
        return "/".join(segments[length + 1 if len(segments) > length + 1 else length - 1 :] or segments[-1:])

    @property
    def whole(self) -> "Ref":
        """This is the parent of a part, and any other resource itself."""
        segments, _, length = self._split()
        return Ref("/".join(segments[:length])) if len(segments) > length + 1 else self

    @property
    def place(self) -> tuple[str, str, str]:
        """These decide the kind: the type of scope, the whole resource's collection, and a part's own or ``""``."""
        segments, scope_type, length = self._split()
        return scope_type, segments[length - 2], segments[length] if len(segments) > length + 1 else ""

    def _split(self) -> tuple[list[str], str, int]:
        """Return the segments, the type of scope, and how many segments name a whole resource there."""
        segments = self.split("/")
        if segments[0] == LOCATIONS:
            return segments, LOCATIONS, 4
        if len(segments) > 2 and (length := _SEGMENTS.get(segments[2])):
            return segments, segments[2], length
        return segments, PROJECTS, 2


def region_of(scope: str) -> str:
    kind, _, location = scope.partition("/")
    return f"{REGIONS}/{location.rpartition('-')[0]}" if kind == ZONES else scope


def parse_link(text: str, project: str | None = None) -> Ref | None:
    """Read a URL or partial path, whatever its host, API version and query. ``project`` fills in a missing one."""
    folder, _, name = text.partition("?")[0].rpartition("/")
    start = _up_to_name(folder, project)
    return Ref(start + name) if start and name else None


@lru_cache(maxsize=4096)
def _up_to_name(folder: str, project: str | None) -> str | None:
    """Return the start of a collection's paths. It is cached, as an estate has far fewer collections than links."""
    match = _COLLECTION.search(folder, max(0, folder.find("/projects/")))
    if match is None or not (project := match["project"] or project):
        return None
    return Ref.of(project.replace("%3A", ":"), match["scope"], match["collection"], "")


def localise(ref: Ref, project: str) -> Ref:
    """Replace a project number with the ID of the project that the link was found in."""
    return ref.in_project(project) if ref.project.isdigit() else ref


def resolve(text: str, owner: Ref, collection: str, scope: str) -> Ref:
    """Read a reference that ``owner`` holds. A bare name is taken to be in ``scope`` of the owner's project."""
    if ref := parse_link(text, owner.project):
        return localise(ref, owner.project)
    return Ref.of(owner.project, scope, collection, text.partition("?")[0].rpartition("/")[2])


def relative_link(text: str) -> str | None:
    """Return the path in a link to one of Google's APIs, or ``None`` for other text, such as another host's URL."""
    return match[1] if "s/" in text and (match := _ANY_LINK.fullmatch(text)) else None


def is_same_link(one: object, other: object) -> bool:
    """Return whether two texts can name one resource, though one is shorter or has the project's number."""
    if not (isinstance(one, str) and isinstance(other, str)):
        return False
    tail, path = sorted((one.split("/"), other.split("/")), key=len)
    if not relative_link("/".join(path)):
        return one == other
    if len(tail) == len(path) and path[0] == PROJECTS and path[1].isdigit() != tail[1].isdigit():
        tail[1] = path[1]
    return tail == path[-len(tail) :]


@dataclass(frozen=True, slots=True)
class ProjectFilter:
    only: frozenset[str] = frozenset()
    """The projects that were named. If it is empty, all are scanned."""
    shard: int = 0
    shards: int = 1
    narrowed_to: frozenset[str] | None = None
    """The projects of a partial scan, which treats all others as if another shard had them."""

    def __contains__(self, project: str) -> bool:
        if self.narrowed_to is not None and project not in self.narrowed_to:
            return False
        shard = 0 if project == ORGANIZATION else shard_of(project, self.shards)
        return (not self.only or project in self.only) and shard == self.shard


@lru_cache(maxsize=16384)
def shard_of(project: str, shards: int) -> int:
    """Return a project's shard by rendezvous hashing, so that adding a shard moves projects only to the new one.

    Shards of different releases run side by side during an upgrade, so this must never change.
    """
    return max(range(shards), key=lambda shard: hashlib.sha256(f"{shard}/{project}".encode(errors="replace")).digest())
