"""One scan, from states to report."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime

from driftd.checks import judge
from driftd.checks.coverage import coverage, notes
from driftd.checks.estate import Estate, assemble
from driftd.cloud import Cloud
from driftd.config.schema import Config
from driftd.deadline import Deadline
from driftd.inputs import Inputs
from driftd.model.errors import ConfigError
from driftd.model.report import Report, StateInfo
from driftd.model.text import series
from driftd.triage import rules
from driftd.triage.busy import hold_back


def scan(
    config: Config,
    *,
    plans: Sequence[str] = (),
    progress: Callable[[str], None] = lambda _: None,
    now: datetime | None = None,
) -> Report:
    """Compare the configured states, and any ``plans``, with the cloud. Never writes to either.

    Whatever cannot be read becomes a gap in the report. Raises ConfigError only if the settings make no sense.
    """
    now, started = now or datetime.now(UTC), time.monotonic()
    deadline = Deadline(config.timeout.total_seconds())
    checks = rules.select(config.checks.enable, config.checks.disable)
    if not checks:
        raise ConfigError("Every check is disabled, so there is nothing to scan. Enable at least one.")

    progress("Reading states")
    inputs = Inputs(config, plans, deadline)
    with closing(Cloud(config.compute, deadline, progress)) as cloud:
        evidence = cloud.gather(checks, _estate(inputs, config), now)
        changed, busy = inputs.look_again()
        if changed and deadline.remaining:
            # The new state is newer than what was read of its projects, so they are read again too.
            cloud.forget({project for item in (*changed, *inputs.read(changed)) for project in item.projects})
            evidence = cloud.gather(checks, _estate(inputs, config), now)
            _, busy = inputs.look_again()

    severities = {check.name: rules.severities(check, config.checks.severity) for check in checks}
    findings = [rules.ignore(rules.rate(f, severities), config.ignore, now.date()) for f in judge(checks, evidence)]
    findings, gaps = hold_back(findings, busy, evidence.estate, now)
    gaps += [item.gap for item in inputs.items if item.gap]
    gaps += [gap for answer in evidence.answers.values() for gap in answer.gaps]
    return Report(
        started_at=now,
        states=tuple(StateInfo(state.source, state.lineage, state.serial) for state in inputs.states),
        coverage=coverage(evidence),
        findings=tuple(sorted(findings, key=lambda f: (f.severity.rank, f.check, f.resource))),
        gaps=tuple(rules.accept(gap, config.accept_gaps, now.date()) for gap in sorted(set(gaps), key=repr)),
        notes=notes(evidence),
        checks=severities,
        api_requests=cloud.requests,
        duration_seconds=time.monotonic() - started,
    )


def _estate(inputs: Inputs, config: Config) -> Estate:
    unread = [item.named_projects for item in inputs.items if item.problem]
    mentioned = {project for state in inputs.states for project in state.mentioned_projects}
    strangers = [project for project in config.projects if project not in mentioned]
    if strangers := [p for p in strangers if not any(p in named or not named for named in unread)]:
        raise ConfigError(
            f"No state mentions project {series(strangers)}, so everything in it would look orphaned. "
            f"Check --project, or add its state. The states mention: {series(sorted(mentioned)) or 'no project'}."
        )
    return assemble(inputs.states, config.projects, unread)
