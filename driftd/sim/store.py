"""The state that every service shares: resources by path, the audit log, the clock and IDs."""

import hashlib
import itertools
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from driftd.sim.messages import Body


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

    def project_id(self, project: str) -> str:
        """Return the ID that a project's number stands for, unless the world itself names it by that number."""
        if not project.isdigit():
            self._project_ids[project_number(project)] = project
            return project
        if (paths := list(self.world)) != self._paths_seen:
            self._paths_seen = paths
            self._in_world = {path.split("/", 2)[1] for path in paths if path.startswith("projects/")}
            self._project_ids |= {project_number(each): each for each in self._in_world}
        return project if project in self._in_world else self._project_ids.get(project, project)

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
