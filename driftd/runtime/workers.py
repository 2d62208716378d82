"""Run jobs in parallel, and stop waiting for them at a deadline.

ThreadPoolExecutor does not serve here. Its threads hold up the interpreter's exit, so one stuck name look-up would
keep driftd from ending, and its single queue lets one slow server take every thread.
"""

import math
import queue
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

from driftd.runtime.deadline import Deadline

Job = TypeVar("Job", bound=Hashable)
Result = TypeVar("Result")

DECODE_LOCK = threading.Lock()
"""Hold this while decoding. Threads that decode at once only compete for the interpreter, and starve the probes."""

_LATE_SECONDS = 0.5
"""A job may still hand in its result this long after the deadline."""


class WorkQueues(Generic[Job, Result]):
    """Jobs with the same ``queue_of`` share a queue. Each queue has its own threads, so a slow one delays no other."""

    def __init__(
        self,
        work: Callable[[Job], Result],
        deadline: Deadline,
        *,
        if_late: Callable[[Job], Result],
        threads: int,
        queue_of: Callable[[Job], Hashable] = lambda _: None,
    ) -> None:
        """``if_late`` gives the result of a job that misses the deadline. Each queue gets at least two ``threads``."""
        self._work, self._deadline, self._if_late = work, deadline, if_late
        self._most_threads, self._queue_of = threads, queue_of
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, deque[Job]] = defaultdict(deque)
        """A queue is here for as long as it has a job waiting or a thread."""
        self._threads: Counter[Hashable] = Counter()
        self._ended: queue.SimpleQueue[tuple[Job, Result] | Exception] = queue.SimpleQueue()
        self.pending: set[Job] = set()

    def submit(self, jobs: Iterable[Job]) -> None:
        """Start the jobs that are not pending already."""
        with self._lock:
            for job in jobs:
                if job not in self.pending:
                    self.pending.add(job)
                    self._waiting[self._queue_of(job)].append(job)
            for key in self._waiting:
                self._add_threads(key)

    def collect(self, max_wait: float = math.inf) -> Iterator[tuple[Job, Result]]:
        """Yield results until none is pending, or until there are some and ``max_wait`` seconds have passed.

        An exception in a job is raised here.
        """
        started = time.monotonic()
        give_up = stop = started + self._deadline.remaining + _LATE_SECONDS
        while self.pending:
            try:
                outcome = self._ended.get(timeout=max(0.0, stop - time.monotonic()))
            except queue.Empty:
                break
            if isinstance(outcome, Exception):
                self.abandon()
                raise outcome
            # One that was abandoned may still come in.
            if outcome[0] in self.pending:
                self.pending.remove(outcome[0])
                yield outcome
            stop = min(give_up, started + max_wait)
        if stop == give_up:
            yield from self.abandon()

    def abandon(self) -> list[tuple[Job, Result]]:
        """Stop waiting for the pending jobs, and return them with their ``if_late`` results."""
        with self._lock:
            for waiting in self._waiting.values():
                waiting.clear()
            late, self.pending = self.pending, set()
        return [(job, self._if_late(job)) for job in late]

    def _add_threads(self, key: Hashable) -> None:
        """Bring a queue up to its share of the threads. The caller holds the lock."""
        share = max(2, self._most_threads // len(self._waiting))
        for _ in range(min(len(self._waiting[key]), share - self._threads[key])):
            self._threads[key] += 1
            threading.Thread(target=self._drain, args=(key,), daemon=True).start()

    def _drain(self, key: Hashable) -> None:
        while True:
            with self._lock:
                if not self._waiting[key]:
                    self._threads[key] -= 1
                    if not self._threads[key]:
                        del self._waiting[key]
                    return
                job = self._waiting[key].popleft()
                # A queue that is moving takes over the share of those that have ended. One that hangs never gets here.
                self._add_threads(key)
            try:
                with self._deadline.applied():
                    self._ended.put((job, self._work(job)))
            except Exception as error:  # noqa: BLE001 - raised again by collect
                self._ended.put(error)


def run_all(
    work: Callable[[Job], Result],
    jobs: Collection[Job],
    deadline: Deadline,
    *,
    if_late: Callable[[Job], Result],
    queue_of: Callable[[Job], Hashable] = lambda _: None,
) -> dict[Job, Result]:
    """Run the jobs in parallel, and return every job's result.

    Once one has ended, the others get half of the time that is left, so one that hangs leaves time to use the rest.
    """
    threads = min(64, 16 * len(set(map(queue_of, jobs))))
    share = Deadline(deadline.remaining)
    queues = WorkQueues(work, share, if_late=if_late, threads=threads, queue_of=queue_of)
    queues.submit(jobs)
    try:
        results = dict(queues.collect(0))
        share.shorten(share.remaining / 2)
        return results | dict(queues.collect())
    finally:
        share.shorten(0)
