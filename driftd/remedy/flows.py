"""A scan followed by repairs, as ``driftd fix`` and the daemon each run it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from driftd.deadline import Deadline
from driftd.ledger import journal
from driftd.ledger.database import Database
from driftd.model.actions import Action, Result
from driftd.model.report import Report
from driftd.pipeline import Progress, Scanner
from driftd.remedy import guards
from driftd.remedy.planning import Plan, Selection, plan
from driftd.triage.rules import accept

_RECENT = 20

Notify = Callable[[Action], None]
"""Told of each write as soon as it is done or has failed."""


def fix(
    scanner: Scanner,
    ledger: Database,
    selection: Selection,
    *,
    now: datetime,
    plans: Sequence[str] = (),
    progress: Progress = lambda _: None,
    notify: Notify = lambda _: None,
) -> "Proposal":
    _settle(scanner, ledger, notify)
    return Proposal(
        scanner, ledger, plan(scanner, ledger, scanner.run(now=now, plans=plans, progress=progress), selection)
    )


def tend(scanner: Scanner, ledger: Database, now: datetime, notify: Notify = lambda _: None) -> Report:
    """The daemon's round."""
    policy = scanner.config.remediation
    if policy.mode == "disabled":
        _settle(scanner, ledger, notify)
        return scanner.run(now=now).report
    proposal = fix(scanner, ledger, Selection(actions=policy.actions, unattended=True), now=now, notify=notify)
    return proposal.apply(notify) if policy.mode == "enforce" else proposal.report


class Proposal:
    def __init__(self, scanner: Scanner, ledger: Database, planned: Plan) -> None:
        self._scanner, self._ledger, self._plan = scanner, ledger, planned
        self.report = self._report(planned.actions)

    @property
    def has_work(self) -> bool:
        return any(action.result is Result.PLANNED for action in self._plan.actions)

    def apply(self, notify: Notify = lambda _: None) -> Report:
        if not self.has_work:
            return self.report
        # Imported here, so that the code that writes is not even loaded until there is leave to.
        from driftd.remedy.applying import Applier

        return self._report(Applier(self._scanner, self._ledger, self._plan, notify).run())

    def _report(self, actions: tuple[Action, ...]) -> Report:
        report, config = self._plan.outcome.report, self._scanner.config
        with self._ledger.transaction() as connection:
            entries = journal.load(connection)
        times = guards.repairs_in_a_day([e for e in entries if e.result is Result.DONE], report.started_at)
        recurring = {
            e.finding_id: e for e in entries if not e.undoes and times[e.finding_id] >= guards.MOST_REPAIRS_A_DAY
        }
        more = (accept(gap, config.accept_gaps, report.started_at.date()) for gap in self._plan.gaps)
        return replace(
            report,
            gaps=tuple(dict.fromkeys([*report.gaps, *more])),
            actions=actions,
            recent_writes=tuple(reversed(entries[-_RECENT:])),
            recurring=Counter((entry.action, entry.resource.project) for entry in recurring.values()),
        )


def _settle(scanner: Scanner, ledger: Database, notify: Notify) -> None:
    with ledger.transaction() as connection:
        if not any(entry.result is Result.PENDING for entry in journal.load(connection)):
            return
    from driftd.remedy.execution import Executor

    with Executor(scanner.config, ledger, Deadline(scanner.config.timeout.total_seconds()), notify).exclusive():
        pass
