"""The state that every service shares: resources by path, the audit log, the clock and IDs."""

import hashlib
import itertools
import re
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from driftd.sim.messages import Body

_PROJECTS = "//cloudresourcemanager.googleapis.com/projects"
# A record set's key has two segments, and the ID of a log metric or of an object may hold slashes.
_COLLECTION = re.compile(r"(//dns.*?/rrsets|//logging[^/]*/[^/]+/[^/]+/metrics|//storage[^/]*/b/[^/]+/o|//.*)/.+")


@dataclass(eq=False, repr=False)
class Store:
    world: dict[str, Body]
    clock: Callable[[], datetime]
    page_size: int
    caller: str = "user@example.com"
    log_entries: list[Body] = field(default_factory=list)
    insert_ids: "itertools.count[int]" = field(default_factory=itertools.count)
    _serials: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))
    # A project that has been asked for by ID exists, though the world may hold nothing of it yet.
    _project_ids: dict[str, str] = field(default_factory=dict)
    _in_world: set[str] = field(default_factory=set)
    _paths_seen: list[str] = field(default_factory=list)
    _numbered: dict[str, str] = field(default_factory=dict)
    _collections: dict[str, list[str]] = field(default_factory=dict)

    def project_id(self, project: str) -> str:
        """Return the ID that a project's number stands for, unless the world itself names it by that number."""
        if not project.isdigit():
            self._project_ids[project_number(project)] = project
            return project
        self._index_paths()
        if project in self._in_world:
            return project
        return self._numbered.get(project) or self._project_ids.get(project, project)

    def number_of(self, project: str) -> str:
        """Return the number in a project's Resource Manager body, or else one that follows from its ID."""
        given = self.world.get(f"{_PROJECTS}/{project}", {}).get("projectNumber")
        return str(given or (project if project.isdigit() else project_number(project)))

    def below(self, collection: str) -> list[str]:
        """Return the sorted paths in a collection of a service beside Compute. Its project or location may be `-`."""
        self._index_paths()
        return self._collections.get(collection, [])

    def _index_paths(self) -> None:
        """Callers edit `world` directly, so the indexes are rebuilt whenever its keys differ."""
        if (paths := list(self.world)) == self._paths_seen:
            return
        self._paths_seen, self._collections = paths, defaultdict(list)
        self._in_world = {path.split("/", 2)[1] for path in paths if path.startswith("projects/")}
        self._project_ids |= {project_number(each): each for each in self._in_world}
        held = defaultdict(list)
        for found in filter(None, map(_COLLECTION.fullmatch, paths)):
            held[found[1]].append(found[0])
        for collection, members in held.items():
            wildcards = (re.sub(f"/{each}/[^/]+/", f"/{each}/-/", collection) for each in ("projects", "locations"))
            for name in {collection, *wildcards}:
                self._collections[name] += members
        for members in self._collections.values():
            members.sort()
        projects = {start[1] for name in held if (start := re.match(r"//[^/]+/projects/([^/]+)", name))}
        projects.update(path.rpartition("/")[2] for path in held[_PROJECTS])
        self._numbered = {self.number_of(each): each for each in projects}

    def now(self) -> str:
        return self.clock().isoformat(timespec="milliseconds")

    def serial(self) -> int:
        return next(self._serials)

    def new_id(self) -> str:
        """Nineteen digits, as real IDs have. Hashing in the time keeps them apart from those of a reloaded world."""
        digest = hashlib.sha256(f"{self.now()} {self.serial()}".encode()).digest()
        return str(10**18 + int.from_bytes(digest[:8]) % (8 * 10**18))


def project_number(project: str) -> str:
    return str(100_000_000_000 + zlib.crc32(project.encode()))
