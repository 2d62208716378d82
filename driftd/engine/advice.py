"""Give a scan's findings their advice. This gathers what ``driftd.advice`` cannot: paths, flags and further reads."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from driftd.advice import attributes
from driftd.advice.commands import RootSetup
from driftd.advice.context import Context
from driftd.advice.table import advised
from driftd.advice.warnings import Warnings, pool_reads
from driftd.config.schema import Config
from driftd.engine.live_reads import LiveReads
from driftd.engine.origins import Origin, located
from driftd.engine.outcome import ScanResult
from driftd.engine.risks import risks_of
from driftd.engine.scope import ScanScope
from driftd.model.findings import Basis, Finding
from driftd.model.urls import display_name
from driftd.terraform.backends.local import path_text, source_name


def for_scan(
    findings: Sequence[Finding], scan: ScanResult, config: Config, cloud: LiveReads, ledger: Path | None
) -> tuple[Finding, ...]:
    """Return the findings with their locations and advice. A read that fails here is no gap."""
    if not findings:
        return ()
    snapshot, evidence = scan.snapshot, scan.snapshot.evidence
    findings = [located(finding, snapshot.origins.get(finding.source or "")) for finding in findings]
    reads = pool_reads(findings, evidence)
    with_pools = replace(evidence, answers=dict(cloud.read(reads))) if reads else evidence
    warnings = Warnings(findings, risks_of(scan, config), with_pools).of
    roots = {name: _setup(origin) for name, origin in snapshot.origins.items()}
    earlier = {record.finding.id: record.reported.advice for record in scan.memory.records if record.reported}
    context = Context(evidence, findings, cloud.read(attributes.reads(findings)), roots, earlier, warnings=warnings)
    # Only the advice on a finding that rests on history has driftd's own commands.
    if ledger and any(finding.basis is Basis.HISTORY for finding in findings):
        ack = ("--ledger", path_text(ledger.absolute()))
        scanning = (part for flag, value in _scan_flags(config, snapshot.scope) for part in (flag, path_text(value)))
        context = replace(context, ack_flags=ack, fix_flags=(*ack, *scanning))
    return tuple(advised(finding, context) for finding in findings)


def _setup(origin: Origin) -> RootSetup:
    root = origin.root
    variables = {"TF_DATA_DIR": root.data_folder and path_text(root.data_folder), "TF_WORKSPACE": origin.workspace}
    return RootSetup(
        folder=path_text(os.path.normpath(root.folder)),
        environment={name: value for name, value in variables.items() if value},
        var_files=None if origin.var_files is None else list(map(path_text, origin.var_files)),
        backend_file=path_text(root.backend_file) if root.backend_file else None,
        needs_init=root.needs_init,
        is_terragrunt=root.is_terragrunt,
    )


def _scan_flags(config: Config, scope: ScanScope) -> Iterator[tuple[str, str | Path]]:
    """Yield the config file, and each setting that a flag or variable changed. A URL's credentials are left out."""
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
