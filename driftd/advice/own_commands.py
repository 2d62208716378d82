"""Give the ``driftd`` commands in a finding's advice the flags that let them run as copied, from any folder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from driftd.config.schema import Config
from driftd.engine.scope import ScanScope
from driftd.model.findings import Basis, Command, Finding
from driftd.model.urls import display_name
from driftd.terraform.backends.local import path_text, source_name


def completed(findings: Sequence[Finding], config: Config, scope: ScanScope, ledger: Path) -> Sequence[Finding]:
    """Only findings that rest on history have such commands."""
    if not any(finding.basis is Basis.HISTORY for finding in findings):
        return findings
    remembering = ("--ledger", path_text(ledger.absolute()))
    scanning = (part for flag, value in _scan_flags(config, scope) for part in (flag, path_text(value)))
    flags: dict[Command, Command] = {("driftd", "ack"): remembering, ("driftd", "fix"): (*remembering, *scanning)}
    return [
        replace(finding, commands=tuple((*command, *flags.get(command[:2], ())) for command in finding.commands))
        if finding.basis is Basis.HISTORY
        else finding
        for finding in findings
    ]


def _scan_flags(config: Config, scope: ScanScope) -> Iterator[tuple[str, str | Path]]:
    """The file, and what flags and variables changed of it. A URL's credentials are left out."""
    path, in_file = config.file.path, config.file.settings or Config()
    if path:
        yield "--config", path
    if config.states != in_file.states or not (config.states or config.repos):
        yield from (("--state", _source(state.source, config)) for state in config.states or scope.states)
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
        yield "--endpoint", display_name(config.compute.endpoint)


def _source(source: str, config: Config) -> str:
    # Imported here, so that a scan without a file does not wait for PyYAML.
    from driftd.config.file import anchor_source

    # A rule that names a state as it was given must still hold back the repair.
    is_named = any(rule.source for rule in config.ignore)
    return source_name(source if is_named else anchor_source(source, Path.cwd()))
