"""Build the `driftd fix` command that advice offers, for each finding that it would repair as copied."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from driftd.checks import DEFAULT_CHECKS, toggled
from driftd.config.schema import Config
from driftd.config.sources import Repo, StateSource
from driftd.engine.live_reads import LiveReads
from driftd.engine.outcome import ScanResult
from driftd.engine.scope import ScanScope
from driftd.engine.snapshot import Snapshot
from driftd.model.advice import Command
from driftd.model.findings import Finding
from driftd.model.urls import display_name
from driftd.terraform.backends.local import path_text, source_name
from driftd.triage import repairable
from driftd.triage.risks import Risks

_VARIABLES = {
    "impersonate_service_account": "DRIFTD_COMPUTE__IMPERSONATE_SERVICE_ACCOUNT",
    "quota_project": "DRIFTD_COMPUTE__QUOTA_PROJECT",
}
"""The settings under ``compute`` that say who acts, and have no flag."""


def fix_commands(
    findings: Sequence[Finding], scan: ScanResult, risks: Risks, config: Config, cloud: LiveReads, ledger: Path | None
) -> dict[str, Command]:
    """Return the commands by finding ID. This makes the reads that the guards would, and a failed one is no gap."""
    in_file, snapshot = config.file.settings or Config(), scan.snapshot
    # The command gets the file's settings, and may get the same variables. It never adds a consent of its own.
    policies = (config.remediation, in_file.remediation)
    consents = repairable.Consents(
        assumed_unlocked={item.name for item in snapshot.items if item.assume_unlocked},
        allow_empty_pool=all(policy.allow_empty_pool for policy in policies),
        may_delete=lambda ref: all(
            ref.project in policy.complete_projects and repairable.is_matched(ref, policy.match) for policy in policies
        ),
    )
    candidates = [finding for finding in findings if repairable.is_candidate(finding, risks, consents)]
    if not candidates or scan.report.ledger_lost or not all(policy.max_actions for policy in policies):
        return {}
    flags = [str(word) for pair in _flags(config, in_file, snapshot.scope, ledger) for word in pair]
    if not _can_be_repeated(config, in_file, snapshot) or any(path_text(word) != word for word in flags):
        return {}
    reads = {read for finding in candidates for read in repairable.reads(finding, risks.evidence)}
    evidence = replace(risks.evidence, answers=dict(cloud.read(reads)))
    program, enabled = _program(config, in_file), toggled(DEFAULT_CHECKS, in_file.checks.enable, in_file.checks.disable)
    return {
        finding.id: (
            *(*program, "fix", "--finding", finding.id, "--apply", *flags),
            *(() if finding.check in enabled else ("--enable", finding.check)),
        )
        for finding in candidates
        if repairable.would_repair(finding, evidence, consents)
    }


def _can_be_repeated(config: Config, in_file: Config, snapshot: Snapshot) -> bool:
    """Return whether a command without secrets can read the same states, and hold back the same repairs."""
    states = config.states if config.states != in_file.states else []
    repos = [repo for repo in config.repos if _settings(repo) not in map(_settings, in_file.repos)]
    sources, endpoint = [*(state.source for state in states), *snapshot.scope.plans], config.compute.endpoint
    return (
        (config.ignore, config.exclude_states) == (in_file.ignore, in_file.exclude_states)
        # A flag gives only a source or a path. `ignore_changes_known` matters only to the daemon.
        and all(s == StateSource(source=s.source, ignore_changes_known=s.ignore_changes_known) for s in states)
        and all(repo == Repo(path=repo.path) for repo in repos)
        and all(source_name(source) == source for source in sources)
        and (not endpoint or endpoint == in_file.compute.endpoint or display_name(endpoint) == endpoint)
        # A pipe has no version, and can be read only once.
        and all(item.version and item.version.id for item in snapshot.items if item.state)
    )


def _settings(repo: Repo) -> Repo:
    return repo.model_copy(update={"path": repo.path.resolve()})


def _program(config: Config, in_file: Config) -> Command:
    changed = [key for key in _VARIABLES if getattr(config.compute, key) not in (None, getattr(in_file.compute, key))]
    variables = [f"{_VARIABLES[key]}={getattr(config.compute, key)}" for key in changed]
    return ("env", *variables, "driftd") if variables else ("driftd",)


def _flags(config: Config, in_file: Config, scope: ScanScope, ledger: Path | None) -> Iterator[tuple[str, str | Path]]:
    """Yield the config file, the ledger, and each setting that a flag or variable changed."""
    if ledger:
        yield "--ledger", ledger.absolute()
    if config.file.path:
        yield "--config", config.file.path
    if config.states != in_file.states or not (config.states or config.repos):
        yield from (("--state", _anchored(state.source, config)) for state in config.states or scope.states)
    yield from (("--plan", _anchored(plan, config)) for plan in scope.plans)
    if config.repos != in_file.repos:
        yield from (("--repo", repo.path.absolute()) for repo in config.repos)
    if config.trusted_hosts != in_file.trusted_hosts:
        yield from (("--trust-host", host) for host in config.trusted_hosts)
    if config.projects != in_file.projects:
        yield from (("--project", project) for project in config.projects)
    if config.shard != in_file.shard:
        yield "--shard", config.shard
    if config.baseline and config.baseline != in_file.baseline:
        yield "--baseline", config.baseline.absolute()
    if config.compute.endpoint and config.compute.endpoint != in_file.compute.endpoint:
        yield "--endpoint", config.compute.endpoint
    if config.timeout > in_file.timeout:
        yield "--timeout", f"{config.timeout.total_seconds():.0f}s"


def _anchored(source: str, config: Config) -> str:
    # Imported here, so that a scan without a file does not wait for PyYAML.
    from driftd.config.file import anchor_source

    # A rule that names a state as it was given must still hold back the repair.
    is_named = any(rule.source for rule in config.ignore)
    return source if is_named else anchor_source(source, Path.cwd())
