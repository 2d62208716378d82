"""One spelling for every way to name a resource, and the choice of projects that one driftd scans."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from sys import intern
from typing import Self

GLOBAL = "global"
ZONES = "zones"
REGIONS = "regions"
PROJECTS = "projects"
LOCATIONS = "locations"
LINK_ROOT = "https://www.googleapis.com/compute/v1/"
COMPUTE_HOST = "compute.googleapis.com"
SERVICE = "service"
"""This is the type of scope of everything beside Compute."""

ORGANIZATION = "(organization)"
"""This stands for the project of what an organisation or folder owns, or of what no state places in a project.

No project can have this ID.
"""

POLICY, BINDINGS, MEMBERS, AUDIT_CONFIGS = "iamPolicies", "iamBindings", "iamMembers", "iamAuditConfigs"
"""These are the collections of the parts that an IAM policy has."""
_POLICY_PATH = "/iamPolicy"
_BELOW_POLICY = re.compile(r"(//[^/]+(?:/[^/]+/[^/]+)+?)/iamPolicy(?:/(.+))?", re.DOTALL)
_BINDING = re.compile(r"(?:(?:projects|organizations)/[^/]+/)?roles/[^/]+(?:/if-[0-9a-f]+)?")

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

    These are Compute's. ``ref_of`` also reads the form of the other services.
    """

    __slots__ = ()
    host = COMPUTE_HOST
    is_compute = True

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


class ServiceRef(Ref):
    """A resource of a service beside Compute, as ``//HOST/PATH``. The path is the API's, after its version.

    Its only parts are those of its IAM policy: ``/iamPolicy``, and below that ``ROLE``, ``ROLE/MEMBER`` and
    ``auditConfigs/SERVICE``. Only the text decides whether two references are equal.
    """

    __slots__ = ("_project", "_whole", "host")
    is_compute = False
    _project: str
    _whole: "ServiceRef | None"

    def __new__(cls, text: str, project: str | None = None) -> Self:
        """``project`` counts only where the path has none, as a bucket's does not."""
        self = super().__new__(cls, text)
        _, _, host, first, second, *_ = *text.split("/", 5), "", ""
        self.host, self._project = intern(host), intern(second if first == PROJECTS else project or ORGANIZATION)
        match = _BELOW_POLICY.fullmatch(text) if _POLICY_PATH in text else None
        self._whole = ServiceRef(match[1], project) if match else None
        return self

    @property
    def path(self) -> str:
        return self[len(self.host) + 3 :]

    @property
    def has_project_in_path(self) -> bool:
        return self.startswith(f"/{PROJECTS}/", len(self.host) + 2)

    def part(self, collection: str, key: str) -> "ServiceRef":
        below = "" if collection == POLICY else f"/auditConfigs/{key}" if collection == AUDIT_CONFIGS else f"/{key}"
        return ServiceRef(f"{self}{_POLICY_PATH}{below}", self._project)

    def in_project(self, project: str) -> "ServiceRef":
        if not self.has_project_in_path:
            return ServiceRef(str(self), project)
        return ServiceRef(f"//{self.host}/{Ref(self.path).in_project(project)}")

    @property
    def project(self) -> str:
        return self._project

    @property
    def scope_type(self) -> str:
        return SERVICE

    @property
    def scope(self) -> str:
        return GLOBAL

    @property
    def location(self) -> str:
        segments = self.path.split("/", 4)
        return segments[3] if len(segments) > 3 and segments[2] == LOCATIONS else GLOBAL

    @property
    def name(self) -> str:
        """The name is the last segment of a resource's path, or a part's key."""
        if self._whole is None:
            return self.rpartition("/")[2]
        return self._below_policy.removeprefix("auditConfigs/") or "policy"

    @property
    def whole(self) -> "ServiceRef":
        return self._whole or self

    @property
    def place(self) -> tuple[str, str, str]:
        """The host stands for the whole resource's collection, which only the catalog can tell from a path."""
        if self._whole is None:
            return SERVICE, self.host, ""
        if (below := self._below_policy).startswith("auditConfigs/"):
            return SERVICE, self.host, AUDIT_CONFIGS
        return SERVICE, self.host, POLICY if not below else BINDINGS if _BINDING.fullmatch(below) else MEMBERS

    @property
    def _below_policy(self) -> str:
        return self[len(self.whole) + len(_POLICY_PATH) + 1 :]


def ref_of(text: str) -> Ref:
    """Read the path of a resource of any service, or what ``stored`` made of it."""
    if not text.startswith("//"):
        return Ref(text)
    authority, slash, path = text[2:].partition("/")
    project, _, host = authority.rpartition("@")
    return ServiceRef(f"//{host}{slash}{path}", project)


def stored(value: object) -> str:
    """Return a value as text. A reference keeps a project that its path lacks, as ``//PROJECT@HOST/PATH``."""
    if type(value) is ServiceRef and not value.has_project_in_path and value.project != ORGANIZATION:
        return f"//{value.project}@{value[2:]}"
    return str(value)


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
    hosts: frozenset[str] = frozenset()
    """The hosts of the services that were named. If it is empty, all are compared."""

    def has_service(self, host: str) -> bool:
        return not self.hosts or host in self.hosts

    def covers(self, ref: Ref) -> bool:
        return ref.project in self and self.has_service(ref.host)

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
