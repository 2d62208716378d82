"""A scan followed by repairs, as ``driftd fix`` and the daemon each run it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from driftd.engine.pipeline import Progress, Scanner
from driftd.engine.scope import ScanScope
from driftd.ledger import journal, tables
from driftd.ledger.database import Database
from driftd.model.actions import Action, Result
from driftd.model.report import Report
from driftd.repair import guards
from driftd.repair.planning import RepairFilter, RepairPlan, plan_repairs
from driftd.runtime.deadline import Deadline
from driftd.triage.rules import accept

_RECENT = 20

Notify = Callable[[Action], None]
"""A function that is called with each action as soon as it is done or has failed."""
StopReason = Callable[[], str | None]
"""A function that says why writing must stop, or returns ``None``. It is called just before each write."""


def propose_repairs(
    scanner: Scanner,
    ledger: Database,
    wanted: RepairFilter,
    *,
    now: datetime,
    plans: Sequence[str] = (),
    progress: Progress = lambda _: None,
    notify: Notify = lambda _: None,
) -> "ProposedRepairs":
    """Scan, and plan repairs without making any."""
    _settle(scanner, ledger, notify)
    scan = scanner.run(ScanScope.of(scanner.config, plans), now=now, progress=progress)
    return ProposedRepairs(scanner, ledger, plan_repairs(scanner, ledger, scan, wanted))


def scan_and_repair(
    scanner: Scanner,
    ledger: Database,
    now: datetime,
    notify: Notify = lambda _: None,
    before_writing: Callable[[Report], None] = lambda _: None,
    stop_reason: StopReason = lambda: None,
    *,
    may_write: bool = True,
) -> Report:
    """Run one of the daemon's scans, with whatever repairs ``remediation.mode`` allows.

    Without ``may_write``, repairs are only planned, as in a dry run.
    """
    policy = scanner.config.remediation
    if policy.mode == "disabled":
        _settle(scanner, ledger, notify)
        return scanner.run(ScanScope.of(scanner.config), now=now).report
    proposal = propose_repairs(
        scanner, ledger, RepairFilter(actions=policy.actions, unattended=True), now=now, notify=notify
    )
    if not (may_write and policy.mode == "enforce" and proposal.has_work):
        return proposal.report
    before_writing(proposal.report)
    return proposal.apply(notify, stop_reason)


class ProposedRepairs:
    """Planned repairs, which can be shown and then applied."""

    def __init__(self, scanner: Scanner, ledger: Database, planned: RepairPlan) -> None:
        self._scanner, self._ledger, self._plan = scanner, ledger, planned
        self.report = self._report(planned.actions)

    @property
    def has_work(self) -> bool:
        return any(action.result is Result.PLANNED for action in self._plan.actions)

    def apply(self, notify: Notify = lambda _: None, stop_reason: StopReason = lambda: None) -> Report:
        """Make the planned repairs. If this raises, ``report`` says what was written up to then."""
        if not self.has_work:
            return self.report
        # Imported here, so that the code that writes is not loaded by a dry run.
        from driftd.repair.applying import Applier

        applier = Applier(self._scanner, self._ledger, self._plan, notify, stop_reason)
        try:
            applier.run()
        finally:
            self.report = replace(self.report, actions=tuple(applier.actions.values()))
        return self._report(tuple(applier.actions.values()))

    def _report(self, actions: tuple[Action, ...]) -> Report:
        report, config = self._plan.scan.report, self._scanner.config
        now = self._plan.context.evidence.now
        with self._ledger.transaction() as connection:
            entries, is_lost = journal.load(connection), tables.is_lost(connection)
        times = guards.repairs_in_a_day([e for e in entries if e.result is Result.DONE], now)
        recurring = {
            e.finding_id: e for e in entries if not e.undoes and times[e.finding_id] >= guards.MOST_REPAIRS_A_DAY
        }
        more = (accept(gap, config.accept_gaps, now.date()) for gap in self._plan.gaps)
        return replace(
            report.with_ledger_lost(is_lost),
            gaps=tuple(dict.fromkeys([*report.gaps, *more])),
            actions=actions,
            recent_writes=tuple(reversed(entries[-_RECENT:])),
            recurring=Counter((entry.action, entry.resource.project) for entry in recurring.values()),
        )


def _settle(scanner: Scanner, ledger: Database, notify: Notify) -> None:
    """Settle the journal's pending entries, if it has any."""
    with ledger.transaction() as connection:
        if not any(entry.result is Result.PENDING for entry in journal.load(connection)):
            return
    from driftd.repair.session import write_session

    with write_session(scanner.clients, ledger, Deadline(scanner.config.timeout.total_seconds()), notify):
        pass
