"""Reads in progress. Each project has its own queue and threads, so that a slow one keeps only itself waiting."""

import queue
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection

from driftd.model.reads import Answer, Read


class Lanes:
    def __init__(self, answer: Callable[[Read], Answer], concurrency: int) -> None:
        self._answer, self._concurrency = answer, concurrency
        self._lock = threading.Lock()
        self._waiting: dict[str, deque[Read]] = defaultdict(deque)
        self._threads: Counter[str] = Counter()
        self.ended: queue.SimpleQueue[tuple[Read, Answer] | Exception] = queue.SimpleQueue()

    def submit(self, reads: Collection[Read]) -> None:
        with self._lock:
            for read in reads:
                self._waiting[read.project].append(read)
            busy = [project for project, waiting in self._waiting.items() if waiting or self._threads[project]]
            for project in busy:
                share = max(2, self._concurrency // len(busy))
                for _ in range(min(len(self._waiting[project]), share - self._threads[project])):
                    self._threads[project] += 1
                    # A daemon thread, since a reply that drips has to be walked away from.
                    threading.Thread(target=self._drain, args=(project,), daemon=True).start()

    def clear(self) -> None:
        with self._lock:
            self._waiting.clear()

    def _drain(self, project: str) -> None:
        while True:
            with self._lock:
                if not self._waiting[project]:
                    self._threads[project] -= 1
                    return
                read = self._waiting[project].popleft()
            try:
                self.ended.put((read, self._answer(read)))
            except Exception as error:  # noqa: BLE001 - raised again in the scan's thread
                self.ended.put(error)
