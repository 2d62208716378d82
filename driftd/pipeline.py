"""One scan, from states to report."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from driftd import recall
from driftd.budget import Budget
from driftd.checks import judge
from driftd.checks.coverage import coverage, notes
from driftd.cloud import Cloud
from driftd.config.schema import Config
from driftd.deadline import Deadline
from driftd.inputs import Input, Inputs, locate, new_locator
from driftd.ledger import tables
from driftd.ledger.database import Database
from driftd.model.findings import Finding
from driftd.model.memory import Memory
from driftd.model.report import Report, StateInfo
from driftd.survey import Survey, take_survey
from driftd.triage import rules
from driftd.triage.busy import hold_back
from driftd.triage.history import History, shown

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Outcome:
    report: Report
    survey: Survey
    memory: Memory


class Scanner:
    """Scans the same sources again and again. It keeps connections and parsed states in between."""

    def __init__(self, config: Config, ledger: Database | None) -> None:
        self.config, self.ledger = config, ledger
        self._checks = rules.select(config.checks.enable, config.checks.disable)
        self._severities = {check.name: rules.severities(check, config.checks.severity) for check in self._checks}
        self.budget = Budget(config.compute.requests_per_minute)
        self._earlier: Sequence[Input] = ()
        self._locator = new_locator(config)

    def close(self) -> None:
        self._locator.close()

    def locate(self, deadline: Deadline) -> set[str]:
        """The keys of the states that the configured sources lead to now."""
        return {item.key for item in locate(self.config, (), self._locator, deadline)} if self.config.states else set()

    def run(self, *, now: datetime, plans: Sequence[str] = (), progress: Progress = lambda _: None) -> Outcome:
        config, started = self.config, time.monotonic()
        deadline = Deadline(config.timeout.total_seconds())
        progress("Reading states")
        inputs = Inputs(config, plans, self._locator, deadline, self._earlier)
        known = recall.recollect(self.ledger, inputs.items)
        with closing(Cloud(config.compute, deadline, self.budget, progress)) as cloud:
            survey = take_survey(inputs, cloud, self._checks, known, config.territory, now)
            found = judge(self._checks, survey.evidence)
            front_ends = cloud.front_ends(found)
        self._earlier = inputs.items

        if self.ledger is None:
            outcome = self._conclude(survey, found, Memory())
        else:
            with self.ledger.transaction() as connection:
                before = tables.load_memory(connection)
                outcome = self._conclude(survey, found, before)
                trend = recall.save(connection, outcome.memory, outcome.report, survey, config.retention)
            outcome = replace(outcome, report=replace(outcome.report, trend=trend))
            recall.log_changes(shown(before), shown(outcome.memory))
        report = replace(outcome.report, front_ends=front_ends, api_requests=cloud.requests)
        return replace(outcome, report=replace(report, duration_seconds=time.monotonic() - started))

    def _conclude(self, survey: Survey, found: Sequence[Finding], before: Memory) -> Outcome:
        config, evidence, now = self.config, survey.evidence, survey.evidence.now

        def apply_rules(finding: Finding) -> Finding:
            return rules.ignore(rules.rate(finding, self._severities), config.ignore, now.date())

        history = History(before, survey.sight, found, apply_rules, now, config.absorbed_ttl, config.retention)
        findings, held = hold_back(
            map(apply_rules, history.without_reversals()),
            survey.busy,
            evidence,
            history.open_ids,
            config.failing_severity,
        )
        memory = history.merge(findings) if self.ledger else Memory()
        findings = list(shown(memory).values()) if self.ledger else findings
        gaps = sorted({*held, *survey.gaps}, key=repr)
        report = Report(
            started_at=now,
            states=tuple(StateInfo(i.state.source, i.state.lineage, i.state.serial) for i in survey.items if i.state),
            coverage=coverage(evidence),
            findings=tuple(sorted(findings, key=lambda f: (f.severity.rank, f.check, f.resource))),
            gaps=tuple(rules.accept(gap, config.accept_gaps, now.date()) for gap in gaps),
            notes=(
                *notes(evidence),
                *(f"{name} is older than a copy that was seen before." for name in survey.rolled_back),
            ),
            checks=self._severities,
            territory=config.territory,
            disabled_checks=rules.turned_off(self._checks),
        )
        return Outcome(report, survey, memory)


def scan(
    config: Config, *, plans: Sequence[str] = (), progress: Progress = lambda _: None, now: datetime | None = None
) -> Report:
    """Compare the configured states, and any ``plans``, with the cloud. Never writes to either.

    Whatever cannot be read becomes a gap in the report. Raises ConfigError if the settings make no sense, and
    LedgerError if ``config.ledger`` is set and cannot be used.
    """
    with closing(Scanner(config, Database(config.ledger) if config.ledger else None)) as scanner:
        return scanner.run(now=now or datetime.now(UTC), plans=plans, progress=progress).report
