"""``driftd demo``"""

import tempfile
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import emit, progress
from driftd.report import Format


def demo(
    form: options.Form = Format.TABLE,
    details: options.Details = False,
    serve: Annotated[bool, typer.Option("--serve", help="Run the daemon on it, with its status page.")] = False,
    listen: options.Listen = None,
) -> None:
    """Scan a small simulated estate, and close its opened firewall. Needs no credentials or network."""
    from driftd.demo import NOTICE, repair, simulated_estate, with_short_fixes
    from driftd.engine import pipeline
    from driftd.runtime import logs

    typer.echo(f"{NOTICE}\n", err=form is not Format.TABLE)
    if serve:
        from driftd.daemon import lifecycle

        logs.configure("info")
        folder = tempfile.TemporaryDirectory(prefix="driftd-demo-", ignore_cleanup_errors=True)
        daemon = {"ledger": f"{folder.name}/ledger.db", "listen": listen, "schedule": {"interval": "5s"}}
        with folder, simulated_estate(**daemon) as settings:
            lifecycle.serve(settings, NOTICE, folder.cleanup)
    with simulated_estate() as settings:
        with progress() as show_progress:
            report = pipeline.scan(settings, progress=show_progress)
        emit(with_short_fixes(report), form, details=details)
        if form is Format.TABLE:
            [opened] = (finding for finding in report.findings if finding.check == "firewall-widened")
            typer.echo(f"\nNow the demo closes the firewall:\n\n$ driftd fix --finding {opened.id} --apply --yes")
            try:
                emit(repair(settings, opened.id), form)
            except FileNotFoundError:
                typer.echo("A repair needs a ledger, and no temporary folder can be written here. Set TMPDIR to one.")
    raise typer.Exit(report.exit_code(None))
