"""The live side of a scan: read the cloud until the checks ask for nothing more."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from driftd.catalog.compute.balancers import FORWARDING_RULES
from driftd.catalog.compute.groups import POOLS
from driftd.catalog.registry import is_kind
from driftd.checks import wanted
from driftd.checks.check import Check
from driftd.compare.evidence import Evidence
from driftd.gcp.clients import Clients
from driftd.model.findings import Finding
from driftd.model.reads import Answer, Get, ListAll, NameProject, Read
from driftd.model.refs import PROJECTS, Ref
from driftd.runtime.deadline import Deadline
from driftd.runtime.workers import WorkQueues

if TYPE_CHECKING:
    from driftd.gcp.calls import Caller

_SHORTEST_WAIT = 1.0


class LiveReads:
    """Reads the cloud and keeps the answers. No read is made twice, unless its project is forgotten."""

    def __init__(
        self,
        clients: Clients,
        deadline: Deadline,
        progress: Callable[[str], None] = lambda _: None,
        answers: Mapping[Read, Answer] | None = None,
        earlier: Mapping[Read, Answer] | None = None,
        kept: Mapping[Read, Answer] | None = None,
        sent: Counter[tuple[str, str]] | None = None,
    ) -> None:
        """``answers`` count as read. Reads in ``earlier`` are made again, but unchanged bytes are not decoded again.

        For a partial scan, a read in ``kept`` is answered from there, and requests are counted in ``sent``.
        """
        self._clients, self._deadline, self._progress = clients, deadline, progress
        self._queues: WorkQueues[Read, Answer] | None = None
        self._answers: dict[Read, Answer] = dict(answers or {})
        self._earlier, self._kept = earlier or {}, dict(kept or {})
        self.requests = Counter() if sent is None else sent
        """How many requests were sent, by collection and HTTP status."""
        self._caller: Caller | None = None

    @property
    def api_offset(self) -> float | None:
        """The API's Unix time less ``time.monotonic()``, once it has answered."""
        return self._caller.api_offset if self._caller else None

    @property
    def has_time(self) -> bool:
        return self._deadline.remaining > 0

    def gather(self, checks: Sequence[Check], evidence: Evidence) -> Evidence:
        """Make every read that the checks ask for, and return the evidence with the answers.

        The checks are asked again while a slow project is still being read, so that the others' follow-ups go ahead.
        """
        while True:
            evidence, started = replace(evidence, answers=dict(self._answers)), time.monotonic()
            if not (reads := wanted(checks, evidence)):
                # What an earlier round asked for may no longer be wanted, but must not be left in flight.
                self._collect(math.inf)
                return evidence
            # Asking takes seconds on a large estate, and should stay a small part of the whole.
            max_wait = max(_SHORTEST_WAIT, 60 * (time.monotonic() - started))
            self._submit(reads)
            self._collect(min(max_wait, self._deadline.remaining / 4))

    def read(self, reads: Collection[Read]) -> Mapping[Read, Answer]:
        """Make the reads that have not been made, and return every answer so far."""
        if new := [read for read in reads if read not in self._answers]:
            self._submit(new)
            self._collect(math.inf)
        return self._answers

    def _submit(self, reads: Collection[Read]) -> None:
        self._answers |= {read: self._kept[read] for read in reads if read in self._kept}
        if new := [read for read in reads if read not in self._kept]:
            self._connected().submit(new)

    def _collect(self, max_wait: float) -> None:
        if self._queues:
            total = len(self._answers) + len(self._queues.pending)
            for read, answer in self._queues.collect(max_wait):
                self._answers[read] = answer
                self._progress(f"Reading the cloud: {len(self._answers):,} of {total:,}")

    def project_ids(self, numbers: Collection[str], optional: Collection[str] = ()) -> dict[str, str]:
        """Map project numbers to IDs. A project that Google will not name is left out.

        The ``optional`` ones may not have Compute enabled, and a failure to name one is no gap.
        """
        reads: dict[str, Read] = {number: Get(Ref(f"{PROJECTS}/{number}")) for number in numbers}
        reads |= {number: NameProject(Ref(f"{PROJECTS}/{number}")) for number in optional}
        answers = self.read(reads.values())
        return {number: ref.project for number, read in reads.items() for ref in answers[read].resources}

    def front_ends(self, findings: Iterable[Finding]) -> dict[Ref, tuple[Ref, ...]]:
        """Return the forwarding rules of the pools that findings name. No check needs them, so a failure is no gap."""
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
        self._kept = {read: answer for read, answer in self._kept.items() if read.project not in projects}

    def close(self) -> None:
        self._clients.drop_connections()

    def _connected(self) -> WorkQueues[Read, Answer]:
        if self._queues is None:
            self._progress("Reading the cloud")
            # Imported here, so that a scan that needs no cloud does not wait for Google's libraries.
            from driftd.gcp import calls, reader

            caller = self._caller = calls.Caller(self._clients, self._deadline, self._clients.read_limiter)
            caller.sent, earlier = self.requests, self._earlier
            self._queues = WorkQueues(
                # With ``self`` in it, this would be a cycle that keeps every answer until a full collection.
                lambda read: reader.answer(caller, read, earlier.get(read)),
                self._deadline,
                if_late=reader.timed_out,
                threads=self._clients.settings.concurrency,
                queue_of=reader.queue_of,
            )
        return self._queues
