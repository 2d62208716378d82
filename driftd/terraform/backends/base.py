"""The interface of a state source, with the errors and helpers that all backends share."""

from datetime import datetime
from typing import Protocol

import msgspec

from driftd.model.errors import UnreadableError
from driftd.model.resources import Lock, StateVersion


class MissingError(UnreadableError):
    """There is no such state, or none that a glob matches."""


class NoStateError(MissingError):
    """The backend let driftd look, and has no state there. A denial or a wrong bucket is never this."""

    def __init__(self, message: str, lock: Lock | None = None, *, lock_visible: bool = True) -> None:
        super().__init__(message)
        self.version = StateVersion(None, lock, lock_visible, is_missing=True)


class Source(Protocol):
    """One state. Both methods raise UnreadableError."""

    @property
    def name(self) -> str:
        """Return the name that reports show. It never holds a credential."""

    @property
    def key(self) -> str:
        """Return a key that is the same however the state's address is spelt."""

    def version(self) -> StateVersion: ...

    def read(self, limit: int) -> bytes: ...


def may_exist(source: Source) -> bool:
    """Return False only if there is no such state, and no apply holds a lock to write the first one."""
    try:
        source.version()
    except NoStateError as error:
        return bool(error.version.lock and not error.version.lock.planning)
    except UnreadableError as error:
        return not isinstance(error, MissingError)
    return True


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
