"""One deadline for a whole scan, and work in parallel that cannot outlast it."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Job = TypeVar("Job", bound=Hashable)
Result = TypeVar("Result")

GRACE = 0.5
"""Seconds past the deadline in which a job may still hand in what it has."""

ONE_AT_A_TIME = threading.Lock()
"""Held while decoding. Threads that do so side by side only fight for the interpreter, and starve the probes."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def run(self, work: Callable[[Job], Result], jobs: Iterable[Job], workers: int) -> Iterator[tuple[Job, Result]]:
        """Yield each job with its result as it ends. Jobs that do not end in time are left out.

        A socket timeout does not bound a reply that drips, and ThreadPoolExecutor's threads hold up the
        interpreter's exit. So this uses daemon threads, and walks away from any that are stuck.
        """
        waiting = deque(jobs)
        total = len(waiting)
        ended: queue.SimpleQueue[tuple[Job, Result] | Exception] = queue.SimpleQueue()

        def serve() -> None:
            while True:
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                try:
                    ended.put((job, work(job)))
                except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
                    ended.put(error)

        for _ in range(min(workers, total)):
            threading.Thread(target=serve, daemon=True).start()
        give_up = time.monotonic() + self.remaining + GRACE
        try:
            for _ in range(total):
                outcome = ended.get(timeout=max(0.0, give_up - time.monotonic()))
                if isinstance(outcome, Exception):
                    raise outcome
                yield outcome
        except queue.Empty:
            return
        finally:
            waiting.clear()
