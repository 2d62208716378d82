"""Fit each finding's advice to the scan and the repository: cautions, HCL, and commands that run there."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace

from driftd.advice import pool_warnings, restoring
from driftd.advice.adoption import with_snippet
from driftd.advice.cautions import Cautions
from driftd.advice.commands import for_opentofu
from driftd.checks import CHECKS
from driftd.checks.check import without_secrets
from driftd.config.schema import Config
from driftd.engine.live_reads import LiveReads
from driftd.engine.origins import Origin
from driftd.engine.outcome import ScanResult
from driftd.model.advice import Advice, Option
from driftd.model.findings import Command, Finding
from driftd.model.text import series
from driftd.terraform.backends.local import path_text

_PROGRAMS = ("terraform", "tofu")
_TAKE_VARIABLES = ("apply", "plan", "import", "refresh", "destroy")


def in_context(findings: Sequence[Finding], scan: ScanResult, config: Config, cloud: LiveReads) -> tuple[Finding, ...]:
    snapshot, evidence = scan.snapshot, scan.snapshot.evidence
    findings = pool_warnings.warned(findings, evidence, cloud, together=True)
    answers, cautions = cloud.read(restoring.reads(findings)), Cautions(config, scan)
    by_opentofu = {item.name for item in snapshot.items if item.state and item.state.is_opentofu}

    def fitted(finding: Finding) -> Finding:
        finding = without_secrets(CHECKS[finding.check], finding, evidence)
        if (origin := snapshot.origins.get(finding.source or "")) and finding.block:
            finding = replace(finding, location=origin.root.location(finding.block))
        finding = cautions.added(with_snippet(restoring.with_cure(finding, evidence, answers), evidence))
        # Of a resource that several states manage, the advice is to give it up in the last.
        owners = evidence.estate.owners.get(finding.subject, ())
        source = owners[-1].source if len(owners) > 1 else finding.source
        if source in by_opentofu:
            finding = for_opentofu(finding)
        if origin := snapshot.origins.get(source or ""):
            finding = _in_root(finding, origin)
        undo, keep = (
            Option(finding.advice, finding.commands),
            Option((finding.snippet and "Add this.") or "", hcl=finding.snippet),
        )
        return replace(finding, advice_parts=Advice((), undo, keep))

    return tuple(map(fitted, findings))


def _in_root(finding: Finding, origin: Origin) -> Finding:
    """Make the Terraform commands run in the root. Where its variables' values are in doubt, give none."""
    own = [command for command in finding.commands if command[0] in _PROGRAMS]
    planning = [command for command in own if command[1] in _TAKE_VARIABLES]
    if planning and origin.var_files is None:
        wanted = series(f"`{shlex.join(command[1:])}`" for command in own)
        advice = (
            f"{finding.advice} No Terraform command is given, since driftd cannot tell which `-var-file` this state "
            f"needs, and another environment's values could destroy resources. Run {wanted} in "
            f"{path_text(os.path.normpath(origin.root.folder))} with this environment's backend, workspace and values."
        )
        return replace(finding, advice=advice, commands=tuple(c for c in finding.commands if c not in own))
    return replace(finding, commands=tuple(c for each in finding.commands for c in _commands_for(each, origin)))


def _commands_for(command: Command, origin: Origin) -> list[Command]:
    if command[0] not in _PROGRAMS:
        return [command]
    (program, *arguments), root = command, origin.root
    folder = path_text(os.path.normpath(root.folder))
    variables = {"TF_DATA_DIR": root.data_folder and path_text(root.data_folder), "TF_WORKSPACE": origin.workspace}
    settings = [f"{name}={value}" for name, value in variables.items() if value]
    environment = ("env", *settings) if settings else ()
    if root.is_terragrunt:
        return [(*environment, "terragrunt", "run", f"--working-dir={folder}", "--", *arguments)]
    if arguments[0] in _TAKE_VARIABLES:
        arguments[1:1] = (f"-var-file={path_text(file)}" for file in origin.var_files or ())
    start = (program, *([f"-chdir={folder}"] if folder != "." else []))
    backend = [f"-backend-config={path_text(root.backend_file)}"] if root.backend_file else []
    init = [(*start, "init", "-reconfigure", *backend)] if root.needs_init else []
    return [*init, (*environment, *start, *arguments)]
