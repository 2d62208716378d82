"""The simulator in a process of its own, so that it takes no time from the interpreter being measured."""

import gc
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection

from driftd.sim import Simulator

LATENCY = 0.1


@dataclass(frozen=True)
class Served:
    url: str
    _pipe: Connection

    def take_requests(self) -> int:
        """How many have come since this was last asked."""
        self._pipe.send(True)
        return int(self._pipe.recv())


def _serve(fill: Callable[[Simulator], object], pipe: Connection) -> None:
    gc.disable()
    with Simulator(latency=LATENCY) as simulator:
        fill(simulator)
        simulator.paths("", "")  # Builds its index, which the first timed request would otherwise pay for.
        gc.freeze()
        gc.enable()
        pipe.send(simulator.url)
        while pipe.recv():
            pipe.send(len(simulator.requests))
            simulator.requests.clear()


@contextmanager
def served(fill: Callable[[Simulator], object]) -> Iterator[Served]:
    """``fill`` runs in the other process, so that a large world need not be copied there."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(fill, theirs))
    process.start()
    theirs.close()
    try:
        yield Served(ours.recv(), ours)
    finally:
        process.kill()
        process.join()
