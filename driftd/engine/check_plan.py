"""Judge a plan before it is applied."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from driftd import checks as selection
from driftd.advice.context import Context
from driftd.advice.table import advised
from driftd.catalog.compute.groups import GROUPS
from driftd.catalog.compute.references import TEMPLATE_TYPES
from driftd.checks import judge
from driftd.checks.check import plan_of
from driftd.checks.plan import reverts
from driftd.checks.plan.failures import DELETES_IN_USE, admits, deleted, moved_off, outside_kinds
from driftd.compare.estate import assemble
from driftd.compare.evidence import Evidence
from driftd.config.schema import Config
from driftd.engine import feed
from driftd.engine.attribution import Attribution
from driftd.engine.clock import Clock
from driftd.engine.live_reads import LiveReads
from driftd.engine.origins import located, of_plan
from driftd.engine.outcome import new_report
from driftd.engine.states import locate
from driftd.gcp.clients import Clients
from driftd.model.errors import ConfigError, UnreadableError
from driftd.model.findings import Basis, Status
from driftd.model.gaps import Gap, Reason
from driftd.model.memory import Memory
from driftd.model.plans import PlannedChanges
from driftd.model.reads import ListAll
from driftd.model.refs import ProjectFilter
from driftd.model.report import Coverage, Report, StateInfo
from driftd.model.resources import State
from driftd.model.text import series
from driftd.model.urls import display_name
from driftd.runtime.deadline import Deadline
from driftd.runtime.workers import run_all
from driftd.terraform import state as terraform
from driftd.terraform.backends import Locator
from driftd.terraform.backends.local import source_name
from driftd.terraform.code.sources import sources_of
from driftd.terraform.state.planned_changes import locked_versions
from driftd.triage import rules

_LOCK_FILE = ".terraform.lock.hcl"
_NO_ROOT = "Findings have no location, since the plan's root is not known. Save the plan in its root's folder."


def check_plan(config: Config, plan: str, lock_file: Path | None, *, offline: bool, now: datetime) -> Report:
    started, deadline = time.monotonic(), Deadline(config.timeout.total_seconds())
    checks = selection.select(config.checks.enable, config.checks.disable, for_plans=True)
    blank = replace(new_report(config, checks, now), notes=(), planned_changes={})
    locked = _locked(lock_file, plan)
    try:
        state, plan_changes = _read(config, plan, deadline)
    except UnreadableError as error:
        # accept_gaps cannot accept this gap, since without the plan nothing was checked.
        name = source_name(plan)
        return replace(blank, gaps=(Gap(Reason.STATE_UNREADABLE, f"{name} {error}", source=name),))

    foreign = sorted(
        name for name, version in locked.items() if not admits(plan_changes.constraints.get(name, ""), version)
    )
    plan_changes = replace(
        plan_changes, constraints={**plan_changes.constraints, **{n: v for n, v in locked.items() if n not in foreign}}
    )
    evidence = Evidence(assemble([state], ProjectFilter(), ()), {}, now, frozenset(blank.checks), plan_changes)
    ignore = rules.IgnoreRules(config.ignore, evidence.estate, now.date())
    clients = Clients(config.compute, config.endpoints)
    with closing(LiveReads(clients, deadline)) as cloud:
        evidence = evidence if offline else cloud.gather(checks, evidence)
    findings = [ignore.applied(rules.with_severity(f, blank.checks)) for f in judge(checks, evidence)]
    writers = Attribution(feed.ChangeFeed(config, clients), None, config.retention, evidence, Clock(now), deadline)
    reverted = [f for f in findings if f.check == reverts.REVERTS_DRIFT.name and f.status is Status.OPEN]
    if not offline:
        attributed = dict(zip(reverted, writers.apply(reverted, Memory(), None), strict=True))
        findings = [attributed.get(finding, finding) for finding in findings]
        writers.feed.drop_connections()
    origin = of_plan(sources_of(config, has_plans=True).roots, plan, findings) if config.repos and findings else None
    context = Context(evidence, [located(finding, origin) for finding in findings])
    findings = [advised(finding, context) for finding in context.findings]
    gaps, denials = _gaps_and_denials(evidence)
    notes = (
        *_notes(plan_changes, evidence, foreign, denials),
        *reverts.notes(evidence),
        *feed.notes(writers.read.problems, "who last wrote is not known"),
        *([_NO_ROOT] if config.repos and findings and not origin else []),
    )
    return replace(
        new_report(config, checks, now, gaps, notes),
        states=(StateInfo(state.source, None, None),),
        coverage=Coverage({project: {} for project in sorted(evidence.estate.projects)}, {}, {}),
        findings=tuple(sorted(findings, key=lambda f: (f.severity.rank, f.check, f.address or "", f.resource))),
        planned_changes=dict(sorted(plan_changes.changed.items())),
        api_requests=cloud.requests + writers.read.requests,
        duration_seconds=time.monotonic() - started,
    )


def _gaps_and_denials(evidence: Evidence) -> tuple[list[Gap], list[Gap]]:
    """Split the failed reads into gaps and tolerated denials.

    driftd's role only has to list a template's MIGs. Any other search may be denied, but must not fail otherwise.
    """
    has_template = any(item.type in TEMPLATE_TYPES for item in deleted(plan_of(evidence)))
    needed = {ListAll(read.project, GROUPS.name) for read in evidence.answers if has_template}
    gaps: set[Gap] = set()
    denials: set[Gap] = set()
    for read, answer in evidence.answers.items():
        for gap in answer.gaps:
            (gaps if read in needed or gap.reason is not Reason.PERMISSION_DENIED else denials).add(gap)
    return sorted(gaps, key=repr), sorted(denials, key=repr)


def _notes(plan_changes: PlannedChanges, evidence: Evidence, foreign: list[str], denials: list[Gap]) -> Iterator[str]:
    if foreign:
        yield f"The lock file's version of {series(foreign)} was not used, since the plan does not allow it."
    if DELETES_IN_USE.name not in evidence.checks:
        return
    read = sorted({each.project for each in evidence.answers})
    if unchecked := [item.address for item in deleted(plan_changes) if not (read and outside_kinds(item))]:
        yield f"The cloud was not searched, so a user of {series(unchecked)} outside this plan would not show."
    if denials:
        yield f"The search for users outside this plan was incomplete, so one may not show. {denials[0].message}"
    elif read:
        yield f"Users outside this plan were looked for in {series(read)}."
    if dropped := moved_off(plan_changes):
        yield (
            f"Something moves off {series(dropped)} as it is dropped. Unless it had create_before_destroy, which a "
            "plan does not show, that takes two applies."
        )


def _read(config: Config, plan: str, deadline: Deadline) -> tuple[State, PlannedChanges]:
    with closing(Locator(config)) as locator:
        items = locate(config, (), [plan], locator, deadline)
        if len(items) != 1:
            raise UnreadableError(f"leads to {len(items)} files. Name one plan.")
        if (source := items[0].source) is None:
            raise UnreadableError(items[0].problem)
        [data] = run_all(source.read, [config.max_state_size], deadline, if_late=lambda _: None).values()
    if data is None:
        raise UnreadableError("was not read in time. Raise --timeout.")
    return terraform.parse(data, source.name, Basis.PLAN), terraform.parse_planned_changes(data, source.name)


def _locked(given: Path | None, plan: str) -> dict[str, str]:
    """Return each provider's version in the lock file. For a piped plan, look in the current folder."""
    path = given or Path(plan).parent / _LOCK_FILE
    try:
        data = path.read_bytes() if given or path.is_file() else b""
        versions = locked_versions(data.decode(json.detect_encoding(data)))
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not UTF-8 or UTF-16"
        raise ConfigError(f"{display_name(str(path))} cannot be read ({cause}). Check --lock-file.") from None
    if given and not versions:
        raise ConfigError(f"{path} names no provider's version. Give --lock-file a {_LOCK_FILE}.")
    return versions
