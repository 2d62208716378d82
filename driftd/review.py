"""Judge a plan before it is applied."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from driftd import terraform
from driftd.budget import Budget
from driftd.checks import judge
from driftd.checks.estate import assemble
from driftd.checks.evidence import Evidence
from driftd.checks.plans import DELETES_IN_USE, doomed, moved_off
from driftd.checks.versions import admits
from driftd.cloud import Cloud
from driftd.config.schema import Config
from driftd.deadline import Deadline
from driftd.inputs import locate, new_locator
from driftd.model.errors import ConfigError, UnreadableError
from driftd.model.findings import Basis
from driftd.model.gaps import Gap, Reason
from driftd.model.proposal import Proposal
from driftd.model.report import Coverage, Report, StateInfo
from driftd.model.resources import State
from driftd.model.territory import Territory
from driftd.model.text import series
from driftd.sources import display_name
from driftd.terraform.proposal import locked_versions
from driftd.triage import rules

_LOCK_FILE = ".terraform.lock.hcl"


def check_plan(config: Config, plan: str, lock_file: Path | None, *, offline: bool, now: datetime) -> Report:
    started, deadline = time.monotonic(), Deadline(config.timeout.total_seconds())
    checks = rules.select(config.checks.enable, config.checks.disable, for_plans=True)
    severities = {check.name: rules.severities(check, config.checks.severity) for check in checks}
    report = Report(
        started_at=now,
        states=(),
        coverage=Coverage({}, {}, {}),
        findings=(),
        gaps=(),
        notes=(),
        checks=severities,
        disabled_checks=rules.turned_off(checks),
        planned_changes={},
    )
    locked = _locked(lock_file, plan)
    try:
        state, proposal = _read(config, plan, deadline)
    except UnreadableError as error:
        # Not open to accept_gaps: with no plan there is nothing else to go on.
        name = display_name(plan)
        return replace(report, gaps=(Gap(Reason.STATE_UNREADABLE, f"{name} {error}", source=name),))

    foreign = sorted(
        name for name, version in locked.items() if not admits(proposal.constraints.get(name, ""), version)
    )
    proposal = replace(
        proposal, constraints={**proposal.constraints, **{n: v for n, v in locked.items() if n not in foreign}}
    )
    evidence = Evidence(assemble([state], Territory(), ()), {}, now, frozenset(severities), proposal)
    with closing(Cloud(config.compute, deadline, Budget(config.compute.requests_per_minute))) as cloud:
        evidence = evidence if offline else cloud.gather(checks, evidence)
    findings = (rules.ignore(rules.rate(f, severities), config.ignore, now.date()) for f in judge(checks, evidence))
    gaps = sorted({gap for answer in evidence.answers.values() for gap in answer.gaps}, key=repr)
    return replace(
        report,
        states=(StateInfo(state.source, None, None),),
        coverage=Coverage({project: {} for project in sorted(evidence.estate.projects)}, {}, {}),
        findings=tuple(sorted(findings, key=lambda f: (f.severity.rank, f.check, f.address or "", f.resource))),
        gaps=tuple(rules.accept(gap, config.accept_gaps, now.date()) for gap in gaps),
        notes=tuple(_notes(proposal, evidence, foreign)),
        planned_changes=dict(sorted(proposal.changed.items())),
        api_requests=cloud.requests,
        duration_seconds=time.monotonic() - started,
    )


def _notes(proposal: Proposal, evidence: Evidence, foreign: list[str]) -> Iterator[str]:
    if foreign:
        yield f"The lock file's version of {series(foreign)} was not used, since the plan does not allow it."
    if DELETES_IN_USE.name not in evidence.checks:
        return
    read = sorted({each.project for each in evidence.answers})
    if unchecked := [item.address for _, item in doomed(proposal) if not (read and item.ref)]:
        yield f"The cloud was not read, so a group outside this plan that uses {series(unchecked)} would not show."
    if read:
        yield f"Groups outside this plan were looked for in {series(read)}."
    if dropped := moved_off(proposal):
        yield (
            f"A group moves off {series(dropped)} as it is dropped. Unless it had create_before_destroy, which a plan "
            "does not show, that takes two applies."
        )


def _read(config: Config, plan: str, deadline: Deadline) -> tuple[State, Proposal]:
    with closing(new_locator(config)) as locator:
        items = locate(config.model_copy(update={"states": []}), [plan], locator, deadline)
        if len(items) != 1:
            raise UnreadableError(f"leads to {len(items)} files. Name one plan.")
        if (source := items[0].source) is None:
            raise UnreadableError(items[0].problem)
        for _, data in deadline.run(source.read, [config.max_state_size], workers=1):
            return terraform.parse(data, source.name, Basis.PLAN), terraform.parse_proposal(data, source.name)
    raise UnreadableError("was not read in time. Raise --timeout.")


def _locked(given: Path | None, plan: str) -> dict[str, str]:
    """For a plan on stdin, the current folder counts as beside it."""
    path = given or Path(plan).parent / _LOCK_FILE
    try:
        data = path.read_bytes() if given or path.is_file() else b""
        versions = locked_versions(data.decode(json.detect_encoding(data)))
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not UTF-8 or UTF-16"
        raise ConfigError(f"{path} cannot be read ({cause}). Check --lock-file.") from None
    if given and not versions:
        raise ConfigError(f"{path} names no provider's version. Give --lock-file a {_LOCK_FILE}.")
    return versions
