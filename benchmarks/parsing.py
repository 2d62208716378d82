"""The yardstick for a scan: plain ``json.loads`` over the same documents, on the same machine.

It parses every state, and every reply that the first scan got, uncompressed. File reads are not counted.
"""

import json
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# On a shared machine one pass is so short that its time varies far more than a scan's.
_PASSES = 3


def _parse(paths: list[Path]) -> float:
    seconds = 0.0
    for path in paths * _PASSES:
        content = path.read_bytes()
        started = time.perf_counter()
        json.loads(content)
        seconds += time.perf_counter() - started
    return seconds / _PASSES


def seconds_to_parse(*folders: Path) -> float:
    """Parse each file and drop the result, in a new process, since collecting garbage costs more in a full one."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_parse, [path for folder in folders for path in sorted(folder.iterdir())]).result()
