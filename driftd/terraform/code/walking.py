"""Walk a tree of folders of any depth. Before Python 3.12, `os.walk` recurses."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path


def walk(
    top: Path, on_error: Callable[[Path, OSError], None] = lambda *_: None
) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Yield each folder with the sorted names of its subfolders and files. Hidden subfolders come last.

    A subfolder that the caller takes off the list is not entered, and neither is a link.
    """
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            names = sorted(os.listdir(folder), key=lambda name: (name.startswith("."), name))  # noqa: PTH208
        except OSError as error:
            on_error(folder, error)
            continue
        is_folder = {name: os.path.isdir(f"{folder}/{name}") for name in names}  # noqa: PTH112 - never raises
        subfolders = [name for name in names if is_folder[name]]
        yield folder, subfolders, [name for name in names if not is_folder[name]]
        waiting += (each for each in map(folder.joinpath, reversed(subfolders)) if not os.path.islink(each))  # noqa: PTH114
