"""What one scan has read of the cloud, grown until the checks need no more."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from driftd.budget import Budget
from driftd.catalog import is_kind
from driftd.catalog.groups import POOLS
from driftd.catalog.network import FORWARDING_RULES
from driftd.checks import wanted
from driftd.checks.check import Check
from driftd.checks.evidence import Evidence
from driftd.config.schema import Compute
from driftd.deadline import Deadline
from driftd.model.findings import Finding
from driftd.model.reads import Answer, ListAll, Read
from driftd.model.refs import Ref

if TYPE_CHECKING:
    from driftd.gce.reader import Reader

_LEAST_PATIENCE = 1.0


class Cloud:
    def __init__(
        self,
        settings: Compute,
        deadline: Deadline,
        budget: Budget,
        progress: Callable[[str], None] = lambda _: None,
        answers: Mapping[Read, Answer] | None = None,
    ) -> None:
        self._settings, self._deadline, self._progress = settings, deadline, progress
        self._budget = budget
        self._reader: Reader | None = None
        self._answers: dict[Read, Answer] = dict(answers or {})

    @property
    def requests(self) -> Counter[tuple[str, str]]:
        return self._reader.caller.sent.copy() if self._reader else Counter()

    @property
    def has_time(self) -> bool:
        return self._deadline.remaining > 0

    def gather(self, checks: Sequence[Check], evidence: Evidence) -> Evidence:
        """The checks are asked again while a slow project is still out, so that the others' follow-ups go ahead."""
        while True:
            evidence, started = replace(evidence, answers=dict(self._answers)), time.monotonic()
            if not (reads := wanted(checks, evidence)):
                # What an earlier round asked for may no longer be wanted, but must not be left in flight.
                self._collect(math.inf)
                return evidence
            # Asking takes seconds on a large estate, and should stay a small part of the whole.
            patience = max(_LEAST_PATIENCE, 20 * (time.monotonic() - started))
            self._connected().submit(reads)
            self._collect(min(patience, self._deadline.remaining / 4))

    def read(self, reads: Collection[Read]) -> Mapping[Read, Answer]:
        """Make those that have not been made. Returns every answer so far."""
        if new := [read for read in reads if read not in self._answers]:
            self._connected().submit(new)
            self._collect(math.inf)
        return self._answers

    def _collect(self, patience: float) -> None:
        if self._reader:
            total = len(self._answers) + len(self._reader.pending)
            for read, answer in self._reader.collect(patience):
                self._answers[read] = answer
                self._progress(f"Reading the cloud: {len(self._answers):,} of {total:,}")

    def front_ends(self, findings: Iterable[Finding]) -> dict[Ref, tuple[Ref, ...]]:
        """The forwarding rules of the pools that findings name. No finding rests on them, so a failure is no gap."""
        pools = {ref for finding in findings for ref in (finding.resource, *finding.related) if is_kind(ref, POOLS)}
        lists = {pool: ListAll(pool.project, FORWARDING_RULES.name) for pool in pools}
        answers = self.read(set(lists.values()))
        return {
            pool: tuple(sorted(rule.ref for rule in answers[read].resources.values() if rule.target == pool))
            for pool, read in lists.items()
            if answers[read].complete
        }

    def forget(self, projects: Collection[str]) -> None:
        self._answers = {read: answer for read, answer in self._answers.items() if read.project not in projects}

    def close(self) -> None:
        if self._reader:
            self._reader.caller.close()

    def _connected(self) -> "Reader":
        if self._reader is None:
            self._progress("Reading the cloud")
            # Imported here, so that a scan that needs no cloud does not wait seconds for the client.
            from driftd.gce.reader import Reader

            self._reader = Reader(self._settings, self._deadline, self._budget)
        return self._reader
