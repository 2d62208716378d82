"""Which projects one driftd scans: those that were named, and of them, those of its shard."""

import functools
import hashlib
from dataclasses import dataclass

from driftd.model.refs import ORGANIZATION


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


@functools.lru_cache(maxsize=16384)
def shard_of(project: str, shards: int) -> int:
    """Return a project's shard by rendezvous hashing, so that adding a shard moves projects only to the new one.

    Shards of different releases run side by side during an upgrade, so this must never change.
    """
    return max(range(shards), key=lambda shard: hashlib.sha256(f"{shard}/{project}".encode(errors="replace")).digest())
