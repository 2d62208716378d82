"""Find states and their lock files in an object store."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from driftd.model.errors import UnreadableError
from driftd.model.globs import MISPLACED_GLOBSTAR, fixed_start, has_misplaced_globstar, is_glob, matches_path
from driftd.model.resources import Lock, StateVersion
from driftd.runtime.retries import Result
from driftd.terraform.backends.base import MissingError, NoStateError, Source, may_exist, parse_lock, refuse_if_larger
from driftd.terraform.backends.remote import DeniedError, Limits

MISSING = "Check the bucket and the name. End a folder with `/`."
_NOT_STATES = (".tflock", ".backup", ".lock.info", ".lock.hcl", "/")
_LARGEST_LOCK = 1 << 20


@dataclass(frozen=True, slots=True)
class Metadata:
    version: str
    size: int
    written: datetime | None


class Store(ABC):
    """An object store. Pass ``paths``, ``describe`` and ``download`` to ``call``, which gives them the client."""

    scheme: str
    always_locks_by_file: bool
    state_suffix: str
    """A state's path ends in this where its lock's path ends in ``.tflock``."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._client: Any = None
        self._connecting = threading.Lock()

    @abstractmethod
    def paths(self, client: Any, bucket: str, prefix: str) -> list[str]: ...

    @abstractmethod
    def describe(self, client: Any, bucket: str, path: str) -> Metadata: ...

    @abstractmethod
    def download(self, client: Any, bucket: str, path: str, limit: int) -> bytes: ...

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _explain(self, error: Exception) -> UnreadableError: ...

    def call(self, request: Callable[..., Result], *arguments: object) -> Result:
        """Make a request with retries. Raises UnreadableError, or its subclass DeniedError or MissingError."""

        def attempt() -> Result:
            try:
                with self._connecting:
                    client = self._client = self._client or self._connect()
                return request(client, *arguments)
            except UnreadableError:
                raise
            except Exception as error:  # noqa: BLE001 - the client lets through whatever a bad reply causes
                raise self._explain(error) from None

        return self._limits.call(attempt)

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()


class StoredState:
    def __init__(self, store: Store, bucket: str, path: str) -> None:
        self._store, self._bucket, self._path = store, bucket, path
        self.name = self.key = f"{store.scheme}://{bucket}/{path}"
        self._size = 0

    def version(self) -> StateVersion:
        # The lock comes first. An apply that ends between the two requests then shows in one of them.
        lock, visible = self._lock()
        try:
            metadata = self._store.call(self._store.describe, self._bucket, self._path)
        except MissingError as error:
            raise NoStateError(str(error), lock, lock_visible=visible) from None
        self._size = metadata.size
        return StateVersion(metadata.version, lock, visible)

    def read(self, limit: int) -> bytes:
        refuse_if_larger(self._size, limit)
        return self._store.call(self._store.download, self._bucket, self._path, limit)

    def _lock(self) -> tuple[Lock | None, bool]:
        path = f"{self._path.removesuffix(self._store.state_suffix)}.tflock"
        try:
            written = self._store.call(self._store.describe, self._bucket, path).written
        except MissingError:
            return None, self._store.always_locks_by_file
        except DeniedError:
            # A grant may cover only the state, and S3 denies a missing key to whoever may not list.
            return None, False
        try:
            record = self._store.call(self._store.download, self._bucket, path, _LARGEST_LOCK)
        except MissingError:
            return None, self._store.always_locks_by_file
        except UnreadableError:
            record = b""
        return parse_lock(record, written), True


def locate(store: Store, url: str) -> Sequence[Source]:
    bucket, _, path = url.partition("://")[2].partition("/")
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", bucket, re.ASCII):
        raise UnreadableError(
            f"names no bucket. Write {store.scheme}://BUCKET/PATH, with no credentials, and wildcards only in the path."
        )
    if not path or path.endswith("/"):
        path += "**/*.tfstate"
    if not is_glob(path):
        return [StoredState(store, bucket, path)]
    if has_misplaced_globstar(path):
        raise UnreadableError(f"is not a valid glob: {MISPLACED_GLOBSTAR}.")
    listed = set(store.call(store.paths, bucket, fixed_start(path)))
    # A first apply takes its lock before it writes a state.
    stems = {name.removesuffix(".tflock") for name in listed if name.endswith(".tflock")}
    only_locked = {stem + store.state_suffix for stem in stems if listed.isdisjoint((stem, f"{stem}.tfstate"))}
    names = sorted(name for name in listed | only_locked if matches_path(path, name) and _may_be_state(name))
    states = {name: StoredState(store, bucket, name) for name in names}
    if not (found := [state for name, state in states.items() if name in listed or may_exist(state)]):
        message = "matches no state. Check the path; `*` stops at a `/`, and `**` does not."
        raise NoStateError(message, lock_visible=store.always_locks_by_file)
    return found


def _may_be_state(path: str) -> bool:
    return not path.endswith(_NOT_STATES) and ".terraform" not in path.split("/")
