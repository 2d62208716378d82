"""``driftd demo``"""

import typer

from driftd.cli import options
from driftd.cli.output import emit, progress
from driftd.report import Format


def demo(form: options.Form = Format.TABLE) -> None:
    """Scan a small simulated estate. Needs no credentials or network."""
    from driftd import pipeline
    from driftd.demo import NOTICE, simulated_estate

    typer.echo(f"{NOTICE}\n", err=form is not Format.TABLE)
    with simulated_estate() as settings, progress() as tell:
        report = pipeline.scan(settings, progress=tell)
    emit(report, form)
    raise typer.Exit(report.exit_code(None))
