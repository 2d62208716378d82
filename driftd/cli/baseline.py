"""``driftd scan --write-baseline``"""

import os
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from driftd.cli.output import emit, fail, print_note, progress, write_atomically
from driftd.config import baseline as baseline_file
from driftd.config.schema import Config
from driftd.engine.outcome import ScanResult
from driftd.engine.pipeline import Scanner
from driftd.engine.scope import ScanScope
from driftd.ledger.database import Database
from driftd.model.accepted import Baseline
from driftd.model.errors import ConfigError
from driftd.model.text import count
from driftd.model.urls import display_name
from driftd.report import Format
from driftd.triage.baseline import AcceptedVisibility, combined, rewritten


def scan_and_write(
    settings: Config, plans: list[str], path: Path, form: Format, output: Path | None, *, details: bool = False
) -> None:
    """Scan and rewrite the baseline, unless a gap is not accepted. The report shows what is being added as open."""
    if output and _is_same(output, path):
        fail("Give --output and --write-baseline different files.")
    earlier = _earlier(path)
    if settings.baseline and not _is_same(settings.baseline, path):
        earlier = combined(earlier, baseline_file.load(settings.baseline).entries)
    settings = settings.model_copy(update={"baseline": None})
    ledger = Database(settings.ledger) if settings.ledger else None
    with progress() as show_progress, closing(Scanner(settings, ledger)) as scanner:
        scope = replace(ScanScope.of(settings, plans), baseline=earlier)
        result = scanner.run(scope, now=datetime.now(UTC), progress=show_progress)
    message = _write(path, earlier, result) if result.report.complete else None
    emit(result.report, form, output, details=details)
    if message is None:
        fail(f"The scan is incomplete, so {path} was not written. Close its gaps, or list them under `accept_gaps`.")
    print_note(message)


def _is_same(one: Path, other: Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _earlier(path: Path) -> Baseline:
    """Load the file to be replaced. It must be a baseline, empty or absent, so that a state is never overwritten."""
    try:
        if not path.parent.is_dir():
            fail(f"The baseline could not be written to {display_name(str(path))}, since there is no such folder.")
        if path.suffix == ".tfstate" or (path.exists() and not path.is_file()):
            fail(f"{path} is a Terraform state, or no regular file. Give --write-baseline another.")
        return baseline_file.load(path) if path.exists() and path.stat().st_size else baseline_file.empty(path)
    except ConfigError as error:
        fail(f"{error} It was left as it is. Mend it, or give --write-baseline another file.")
    except OSError as error:
        fail(f"The baseline could not be written to {path} ({error.strerror}).")


def _write(path: Path, earlier: Baseline, result: ScanResult) -> str:
    # A state is empty while Terraform writes it, and its gap may be accepted.
    if any(_is_same(Path(item.name), path) for item in result.snapshot.items):
        fail(f"{path} is a Terraform state or plan. Give --write-baseline another file.")
    absorbed = {each.finding.id for each in result.memory.records if any(d.absorbed_at for d in each.differences)}
    mixed = absorbed.intersection(finding.id for finding in result.found)
    new = rewritten(earlier, result.report.findings, AcceptedVisibility(result.snapshot.visibility), mixed)
    try:
        write_atomically(path, baseline_file.render(new.entries))
    except OSError as error:
        fail(f"The baseline could not be written to {path} ({error.strerror}).")
    message = (
        f"{path} now holds {count(len(new.entries), 'finding')}: {new.added:,} new or changed, {new.dropped:,} dropped"
    )
    return f"{message}, and {new.unseen:,} kept that this scan did not cover." if new.unseen else f"{message}."
