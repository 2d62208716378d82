"""``driftd check-plan``"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import check_output, emit
from driftd.report import Format

LockFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="For providers' exact versions. Default: the one beside the plan.")
]
Repos = Annotated[
    list[Path] | None,
    options.repeatable("--repo", "DIR", "The plan's configuration, for each finding's file and line."),
]


@options.setting_flags("endpoint fail_on enable disable timeout log_level")
def check_plan(
    *,
    plan: Annotated[str, typer.Argument(metavar="PLAN.json", help="`terraform show -json` of a plan, or - for stdin.")],
    lock_file: LockFile = None,
    offline: Annotated[bool, typer.Option("--offline", help="Read neither the cloud nor the change feed.")] = False,
    repo: Repos = None,
    configure: options.Configure,
    form: options.Form = Format.TABLE,
    details: options.Details = False,
    output: options.Output = None,
) -> None:
    """Say why a plan will fail or have no effect, before it is applied.

    Exits 0 if no hazard is found, 1 if one is, and 2 on an error or if the cloud could not be read.
    """
    from driftd.engine import check_plan as engine

    check_output(output)
    settings = configure({"repos": repo})
    report = engine.check_plan(settings, plan, lock_file, offline=offline, now=datetime.now(UTC))
    emit(report, form, output, details=details)
    raise typer.Exit(report.exit_code(settings.failing_severity))
