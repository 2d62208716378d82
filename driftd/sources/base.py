"""What every source offers, and the parts that they share."""

import re
from datetime import datetime
from typing import Protocol

import msgspec

from driftd.model.errors import UnreadableError
from driftd.model.locks import Lock, Stamp


class Source(Protocol):
    """One state. Both methods raise UnreadableError."""

    @property
    def name(self) -> str:
        """What reports call it. Never holds a credential."""

    @property
    def key(self) -> str:
        """The same for every spelling of one state."""

    def stamp(self) -> Stamp: ...

    def read(self, limit: int) -> bytes: ...


def is_url(pattern: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+]+://", pattern) is not None


def display_name(pattern: str) -> str:
    """A source as it may be shown: a URL loses its user, password and query."""
    if not is_url(pattern):
        return pattern
    scheme, _, rest = pattern.partition("://")
    # A `?` with no `=` after it is a glob's.
    path = re.sub(r"\?.*=.*" if scheme in ("gs", "s3", "hcp") else r"[?#].*", "", rest.rpartition("@")[2], flags=re.S)
    # An `@` inside the query leaves no telling where the host starts.
    return f"{scheme}://{'...' if re.search('[?].*=.*@', rest) else path}"


def refuse_if_larger(size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableError(f"is larger than the limit of {limit:,} bytes. Raise max_state_size, or split the state.")


class _LockInfo(msgspec.Struct, rename="pascal"):
    operation: str = ""
    created: datetime | None = None


def parse_lock(data: bytes, written: datetime | None) -> Lock:
    """Read Terraform's lock record. One that cannot be understood still locks."""
    try:
        info = msgspec.json.decode(data, type=_LockInfo)
    except (ValueError, RecursionError):
        info = _LockInfo()
    since = info.created if info.created and info.created.tzinfo else written
    return Lock(planning=info.operation in ("OperationTypePlan", "plan"), since=since)
