"""The simulator in a process of its own, so that it takes no time from the interpreter being measured."""

import gc
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection

from benchmarks.estates import Seed, Shape, build_world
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


def _serve(seed: Seed, shape: Shape, pipe: Connection) -> None:
    gc.disable()
    with Simulator(latency=LATENCY) as simulator:
        simulator.world.update(build_world(seed, shape))
        simulator.paths("", "")  # Builds its index, which the first timed request would otherwise pay for.
        gc.freeze()
        gc.enable()
        pipe.send(simulator.url)
        while pipe.recv():
            pipe.send(len(simulator.requests))
            simulator.requests.clear()


@contextmanager
def served(seed: Seed, shape: Shape) -> Iterator[Served]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(seed, shape, theirs))
    process.start()
    theirs.close()
    try:
        yield Served(ours.recv(), ours)
    finally:
        process.kill()
        process.join()
