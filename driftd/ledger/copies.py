"""Keep a copy of a ledger in its old format, for the older driftd that refuses the new one."""

import itertools
import os
import tempfile
from pathlib import Path


def keep_copy(ledger: Path, version: int, content: bytes) -> Path:
    """Write the copy beside the ledger, whole or not at all, with mode 0600. An earlier copy is never replaced.

    The caller must be in a write transaction on the ledger, so that no other process picks the same name.
    """
    suffixes = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
    names = (Path(f"{ledger}.format-{version}{suffix}.bak") for suffix in suffixes)
    copy = next(name for name in names if not os.path.lexists(name))
    descriptor, partial = tempfile.mkstemp(dir=copy.parent, prefix=f".{copy.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(descriptor)
        Path(partial).replace(copy)
    finally:
        Path(partial).unlink(missing_ok=True)
    return copy
