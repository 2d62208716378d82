"""Give a scan's findings their advice. This gathers what ``driftd.advice`` cannot: paths, flags and further reads."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from driftd.advice import attributes
from driftd.advice.commands import RootSetup
from driftd.advice.context import Context
from driftd.advice.table import advised
from driftd.advice.warnings import Warnings, pool_reads
from driftd.config.schema import Config
from driftd.engine.fix_commands import fix_commands
from driftd.engine.live_reads import LiveReads
from driftd.engine.origins import Origin, located
from driftd.engine.outcome import ScanResult
from driftd.engine.risks import risks_of
from driftd.model.findings import Finding
from driftd.terraform.backends.local import path_text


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
    risks = risks_of(scan, config)
    warnings = Warnings(findings, risks, with_pools).of
    roots = {name: _setup(origin) for name, origin in snapshot.origins.items()}
    earlier = {record.finding.id: record.reported.advice for record in scan.memory.records if record.reported}
    context = Context(evidence, findings, cloud.read(attributes.reads(findings)), roots, earlier, warnings=warnings)
    ack = ("--ledger", path_text(ledger.absolute())) if ledger else ()
    context = replace(context, ack_flags=ack, fixes=fix_commands(findings, scan, risks, config, cloud, ledger))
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
