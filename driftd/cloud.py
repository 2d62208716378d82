"""What one scan has read of the cloud, grown until the checks need no more."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from driftd.checks import wanted
from driftd.checks.check import Check
from driftd.checks.estate import Estate
from driftd.checks.evidence import Evidence
from driftd.config.schema import Compute
from driftd.deadline import Deadline
from driftd.model.reads import Answer, Read

if TYPE_CHECKING:
    from driftd.gce.reader import Reader


class Cloud:
    def __init__(self, settings: Compute, deadline: Deadline, progress: Callable[[str], None]) -> None:
        self._settings, self._deadline, self._progress = settings, deadline, progress
        self._reader: Reader | None = None
        self._answers: dict[Read, Answer] = {}

    @property
    def requests(self) -> Counter[tuple[str, str]]:
        return self._reader.caller.sent.copy() if self._reader else Counter()

    def gather(self, checks: Sequence[Check], estate: Estate, now: datetime) -> Evidence:
        while True:
            evidence = Evidence(estate, dict(self._answers), now)
            if not (reads := wanted(checks, evidence)):
                return evidence
            total = len(self._answers) + len(reads)
            self._progress("Reading the cloud")
            for read, answer in self._connected().answer_all(reads):
                self._answers[read] = answer
                self._progress(f"Reading the cloud: {len(self._answers):,} of {total:,}")

    def forget(self, projects: Collection[str]) -> None:
        self._answers = {read: answer for read, answer in self._answers.items() if read.project not in projects}

    def close(self) -> None:
        if self._reader:
            self._reader.caller.close()

    def _connected(self) -> "Reader":
        if self._reader is None:
            # Imported here, so that a scan that needs no cloud does not wait seconds for the client.
            from driftd.gce.reader import Reader

            self._reader = Reader(self._settings, self._deadline)
        return self._reader
