"""The simulator and its cache in a process of their own, apart from the interpreter that is being measured."""

import asyncio
import gc
import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from benchmarks.cache import Cache, Traffic
from driftd.sim import Simulator

# This only ends a run that hangs.
PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Served:
    url: str
    _pipe: Connection

    def warm(self, lists: Iterable[str], *, each_resource: bool) -> None:
        """Fill the cache with these lists, and perhaps with every resource by its own path."""
        self._ask("warm", list(lists), each_resource)

    def take_traffic(self) -> Traffic:
        """Return the reads that have come since this was last asked."""
        traffic: Traffic = self._ask("traffic")
        return traffic

    def save_replies(self, folder: Path) -> None:
        """Write a file of JSON for each read in the traffic that was last taken."""
        folder.mkdir()
        self._ask("save", folder)

    def wait_for_poll(self, project: str) -> None:
        self._ask("poll", project)

    def _ask(self, *question: object) -> Any:
        self._pipe.send(question)
        if not self._pipe.poll(PATIENCE_SECONDS):
            raise SystemExit(f"Waited {PATIENCE_SECONDS} s for the server's answer to {question[0]!r}.")
        return self._pipe.recv()


def _as_terraform_asks(world: dict[str, dict[str, Any]]) -> Iterator[str]:
    """The provider fetches a template by its ID, and everything else by name."""
    for path, body in world.items():
        yield f"{path.rpartition('/')[0]}/{body['id']}" if "/instanceTemplates/" in path else path


async def _answer(simulator: Simulator, pipe: Connection) -> None:
    cache = Cache(urlsplit(simulator.url).port or 0)
    server = await asyncio.start_server(cache.serve, "127.0.0.1", 0, backlog=1024)
    pipe.send(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    while True:
        answer = None
        match await asyncio.to_thread(pipe.recv):
            case "warm", lists, each_resource:
                await cache.warm(lists, _as_terraform_asks(simulator.world) if each_resource else ())
            case ("traffic",):
                answer = cache.take_traffic()
            case "save", folder:
                for number, content in enumerate(cache.last_replies()):
                    (folder / f"{number}.json").write_bytes(content)
            case "poll", project:
                await cache.next_poll(project)
        pipe.send(answer)


def _serve(fill: Callable[[Simulator], object], pipe: Connection) -> None:
    gc.disable()
    with Simulator() as simulator:
        fill(simulator)
        gc.freeze()
        gc.enable()
        asyncio.run(_answer(simulator, pipe))


@contextmanager
def served(fill: Callable[[Simulator], object]) -> Iterator[Served]:
    """Serve a simulator. ``fill`` runs in the other process, so that a large world need not be copied there."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(fill, theirs))
    process.start()
    theirs.close()
    try:
        yield Served(ours.recv(), ours)
    finally:
        process.kill()
        process.join()
