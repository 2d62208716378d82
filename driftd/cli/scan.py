"""``driftd scan``"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from driftd.cli import options
from driftd.cli.output import check_output, emit, log_only_problems, progress
from driftd.report import Format

WriteBaseline = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Accept the open findings into this baseline, and exit 0.")
]


@contextmanager
def _garbage_collector_off() -> Iterator[None]:
    """Pause garbage collection. What one scan allocates stays in use until the process ends."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@options.setting_flags(f"{options.SCANNING} fail_on")
def scan(
    *,
    configure: options.Configure,
    plan: options.Plans = None,
    form: options.Form = Format.TABLE,
    details: options.Details = False,
    output: options.Output = None,
    write_baseline: WriteBaseline = None,
) -> None:
    """Compare state with the cloud, once. Never writes to either.

    Exits 0 if nothing is found, 1 on drift, and 2 on an error or if part of the estate could not be read.
    """
    from driftd.engine import pipeline

    check_output(output)
    settings = configure()
    if form is Format.TABLE and not output:
        log_only_problems(settings)
    if write_baseline:
        from driftd.cli.baseline import scan_and_write

        with _garbage_collector_off():
            scan_and_write(settings, plan or [], write_baseline, form, output, details=details)
        return
    with progress() as show_progress, _garbage_collector_off():
        report = pipeline.scan(settings, plans=plan or (), progress=show_progress)
    emit(report, form, output, details=details)
    raise typer.Exit(report.exit_code(settings.failing_severity))
